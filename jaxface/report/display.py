"""The DataFrames of results, as tables for people to read."""

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.interfaces.metrics import ACCURACY, BALANCED_ACCURACY, METRICS, OF_VALUES, Metric
from jaxface.report import prose
from jaxface.report.document import Table
from jaxface.report.text import MISSING, figure, interval, is_share, mean_std, metric_name, plural, scale_of
from jaxface.results.answers import ON_TEST, Answer, ranking, value_names
from jaxface.results.tested import metric_of

MOST_COLUMNS = 12


def headline(frame: pd.DataFrame, baselines: pd.DataFrame | None, caveat: str, is_unbalanced: bool = False) -> Table:
    """With unbalanced classes, balanced accuracy gets its interval too."""
    metric = METRICS[frame["metric"].iloc[0]]
    table = frame
    if baselines is not None:
        table = pd.concat([frame, baselines.assign(variant="baseline: " + baselines["baseline"])], ignore_index=True)
    columns = {
        "variant": table["variant"].tolist(),
        metric_name(metric.name): _figures(metric, table["value"]),
        "95% interval": _intervals(metric, table["low"], table["high"]),
    }
    for other in (ACCURACY, *OF_VALUES):
        if other is not metric and other.name in table:
            columns[metric_name(other.name)] = _figures(other, table[other.name])
    if "balanced_accuracy" in table and metric is not BALANCED_ACCURACY:
        columns["balanced %"] = _figures(BALANCED_ACCURACY, table["balanced_accuracy"])
        if is_unbalanced:
            columns["its interval"] = _intervals(BALANCED_ACCURACY, table["balanced_low"], table["balanced_high"])
    unit = " %" if metric.scale == "share" else ""
    columns["std over seeds"] = _with_count(metric, table["seed_std"], table["seeds"])
    if "person_std" in table:
        if metric.is_mean:
            columns["std over people"] = _with_count(metric, table["person_std"], table["people"])
        columns[f"ensemble{unit}"] = _figures(metric, table[f"ensemble_{metric.name}"].where(table["seeds"] > 1))
    columns[f"best on test{unit} (optimistic)"] = _figures(metric, table["best_on_test"].where(table["settings"] > 1))
    columns["diverged runs"] = [MISSING if np.isnan(count) else f"{count:.0f}" for count in table["diverged"]]

    caption = f"The {metric.title}, with no setting chosen on the test set."
    caption += " The spread over seeds says whether a rerun would agree."
    if baselines is not None:
        caption += " The interval says how new people may fare. The ensemble averages the seeds' outputs."
    kept = {name: cells for name, cells in columns.items() if set(cells) != {MISSING}}
    return Table("headline", f"{caption} {caveat}".strip(), kept)


def by_part(results: xr.Dataset, frame: pd.DataFrame, name: str, parts: list[str], caption: str) -> Table:
    """The metric and its interval for each variant and each target or group. `parts` are the columns naming those."""
    metric = metric_of(results)
    shown = frame["variant"].unique()[:MOST_COLUMNS]
    rows = frame[frame["variant"].isin(shown)]
    optimistic = np.where(rows["selection"] == ON_TEST, " (optimistic)", "")
    columns = {"variant": (rows["variant"] + optimistic).tolist()} if len(shown) > 1 or any(optimistic) else {}
    columns |= {part: [str(cell) or "(blank)" for cell in rows[part]] for part in parts}
    columns[metric_name(metric.name)] = _figures(metric, rows["value"])
    columns["95% interval"] = _intervals(metric, rows["low"], rows["high"])
    for other in OF_VALUES:
        if other is not metric and other.name in rows:
            columns[metric_name(other.name)] = _figures(other, rows[other.name])
    if len(rows) < len(frame):
        caption += f" The first {MOST_COLUMNS} variants; {name}.csv has them all."
    return Table(name, prose.captioned(results, caption), columns)


def summary(results: xr.Dataset, frame: pd.DataFrame, most: int, brief: bool = False) -> Table:
    """The mean ± std table. Past `most` settings, it keeps the best."""
    rows = np.flatnonzero(ranking(results) < most)
    frame, keys = frame.iloc[rows], prose.swept(results)
    columns = {"setting": [str(number) for number in frame["setting"]]}
    if len(set(results["variant"].values)) > 1:
        columns["variant"] = frame["variant"].tolist()
        if brief:  # a variant's name stands for the keys that it sets
            keys = [
                key
                for key in keys
                if pd.Series(prose.values(results, key)).groupby(results["variant"].values).nunique().max() > 1
            ]
    for key in keys:
        name = prose.short(key)
        columns[key if name in columns else name] = [value or MISSING for value in prose.values(results, key)[rows]]
    main = metric_of(results).column
    metrics = sorted([*value_names(results), "epochs"], key=lambda name: (name != main, _place(name)))
    stopped = np.isin(results["status"].values, ("goal", "min_grad", "validation")).any()
    for metric in metrics:
        is_brief = metric == main or metric.startswith(("test", "train_acc", "train_mae", "train_loss"))
        if stopped if metric == "epochs" else is_brief or not brief:
            cells = zip(frame[f"{metric}_mean"], frame[f"{metric}_std"], strict=True)
            columns[metric_name(metric)] = [mean_std(metric, mean, std) for mean, std in cells]
    ensemble = f"ensemble_{results.attrs['metric']}"
    if not brief and ensemble in frame and (frame["n"] > 1).any():
        unit = " %" if is_share(main) else ""
        columns[f"ensemble{unit}"] = _figures(metric_of(results), frame[ensemble])
    columns |= {"seeds": [str(count) for count in frame["n"]], "diverged": [str(count) for count in frame["diverged"]]}

    total = results.sizes["setting"]
    caption = f"Mean ± standard deviation over seeds, each seed pooled over {plural(results.sizes['fold'], 'fold')}."
    caption += f" The best {len(rows):,} of {total:,} settings; summary.csv has them all." if len(rows) < total else ""
    caption += " Picking the best row here is choosing on the test set." if total > 1 else ""
    return Table("summary", prose.captioned(results, caption), columns)


def _place(name: str) -> tuple[bool, ...]:
    """The order of the summary's columns: test scores, training scores, and then what a run cost."""
    is_test = name.startswith("test") or name in METRICS
    return not is_test, not name.startswith("train"), name in ("seconds", "epochs"), name.endswith("_mse")


def chosen(results: xr.Dataset, answers: list[Answer]) -> list[Table]:
    rows = []
    for answer in (answer for answer in answers if answer.selection == "nested"):
        for setting in dict.fromkeys(answer.chosen.tolist()):
            folds = ", ".join(map(str, results["fold"].values[answer.chosen == setting]))
            rows.append((str(results["setting"].values[setting]), prose.describe(results, setting), folds))
    columns = dict(zip(("setting", "values", "chosen by folds"), map(list, zip(*rows, strict=True)), strict=False))
    return (
        [Table("chosen", prose.captioned(results, "The setting that each fold chose on its inner folds."), columns)]
        if rows
        else []
    )


def comparisons(frame: pd.DataFrame, caveat: str) -> list[Table]:
    if frame.empty:
        return []
    metric = METRICS[frame["metric"].iloc[0]]
    heading, form = ("A − B, points", "+.1f") if metric.scale == "share" else ("A − B", "+.3g")
    columns = {
        "A": frame["a"].tolist(),
        "B": frame["b"].tolist(),
        heading: [MISSING if np.isnan(gap) else format(scale_of(metric) * gap, form) for gap in frame["difference"]],
        "p": [MISSING if np.isnan(p) else f"{p:.2g}" for p in frame["p"]],
        "corrected p": [MISSING if np.isnan(p) else f"{p:.2g}" for p in frame["p_holm"]],
    }
    caption = (
        f"Mean differences in {metric.title}, paired by {frame['paired_by'].iloc[0]} (n = {frame['pairs'].iloc[0]}), "
        f"with Holm's correction over {plural(len(frame), 'comparison')}. {caveat}"
    )
    return [Table("comparisons", caption.strip(), columns)]


def by_group(results: xr.Dataset, frame: pd.DataFrame, name: str, caption: str) -> list[Table]:
    """Classes or people down the side, and variants across."""
    group, column = frame.columns[1:3]
    metric = METRICS.get(column, ACCURACY)
    parts = list(frame.groupby("variant", sort=False))
    if not parts or len(parts[0][1]) > 1000:
        return []
    columns = {group: parts[0][1][group].tolist(), "tests": [str(count) for count in parts[0][1]["tests"]]}
    for variant, part in parts[:MOST_COLUMNS]:
        optimistic = " (optimistic)" if "optimistic" in part["selection"].iloc[0] else ""
        unit = " %" if metric.scale == "share" else ""
        columns[f"{variant if len(parts) > 1 else column}{unit}{optimistic}"] = _figures(metric, part[column])
    caption += f" The first {MOST_COLUMNS} variants; {name}.csv has them all." if len(parts) > MOST_COLUMNS else ""
    return [Table(name, prose.captioned(results, caption), columns)]


def _figures(metric: Metric, values: pd.Series) -> list[str]:
    return [figure(metric, value) for value in values]


def _intervals(metric: Metric, lows: pd.Series, highs: pd.Series) -> list[str]:
    return [interval(metric, low, high) for low, high in zip(lows, highs, strict=True)]


def _with_count(metric: Metric, spreads: pd.Series, counts: pd.Series) -> list[str]:
    return [
        MISSING if np.isnan(spread) else f"{figure(metric, spread)} (n={count:.0f})"
        for spread, count in zip(spreads, counts, strict=True)
    ]
