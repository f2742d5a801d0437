"""What a run prints."""

import xarray as xr

from jaxface.base.terminal import one_line
from jaxface.report import display, prose
from jaxface.report.document import Section
from jaxface.report.printing import print_sections, print_table
from jaxface.results import leaders, tables
from jaxface.results.tested import has_tests, is_unbalanced, predicts

_ROWS = 40
_SENTENCES = 6
_LEFT_TO_THE_PAGE = ("std over seeds", "std over people")


def print_results(results: xr.Dataset) -> None:
    print(one_line(results.attrs["title"]))
    print_table(display.summary(results, tables.summary(results), _ROWS, brief=True))
    if not has_tests(results):
        return
    comparisons = tables.comparisons(results)
    ranked = leaders.rank(tables.headline(results), comparisons)
    baselines = tables.baselines(results) if predicts(results) else None
    table = display.headline(ranked[:_ROWS], baselines, "", is_unbalanced(results))
    left_out = _LEFT_TO_THE_PAGE if is_unbalanced(results) else (*_LEFT_TO_THE_PAGE, "balanced %")
    columns = {name: cells for name, cells in table.columns.items() if name not in left_out}
    print_table(table._replace(caption=prose.only_leaders(_ROWS, len(ranked)).strip(), columns=columns))
    if results.sizes.get("target", 1) > 1:
        order = ranked["variant"].tolist()
        targets = display.by_part(results, tables.targets(results), "targets", ["target"], "", order)
        print_table(targets._replace(caption=prose.only_leaders(display.MOST_VARIANTS, len(order)).strip()))

    sentences = [prose.lead(results, ranked, baselines), *prose.never_predicted(ranked, _SENTENCES)]
    if not comparisons.empty:
        sentences += leaders.leaders_first(comparisons, ranked)["verdict"].tolist()[:_SENTENCES]
    print_sections([Section("", [*sentences, *prose.training_notes(results)])])
