"""CSV files as spreadsheets save them → columns of text."""

import csv
import itertools
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jaxface.data.columns import clean, column_name, name_columns
from jaxface.errors import InputError, some

_SEPARATORS = ",;\t|"
_TITLE_LINES = 20


class Sheet(NamedTuple):
    path: Path
    columns: dict[str, list[str]]
    lines: list[int]

    def fault(self, row: int, text: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {text}.")


def image_column(path: Path, chosen: Mapping[str, str]) -> str | None:
    """From the header alone: "path" for a manifest, "pixels" for FER2013, and None for any other file."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        head = [line.replace("\0", "") for line in itertools.islice(file, _TITLE_LINES)]
    return (_find_header(head, chosen) or [None])[-1]


def read_sheet(path: Path, chosen: Mapping[str, str]) -> Sheet:
    """Every cell stays text, so that `NA` is not missing and `007` is not 7."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            head = list(itertools.islice(file, _TITLE_LINES))
            if (found := _find_header(head, chosen)) is None:
                raise InputError(
                    f"{path} has no column called path (or pixels, for FER2013); "
                    f"it starts {''.join(head[:1]).strip()[:80]!r}. "
                    'Add a header line, or name your own columns: columns = { path = "photo" } under [data].'
                )
            start, separator, _ = found
            lines = itertools.chain(head[start:], file)
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            header = next(reader)
            numbered = [(start + reader.line_num, row) for row in reader if any(map(str.strip, row))]
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it again as CSV UTF-8.") from None
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV ({error}); look for a quote that is never closed.") from None

    names = name_columns(header, chosen)
    if twice := {name for name in names if name and names.count(name) > 1}:
        raise InputError(f"{path} has more than one column called {some(twice)}; rename one.")
    rows = {line: row for line, row in numbered if row != header}
    width = max(i + 1 for i, name in enumerate(names) if name)
    for line, row in rows.items():
        if any(map(str.strip, row[width:])):
            raise InputError(
                f"{path}, line {line} has more cells than the header; put quotes around text that holds {separator!r}."
            )
    if not rows:
        raise InputError(f"{path} has a header but no rows.")
    columns = {name: [row[i] if i < len(row) else "" for row in rows.values()] for i, name in enumerate(names) if name}
    return Sheet(path, columns, list(rows))


def _find_header(lines: list[str], chosen: Mapping[str, str]) -> tuple[int, str, str] | None:
    """The first line that names the images' column among others, the separator that shows it, and that column."""
    for (number, line), separator in itertools.product(enumerate(lines), _SEPARATORS):
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = {*name_columns(cells, {}), *map(column_name, cells)} - {""}
            is_manifest = names & {"path", column_name(chosen.get("path", "path"))}
            if sum(map(bool, map(clean, cells))) > 1 and (is_manifest or "pixels" in names):
                return number, separator, "path" if is_manifest else "pixels"
    return None
