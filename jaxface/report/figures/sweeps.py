"""Metrics against the keys that were swept."""

import json

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from jaxface.report import prose
from jaxface.report.figures import style
from jaxface.report.text import is_share, metric_name
from jaxface.results.answers import over_seeds, per_seed
from jaxface.results.tested import has_tests, metric_of

_MOST_METRICS = 4
_LEAST_EFFECTS = {"seconds": 0.5, "partiality": 0.1}


def main_metrics(results: xr.Dataset) -> list[str]:
    """Up to four, the most telling first."""
    names = results.attrs["metrics"].split()
    scores = [name for name in names if name.startswith("test_")]
    if has_tests(results):
        scores = list(dict.fromkeys([metric_of(results).column, *scores]))
    scores = scores or [name for name in names if name.startswith("train_")]
    return [*scores, *({"partiality"} & set(names)), "seconds"][:_MOST_METRICS]


def effect(results: xr.Dataset, key: str, metric: str) -> float:
    """How far apart a metric's means are over a key's values, as a share of the largest."""
    by_setting = pd.Series(over_seeds(results, metric)[0])
    values = prose.values(results, key)
    means = by_setting[values != ""].groupby(values[values != ""]).mean()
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
    columns = [prose.values(results, key)[members].tolist() for key in (first, second)]
    return len(set(zip(*columns, strict=True))) > max(len(set(values)) for values in columns)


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
    ax, metric = style.axes(ax), metric or main_metrics(results)[0]
    names = prose.values(results, key)
    lines = prose.values(results, by) if by else np.full(results.sizes["setting"], "")
    numeric, order = results[key].dtype.kind in "if", [name for name in dict.fromkeys(names) if name]
    place = {name: float(name) if numeric else i for i, name in enumerate(order)}
    seeds, ran = _scaled(results, metric), results["status"].values[:, 0] != ""
    # A setting with no randomness has one seed, which stands for the others.
    seeds = np.where(ran, seeds, np.take_along_axis(seeds, ran.argmax(axis=1)[:, None], axis=1))
    failed = (results["status"].values == "diverged").any(axis=(1, 2))
    for i, line in enumerate(dict.fromkeys(lines[names != ""])):
        groups = {
            place[name]: members
            for name in sorted(order, key=place.__getitem__)
            if (members := (names == name) & (lines == line)).any()
        }
        x, values = (np.array(list(groups)), np.array([seeds[members].mean(axis=0) for members in groups.values()]))
        mean, std = values.mean(axis=1), values.std(axis=1, ddof=min(1, values.shape[1] - 1))
        # Values that were drawn at random come with other drawn values, so no line joins them.
        look = style.line(i)
        if not numeric or is_drawn(results, key):
            look["linestyle"] = "none"
        every = 1 if look["linestyle"] == "none" else max(1, len(x) // 30)
        ax.vlines(x, mean - std, mean + std, color=look["color"], linewidth=1)
        ax.plot(x, mean, **look, **(style.named(line or "not used") if by else {}), markevery=every)
        if (unstable := [failed[members].any() for members in groups.values()]).count(True):
            ax.plot(
                x[unstable], np.full(sum(unstable), 0.03), "x", color=look["color"], transform=ax.get_xaxis_transform()
            )
    if not numeric:
        style.name_ticks(ax, "x", order)
        ax.set_xlim(-0.5, len(order) - 0.5)
    elif 0 < 20 * min(place.values()) < max(place.values()) and _range_kind(results, key) != "uniform":
        style.log_scale(ax, "x", list(place.values()) if len(place) <= 4 else None)
    elif all(float(value).is_integer() for value in place.values()):
        ax.locator_params("x", integer=True)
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
    ax, metric = style.axes(ax), metric or main_metrics(results)[0]
    columns, across = pd.factorize(prose.values(results, x))
    rows, down = pd.factorize(prose.values(results, y))
    totals, counts, failures = np.zeros((3, len(down), len(across)))
    np.add.at(
        totals, (rows, columns), _scaled(results, metric).mean(axis=1, where=results["status"].values[:, 0] != "")
    )
    np.add.at(counts, (rows, columns), 1)
    np.add.at(failures, (rows, columns), (results["status"].values == "diverged").sum(axis=(1, 2)))
    means = totals / np.where(counts, counts, np.nan)
    texts = np.where(np.isnan(means), "", np.char.mod("%.1f" if is_share(metric) else "%.3g", means))
    image = style.cells(
        ax, means, np.char.add(texts, np.where(failures, "*", "")), cmap="cividis", aspect="auto", origin="lower"
    )
    ax.figure.colorbar(image, ax=ax, label=metric_name(metric))
    style.name_ticks(ax, "x", [_rounded(name) for name in across], 14)
    style.name_ticks(ax, "y", [_rounded(name) for name in down], 14)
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


def _rounded(name: str) -> str:
    return f"{float(name):.3g}" if name.count(".") == 1 and name.replace(".", "").isdigit() else name


def _scaled(results: xr.Dataset, metric: str) -> np.ndarray:
    return per_seed(results, metric) * (100 if is_share(metric) else 1)
