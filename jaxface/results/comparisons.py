"""Is A better than B? Paired differences between variants on the same folds."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.interfaces.metrics import ACCURACY, BALANCED_ACCURACY, Metric, Predictions
from jaxface.results import layout
from jaxface.results.answers import Answer
from jaxface.results.intervals import leave_each_out, merge_groups
from jaxface.results.statistics import Test, holm, paired_t
from jaxface.results.tested import is_unbalanced, knows_people, list_tests, metric_of

LEVEL = 0.05
# With more variants than this, each is compared with the leader only.
ALL_PAIRS = 30
_TEST_COLUMNS = ["a", "b", "difference", "t", "pairs", "paired_by", "p"]
COLUMNS = [*_TEST_COLUMNS, "p_holm", "verdict", "metric"]


class Side(NamedTuple):
    """One model's metric for each unit of pairing, and over its seeds if it is random."""

    by_unit: np.ndarray
    by_seed: np.ndarray | None


def side_of(metric: Metric, predictions: Predictions, units: np.ndarray, is_random: bool) -> Side:
    """A fold may lack a class, so a metric that is no plain mean takes each unit's effect on the pooled value."""
    by_seed = metric(predictions)
    if metric.is_mean:
        order = np.argsort(units, kind="stable")
        members = np.split(order, np.flatnonzero(np.diff(units[order])) + 1)
        by_unit = np.array([metric(predictions.take(own)).mean() for own in members])
    else:
        left_out = leave_each_out(metric, predictions, merge_groups(metric, units))
        by_unit = by_seed.mean() + (len(left_out) - 1) * (left_out.mean() - left_out)
    return Side(by_unit, by_seed if is_random else None)


def paired_test(a: Side, b: Side, overlap: float) -> Test:
    """One seed of a random model says nothing about the others, so it cannot be tested."""
    by_seed = [side.by_seed for side in (a, b) if side.by_seed is not None]
    if any(len(values) < 2 for values in by_seed):
        return Test(np.nan, np.nan)
    return paired_t(a.by_unit - b.by_unit, overlap, by_seed)


def compare(results: xr.Dataset, answers: Sequence[Answer]) -> pd.DataFrame:
    """A row for each pair of answers with a headline. `results` gives the metric and the folds that they share."""
    honest = [answer for answer in answers if answer.is_honest]
    if len(honest) < 2:
        return pd.DataFrame(columns=COLUMNS)
    metric = metric_of(results)
    tests = list_tests(results)
    if results.sizes["fold"] > 1:
        unit = "fold"
        units = tests.fold
        overlap = len(tests.image) / (results["role_code"].values == layout.TRAIN).sum()
    else:
        unit = "person" if knows_people(results) else "image"
        units = tests.cluster
        overlap = 0.0
    sides = {answer.variant: side_of(metric, answer.predictions, units, answer.is_random) for answer in honest}
    balanced = {}
    if metric is ACCURACY and is_unbalanced(results):
        balanced = {answer.variant: BALANCED_ACCURACY(answer.predictions).mean() for answer in honest}

    pairs = list(itertools.combinations(sides, 2)) if len(sides) <= ALL_PAIRS else _against_leader(metric, honest)
    rows = []
    for a, b in pairs:
        differences = sides[a].by_unit - sides[b].by_unit
        t, p = paired_test(sides[a], sides[b], overlap)
        rows.append((a, b, differences.mean(), t, len(differences), unit, p))
    table = pd.DataFrame(rows, columns=_TEST_COLUMNS)
    table["p_holm"] = holm(table["p"].to_numpy())
    table["verdict"] = [
        _sentence(metric, row.a, row.b, row.difference, row.p_holm, balanced) for row in table.itertuples()
    ]
    return table.assign(metric=metric.name)


def _against_leader(metric: Metric, answers: Sequence[Answer]) -> list[tuple[str, str]]:
    values = np.array([metric(answer.predictions).mean() for answer in answers])
    leader = answers[metric.best_first(values)[0]].variant
    return [(leader, answer.variant) for answer in answers if answer.variant != leader]


def _sentence(metric: Metric, a: str, b: str, difference: float, p: float, balanced: dict[str, float]) -> str:
    if np.isnan(difference):
        return f"“{a}” and “{b}” cannot be compared in {metric.title}, which is not defined on all their folds."
    a_is_ahead = (difference >= 0) == metric.higher_is_better
    ahead, behind = (a, b) if a_is_ahead else (b, a)
    gap = f"{100 * abs(difference):.1f} points" if metric.scale == "share" else f"{abs(difference):.3g}"
    chance = "corrected p < 0.001" if p < 0.001 else f"corrected p = {p:.2g}"
    leads = f"“{ahead}” leads “{behind}” in {metric.title} by {gap}"
    if difference == 0:
        sentence = f"“{a}” and “{b}” are level in {metric.title} on these tests."
    elif np.isnan(p):
        sentence = f"{leads}, but one seed cannot show whether that is chance; run two or more."
    elif p < LEVEL:
        sentence = f"“{ahead}” is better than “{behind}” in {metric.title}, by {gap} ({chance})."
    else:
        sentence = f"{leads}, which could be chance ({chance}); that does not make them equal."
    if balanced and balanced[ahead] < balanced[behind]:
        sentence += f" In balanced accuracy it trails by {100 * (balanced[behind] - balanced[ahead]):.1f} points."
    return sentence
