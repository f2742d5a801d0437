"""A table as a user saved it → columns of text under jaxface's names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jaxface.base.errors import InputError, some
from jaxface.data.faces import Origin
from jaxface.data.labels import people
from jaxface.data.labels.columns import column_name, name_columns
from jaxface.data.labels.names import clean
from jaxface.data.options import Data
from jaxface.data.sources.table_formats import read_cells

_TOO_MANY_CELLS = "the row has more cells than the header; put quotes around text that holds the separator"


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
            first = min(faults)
            raise self.fault(first, faults[first] + advice)
        rows = [row for row in range(len(self.lines)) if row not in faults]
        skipped = [f"{self.path.name}, line {self.lines[row]}: {reason}" for row, reason in faults.items()]
        columns = {}
        for name, cells in self.columns.items():
            columns[name] = [cells[row] for row in rows]
        return replace(
            self,
            columns=columns,
            lines=[self.lines[row] for row in rows],
            skipped=(*self.skipped, *skipped),
        )


def read_sheet(path: Path, spec: Data) -> Sheet:
    """A table with a column `path` or `pixels`. Blank rows, repeated headers and unnamed columns are left out."""
    header, rows_by_line = read_cells(path, spec.columns)
    names = name_columns(header, spec.columns)
    repeated = {name for name in names if name and names.count(name) > 1}
    if repeated:
        raise InputError(f"{path} has more than one column called {some(repeated)}; rename one.")
    rows = {line: row for line, row in rows_by_line.items() if _has_text(row) and row != header}
    if not rows:
        raise InputError(f"{path} has a header but no rows.")

    positions = {name: position for position, name in enumerate(names) if name}
    cells = {}
    for name, position in positions.items():
        cells[name] = [row[position] if position < len(row) else "" for row in rows.values()]

    person = people.obvious_column(cells, column_name(spec.first_label or ""))
    columns = {}
    origins = {}
    for name, position in positions.items():
        column = "subject" if name == person else name
        heading = header[position]
        columns[column] = cells[name]
        origins[column] = Origin(f"the column {clean(heading)} of {path.name}", alias=heading)

    width = max(positions.values()) + 1
    faults = {number: _TOO_MANY_CELLS for number, row in enumerate(rows.values()) if _has_text(row[width:])}
    return Sheet(path, columns, origins, lines=list(rows)).without(faults, spec.skip_bad)


def _has_text(cells: Sequence[str]) -> bool:
    return any(cell.strip() for cell in cells)
