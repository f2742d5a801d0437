"""The DataFrames of results, as tables for people to read."""

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.interfaces.metrics import ACCURACY, BALANCED_ACCURACY, METRICS, OF_VALUES, Metric
from jaxface.report import prose, text
from jaxface.report.document import Table
from jaxface.report.text import MISSING, Number, metric_name, plural
from jaxface.results import leaders
from jaxface.results.answers import NESTED, ON_TEST, Answer, setting_places, value_names
from jaxface.results.tested import metric_of

Columns = dict[str, list[str]]
MOST_VARIANTS = 8
MOST_ROWS = 1000
_OPTIMISTIC = " (optimistic)"
_STANDINGS = {leaders.LEADER: "leader", leaders.CLOSE: "could be chance", leaders.BEHIND: "behind"}
# The summary's columns that a terminal and a paper have room for, besides the main metric.
_BRIEF = ("test", "train_acc", "train_mae", "train_loss")


def headline(ranked: pd.DataFrame, baselines: pd.DataFrame | None, caveat: str, is_unbalanced: bool) -> Table:
    """The variants from best to worst, and then the baselines. `ranked` is from `leaders.rank`."""
    metric = METRICS[ranked["metric"].iloc[0]]
    table = ranked
    if baselines is not None:
        table = pd.concat([ranked, baselines.assign(variant="baseline: " + baselines["baseline"])], ignore_index=True)
    unit = text.unit(metric)
    main: Columns = {
        "variant": table["variant"].tolist(),
        metric_name(metric.name): _figures(metric, table["value"]),
        "95% interval": _intervals(metric, table["low"], table["high"]),
    }
    standing: Columns = {}
    if table["p_holm"].notna().any():
        standing["against the leader"] = [_STANDINGS.get(name, MISSING) for name in table["standing"]]
    balanced: Columns = {}
    if "balanced_accuracy" in table and metric is not BALANCED_ACCURACY:
        balanced["balanced %"] = _figures(BALANCED_ACCURACY, table["balanced_accuracy"])
        if is_unbalanced:
            balanced["its interval"] = _intervals(BALANCED_ACCURACY, table["balanced_low"], table["balanced_high"])
    spreads: Columns = {"std over seeds": _with_count(metric, table["seed_std"], table["seeds"])}
    if "person_std" in table:
        if metric.is_mean:
            spreads["std over people"] = _with_count(metric, table["person_std"], table["people"])
        spreads[f"ensemble{unit}"] = _figures(metric, table[f"ensemble_{metric.name}"].where(table["seeds"] > 1))
    best_on_test = table["best_on_test"].where(table["settings"] > 1)
    optimistic = {f"best on test{unit}{_OPTIMISTIC}": _figures(metric, best_on_test)}
    diverged = {"diverged runs": _counts(table["diverged"])} if table["diverged"].sum() else {}
    others = _other_metrics(metric, table, (ACCURACY, *OF_VALUES))
    page = _filled(main | standing | others | balanced | spreads | optimistic | diverged)

    in_print = main | (balanced if is_unbalanced else {}) | {"std over seeds": _figures(metric, table["seed_std"])}
    if (ranked["selection"] == "none").any():
        in_print |= optimistic
    caption = f"The {metric.title}, with no setting chosen on the test set."
    paper = Table("headline", f"{caption} {caveat}".strip(), _filled(in_print))
    meanings = {
        "95% interval": "The interval says how new people may fare.",
        "against the leader": "“Could be chance” marks a gap to the leader whose corrected p is 0.05 or more.",
        "std over seeds": "The spread over seeds says whether a rerun would agree.",
        f"ensemble{unit}": "The ensemble averages the seeds' outputs.",
    }
    sentences = [caption, *(meaning for column, meaning in meanings.items() if column in page), caveat]
    return Table("headline", " ".join(sentences).strip(), page, "headline.csv", paper)


def by_part(
    results: xr.Dataset, frame: pd.DataFrame, name: str, parts: list[str], caption: str, order: list[str]
) -> Table:
    """The metric and its interval for each target or group, which the columns `parts` name.

    `order` is the variants from best to worst.
    """
    metric = metric_of(results)
    shown = order[:MOST_VARIANTS]
    rows = pd.concat([frame[frame["variant"] == variant] for variant in shown])
    optimistic = np.where(rows["selection"] == ON_TEST, _OPTIMISTIC, "")
    columns: Columns = {}
    if len(shown) > 1 or any(optimistic):
        columns["variant"] = (rows["variant"] + optimistic).tolist()
    for part in parts:
        columns[part] = [str(cell) or "(blank)" for cell in rows[part]]
    columns[metric_name(metric.name)] = _figures(metric, rows["value"])
    columns["95% interval"] = _intervals(metric, rows["low"], rows["high"])
    columns |= _other_metrics(metric, rows, OF_VALUES)
    caption += prose.only_leaders(len(shown), len(order))
    return Table(name, prose.captioned(results, caption), columns, f"{name}.csv")


def by_group(results: xr.Dataset, frame: pd.DataFrame, name: str, caption: str, order: list[str]) -> list[Table]:
    """Classes or people down the side, and the leading variants across."""
    if frame.empty:
        return []
    group, column = frame.columns[1:3]
    metric = METRICS.get(column, ACCURACY)
    parts = {variant: frame[frame["variant"] == variant] for variant in order[:MOST_VARIANTS]}
    first = parts[order[0]]
    rows = np.arange(len(first))
    if len(rows) > MOST_ROWS:
        rows = metric.best_first(first[column].to_numpy())[::-1][:MOST_ROWS]
        caption += f" The {MOST_ROWS:,} of {len(first):,} that fared worst."

    columns = {group: first[group].iloc[rows].tolist(), "tests": _counts(first["tests"].iloc[rows])}
    for variant, part in parts.items():
        heading = (variant if len(order) > 1 else column) + text.unit(metric)
        if part["selection"].iloc[0] == ON_TEST:
            heading += _OPTIMISTIC
        columns[heading + " " * (heading in columns)] = _figures(metric, part[column].iloc[rows])
    caption += prose.only_leaders(len(parts), len(order))
    return [Table(name, prose.captioned(results, caption), columns, f"{name}.csv")]


def summary(results: xr.Dataset, frame: pd.DataFrame, most: int, brief: bool = False) -> Table:
    """The mean ± std table. Past `most` settings, it keeps the best."""
    rows = np.flatnonzero(setting_places(results) < most)
    frame = frame.iloc[rows]
    columns = {"setting": _counts(frame["setting"])}
    if len(set(results["variant"].values)) > 1:
        columns["variant"] = frame["variant"].tolist()
    for key in _keys_shown(results):
        name = prose.short(key)
        columns[key if name in columns else name] = [value or MISSING for value in prose.values(results, key)[rows]]
    for name in _values_shown(results, brief):
        cells = zip(frame[f"{name}_mean"], frame[f"{name}_std"], strict=True)
        columns[metric_name(name)] = [text.mean_std(name, mean, std) for mean, std in cells]
    metric = metric_of(results)
    has_seeds = (frame["n"] > 1).any()
    if has_seeds and not brief and f"ensemble_{metric.name}" in frame:
        columns[f"ensemble{text.unit(metric)}"] = _figures(metric, frame[f"ensemble_{metric.name}"])
    if has_seeds:
        columns["seeds"] = _counts(frame["n"])
    if frame["diverged"].any():
        columns["diverged"] = _counts(frame["diverged"])

    folds = plural(results.sizes["fold"], "fold")
    total = results.sizes["setting"]
    sentences = [f"Each setting's scores, pooled over {folds}."]
    if has_seeds:
        sentences = [f"Mean ± standard deviation over seeds, each seed pooled over {folds}."]
    if len(rows) < total:
        sentences.append(f"The best {len(rows):,} of {total:,} settings; summary.csv has them all.")
    if total > 1:
        sentences.append("Picking the best row here is choosing on the test set.")
    if "partiality" in columns:
        sentences.append(prose.PARTIALITY)
    return Table("summary", prose.captioned(results, " ".join(sentences)), columns, "summary.csv")


def _keys_shown(results: xr.Dataset) -> list[str]:
    """Those that vary within a variant. Its name stands for the others."""
    keys = prose.swept(results)
    names = results["variant"].values
    return [key for key in keys if pd.Series(prose.values(results, key)).groupby(names).nunique().max() > 1]


def _values_shown(results: xr.Dataset, brief: bool) -> list[str]:
    """Test scores, training scores, and then what a run cost."""
    main = metric_of(results).column

    def place(name: str) -> tuple[bool, ...]:
        is_test = name.startswith("test") or name in METRICS
        return name != main, not is_test, not name.startswith("train"), name == "seconds", name.endswith("_mse")

    names = sorted(value_names(results), key=place)
    if brief:
        names = [name for name in names if name == main or name.startswith(_BRIEF)]
    return [*names, "epochs"] if prose.stopped_early(results) else names


def chosen(results: xr.Dataset, answers: list[Answer]) -> list[Table]:
    columns: Columns = {"setting": [], "values": [], "chosen by folds": []}
    for answer in answers:
        if answer.selection != NESTED:
            continue
        for setting in dict.fromkeys(answer.chosen.tolist()):
            columns["setting"].append(str(results["setting"].values[setting]))
            columns["values"].append(prose.describe(results, setting))
            columns["chosen by folds"].append(text.runs_of(results["fold"].values[answer.chosen == setting].tolist()))
    if not columns["setting"]:
        return []
    caption = prose.captioned(results, "The setting that each fold chose on its inner folds.")
    return [Table("chosen", caption, columns, "headline.csv")]


def comparisons(frame: pd.DataFrame, test: str, caveat: str) -> list[Table]:
    if frame.empty:
        return []
    metric = METRICS[frame["metric"].iloc[0]]
    heading, form = ("A − B, points", "+.1f") if metric.scale == "share" else ("A − B", "+.3g")
    columns = {
        "A": frame["a"].tolist(),
        "B": frame["b"].tolist(),
        heading: [text.number(text.scale_of(metric) * gap, form) for gap in frame["difference"]],
        "corrected p": [text.number(p, ".2g") for p in frame["p_holm"]],
        "uncorrected p": [text.number(p, ".2g") for p in frame["p"]],
    }
    caption = (
        f"Mean differences in {metric.title}, by {test} (n = {frame['pairs'].iloc[0]}), "
        f"with Holm's correction over {plural(len(frame), 'comparison')}. {caveat}"
    )
    return [Table("comparisons", caption.strip(), columns, "comparisons.csv")]


def mistakes(results: xr.Dataset, frame: pd.DataFrame, whose: str) -> list[Table]:
    """`frame` is from `mistakes.hardest`, and `whose` ends the caption's sentence."""
    if frame.empty:
        return []
    columns = {"image": frame["path"].tolist()}
    if frame["subject"].any():
        columns["person"] = frame["subject"].tolist()
    if "share_wrong" in frame:
        columns["true"] = frame["label"].tolist()
        columns["mistaken for"] = [name or MISSING for name in frame["mistaken_for"]]
        columns["wrong %"] = _figures(ACCURACY, frame["share_wrong"])
        caption = f"The {plural(len(frame), 'test image')} most often wrong, over seeds and repeats{whose}."
    else:
        for name in frame.columns.drop(["image", "path", "subject"]):
            columns[name.replace("_", " ", 1)] = [text.number(value, ".4g") for value in frame[name]]
        caption = f"The {plural(len(frame), 'test image')} with the largest mean absolute error{whose}."
    return [Table("mistakes", prose.captioned(results, caption), columns, "predictions.csv")]


def _filled(columns: Columns) -> Columns:
    return {name: cells for name, cells in columns.items() if set(cells) != {MISSING}}


def _other_metrics(main: Metric, frame: pd.DataFrame, metrics: tuple[Metric, ...]) -> Columns:
    others = [metric for metric in metrics if metric is not main and metric.name in frame]
    return {metric_name(metric.name): _figures(metric, frame[metric.name]) for metric in others}


def _figures(metric: Metric, values: pd.Series) -> list[str]:
    return [Number(text.figure(metric, value), value) for value in values]


def _intervals(metric: Metric, lows: pd.Series, highs: pd.Series) -> list[str]:
    return [Number(text.interval(metric, low, high), low) for low, high in zip(lows, highs, strict=True)]


def _counts(values: pd.Series) -> list[str]:
    return [text.number(value, ".0f") for value in values]


def _with_count(metric: Metric, spreads: pd.Series, counts: pd.Series) -> list[str]:
    cells: list[str] = []
    for spread, count in zip(spreads, counts, strict=True):
        cells.append(MISSING if np.isnan(spread) else Number(f"{text.figure(metric, spread)} (n={count:.0f})", spread))
    return cells
