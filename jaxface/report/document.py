"""A report as plain content, and that content as HTML, Markdown and terminal output."""

import base64
import csv
import math
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from jaxface.base.terminal import one_line
from jaxface.report import text

_FIGURES = re.compile(r"([-+\d.e ±–]|to|inf)+( \(n=\d+\))?")


class Table(NamedTuple):
    """`columns` maps each heading to its cells, which are text already.

    Attributes:
        csv: the file that has its data in full.
        paper: what LaTeX gets in its place, if a paper would print less.
    """

    name: str
    caption: str
    columns: dict[str, list[str]]
    csv: str = ""
    paper: "Table | None" = None

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    @property
    def numeric(self) -> list[bool]:
        return [all(map(_FIGURES.fullmatch, cells)) for cells in self.columns.values()]


class Picture(NamedTuple):
    name: str
    caption: str
    png: bytes
    pdf: bytes


class Section(NamedTuple):
    """`latex` names a file among the tables that gets the paragraphs."""

    title: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    items: Sequence[str] = ()
    latex: str = ""


class Document(NamedTuple):
    title: str
    lead: str
    sections: Sequence[Section]


def render(document: Document, template: str) -> str:
    """Fill `page.html` or `page.md`. Every value that a template prints is escaped for its format."""
    import jinja2

    is_html = template.endswith(".html")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxface.report"),
        autoescape=is_html,
        finalize=None if is_html else text.markdown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    sections = [section for section in document.sections if any(section[1:])]
    return environment.get_template(template).render(title=document.title, lead=document.lead, sections=sections)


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
    console = console if console.is_terminal else Console(width=400)
    console.print(grid)
    if table.caption:
        console.print(Text(one_line(table.caption), "dim"), soft_wrap=True)


def print_columns(columns: dict[str, list], as_csv: bool) -> None:
    if as_csv:
        rows = [columns, *zip(*columns.values(), strict=True)]
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows(["" if _is_missing(cell) else text.spreadsheet(cell) for cell in row] for row in rows)
        return
    print_table(Table("", "", {name: list(map(_printed, column)) for name, column in columns.items()}))


def _printed(cell: object) -> str:
    if _is_missing(cell):
        return text.MISSING
    return f"{cell:.3f}" if isinstance(cell, float) else str(cell)


def _is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))
