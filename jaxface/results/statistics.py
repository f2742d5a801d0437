"""The formulas behind intervals and tests."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtr, stdtrit

_TAIL = 0.025
_ROUNDING = 1e-12


class Test(NamedTuple):
    t: float
    p: float


def t_quantile(freedom: float) -> float:
    """How many standard errors a 95% interval reaches to each side."""
    return float(-stdtrit(freedom, _TAIL))


def clopper_pearson(share: float, size: float) -> tuple[float, float]:
    right = share * size
    wrong = (1 - share) * size
    low = float(betaincinv(right, wrong + 1, _TAIL)) if share > 0 else 0.0
    high = float(betaincinv(right + 1, wrong, 1 - _TAIL)) if share < 1 else 1.0
    return low, high


def cautious_low(share: float, size: float, weight: float) -> float:
    """Clopper and Pearson's lower end allows for one more miss, of weight 1 / size. This allows for a heavier one."""
    if share == 0:
        return 0.0
    weight = max(weight, 1 / size)
    wrong = 1 - share
    size = (wrong + weight) / (wrong / size + weight**2)
    return float(betaincinv(share * size, (wrong + weight) * size, _TAIL))


def jackknife_variance(left_out: np.ndarray) -> float:
    """The variance of an estimate, from its values without each group. NaN if one of those is not defined."""
    return float((len(left_out) - 1) * left_out.var())


def paired_t(differences: np.ndarray, overlap: float = 0.0, by_seed: Sequence[np.ndarray] = ()) -> Test:
    """A two-sided test of whether paired differences have a mean of 0.

    Args:
        differences: one for each fold, or for each person of a single hold-out.
        overlap: n_test / n_train, Nadeau and Bengio's term for training sets that overlap.
        by_seed: each random side's values over its seeds. Folds share their seeds, so the differences do not show
            that noise, and it is added to their variance.
    """
    count = len(differences)
    mean = differences.mean()
    if count < 2 or abs(differences).max() < _ROUNDING:
        return Test(0.0, 1.0)
    variances = np.array([(1 / count + overlap) * differences.var(ddof=1), *(s.var(ddof=1) / len(s) for s in by_seed)])
    freedoms = np.array([count - 1, *(len(values) - 1 for values in by_seed)])
    # Differences that are all alike show no spread, though there is some. Only their signs can then be trusted.
    least_p = 2.0 ** (1 - count) if np.ptp(differences) < _ROUNDING else 0.0
    if variances.sum() < _ROUNDING**2:
        return Test(float(np.copysign(np.inf, mean)), least_p)
    t = mean / np.sqrt(variances.sum())
    freedom = _pooled_freedom(variances, freedoms)
    return Test(float(t), float(np.maximum(least_p, 2 * stdtr(freedom, -abs(t)))))


def _pooled_freedom(variances: np.ndarray, freedoms: np.ndarray) -> float:
    """Satterthwaite's degrees of freedom, with each variance weighted by the square of its own t quantile.

    Two or three seeds often agree by luck. Unweighted, their small variance would hide how little is known of it.
    """
    weighted = variances * stdtrit(freedoms, _TAIL) ** 2
    return float(weighted.sum() ** 2 / (weighted**2 / freedoms).sum())


def holm(p: np.ndarray) -> np.ndarray:
    """Corrected p-values. A comparison that could not be tested stays NaN, and does not count."""
    tested = np.flatnonzero(~np.isnan(p))
    order = tested[np.argsort(p[tested], kind="stable")]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected


def spread(values: np.ndarray) -> float:
    """The standard deviation with the n − 1 divisor, which one value does not have."""
    return float(values.std(ddof=1)) if len(values) > 1 else np.nan
