"""The report's figures of what was learnt, with their captions."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from jaxface.report import prose
from jaxface.report.figures import learnt, style
from jaxface.report.figures.style import Captioned
from jaxface.report.text import label
from jaxface.results.artifacts import unpack

_MOST_WEIGHTS = 3
_MOST_PROJECTIONS = 6
_MOST_CLASSES_BOOSTED = 16


def figures(results: xr.Dataset, members: Mapping[str, np.ndarray]) -> Iterator[Captioned]:
    """`members` has the settings of each variant, from the best variant to the worst."""
    order = np.concatenate(list(members.values())).tolist()

    def having(kind: str) -> list[int]:
        kept = unpack(results, kind)
        return [setting for setting in order if setting in kept]

    yield from _weights(results, having("first_weights"))
    if settings := having("embedding"):
        caption = (
            "The first two dimensions of each projection on the first fold. "
            "Faint dots are training images; outlined marks are held out."
        )
        if results.sizes["class"] > learnt.MOST_CLASSES:
            caption += f" The first {learnt.MOST_CLASSES} of {results.sizes['class']:,} classes."
        yield _projections(results, settings, "embedding", learnt.embedding, caption, height=2.0)
        caption = "Distances from held-out to training images in each projection, on the first fold."
        yield _projections(results, settings, "distances", learnt.distances, caption, height=1.3)
    if settings := having("basis"):
        caption = "The leading basis vectors of each projection as images; mid-grey is zero."
        yield _projections(results, settings, "basis", learnt.basis, caption, height=1.0, columns=2)
    if settings := having("windows"):
        yield _windows(results, settings[0])
    if settings := having("scaled_face"):
        yield _scaled_faces(results, settings)
    if settings := having("rebuilt_face"):
        yield _rebuilt_face(results, settings[0])


def _weights(results: xr.Dataset, settings: list[int]) -> Iterator[Captioned]:
    outputs = unpack(results, "output_weights")
    for number, setting in enumerate(settings[:_MOST_WEIGHTS]):
        figure, axes = style.panels(2 if setting in outputs else 1, height=2.6)
        learnt.weights(results, setting, axes[0])
        caption = "The first layer's weights as images, for up to 16 units"
        if setting in outputs:
            learnt.output_weights(results, setting, axes[1])
            caption += ", beside the output layer's weights"
        caption += ", for the first seed and fold"
        if results.sizes["setting"] > 1:
            caption += f" ({prose.describe(results, setting)})"
        caption += ". Mid-grey is zero." + prose.only_leaders(_MOST_WEIGHTS, len(settings))
        yield Captioned(figure, f"weights-{number + 1}" if number else "weights", caption)


def _projections(
    results: xr.Dataset,
    settings: list[int],
    name: str,
    draw: Callable[..., Any],
    caption: str,
    height: float,
    columns: int = 3,
) -> Captioned:
    """A panel for each of the leading projections. A lone one gets more room."""
    shown = settings[:_MOST_PROJECTIONS]
    figure, axes = style.panels(len(shown), columns, height=height if len(shown) > 1 else 1.6 * height)
    for ax, setting in zip(axes, shown, strict=True):
        draw(results, setting, ax).set_title(_title(results, setting))
    style.legend(figure, axes[0])
    if len(shown) < len(settings):
        caption += f" Those of the best variants are shown: {len(shown)} of {len(settings)}."
    return Captioned(figure, name, caption)


def _title(results: xr.Dataset, setting: int) -> str:
    if len(set(results["variant"].values)) > 1:
        return label(results["variant"].values[setting], 30)
    keys = prose.resolved(results, setting)
    return label(f"{keys['features']['kind']}, {keys['projection']['kind']}", 30)


def _windows(results: xr.Dataset, setting: int) -> Captioned:
    names = results["class"].values[:_MOST_CLASSES_BOOSTED]
    figure, axes = style.panels(len(names), 4, height=2.1 if len(names) <= 8 else 1.6)
    for number, (ax, name) in enumerate(zip(axes, names, strict=True)):
        learnt.windows(results, setting, number, ax)
        ax.set_title(label(name, 20))
    caption = "The windows that boosting picked for each class, on the mean training face. Earlier picks are bolder."
    if len(names) < results.sizes["class"]:
        caption += f" The first {len(names)} of {results.sizes['class']:,} classes."
    return Captioned(figure, "windows", caption)


def _scaled_faces(results: xr.Dataset, settings: list[int]) -> Captioned:
    by_scaling = {prose.resolved(results, setting)["features"]["scaling"]: setting for setting in sorted(settings)}
    figure, axes = style.panels(len(by_scaling), 5, height=1.9)
    for ax, (scaling, setting) in zip(axes, by_scaling.items(), strict=True):
        face = learnt.artifact(results, "scaled_face", setting)
        figure.colorbar(style.mosaic(ax, face[None], 1), ax=ax, location="bottom")
        ax.set_title(scaling)
    return Captioned(figure, "scaled-face", "One held-out face under each scaling.")


def _rebuilt_face(results: xr.Dataset, setting: int) -> Captioned:
    figure, (ax,) = style.panels(1, height=1.3)
    tiles = learnt.artifact(results, "rebuilt_face", setting)
    counts = learnt.artifact(results, "rebuilt_counts", setting).astype(int)
    style.mosaic(ax, tiles, len(tiles), ["original", *counts], vmin=0, vmax=255)
    return Captioned(figure, "rebuilt-face", "A held-out face, rebuilt from fewer and fewer principal components.")
