"""The file formats of a table (CSV, lists split by spaces, JSON lines and `.xlsx`) → its header and its rows.

Throughout, `chosen` is `data.columns`, which may say what the images' column is called.
"""

import csv
import itertools
import json
import math
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from jaxface.base.errors import InputError, some
from jaxface.data.labels.columns import column_name, name_columns
from jaxface.data.labels.names import clean
from jaxface.data.storage import limits
from jaxface.data.storage.cache import UNREADABLE

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (*_TEXT_SUFFIXES, ".jsonl", ".xlsx")
IMAGE_SUFFIX = r"\.(?:png|jpe?g|p[gp]m|tiff?|bmp|gif|webp|hei[cf])"
_IMAGE_NAME = re.compile(f".+{IMAGE_SUFFIX}", re.IGNORECASE)
_SEPARATORS = ",;\t|"
# The header is looked for in this many lines, since titles and notes may come before it.
_TITLE_LINES = 20


class Cells(NamedTuple):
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
    if path.suffix.lower() not in _TEXT_SUFFIXES:
        return False
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        head = list(itertools.islice(file, _TITLE_LINES))
    start = _find_start(head, {})
    if start is None or start.header:
        return False
    return "path" not in name_columns(_split(head[start.line], start.separator), {})


def read_cells(path: Path, chosen: Mapping[str, str]) -> Cells:
    """A table in the format that its extension names."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".xlsx":
            return _read_workbook(path, chosen)
        if suffix == ".jsonl":
            return _read_json_lines(path, chosen)
        return _read_text(path, chosen)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text (UTF-16, say); save it again as CSV UTF-8.") from None


def _read_text(path: Path, chosen: Mapping[str, str]) -> Cells:
    with path.open(encoding="utf-8-sig", newline="") as file:
        head = list(itertools.islice(file, _TITLE_LINES))
        start = _find_start(head, chosen)
        if start is None:
            raise _no_header(path, "".join(head[:1]))
        reader = _reader(itertools.chain(head[start.line :], file), start.separator)
        try:
            header = start.header or next(reader)
            rows = {}
            for row in reader:
                rows[start.line + reader.line_num] = row  # type: ignore[attr-defined]
            return Cells(header, rows)
        except csv.Error as error:
            raise InputError(f"{path} is not valid CSV ({error}); look for a quote that is never closed.") from None


def _read_json_lines(path: Path, chosen: Mapping[str, str]) -> Cells:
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
    header = list(dict.fromkeys(itertools.chain.from_iterable(records.values())))
    if not _is_header(header, chosen):
        raise _no_header(path, ", ".join(header))
    rows = {}
    for line, record in records.items():
        rows[line] = [_json_text(record.get(key)) for key in header]
    return Cells(header, rows)


def _read_workbook(path: Path, chosen: Mapping[str, str]) -> Cells:
    """The one worksheet that lists images."""
    worksheets = _open_workbook(path)
    tables = {}
    for title, rows in worksheets.items():
        for line, row in enumerate(rows[:_TITLE_LINES], 1):
            if _is_header(row, chosen):
                tables[title] = Cells(row, dict(enumerate(rows[line:], line + 1)))
                break
    if len(tables) > 1:
        raise InputError(
            f"{path} lists images on several sheets ({some(tables)}); save the one to use as its own file."
        )
    if not tables:
        first_row = next(itertools.chain.from_iterable(worksheets.values()), [])
        raise _no_header(path, ", ".join(first_row))
    (table,) = tables.values()
    return table


def _open_workbook(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each worksheet, by its title. A cell that holds an error, such as #N/A, is blank."""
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
    return {title: frame.fillna("").to_numpy().tolist() for title, frame in frames.items()}


def _find_start(lines: list[str], chosen: Mapping[str, str]) -> _Start | None:
    """The first line that is a header, or that begins a bare list of images and labels."""
    return _find_header(lines, chosen) or _find_bare_list(lines) or _find_spaced_header(lines, chosen)


def _find_header(lines: list[str], chosen: Mapping[str, str]) -> _Start | None:
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            if _is_header(_split(line, separator), chosen):
                return _Start(number, separator)
    return None


def _find_bare_list(lines: list[str]) -> _Start | None:
    """A table with no header starts with an image's name, and at least one more cell."""
    number = next((number for number, line in enumerate(lines) if line.strip()), None)
    if number is None:
        return None
    for separator in (*_SEPARATORS, " "):
        cells = _filled_cells(lines[number], separator)
        if len(cells) < 2 or not _IMAGE_NAME.fullmatch(cells[0].strip()):
            continue
        if len(cells) == 2:
            return _Start(number, separator, header=["path", "label"])
        others = [f"column_{position}" for position in range(2, len(cells) + 1)]
        return _Start(number, separator, header=["path", *others])
    return None


def _find_spaced_header(lines: list[str], chosen: Mapping[str, str]) -> _Start | None:
    """Any title holds spaces, so a header that is split by them needs a row below it to show what it is."""
    rows = {number: _filled_cells(line, " ") for number, line in enumerate(lines) if line.strip()}
    for number, next_number in itertools.pairwise(rows):
        cells = rows[number]
        below = rows[next_number]
        names_image = any(_IMAGE_NAME.fullmatch(cell) for cell in below)
        has_row_below = len(cells) == len(below) or (names_image and len(cells) < len(below))
        if has_row_below and _is_header(cells, chosen):
            return _Start(number, " ")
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


def _filled_cells(line: str, separator: str) -> list[str]:
    return [cell for cell in _split(line, separator) if cell.strip()]


def _json_text(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _no_header(path: Path, start: str) -> InputError:
    return InputError(
        f"{path} has no column called path (or pixels, for FER2013); it starts {start.strip()[:80]!r}. "
        'Add a header line, or name your own column, as in data.columns = { path = "photo" }.'
    )
