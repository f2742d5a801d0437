"""Intervals and tests that respect how faces come: in clusters of people, and in folds that overlap."""

import numpy as np
from scipy.special import betaincinv, stdtr, stdtrit

_TAIL = 0.025


def korn_graubard(correct: np.ndarray, tested: np.ndarray, images: int) -> tuple[float, float]:
    """A 95% interval for Σcorrect / Σtested, from each person's totals and the number of distinct images.

    It is Clopper and Pearson's interval at the sample size that the spread between people implies.
    """
    people, p = len(tested), correct.sum() / tested.sum()
    if people < 2:
        return 0.0, 1.0
    variance = people / (people - 1) * np.square(correct - p * tested).sum() / tested.sum() ** 2
    size = min(images, p * (1 - p) / variance) if variance > 0 and 0 < p < 1 else images
    size *= (stdtrit(images - 1, _TAIL) / stdtrit(people - 1, _TAIL)) ** 2
    right, wrong = p * size, (1 - p) * size
    return (
        float(betaincinv(right, wrong + 1, _TAIL)) if p > 0 else 0.0,
        float(betaincinv(right + 1, wrong, 1 - _TAIL)) if p < 1 else 1.0,
    )


def paired_t(differences: np.ndarray, overlap: float = 0.0) -> tuple[float, float]:
    """t and its two-sided p. `overlap` is n_test / n_train, Nadeau and Bengio's term for shared training sets."""
    count, mean = len(differences), differences.mean()
    if count < 2 or abs(differences).max() < 1e-12:
        return 0.0, 1.0
    error = np.sqrt((1 / count + overlap) * differences.var(ddof=1))
    t = mean / error if error > 0 else np.copysign(np.inf, mean)
    return float(t), float(2 * stdtr(count - 1, -abs(t)))


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p, kind="stable")
    corrected = np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return corrected


def spread(values: np.ndarray) -> float:
    """The standard deviation with the n − 1 divisor, which one value does not have."""
    return float(values.std(ddof=1)) if len(values) > 1 else np.nan
