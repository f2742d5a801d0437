"""What a setting learnt on the first fold: weights, embeddings, distances and windows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from jaxface.base.errors import InputError, some
from jaxface.report.figures import style
from jaxface.results.artifacts import unpack
from jaxface.results.tested import classifies

MOST_CLASSES = 24
_MOST_OUTPUTS_NAMED = 12
# A tile's scale ignores its few largest weights, which would leave the rest grey.
_PEAK_QUANTILE = 0.995
_TRAINING_DOTS: dict[str, Any] = {"markersize": 2, "alpha": 0.35, "markeredgewidth": 0}
_HELD_OUT_DOTS: dict[str, Any] = {"markersize": 3.2, "markeredgecolor": "black", "markeredgewidth": 0.4, "zorder": 3}


def artifact(results: xr.Dataset, kind: str, setting: int | None) -> np.ndarray:
    """One setting's artifact, or with None that of the first setting that has one."""
    kept = unpack(results, kind)
    if not kept or (setting is not None and setting not in kept):
        raise InputError(f"these results keep {kind} only for the settings [{some(kept)}].")
    if setting is None:
        setting = next(iter(kept))
    return kept[setting]


def signed_tiles(ax: Axes, tiles: np.ndarray, columns: int, titles: Sequence[str] = ()) -> None:
    """Each tile on its own scale, with zero as mid-grey."""
    peaks = np.quantile(abs(tiles), _PEAK_QUANTILE, axis=(1, 2), keepdims=True)
    style.mosaic(ax, tiles / np.where(peaks, peaks, 1), columns, titles, vmin=-1, vmax=1)


def weights(results: xr.Dataset, setting: int | None = None, ax: Axes | None = None) -> Axes:
    """Show the weights of each unit of the first layer as an image, from the first fold and seed. Mid-grey is zero.

    Args:
        results: of a sweep that trained a network on pixels.
        setting: its position. Only each variant's best setting keeps its weights; the default is the first of those.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> ax = jaxface.plots.weights(results, ax=plt.figure().gca())
        >>> ax.texts[0].get_text()
        'unit 1'
    """
    ax = style.axes(ax)
    tiles = artifact(results, "first_weights", setting)
    columns = 4 if len(tiles) > 6 else 3
    signed_tiles(ax, tiles, columns, _unit_names(len(tiles)))
    return ax


def basis(results: xr.Dataset, setting: int, ax: Axes) -> Axes:
    tiles = artifact(results, "basis", setting)
    signed_tiles(ax, tiles, len(tiles))
    return ax


def output_weights(results: xr.Dataset, setting: int, ax: Axes) -> None:
    values = artifact(results, "output_weights", setting).T
    peak = abs(values).max() or 1
    style.cells(ax, values, np.char.mod("%.1f", values), cmap="PuOr_r", vmin=-peak, vmax=peak, aspect="auto")
    outputs = results["class" if classifies(results) else "target"].values
    style.name_ticks(ax, "x", outputs, _MOST_OUTPUTS_NAMED)
    style.name_ticks(ax, "y", _unit_names(len(values)))


def embedding(results: xr.Dataset, setting: int | None = None, ax: Axes | None = None) -> Axes:
    """Plot the first fold's images in the first two dimensions of a projection, for up to 24 classes.

    Training images are faint dots, and held-out ones are outlined.

    Args:
        results: of a classification.
        setting: the position of a setting with a projection. By default, the first that has one.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> ax = jaxface.plots.embedding(results, ax=plt.figure().gca())
        >>> ax.get_legend_handles_labels()[1]
        ['left', 'right', 'straight', 'up']
    """
    ax = style.axes(ax)
    x, y, label, held_out = artifact(results, "embedding", setting).T
    names = results["class"].values[:MOST_CLASSES]
    for i, name in enumerate(names):
        look = style.class_dots(names, i)
        train = (label == i) & (held_out == 0)
        test = (label == i) & (held_out == 1)
        ax.plot(x[train], y[train], **look, **_TRAINING_DOTS)
        ax.plot(x[test], y[test], **look, **_HELD_OUT_DOTS, **style.named(name))
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color="#bbbbbb")
    return ax


def distances(results: xr.Dataset, setting: int | None = None, ax: Axes | None = None) -> Axes:
    """Plot how far the first fold's held-out images lie from its training images after a projection.

    One curve is the distribution of distances within a class, and the other of those between classes.

    Args:
        results: of a classification.
        setting: the position of a setting with a projection. By default, the first that has one.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> ax = jaxface.plots.distances(results, ax=plt.figure().gca())
        >>> ax.get_legend_handles_labels()[1]
        ['within a class', 'between classes']
    """
    ax = style.axes(ax)
    centres, within, between = artifact(results, "distances", setting)
    for name, shares, colour, dashes in (
        ("within a class", within, style.COLOURS[0], "-"),
        ("between classes", between, style.COLOURS[1], "--"),
    ):
        ax.plot(centres, shares, color=colour, linestyle=dashes, **style.named(name))
        ax.fill_between(centres, shares, color=colour, alpha=0.15, linewidth=0)
    ax.set(yticks=[], ylim=(0, None), xlim=(0, None))
    ax.locator_params("x", nbins=3)
    return ax


def windows(results: xr.Dataset, setting: int, label: int, ax: Axes) -> None:
    """The windows that one class's booster picked, on the mean training face; the first picks are the boldest."""
    picks = artifact(results, "windows", setting)
    ax.imshow(artifact(results, "mean_face", setting), cmap="gray")
    boxes = [box for *box, picked_for in picks if picked_for == label]
    for rank, (top, left, bottom, right) in enumerate(boxes):
        corner = (left - 0.5, top - 0.5)  # a pixel's centre lies at whole coordinates
        boldness = max(0.4, 1.8 * 0.8**rank)
        outline = Rectangle(corner, right - left, bottom - top, fill=False, color=style.COLOURS[4], linewidth=boldness)
        ax.add_patch(outline)
    ax.set_axis_off()


def _unit_names(count: int) -> list[str]:
    return [f"unit {number}" for number in range(1, count + 1)]
