"""The results as DataFrames. All but `settings` are also CSV files of the same name."""

from jaxface.results.tables import (
    baselines,
    classes,
    comparisons,
    confusion,
    headline,
    people,
    predictions,
    runs,
    settings,
    splits,
    summary,
)

__all__ = [
    "baselines",
    "classes",
    "comparisons",
    "confusion",
    "headline",
    "people",
    "predictions",
    "runs",
    "settings",
    "splits",
    "summary",
]
