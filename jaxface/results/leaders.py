"""The variants in order of their headlines, and which of them cannot be told from the first."""

import numpy as np
import pandas as pd

from jaxface.interfaces.metrics import METRICS
from jaxface.results.comparisons import LEVEL

LEADER = "leader"
CLOSE = "cannot be told from the leader"
BEHIND = "behind the leader"
UNTESTED = "not tested"


def rank(headline: pd.DataFrame, comparisons: pd.DataFrame | None) -> pd.DataFrame:
    """The headline's rows from best to worst, each with its `rank`, its `p_holm` against the leader and its `standing`.

    Variants with no headline come last, and have no rank.
    """
    metric = METRICS[headline["metric"].iloc[0]]
    table = headline.iloc[metric.best_first(headline["value"].to_numpy(float))].reset_index(drop=True)
    leader = table["variant"][0]
    p_values = {}
    if comparisons is not None:
        for pair in comparisons.itertuples():
            if leader in (pair.a, pair.b):
                p_values[pair.b if pair.a == leader else pair.a] = pair.p_holm

    p = np.array([p_values.get(variant, np.nan) for variant in table["variant"]], float)
    has_value = table["value"].notna().to_numpy()
    standing = np.select([p < LEVEL, p >= LEVEL], [BEHIND, CLOSE], UNTESTED).astype(object)
    if has_value[0]:
        standing[0] = LEADER
    ranks = table["value"].round(12).rank(method="min", ascending=not metric.higher_is_better)
    return table.assign(rank=ranks.astype("Int64"), p_holm=p, standing=standing)


def leaders_first(comparisons: pd.DataFrame, ranking: pd.DataFrame) -> pd.DataFrame:
    """The pairs in order of rank, with the better variant of each as `a`."""
    place = {variant: position for position, variant in enumerate(ranking["variant"])}
    pairs = comparisons.copy()
    is_reversed = pairs["a"].map(place) > pairs["b"].map(place)
    pairs.loc[is_reversed, ["a", "b"]] = pairs.loc[is_reversed, ["b", "a"]].to_numpy()
    pairs.loc[is_reversed, ["difference", "t"]] *= -1
    return pairs.sort_values(["a", "b"], key=lambda names: names.map(place), ignore_index=True)
