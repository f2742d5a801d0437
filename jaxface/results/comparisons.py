"""Is A better than B? Paired differences between variants on the same folds."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.results.answers import Answer, clusters, tested
from jaxface.results.statistics import holm, paired_t

LEVEL = 0.05
# With more variants than this, each is compared with the first only.
ALL_PAIRS = 30
COLUMNS = ["a", "b", "difference", "t", "pairs", "paired_by", "p", "p_holm", "verdict"]


def compare(results: xr.Dataset, answers: Sequence[Answer]) -> pd.DataFrame:
    """A row for each pair of answers with a headline. `results` gives the folds that they share."""
    honest = [answer for answer in answers if answer.is_honest]
    if len(honest) < 2:
        return pd.DataFrame(columns=COLUMNS)
    test, overlap = tested(results), 0.0
    if len(test) > 1:
        unit, group = "fold", np.nonzero(test)[0]
        overlap = test.sum() / (results["role"].values == "train").sum()
    else:
        unit = "person" if results["subject"].values[0] else "image"
        group = np.unique(clusters(results)[test[0]], return_inverse=True)[1]
    means = {answer.variant: np.bincount(group, answer.hits[test]) / np.bincount(group) for answer in honest}

    pairs = (
        itertools.combinations(means, 2)
        if len(means) <= ALL_PAIRS
        else [(honest[0].variant, b.variant) for b in honest[1:]]
    )
    rows = []
    for a, b in pairs:
        t, p = paired_t(differences := means[a] - means[b], overlap)
        rows.append((a, b, differences.mean(), t, len(differences), unit, p))
    table = pd.DataFrame(rows, columns=COLUMNS[:-2])
    table["p_holm"] = holm(table["p"].to_numpy())
    table["verdict"] = [_sentence(row.a, row.b, row.difference, row.p_holm) for row in table.itertuples()]
    return table


def _sentence(a: str, b: str, difference: float, p: float) -> str:
    ahead, behind = (a, b) if difference >= 0 else (b, a)
    gap, chance = (
        f"{100 * abs(difference):.1f} points",
        "corrected p < 0.001" if p < 0.001 else f"corrected p = {p:.2g}",
    )
    if p < LEVEL:
        return f"“{ahead}” is better than “{behind}”, by {gap} ({chance})."
    return f"“{ahead}” leads “{behind}” by {gap}, which could be chance ({chance}); that does not make them equal."
