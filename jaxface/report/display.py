"""The DataFrames of results, as tables for people to read."""

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.report import prose
from jaxface.report.document import Table
from jaxface.report.text import MISSING, mean_std, metric_name, percent, plural
from jaxface.results.answers import Answer, ranking

MOST_COLUMNS = 12


def headline(frame: pd.DataFrame, baselines: pd.DataFrame, caveat: str) -> Table:
    table = pd.concat([frame, baselines.assign(variant="baseline: " + baselines["baseline"])], ignore_index=True)
    columns = {
        "variant": table["variant"].tolist(),
        "accuracy %": _percents(table["accuracy"]),
        "95% interval": [
            MISSING if np.isnan(low) else f"{percent(low)}–{percent(high)}"
            for low, high in zip(table["low"], table["high"], strict=True)
        ],
        "balanced %": _percents(table["balanced_accuracy"]),
        "std over seeds": _with_count(table["seed_std"], table["seeds"]),
        "std over people": _with_count(table["person_std"], table["people"]),
        "ensemble %": _percents(table["ensemble_accuracy"].where(table["seeds"] > 1)),
        "best on test % (optimistic)": _percents(table["best_on_test"].where(table["settings"] > 1)),
        "diverged runs": [MISSING if np.isnan(count) else f"{count:.0f}" for count in table["diverged"]],
    }
    caption = (
        "Accuracy with no setting chosen on the test set. The spread over seeds says whether a rerun would agree; "
        "the interval and the spread over people say how new people may fare. The ensemble averages the seeds' scores."
    )
    kept = {name: cells for name, cells in columns.items() if set(cells) != {MISSING}}
    return Table("headline", f"{caption} {caveat}".strip(), kept)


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
    metrics = sorted(
        [*results.attrs["metrics"].split(), "epochs"],
        key=lambda name: (not name.startswith("test"), not name.startswith("train"), "accuracy" not in name),
    )
    stopped = np.isin(results["status"].values, ("goal", "min_grad", "validation")).any()
    for metric in metrics:
        if stopped if metric == "epochs" else not brief or metric.startswith(("test", "train_acc", "train_loss")):
            cells = zip(frame[f"{metric}_mean"], frame[f"{metric}_std"], strict=True)
            columns[metric_name(metric)] = [mean_std(metric, mean, std) for mean, std in cells]
    if not brief and "ensemble_accuracy" in frame and (frame["n"] > 1).any():
        columns["ensemble %"] = _percents(frame["ensemble_accuracy"])
    columns |= {"seeds": [str(count) for count in frame["n"]], "diverged": [str(count) for count in frame["diverged"]]}

    total = results.sizes["setting"]
    caption = f"Mean ± standard deviation over seeds, each seed pooled over {plural(results.sizes['fold'], 'fold')}."
    caption += f" The best {len(rows):,} of {total:,} settings; summary.csv has them all." if len(rows) < total else ""
    caption += " Picking the best row here is choosing on the test set." if total > 1 else ""
    return Table("summary", prose.captioned(results, caption), columns)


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
    columns = {
        "A": frame["a"].tolist(),
        "B": frame["b"].tolist(),
        "A − B, points": [f"{100 * difference:+.1f}" for difference in frame["difference"]],
        "p": [f"{p:.2g}" for p in frame["p"]],
        "corrected p": [f"{p:.2g}" for p in frame["p_holm"]],
    }
    caption = (
        f"Mean differences in accuracy, paired by {frame['paired_by'].iloc[0]} (n = {frame['pairs'].iloc[0]}), "
        f"with Holm's correction over {plural(len(frame), 'comparison')}. {caveat}"
    )
    return [Table("comparisons", caption.strip(), columns)]


def by_group(results: xr.Dataset, frame: pd.DataFrame, name: str, caption: str) -> list[Table]:
    """Classes or people down the side, and variants across."""
    group, metric = frame.columns[1:3]
    parts = list(frame.groupby("variant", sort=False))
    if not parts or len(parts[0][1]) > 1000:
        return []
    columns = {group: parts[0][1][group].tolist(), "tests": [str(count) for count in parts[0][1]["tests"]]}
    for variant, part in parts[:MOST_COLUMNS]:
        optimistic = " (optimistic)" if "optimistic" in part["selection"].iloc[0] else ""
        columns[f"{variant if len(parts) > 1 else metric} %{optimistic}"] = _percents(part[metric])
    caption += f" The first {MOST_COLUMNS} variants; {name}.csv has them all." if len(parts) > MOST_COLUMNS else ""
    return [Table(name, prose.captioned(results, caption), columns)]


def _percents(values: pd.Series) -> list[str]:
    return [percent(value) for value in values]


def _with_count(spreads: pd.Series, counts: pd.Series) -> list[str]:
    return [
        MISSING if np.isnan(spread) else f"{percent(spread)} (n={count:.0f})"
        for spread, count in zip(spreads, counts, strict=True)
    ]
