"""A report as plain content, and that content as HTML or Markdown."""

import base64
import re
from collections.abc import Sequence
from typing import NamedTuple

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

    @property
    def is_empty(self) -> bool:
        return not (self.paragraphs or self.tables or self.pictures or self.items)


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
    sections = [section for section in document.sections if not section.is_empty]
    return environment.get_template(template).render(title=document.title, lead=document.lead, sections=sections)
