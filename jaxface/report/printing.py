"""Tables and sections in the terminal. `jaxface predict` prints with this, so it imports neither xarray nor pandas."""

import csv
import math
import sys
from collections.abc import Iterable

from jaxface.base.terminal import one_line
from jaxface.report import text
from jaxface.report.document import Section, Table

# Wide enough that no row is folded in a file or a pipe.
_WIDTH_WHEN_PIPED = 400


def print_sections(sections: Iterable[Section]) -> None:
    for section in sections:
        for table in section.tables:
            print_table(table)
        for sentence in (*section.paragraphs, *section.items):
            print(one_line(sentence))


def print_table(table: Table) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading, numeric in zip(table.columns, table.numeric, strict=True):
        grid.add_column(Text(one_line(heading)), justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(one_line(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console = Console(width=_WIDTH_WHEN_PIPED)
    console.print(grid)
    if table.caption:
        console.print(Text(one_line(table.caption), "dim"), soft_wrap=True)


def print_columns(columns: dict[str, list], as_csv: bool) -> None:
    if as_csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(_csv_cell, columns))
        for row in zip(*columns.values(), strict=True):
            writer.writerow(map(_csv_cell, row))
    else:
        texts = {name: list(map(_printed, cells)) for name, cells in columns.items()}
        print_table(Table(name="", caption="", columns=texts))


def _csv_cell(cell: object) -> object:
    return "" if _is_missing(cell) else text.spreadsheet(cell)


def _printed(cell: object) -> str:
    if _is_missing(cell):
        return text.MISSING
    return f"{cell:.3f}" if isinstance(cell, float) else str(cell)


def _is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))
