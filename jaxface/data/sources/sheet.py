"""Tables as users save them (CSV, lists split by spaces, JSON lines and `.xlsx`) → columns of text."""

import csv
import itertools
import json
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from jaxface.base.errors import InputError, some
from jaxface.data.faces import Origin
from jaxface.data.labels import people
from jaxface.data.labels.columns import column_name, name_columns
from jaxface.data.labels.names import clean
from jaxface.data.options import Data
from jaxface.data.storage import limits
from jaxface.data.storage.cache import UNREADABLE

SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".xlsx")
_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
IMAGE_SUFFIX = r"\.(?:png|jpe?g|p[gp]m|tiff?|bmp|gif|webp|hei[cf])"
_IMAGE_NAME = re.compile(f".+{IMAGE_SUFFIX}", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """Every cell stays text, so that `NA` is not missing. `lines` has each row's line in the file."""

    path: Path
    columns: dict[str, list[str]]
    origins: dict[str, Origin]
    lines: list[int]
    skipped: tuple[str, ...] = ()

    def fault(self, row: int, text: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {text}.")

    def without(self, faults: Mapping[int, str], skip_bad: bool) -> "Sheet":
        """The sheet without some faulty rows, if they may be skipped."""
        if not faults:
            return self
        if not skip_bad or len(faults) == len(self.lines):
            advice = "" if skip_bad else ". Mend the row, or leave such rows out with data.skip_bad = true"
            raise self.fault(min(faults), faults[min(faults)] + advice)
        rows = [row for row in range(len(self.lines)) if row not in faults]
        skipped = [f"{self.path.name}, line {self.lines[row]}: {reason}" for row, reason in faults.items()]
        return replace(
            self,
            columns={name: [cells[row] for row in rows] for name, cells in self.columns.items()},
            lines=[self.lines[row] for row in rows],
            skipped=(*self.skipped, *skipped),
        )


class _Cells(NamedTuple):
    """A table's header, and its rows by their line."""

    header: list[str]
    rows: dict[int, list[str]]


class _Start(NamedTuple):
    """Where a text table begins, and its header if that is not the line there."""

    line: int
    separator: str
    header: list[str] | None = None


def holds_pixels(path: Path) -> bool:
    """Whether a table has its images inline, as FER2013 does. Only its first lines are read."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return False
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        head = list(itertools.islice(file, _TITLE_LINES))
    start = _find_start(head, {})
    if start is None or start.header:
        return False
    return "path" not in name_columns(_split(head[start.line], start.separator), {})


def read_sheet(path: Path, spec: Data) -> Sheet:
    """A table with a column `path` or `pixels`, under jaxface's names for its columns."""
    read = {".xlsx": _read_workbook, ".jsonl": _read_json_lines}.get(path.suffix.lower(), _read_text)
    try:
        header, numbered = read(path, spec.columns)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text (UTF-16, say); save it again as CSV UTF-8.") from None

    names = name_columns(header, spec.columns)
    if twice := {name for name in names if name and names.count(name) > 1}:
        raise InputError(f"{path} has more than one column called {some(twice)}; rename one.")
    rows = {line: row for line, row in numbered.items() if any(map(str.strip, row)) and row != header}
    if not rows:
        raise InputError(f"{path} has a header but no rows.")
    columns = {name: [row[i] if i < len(row) else "" for row in rows.values()] for i, name in enumerate(names) if name}
    person = people.obvious_column(columns, column_name(spec.first_label or ""))
    origins = {
        "subject" if name == person else name: Origin(f"the column {clean(heading)} of {path.name}", heading)
        for name, heading in zip(names, header, strict=True)
        if name
    }
    sheet = Sheet(path, dict(zip(origins, columns.values(), strict=True)), origins, list(rows))

    width = max(i + 1 for i, name in enumerate(names) if name)
    too_long = "the row has more cells than the header; put quotes around text that holds the separator"
    faults = {number: too_long for number, row in enumerate(rows.values()) if any(map(str.strip, row[width:]))}
    return sheet.without(faults, spec.skip_bad)


def _read_text(path: Path, chosen: Mapping[str, str]) -> _Cells:
    with path.open(encoding="utf-8-sig", newline="") as file:
        head = list(itertools.islice(file, _TITLE_LINES))
        if (start := _find_start(head, chosen)) is None:
            raise _no_header(path, "".join(head[:1]))
        reader = _reader(itertools.chain(head[start.line :], file), start.separator)
        try:
            header = start.header or next(reader)
            rows = {}
            for row in reader:
                rows[start.line + reader.line_num] = row  # type: ignore[attr-defined]
            return _Cells(header, rows)
        except csv.Error as error:
            raise InputError(f"{path} is not valid CSV ({error}); look for a quote that is never closed.") from None


def _read_json_lines(path: Path, chosen: Mapping[str, str]) -> _Cells:
    records = {}
    for line, text in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        if not text.strip():
            continue
        try:
            records[line] = json.loads(text)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {line} is not valid JSON: {error.msg}.") from None
        if not isinstance(records[line], dict):
            raise InputError(f'{path}, line {line} should be an object, such as {{"file_name": "1.png", "label": 0}}.')
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    if not _is_header(header, chosen):
        raise _no_header(path, ", ".join(header))
    return _Cells(header, {line: [_text(record.get(key)) for key in header] for line, record in records.items()})


def _read_workbook(path: Path, chosen: Mapping[str, str]) -> _Cells:
    import pandas as pd

    try:
        with zipfile.ZipFile(path) as zipped:
            limits.check_unpacked(path, sum(member.file_size for member in zipped.infolist()))
        frames = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl")
    except InputError:
        raise
    except ImportError:
        raise InputError(
            f"{path} is an Excel workbook, which needs the package openpyxl: pip install '.[xlsx]'"
        ) from None
    except (*UNREADABLE, TypeError) as error:
        raise InputError(f"cannot read {path} ({error}): it is damaged, or not an Excel workbook.") from None
    tables = {}
    for title, frame in frames.items():
        rows = frame.fillna("").to_numpy().tolist()  # a cell such as #N/A is blank
        start = next((i for i, row in enumerate(rows[:_TITLE_LINES]) if _is_header(row, chosen)), None)
        if start is not None:
            tables[title] = _Cells(rows[start], dict(enumerate(rows[start + 1 :], start + 2)))
    if len(tables) > 1:
        raise InputError(
            f"{path} lists images on several sheets ({some(tables)}); save the one to use as its own file."
        )
    if not tables:
        first_rows = [row for frame in frames.values() for row in frame.fillna("").to_numpy()[:1]]
        raise _no_header(path, ", ".join(first_rows[0]) if first_rows else "")
    return tables.popitem()[1]


def _find_start(lines: list[str], chosen: Mapping[str, str]) -> _Start | None:
    """The first line that is a header, or that begins a bare list of images and labels."""
    for (number, line), separator in itertools.product(enumerate(lines), _SEPARATORS):
        if _is_header(_split(line, separator), chosen):
            return _Start(number, separator)

    filled = [number for number, line in enumerate(lines) if line.strip()]
    for separator in (*_SEPARATORS, " "):
        rows = [[cell for cell in _split(lines[number], separator) if cell.strip()] for number in filled]
        if rows and len(rows[0]) > 1 and _IMAGE_NAME.fullmatch(rows[0][0].strip()):
            others = ["label"] if len(rows[0]) == 2 else [f"column_{i + 1}" for i in range(1, len(rows[0]))]
            return _Start(filled[0], separator, ["path", *others])
    # Any title holds spaces, so a header that is split by them needs a row below it to show what it is.
    for position, (cells, following) in enumerate(itertools.pairwise(rows)):
        names_image = any(map(_IMAGE_NAME.fullmatch, following))
        is_row = len(cells) == len(following) or (names_image and len(cells) < len(following))
        if is_row and _is_header(cells, chosen):
            return _Start(filled[position], " ")
    return None


def _is_header(cells: Sequence[str], chosen: Mapping[str, str]) -> bool:
    """Whether some cells name the images' column among others."""
    names = {*name_columns(cells, {}), *map(column_name, cells)}
    has_images = not names.isdisjoint({"path", "pixels", column_name(chosen.get("path", "path"))})
    return has_images and sum(bool(clean(cell)) for cell in cells) > 1


def _reader(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(_reader(iter([line]), separator), [])
    except csv.Error:
        return []


def _text(value: object) -> str:
    if value is None or value != value:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _no_header(path: Path, start: str) -> InputError:
    return InputError(
        f"{path} has no column called path (or pixels, for FER2013); it starts {start.strip()[:80]!r}. "
        'Add a header line, or name your own column, as in data.columns = { path = "photo" }.'
    )
