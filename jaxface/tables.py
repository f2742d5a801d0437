"""The results as DataFrames. All but `settings`, `ranking` and `mistakes` are also CSV files of the same name.

Accuracies and other shares are fractions. Tables of scores end with the columns `data` and `split_by`, which name the
data set and how it was split. Those about variants have `selection`, which says how the settings were chosen.
"""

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
