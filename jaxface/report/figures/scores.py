"""How well each variant did: overall, for each class or column, for each person and group, and by training size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from jaxface.base.errors import InputError, suggest
from jaxface.interfaces.metrics import METRICS, NO_ANSWER
from jaxface.report.figures import style
from jaxface.report.text import axis_title, label, scale_of
from jaxface.results import leaders, tables, tested
from jaxface.results.answers import answer_of, variants

PEOPLE_KEY = "train.people"
MOST_ROWS = 40
_MOST_PEOPLE_NAMED = 30
MOST_POINTS = 3000
_MOST_CLASSES_NAMED = 20
_DOT_AREA = 9
# More dots than this grow fainter, so that their density shows.
_OPAQUE_DOTS = 300
_LEAST_ERROR_SHOWN = 1e-9
# A little past 100%, so that a dot there is drawn whole.
_END_OF_PERCENTAGES = 102


def headline(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Plot each variant's metric and 95% interval, from best to worst, beside the baselines.

    A hollow dot marks a variant that is significantly behind the leader. The best 40 variants are shown.

    Args:
        results: from `run` or `open_results`.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> ax = jaxface.plots.headline(results, ax=plt.figure().gca())
        >>> ax.get_xlabel()
        'test accuracy %'
    """
    return draw_headline(tables.ranking(results), tables.baselines(results), style.axes(ax))


def headline_height(rows: int) -> float:
    return 1.1 + 0.2 * min(rows, MOST_ROWS)


def draw_headline(ranked: pd.DataFrame, baselines: pd.DataFrame, ax: Axes) -> Axes:
    table = ranked[:MOST_ROWS]
    metric = METRICS[table["metric"].iloc[0]]
    scale = scale_of(metric)
    draw_intervals(table, table["variant"].tolist(), ax)
    behind = np.flatnonzero(table["standing"] == leaders.BEHIND)
    if len(behind):
        hollow: dict[str, Any] = {"color": style.COLOURS[0], "markerfacecolor": "white", "markersize": 6}
        ax.plot(scale * table["value"].iloc[behind], behind, "o", **hollow, **style.named("behind the leader"))
    had_choice = table["settings"] > 1
    if had_choice.any():
        optimistic = scale * table["best_on_test"].where(had_choice)
        look: dict[str, Any] = {"color": style.COLOURS[1], "fillstyle": "none", "markersize": 8}
        ax.plot(optimistic, np.arange(len(table)), "D", **look, **style.named("best on test (optimistic)"))
    for name, value, dashes in zip(baselines["baseline"], baselines["value"], (":", "--"), strict=False):
        ax.axvline(scale * value, color=style.GREY, linestyle=dashes, linewidth=1, **style.named(name))
    if metric.scale == "error":
        ax.set_xlim(0, 1.05 * max(ax.dataLim.x1, _LEAST_ERROR_SHOWN))
    return ax


def draw_intervals(table: pd.DataFrame, names: Sequence[str], ax: Axes) -> Axes:
    """A dot and a bar for each row's `value`, `low` and `high`."""
    metric = METRICS[table["metric"].iloc[0]]
    scale = scale_of(metric)
    rows = np.arange(len(table))
    ax.hlines(rows, scale * table["low"], scale * table["high"].replace(np.inf, np.nan), color=style.COLOURS[0])
    if table["value"].notna().any():
        name = style.named(f"{metric.title}, 95% interval")
        ax.plot(scale * table["value"], rows, "o", color=style.COLOURS[0], markersize=6, **name)
    style.name_ticks(ax, "y", names, MOST_ROWS)
    ax.set(ylim=(len(table) - 0.4, -0.6), xlabel=f"test {axis_title(metric)}")
    if metric.scale == "share":
        ax.set_xlim(0, _END_OF_PERCENTAGES)
    return ax


def breakdown(
    results: xr.Dataset, column: str | None = None, variant: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a variant's metric and 95% interval for each value of another column of the data, up to 40 in all.

    Args:
        results: from `run` or `open_results`.
        column: the column to group by. By default, every column that has from 2 to 30 values.
        variant: its name. By default, the sweep's first.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> ax = jaxface.plots.breakdown(results, "eyes", ax=plt.figure().gca())
        >>> [name.get_text() for name in ax.get_yticklabels()]
        ['eyes: open', 'eyes: sunglasses']
    """
    table = tables.breakdown(results, column)
    table = table[table["variant"] == answer_of(results, variant).variant][:MOST_ROWS]
    names = table["column"] + ": " + table["group"].replace("", "(blank)")
    return draw_intervals(table, names.tolist(), style.axes(ax))


def learning_curve(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Plot the headline and its 95% interval against the number of training people, with a line for each variant.

    Args:
        results: of a sweep in which `train.people` has several values.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> sweep = {"model.kind": "knn", "image": {"height": 15, "width": 16}, "train.people": [2, 4, 8]}
        >>> ax = jaxface.plots.learning_curve(jaxface.run(sweep, faces), ax=plt.figure().gca())
        >>> ax.lines[0].get_xdata().astype(int).tolist()
        [2, 4, 8]
    """
    if PEOPLE_KEY not in results:
        raise InputError(f"a learning curve needs {PEOPLE_KEY} as an axis, such as [2, 4, 8].")
    ax = style.axes(ax)
    metric = tested.metric_of(results)
    scale = scale_of(metric)
    counts = [results[PEOPLE_KEY].values[members[0]] for members in variants(results).values()]
    table = tables.headline(results).assign(count=counts).dropna(subset="count")
    # Each number of people is a variant of its own, whose name ends in that number.
    table["line"] = table["variant"].str.replace(r"(^|, )\d+ (person|people)$", "", regex=True)
    lines = table.sort_values("count", kind="stable").groupby("line", sort=False)
    for index, (name, rows) in enumerate(lines):
        look = style.line(index)
        if name:
            look |= style.named(name)
        people = rows["count"]
        ax.plot(people, scale * rows["value"], **look)
        ax.fill_between(people, scale * rows["low"], scale * rows["high"], color=look["color"], alpha=0.15, linewidth=0)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set(xlabel="training people", ylabel=f"test {axis_title(metric)}")
    return ax


def confusion(results: xr.Dataset, variant: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot a confusion matrix. Each row is a true class, and shows the percentage of its tests given each class.

    Args:
        results: of a classification.
        variant: its name. By default, the sweep's first.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> ax = jaxface.plots.confusion(results, "pca", ax=plt.figure().gca())
        >>> ax.get_xlabel(), ax.get_ylabel()
        ('predicted', 'true')
    """
    truth, given, _, count = answer_of(results, variant).predictions
    if given is None:
        raise InputError("only classes have a confusion matrix; for values, use plots.predicted.")
    ax = style.axes(ax)
    names = results["class"].values
    cell_of_test = truth * count + given
    cells = np.bincount(cell_of_test[given != NO_ANSWER], minlength=count * count).reshape(count, count)
    seeds = len(given)
    tests_of_class = np.bincount(truth, minlength=count).clip(min=1)
    shares = 100 * cells / seeds / tests_of_class[:, None]
    style.cells(ax, shares, np.char.mod("%.0f", shares), cmap="Blues", vmin=0, vmax=100)
    style.name_ticks(ax, "x", names, _MOST_CLASSES_NAMED)
    style.name_ticks(ax, "y", names, _MOST_CLASSES_NAMED)
    ax.set(xlabel="predicted", ylabel="true")
    return ax


def predicted(
    results: xr.Dataset, target: str | None = None, variant: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot what the first seed predicted against the true values, for one column of a regression.

    The dashed line is perfect prediction. Past 3,000 tests, an even sample is drawn.

    Args:
        results: of a regression.
        target: the column. By default, the first.
        variant: its name. By default, the sweep's first.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> x = np.random.default_rng(0).normal(size=(60, 4))
        >>> values = jaxface.load({"features": x, "subject": np.arange(60) // 6, "pan": x[:, 0]})
        >>> fitted = jaxface.run({"data.task": "regression", "data.label": "pan", "model.kind": "ridge"}, values)
        >>> ax = jaxface.plots.predicted(fitted, ax=plt.figure().gca())
        >>> ax.get_xlabel()
        'true pan'
    """
    names = results["target"].values.tolist() if "truth" in results else []
    if not names or target not in (None, *names):
        raise InputError(f"there is no regression target {target!r}; {suggest(target, names)}")
    ax = style.axes(ax)
    output = names.index(target or names[0])
    truth, _, scores, _ = answer_of(results, variant).predictions
    assert scores is not None
    step = 1 + len(truth) // MOST_POINTS
    truth = truth[::step, output]
    given = scores[0, ::step, output]
    points, counts = np.unique(np.c_[truth, given], axis=0, return_counts=True)
    areas = np.maximum(_DOT_AREA * counts / np.sqrt(counts.max()), _DOT_AREA / 2)  # many may share one point
    opacity = np.clip(_OPAQUE_DOTS / len(points), 0.12, 0.7)
    ax.scatter(
        points[:, 0], points[:, 1], s=areas, color=style.COLOURS[0], linewidths=0, alpha=opacity, rasterized=True
    )
    ends = [truth.min(), truth.max()]
    ax.plot(ends, ends, color=style.GREY, linestyle="--", linewidth=1)
    ax.set(xlabel=f"true {label(names[output])}", ylabel=f"predicted {label(names[output])}")
    return ax


def people(results: xr.Dataset, variant: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot each person's accuracy or mean absolute error, from the lowest. The dashed line is the mean over images.

    Args:
        results: from `run` or `open_results`.
        variant: its name. By default, the sweep's first.
        ax: where to draw. By default, pyplot's current `Axes`.

    Returns:
        The `Axes`.

    Example:
        >>> ax = jaxface.plots.people(results, "mlp", ax=plt.figure().gca())
        >>> len(ax.get_xticklabels())
        15
    """
    ax = style.axes(ax)
    metric = tested.plain_metric(results)
    table = tables.people(results)
    table = table[table["variant"] == answer_of(results, variant).variant].sort_values(metric.name, kind="stable")
    values = scale_of(metric) * table[metric.name].to_numpy()
    if len(values) <= _MOST_PEOPLE_NAMED:
        ax.plot(np.arange(len(values)), values, "o", color=style.COLOURS[0], clip_on=False)
        style.name_ticks(ax, "x", table["subject"].tolist(), _MOST_PEOPLE_NAMED)
    else:
        ax.plot(np.arange(len(values)) + 1, values, drawstyle="steps-mid", color=style.COLOURS[0], clip_on=False)
        ax.set(xlim=(0, len(values) + 1), xlabel=f"the {len(values):,} people, in order of their {metric.title}")
    ax.axhline(np.average(values, weights=table["tests"]), color=style.GREY, linestyle="--", linewidth=1)
    ax.set(ylabel=f"test {axis_title(metric)}")
    ax.set_ylim(0, 100 if metric.scale == "share" else None)
    return ax
