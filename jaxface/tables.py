"""The results as DataFrames. All but `settings` are also CSV files of the same name."""

from jaxface.results.tables import (
    baselines,
    breakdown,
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
    targets,
)

__all__ = [
    "baselines",
    "breakdown",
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
    "targets",
]
