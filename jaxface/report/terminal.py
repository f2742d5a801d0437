"""What a run prints."""

from collections.abc import Iterable

import xarray as xr

from jaxface.report import display, prose
from jaxface.report.document import Section, print_table
from jaxface.results import tables
from jaxface.results.answers import classifies
from jaxface.system import one_line

_ROWS, _SENTENCES = 40, 6
_COLUMNS = ("variant", "accuracy %", "95% interval", "ensemble %", "best on test % (optimistic)", "diverged runs")


def print_results(results: xr.Dataset) -> None:
    print(one_line(results.attrs["title"]))
    print_table(display.summary(results, tables.summary(results), _ROWS, brief=True))
    if classifies(results):
        headline, baselines = tables.headline(results), tables.baselines(results)
        table = display.headline(headline[:_ROWS], baselines, "")
        print_table(
            table._replace(
                caption="", columns={name: table.columns[name] for name in _COLUMNS if name in table.columns}
            )
        )
        verdicts = tables.comparisons(results)["verdict"].tolist()[:_SENTENCES]
        print_sections(
            [Section("", [prose.lead(results, headline, baselines), *verdicts, *prose.training_notes(results)])]
        )


def print_sections(sections: Iterable[Section]) -> None:
    for section in sections:
        for table in section.tables:
            print_table(table)
        for sentence in (*section.paragraphs, *section.items):
            print(one_line(sentence))
