"""Loss against epoch."""

import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from jaxface.interfaces.progress import PARTS
from jaxface.report import prose
from jaxface.report.figures import style, sweeps

MOST_LINES = 12
_MOST_BANDS = 4
# For each of `PARTS`.
_DASHES = ("-", "-.", "--")


def curves(results: xr.Dataset, setting: int = 0, ax: Axes | None = None) -> Axes:
    """Plot one setting's training, validation and test loss against the epoch.

    Each line is the mean over folds and seeds, and its band is the range over seeds. Seeds that diverged are left out.
    If a rule stopped runs early, a dotted line marks the median last epoch.

    Args:
        results: from `run` or `open_results`.
        setting: the position of a setting that trains a network.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> ax = jaxface.plots.curves(results, setting=3, ax=plt.figure().gca())
        >>> [line.get_label() for line in ax.lines]
        ['train', 'test']
    """
    ax = style.axes(ax)
    for part, colour, dashes in zip(PARTS, style.COLOURS, _DASHES, strict=False):
        if f"{part}_curve" in results:
            _band(ax, results, part, setting, colour, dashes, part)
    status = results["status"].values[setting]
    if not any(np.size(line.get_xdata()) for line in ax.lines):
        ax.text(0.5, 0.5, "every seed diverged", ha="center", transform=ax.transAxes)
        ax.set_yticks([])
    if np.isin(status, prose.EARLY_STOPS).any():
        stop = np.median(results["epochs"].values[setting][status != ""])
        ax.axvline(stop, color=style.GREY, linestyle=":", **style.named("median stop"))
    return _label(ax, results, setting, "")


def curves_by(results: xr.Dataset, key: str, setting: int = 0, ax: Axes | None = None) -> Axes:
    """Plot the training loss against the epoch, with a line for each of up to 12 values of a swept key.

    Keys that were zipped or drawn together with it change too, and each line is named by all their values.

    Args:
        results: from `run` or `open_results`.
        key: a swept key.
        setting: the position of the setting that gives the variant and the other keys' values.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> ax = jaxface.plots.curves_by(results, "train.learning_rate", ax=plt.figure().gca())
        >>> len(ax.lines)
        2
    """
    ax = style.axes(ax)
    alike = results["variant"].values == results["variant"].values[setting]
    changing = [key, *sweeps.tied_keys(results, key, np.flatnonzero(alike))]
    for other in set(prose.swept(results)) - set(changing):
        alike &= prose.values(results, other) == prose.values(results, other)[setting]
    members = np.flatnonzero(alike)
    step = math.ceil(len(members) / MOST_LINES)
    for index, member in enumerate(members[::step].tolist()):
        look = style.line(index)
        name = ", ".join(prose.values(results, changed)[member] for changed in changing)
        _band(ax, results, "train", member, look["color"], look["linestyle"], name)
    if len(members) > _MOST_BANDS:
        for band in ax.collections:
            band.set_visible(False)
    return _label(ax, results, setting, "training ")


def _band(ax: Axes, results: xr.Dataset, part: str, setting: int, colour: str, dashes: Any, name: str) -> None:
    """The mean over folds of each seed that stayed finite, and the range of those."""
    status = results["status"].values[setting]
    stable = ((status != "") & (status != "diverged")).all(axis=0)
    failures = (status == "diverged").sum()
    if failures:
        name += f" ({failures} diverged)"
    if not stable.any():
        ax.plot([], [], color=colour, linestyle=dashes, **style.named(name))
        return
    epochs = results["epoch"].values
    losses = results[f"{part}_curve"].values[setting][:, stable].mean(axis=0, dtype=float)
    ax.plot(epochs, losses.mean(axis=0), color=colour, linestyle=dashes, **style.named(name))
    ax.fill_between(epochs, losses.min(axis=0), losses.max(axis=0), color=colour, alpha=0.2, linewidth=0)


def _label(ax: Axes, results: xr.Dataset, setting: int, prefix: str) -> Axes:
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.xaxis.set_major_formatter("{x:g}")
    low, high = ax.dataLim.intervaly
    if style.suits_log_scale(low, high):
        style.log_scale(ax, "y")
    loss = prose.resolved(results, setting).get("train", {}).get("loss", "")
    loss_name = "MSE" if loss == "mse" else f"{loss} loss".strip()
    last_epoch = max(results["epoch"].values[-1], 1)
    ax.set(xlim=(0, last_epoch), xlabel="epoch", ylabel=prefix + loss_name)
    return ax
