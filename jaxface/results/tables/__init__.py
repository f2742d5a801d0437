"""The results as DataFrames, and which of them a run writes as CSV files."""

from collections.abc import Callable

import pandas as pd
import xarray as xr

from jaxface.results.tables.by_group import breakdown, classes, confusion, count_groups, groups_by_column, people
from jaxface.results.tables.by_image import mistakes, predictions, splits
from jaxface.results.tables.by_setting import runs, settings, summary
from jaxface.results.tables.by_variant import baselines, comparisons, headline, ranking, targets
from jaxface.results.tested import classifies, has_tests, predicts

__all__ = [
    "baselines",
    "breakdown",
    "classes",
    "comparisons",
    "confusion",
    "count_groups",
    "files",
    "headline",
    "mistakes",
    "people",
    "predictions",
    "ranking",
    "runs",
    "settings",
    "splits",
    "summary",
    "targets",
]

MakeTable = Callable[[xr.Dataset], pd.DataFrame]


def files(results: xr.Dataset) -> dict[str, MakeTable]:
    """The tables that suit these results, by the name of their CSV file."""
    functions: list[MakeTable] = [runs, summary]
    if has_tests(results):
        functions += [splits, headline]
    if predicts(results):
        functions += [baselines, comparisons, people, predictions]
        if classifies(results):
            functions += [classes, confusion]
        else:
            functions.append(targets)
        if groups_by_column(results):
            functions.append(breakdown)
    return {function.__name__: function for function in functions}
