"""Tables as LaTeX floats that fit a plain `article` page, with no package but booktabs.

LaTeX neither wraps a wide table nor breaks a long one. So widths are estimated here, a little too large: text columns
wrap, and what still does not fit goes into further floats.
"""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxface.report import text
from jaxface.report.document import Table

# In points, for Computer Modern at \footnotesize.
_TEXT_WIDTH = 345
_COLUMN_GAP = 8
_LETTER_WIDTHS = {" ,.:;'!il()[]|": 2.9, "0123456789/-–abcegfjorstzI": 4.3, "dhknpquvxy": 4.8, "mMW%@": 8.8}
_CAPITAL_WIDTH = 6.7
_OTHER_WIDTH = 8.8
_NARROWEST_TEXT = 60
_LINES_TO_A_PAGE = 45
# Ragged lines are seldom full.
_WRAPPING_WASTE = 1.4
_HEADING_LETTERS = 10
_LONG_WORD = re.compile(r"\S{17,}")
_PIECE_LETTERS = 6
_MOST_ROWS = 400


class _Column(NamedTuple):
    """`least` is the width to which it can be wrapped, and `natural` that which it needs not to be."""

    heading: list[str]
    cells: list[str]
    is_numeric: bool
    least: float
    natural: float


def paragraph(content: str) -> str:
    return f"\\begin{{sloppypar}}\n{_breakable(content)}\n\\end{{sloppypar}}\n"


def to_latex(table: Table) -> str:
    """One `table` float, or several that continue each other."""
    table = table.paper or table
    caption = table.caption
    if len(table.rows) > _MOST_ROWS:
        caption += f" Only the first {_MOST_ROWS} of these {len(table.rows):,} rows are printed."
    columns = [
        _column(heading, cells[:_MOST_ROWS], is_numeric)
        for (heading, cells), is_numeric in zip(table.columns.items(), table.numeric, strict=True)
    ]
    tabulars = [tabular for group in _groups(columns) for tabular in _tabulars(group)]
    floats = []
    for number, tabular in enumerate(tabulars):
        part = f" Part {number + 1} of {len(tabulars)}." if len(tabulars) > 1 else ""
        label = table.name if number == 0 else f"{table.name}-{number + 1}"
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\sloppy\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{_breakable(caption + part)}}}",
            rf"\label{{tab:{label}}}",
            tabular,
            r"\end{table}",
        ]
        floats.append("\n".join(lines) + "\n")
    return "\n".join(floats)


def _column(heading: str, cells: list[str], is_numeric: bool) -> _Column:
    lines = []
    for line in textwrap.wrap(heading, _HEADING_LETTERS, break_long_words=False):
        lines += textwrap.wrap(line, _HEADING_LETTERS) if _LONG_WORD.match(line) else [line]
    natural = max(map(_width, [*lines, *cells]), default=0)
    if is_numeric:
        return _Column(lines, cells, is_numeric, natural, natural)
    pieces = [piece for cell in cells for word in cell.split() for piece in _pieces(word)]
    least = max(min(natural, _NARROWEST_TEXT), *map(_width, [*lines, *pieces]))
    return _Column(lines, cells, is_numeric, least, natural)


def _groups(columns: list[_Column]) -> Iterator[list[_Column]]:
    """As many columns at a time as fit across. Each group starts with the first, which names the rows."""
    first, *others = columns
    group = [first]
    for column in others:
        if len(group) > 1 and sum(member.least + _COLUMN_GAP for member in (*group, column)) > _TEXT_WIDTH:
            yield group
            group = [first]
        group.append(column)
    yield group


def _widths(columns: list[_Column]) -> list[float]:
    """The room that is left once each column has its least goes to those that would wrap, in proportion."""
    spare = _TEXT_WIDTH - sum(column.least + _COLUMN_GAP for column in columns)
    wanted = sum(column.natural - column.least for column in columns)
    if wanted <= spare:
        return [column.natural for column in columns]
    return [column.least + (column.natural - column.least) * max(spare, 0) / (wanted or 1) for column in columns]


def _tabulars(columns: list[_Column]) -> Iterator[str]:
    """As many rows at a time as fit down a page."""
    widths = _widths(columns)
    specifiers = []
    headings = []
    for column, width in zip(columns, widths, strict=True):
        side = "r" if column.is_numeric else "l"
        specifiers.append(f"p{{{math.floor(width)}pt}}" if width < column.natural else side)
        stack = r"\\".join(map(text.latex, column.heading))
        headings.append(rf"\shortstack[{side}]{{{stack}}}")

    room = _LINES_TO_A_PAGE - max(len(column.heading) for column in columns)
    pages: list[list[str]] = [[]]
    used = 0
    for row in zip(*(column.cells for column in columns), strict=True):
        height = max(_lines(cell, width) for cell, width in zip(row, widths, strict=True))
        if pages[-1] and used + height > room:
            pages.append([])
            used = 0
        pages[-1].append(_row(row, specifiers))
        used += height
    for rows in pages:
        opening = [rf"\begin{{tabular}}{{{''.join(specifiers)}}}", r"\toprule", " & ".join(headings) + r" \\"]
        yield "\n".join([*opening, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"])


def _row(cells: Sequence[str], specifiers: Sequence[str]) -> str:
    written = []
    for cell, specifier in zip(cells, specifiers, strict=True):
        written.append(rf"\raggedright {_breakable(cell)}" if specifier.startswith("p") else text.latex(cell))
    ending = r"\tabularnewline" if specifiers[-1].startswith("p") else r"\\"  # \raggedright changes what \\ means
    return f"{' & '.join(written)} {ending}"


def _lines(cell: str, width: float) -> int:
    return 1 if _width(cell) <= width else math.ceil(_WRAPPING_WASTE * _width(cell) / width)


def _pieces(word: str) -> list[str]:
    """A long word, such as a path, may be broken anywhere."""
    return textwrap.wrap(word, _PIECE_LETTERS) if _LONG_WORD.match(word) else [word]


def _breakable(content: str) -> str:
    return " ".join(r"\allowbreak{}".join(map(text.latex, _pieces(word))) for word in content.split())


def _width(content: str) -> float:
    return sum(map(_letter_width, content))


def _letter_width(letter: str) -> float:
    for letters, width in _LETTER_WIDTHS.items():
        if letter in letters:
            return width
    return _CAPITAL_WIDTH if letter.isascii() or letter in "±×−" else _OTHER_WIDTH
