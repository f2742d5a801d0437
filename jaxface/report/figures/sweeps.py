"""Metrics against the keys that were swept."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from jaxface.report import prose
from jaxface.report.figures import style
from jaxface.report.text import is_share, metric_name
from jaxface.results.answers import diverged, over_seeds, per_seed, seeds_run
from jaxface.results.tested import has_tests, metric_of

_MOST_METRICS = 4
# These are noisy, so they are drawn only for a key that has at least such an `effect` on them.
_LEAST_EFFECTS = {"seconds": 0.5, "partiality": 0.1}
_MOST_MARKERS = 30
_MOST_VALUES_AS_TICKS = 4
_MOST_HEAT_MAP_TICKS = 14
# Where the crosses that mark divergence lie, as a share of the plot's height.
_CROSS_HEIGHT = 0.03


def main_metrics(results: xr.Dataset) -> list[str]:
    """Up to four, the most telling first."""
    names = results.attrs["metrics"].split()
    scores = [name for name in names if name.startswith("test_")]
    if has_tests(results):
        scores = list(dict.fromkeys([metric_of(results).column, *scores]))
    scores = scores or [name for name in names if name.startswith("train_")]
    if "partiality" in names:
        scores.append("partiality")
    return [*scores, "seconds"][:_MOST_METRICS]


def effect(results: xr.Dataset, key: str, metric: str) -> float:
    """How far apart a metric's means are over a key's values, as a share of the largest."""
    by_setting = pd.Series(over_seeds(results, metric).mean)
    values = prose.values(results, key)
    uses_key = values != ""
    means = by_setting[uses_key].groupby(values[uses_key]).mean()
    largest = abs(means).max()
    return float((means.max() - means.min()) / largest) if 0 < largest < np.inf else 0.0


def telling_metrics(results: xr.Dataset, key: str) -> list[str]:
    """The main metric, and those of the others that a key changes.

    A fit in closed form is timed with whatever work it shares, so only training's seconds are drawn.
    """
    first, *others = main_metrics(results)
    if not (results["form"].values != "").all():
        others = [name for name in others if name != "seconds"]
    return [first, *(name for name in others if effect(results, key, name) > _LEAST_EFFECTS.get(name, 0))]


def is_crossed(results: xr.Dataset, first: str, second: str, members: np.ndarray | slice = slice(None)) -> bool:
    """Whether two keys make a grid, and were not zipped or drawn together."""
    firsts = prose.values(results, first)[members].tolist()
    seconds = prose.values(results, second)[members].tolist()
    pairs = set(zip(firsts, seconds, strict=True))
    return len(pairs) > max(len(set(firsts)), len(set(seconds)))


def tied_keys(results: xr.Dataset, key: str, members: np.ndarray | slice = slice(None)) -> list[str]:
    """The other keys that were zipped or drawn together with `key`, and so change whenever it does."""
    others = [other for other in prose.swept(results, members) if other != key]
    own = prose.values(results, key)[members]
    tied = []
    for other in others:
        is_used_alike = np.array_equal(own == "", prose.values(results, other)[members] == "")
        if is_used_alike and not is_crossed(results, key, other, members):
            tied.append(other)
    return tied


def axis(
    results: xr.Dataset, key: str, metric: str | None = None, by: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a metric against a swept key.

    Each point is a mean over seeds and over the other keys. Its bar reaches one standard deviation over seeds each way.
    A cross at the foot marks a value at which some run diverged.

    Args:
        results: from `run` or `open_results`.
        key: a swept key, or "variant".
        metric: a score of `tables.summary`, such as "test_mse" or "seconds". By default, the sweep's metric.
        by: another swept key, which gets a line for each of its values.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> ax = jaxface.plots.axis(results, "train.learning_rate", by="train.momentum", ax=plt.figure().gca())
        >>> ax.get_xlabel(), len(ax.lines)
        ('learning rate', 2)
    """
    ax = style.axes(ax)
    metric = metric or main_metrics(results)[0]
    values = prose.values(results, key)
    lines = prose.values(results, by) if by else np.full(results.sizes["setting"], "")
    places = _places(results, key)
    scores = _scores_of_every_seed(results, metric)
    failed = diverged(results) > 0
    # Values that were drawn at random come with other drawn values, so no line joins them.
    is_joined = _is_numeric(results, key) and not is_drawn(results, key)
    for index, line in enumerate(dict.fromkeys(lines[values != ""])):
        points = {}
        for value in sorted(places, key=places.__getitem__):
            members = (values == value) & (lines == line)
            if members.any():
                points[places[value]] = members
        look = style.line(index)
        if is_joined:
            look["markevery"] = max(1, len(points) // _MOST_MARKERS)
        else:
            look["linestyle"] = "none"
        if by:
            look |= style.named(line or "not used")
        _draw_points(ax, points, scores, failed, look)
    _scale_x(ax, results, key, places)
    if metric == "seconds":
        ax.set_ylim(0, 1.1 * ax.dataLim.y1)
    ax.set(xlabel=prose.short(key), ylabel=metric_name(metric))
    return ax


def heat_map(results: xr.Dataset, x: str, y: str, metric: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot a metric over two swept keys, averaged over seeds and the other keys. An asterisk marks divergence.

    Args:
        results: from `run` or `open_results`.
        x, y: the swept keys that run across and up.
        metric: a score of `tables.summary`, such as "test_mse" or "seconds". By default, the sweep's metric.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> mlp = results.sel(setting=results["variant"] == "mlp")
        >>> ax = jaxface.plots.heat_map(mlp, "train.learning_rate", "train.momentum", ax=plt.figure().gca())
        >>> ax.images[0].get_array().shape
        (2, 2)
    """
    ax = style.axes(ax)
    metric = metric or main_metrics(results)[0]
    columns, across = pd.factorize(prose.values(results, x))
    rows, down = pd.factorize(prose.values(results, y))

    def sum_by_cell(by_setting: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(down), len(across)))
        np.add.at(sums, (rows, columns), by_setting)
        return sums

    counts = sum_by_cell(np.ones(len(rows)))
    scores = _scaled(results, metric).mean(axis=1, where=seeds_run(results))
    means = sum_by_cell(scores) / np.where(counts > 0, counts, np.nan)
    form = "%.1f" if is_share(metric) else "%.3g"
    numbers = np.where(np.isnan(means), "", np.char.mod(form, means))
    asterisks = np.where(sum_by_cell(diverged(results)) > 0, "*", "")
    image = style.cells(ax, means, np.char.add(numbers, asterisks), cmap="cividis", aspect="auto", origin="lower")
    ax.figure.colorbar(image, ax=ax, label=metric_name(metric))
    style.name_ticks(ax, "x", [_rounded(name) for name in across], _MOST_HEAT_MAP_TICKS)
    style.name_ticks(ax, "y", [_rounded(name) for name in down], _MOST_HEAT_MAP_TICKS)
    ax.set(xlabel=prose.short(x), ylabel=prose.short(y))
    return ax


def is_drawn(results: xr.Dataset, key: str) -> bool:
    """Whether a key's values were drawn at random."""
    return _range_kind(results, key) is not None


def _range_kind(results: xr.Dataset, key: str) -> str | None:
    """`uniform` or `loguniform`, if the key's values were drawn at random."""
    document = json.loads(results.attrs.get("sweep", "{}"))
    for keys in (document, *document.get("variant", ())):
        if isinstance(keys.get(key), dict):
            return next(iter(keys[key]), None)
    return None


def _is_numeric(results: xr.Dataset, key: str) -> bool:
    return results[key].dtype.kind in "if"


def _places(results: xr.Dataset, key: str) -> dict[str, float]:
    """Where each of a key's values lies along the axis: a number at itself, and names in the sweep's order."""
    values = [value for value in dict.fromkeys(prose.values(results, key)) if value]
    if _is_numeric(results, key):
        return {value: float(value) for value in values}
    return {value: position for position, value in enumerate(values)}


def _draw_points(
    ax: Axes, points: dict[float, np.ndarray], scores: np.ndarray, failed: np.ndarray, look: dict[str, Any]
) -> None:
    """One line. `points` maps each place to a mask of settings, and `scores` is by (setting, seed)."""
    x = np.array(list(points))
    by_seed = np.array([scores[members].mean(axis=0) for members in points.values()])
    mean = by_seed.mean(axis=1)
    std = by_seed.std(axis=1, ddof=1 if by_seed.shape[1] > 1 else 0)
    ax.vlines(x, mean - std, mean + std, color=look["color"], linewidth=1)
    ax.plot(x, mean, **look)
    unstable = x[[failed[members].any() for members in points.values()]]
    if len(unstable):
        heights = np.full(len(unstable), _CROSS_HEIGHT)
        ax.plot(unstable, heights, "x", color=look["color"], transform=ax.get_xaxis_transform())


def _scale_x(ax: Axes, results: xr.Dataset, key: str, places: dict[str, float]) -> None:
    positions = list(places.values())
    if not _is_numeric(results, key):
        style.name_ticks(ax, "x", list(places))
        ax.set_xlim(-0.5, len(places) - 0.5)
    elif style.suits_log_scale(min(positions), max(positions)) and _range_kind(results, key) != "uniform":
        ticks = positions if len(positions) <= _MOST_VALUES_AS_TICKS else None
        style.log_scale(ax, "x", ticks)
    elif all(position.is_integer() for position in positions):
        ax.locator_params("x", integer=True)


def _rounded(name: str) -> str:
    is_decimal = name.count(".") == 1 and name.replace(".", "").isdigit()
    return f"{float(name):.3g}" if is_decimal else name


def _scores_of_every_seed(results: xr.Dataset, metric: str) -> np.ndarray:
    """(setting, seed). A setting with no randomness has one seed, which stands for the others."""
    scores = _scaled(results, metric)
    ran = seeds_run(results)
    of_first_seed = np.take_along_axis(scores, ran.argmax(axis=1, keepdims=True), axis=1)
    return np.where(ran, scores, of_first_seed)


def _scaled(results: xr.Dataset, metric: str) -> np.ndarray:
    return per_seed(results, metric) * (100 if is_share(metric) else 1)
