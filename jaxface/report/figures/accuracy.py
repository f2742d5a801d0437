"""How well each variant did: overall, for each class and for each person."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from jaxface.errors import InputError, suggest
from jaxface.report.figures import style
from jaxface.results import tables
from jaxface.results.answers import Answer, answers

_MOST_VARIANTS = 40


def headline(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Each variant's accuracy and 95% interval, beside the baselines."""
    return draw_headline(tables.headline(results), tables.baselines(results), style.axes(ax))


def headline_height(table: pd.DataFrame) -> float:
    return 0.9 + 0.22 * min(len(table), _MOST_VARIANTS)


def draw_headline(table: pd.DataFrame, baselines: pd.DataFrame, ax: Axes) -> Axes:
    table = table[:_MOST_VARIANTS]
    rows = np.arange(len(table))
    ax.hlines(rows, 100 * table["low"], 100 * table["high"], color=style.COLOURS[0])
    if table["accuracy"].notna().any():
        ax.plot(
            100 * table["accuracy"],
            rows,
            "o",
            color=style.COLOURS[0],
            markersize=6,
            **style.named("accuracy, 95% interval"),
        )
    if (table["settings"] > 1).any():
        optimistic = 100 * table["best_on_test"].where(table["settings"] > 1)
        ax.plot(
            optimistic,
            rows,
            "D",
            color=style.COLOURS[1],
            fillstyle="none",
            markersize=8,
            **style.named("best on test (optimistic)"),
        )
    for row, dashes in zip(baselines.itertuples(), (":", "--"), strict=False):
        ax.axvline(100 * row.accuracy, color="#666666", linestyle=dashes, linewidth=1, **style.named(row.baseline))
    style.name_ticks(ax, "y", table["variant"].tolist(), _MOST_VARIANTS)
    ax.set(xlim=(0, 101), ylim=(len(table) - 0.4, -0.6), xlabel="test accuracy %")
    return ax


def confusion(results: xr.Dataset, variant: str | None = None, ax: Axes | None = None) -> Axes:
    """The share of each class's test images that was given each class."""
    ax, names = style.axes(ax), results["class"].values
    tests = np.bincount(results["label"].values, (results["role"].values == "test").sum(axis=0), len(names))
    shares = 100 * tables.confusion_matrix(results, _answer(results, variant)) / tests.clip(min=1)[:, None]
    style.cells(ax, shares, np.char.mod("%.0f", shares), cmap="Blues", vmin=0, vmax=100)
    style.name_ticks(ax, "x", names, 20)
    style.name_ticks(ax, "y", names, 20)
    ax.set(xlabel="predicted", ylabel="true")
    return ax


def people(results: xr.Dataset, variant: str | None = None, ax: Axes | None = None) -> Axes:
    """Each person's accuracy, from the lowest up."""
    ax, table = style.axes(ax), tables.people(results)
    table = table[table["variant"] == _answer(results, variant).variant].sort_values("accuracy", kind="stable")
    ax.plot(np.arange(len(table)), 100 * table["accuracy"], "o", color=style.COLOURS[0], clip_on=False)
    ax.axhline(
        100 * np.average(table["accuracy"], weights=table["tests"]), color="#666666", linestyle="--", linewidth=1
    )
    style.name_ticks(ax, "x", table["subject"].tolist())
    ax.set(ylim=(0, 100), ylabel="test accuracy %")
    return ax


def _answer(results: xr.Dataset, variant: str | None) -> Answer:
    found = {answer.variant: answer for answer in answers(results)}
    if variant is not None and variant not in found:
        raise InputError(f"there is no variant {variant!r}; {suggest(variant, found)}")
    return found[variant or next(iter(found))]
