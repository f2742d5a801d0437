"""The results as DataFrames. All but `settings`, `ranking` and `mistakes` are also CSV files of the same name."""

from jaxface.results.tables import (
    baselines,
    breakdown,
    classes,
    comparisons,
    confusion,
    headline,
    mistakes,
    people,
    predictions,
    ranking,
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
