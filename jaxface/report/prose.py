"""The report's sentences: the answer, the notes and the methods paragraph."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.errors import some
from jaxface.interfaces.keys import show
from jaxface.interfaces.metrics import ACCURACY, BALANCED_ACCURACY, Metric
from jaxface.report.text import figure, plural
from jaxface.results.answers import diverged, variants
from jaxface.results.tested import classifies, is_unbalanced, knows_people, metric_of, predicts

_CREDITS = {
    "cmu": " (Tom Mitchell, 1997, UCI Machine Learning Repository, doi:10.24432/C5JC79, CC BY 4.0)",
    "pointing04": " (N. Gourier, D. Hall and J. L. Crowley, “Estimating Face Orientation from Robust Detection of "
    "Salient Facial Features”, Pointing 2004)",
}


def resolved(results: xr.Dataset, setting: int) -> dict[str, dict]:
    """A setting's keys by table. A user's own model has none."""
    return json.loads(results["resolved"].values[setting]) if "resolved" in results else {}


def is_centred(results: xr.Dataset) -> bool:
    return "resolved" in results and any('"center":"person"' in setting for setting in results["resolved"].values)


def caveat(results: xr.Dataset) -> str:
    """What every caption must add."""
    notes = ["Synthetic faces."] if "demo" in _layouts(results) else []
    if results.attrs["split_by"] == "image":
        unknown = "" if knows_people(results) else "People unknown. "
        notes.append(f"{unknown}Split by image, not by person.")
    if "validation rows as the test" in results.attrs["split"]:
        notes.append("Tested on the data set's validation rows.")
    return " ".join(notes)


def _layouts(results: xr.Dataset) -> list[str]:
    return [results.attrs[name] for name in ("data_layout", "test_data_layout") if name in results.attrs]


def captioned(results: xr.Dataset, caption: str) -> str:
    return f"{caption} {caveat(results)}".strip()


def swept(results: xr.Dataset, members: np.ndarray | slice = slice(None)) -> list[str]:
    """The swept keys whose values differ among some settings."""
    return [key for key in results.attrs["swept"].split() if len(set(values(results, key)[members])) > 1]


def values(results: xr.Dataset, key: str) -> np.ndarray:
    """A swept key as text for each setting, blank where it is not used."""
    return np.array(["" if value != value else show(value) for value in results[key].values.tolist()])


def short(key: str) -> str:
    table, _, name = key.rpartition(".")
    return table if name == "kind" else name.replace("_", " ")


def describe(results: xr.Dataset, setting: int) -> str:
    """A setting by its variant, if there are several, and by what sets it apart within it."""
    name, members = results["variant"].values[setting], variants(results)
    parts = [
        f"{short(key)} {value}" for key in swept(results, members[name]) if (value := values(results, key)[setting])
    ]
    return ", ".join(([name] if len(members) > 1 or not parts else []) + parts)


def lead(results: xr.Dataset, headline: pd.DataFrame | None, baselines: pd.DataFrame | None) -> str:
    """The first variant's answer: the first, since naming the highest would be choosing on the test set."""
    size = f"{plural(results.sizes['setting'], 'setting')} and {plural(results.sizes['seed'], 'seed')}"
    if headline is None:
        return f"A sweep of {size}. Each ± is the standard deviation over seeds."
    metric, first = metric_of(results), headline.iloc[0]
    who = f"The first of {len(headline)} variants, “{first.variant}”," if len(headline) > 1 else "The model"
    if first.selection == "none":
        sentences = [
            f"There is no headline, since no setting was chosen apart from the test set. "
            f"The best of {first.settings:,} settings {_achieves(metric, first.best_on_test)} "
            "on it, which is optimistic."
        ]
    elif np.isnan(first.value):
        sentences = [f"{who} has no {metric.title}, since some of its runs diverged."]
    else:
        of_label = f" for {results.attrs['label']}" if "resolved" in results else ""
        interval = _interval(metric, first.low, first.high)
        sentences = [f"{who} {_achieves(metric, first.value)}{of_label} on {_unseen(results)}{interval}."]
        if is_unbalanced(results):
            sentences.append(_on_balance(metric, first))
        if first.get("never_predicted"):
            sentences.append(f"It never predicts {some(first.never_predicted.split(', '), 12)}.")
    if resolved(results, 0).get("features", {}).get("center") == "person":
        sentences.append("It centres each person on their own mean, so it needs several images of each.")
    if baselines is not None:
        scores = [f"{_amount(metric, row['value'])} for the {row['baseline']}" for _, row in baselines.iterrows()]
        sentences.append(f"The baselines' {metric.title} is {' and '.join(scores)}.")
    return captioned(results, " ".join(sentences))


def never_predicted(headline: pd.DataFrame) -> list[str]:
    """A sentence for each variant after the first that leaves some class out."""
    if "never_predicted" not in headline:
        return []
    rows = zip(headline["variant"][1:], headline["never_predicted"][1:], strict=True)
    return [f"“{variant}” never predicts {some(names.split(', '), 12)}." for variant, names in rows if names]


def _achieves(metric: Metric, value: float) -> str:
    if metric.scale == "share":
        return f"reaches {_amount(metric, value)} in {metric.title}"
    return f"has a {metric.title} of {_amount(metric, value)}"


def _amount(metric: Metric, value: float) -> str:
    return figure(metric, value) + ("%" if metric.scale == "share" else "")


def _interval(metric: Metric, low: float, high: float) -> str:
    return "" if np.isnan(low) else f" (95% interval {figure(metric, low)} to {_amount(metric, high)})"


def _unseen(results: xr.Dataset) -> str:
    if "test_data_title" in results.attrs:
        return f"the test data, {results.attrs['test_data_title']}"
    by_person = "people it never saw" if "resolved" in results else "groups it never saw"
    return {"subject": by_person, "image": "held-out images"}.get(results.attrs["split_by"], "held-out rows")


def _on_balance(metric: Metric, row: pd.Series) -> str:
    if metric is BALANCED_ACCURACY:
        return f"The classes are unbalanced, and its plain accuracy is {_amount(ACCURACY, row.accuracy)}."
    return (
        f"The classes are unbalanced, and its balanced accuracy is {_amount(BALANCED_ACCURACY, row.balanced_accuracy)}"
        f"{_interval(BALANCED_ACCURACY, row.balanced_low, row.balanced_high)}."
    )


def notes(results: xr.Dataset) -> list[str]:
    """The audit's findings, and what happened in training that a reader should know."""
    return json.loads(results.attrs["findings"]) + training_notes(results)


def training_notes(results: xr.Dataset) -> list[str]:
    found = []
    if (failures := diverged(results)).any():
        found.append(
            f"{plural(failures.sum(), 'run')} diverged, in setting {some(results['setting'].values[failures > 0])}. "
            f"{'They count as having nothing right, and their' if classifies(results) else 'Their'} "
            "settings have no mean error."
        )
    if is_centred(results):
        found.append(
            "Per-person centring is on in some settings: each person's own mean is taken from their images, without "
            "labels. Such a model needs several varied images of each new person, and cannot judge a lone image."
        )
    if "dims_used" in results:
        used = results["dims_used"].values.min(axis=1)
        asked = [resolved(results, setting)["projection"] for setting in range(len(used))]
        caps = {
            f"{keys['kind']} {keys['dims']} to {dims:.0f}": None
            for keys, dims in zip(asked, used, strict=True)
            if dims < keys.get("dims", 0)
        }
        found += [f"projection.dims was capped at what the training images allow: {some(caps)}."] if caps else []
    return found


def methods(results: xr.Dataset) -> str:
    attrs, sizes = results.attrs, results.sizes
    sentences = [_data(results)] if "resolved" in results else [f"The data were {attrs['split']}."]
    if "resolved" in results:
        sentences += [
            f"The split was {attrs['split']} (seed {json.loads(attrs['split_spec'])['seed']}).",
            _pipeline(results),
        ]
        sentences.append("Scaling, feature selection and projections were fitted on training images only.")
    seeds = results["seed"].values[(results["status"].values != "").any(axis=(0, 1))]
    listed = f"0 to {len(seeds) - 1}" if len(seeds) > 2 and (seeds == np.arange(len(seeds))).all() else some(seeds, 20)
    varied = f", over {some(swept(results))}," if swept(results) else ""
    sentences.append(
        f"We ran {plural(sizes['setting'], 'setting')}{varied} with {plural(len(seeds), 'seed')} ({listed})."
    )
    metric = metric_of(results)
    if "inner_diverged" in results:
        sentences.append(
            "Within each variant, each fold's setting was chosen on inner folds of its training data, "
            f"by {metric.title}{' and then MSE' if 'test_mse' in results else ''}."
        )
    elif len(variants(results)) < sizes["setting"]:
        sentences.append("No setting was selected on separate data, so the best test score among them is optimistic.")
    if predicts(results):
        cluster = "people" if knows_people(results) else "single examples"
        over_columns = " and over the columns" if sizes.get("target", 1) > 1 else ""
        kind = "Korn-Graubard" if metric.scale == "share" else "jackknife t"
        if metric.name != "accuracy":
            kind = f"widened {kind}"
        sentences.append(
            f"We report the {metric.title} of the pooled test predictions, averaged over seeds{over_columns}, with a "
            f"95% {kind} interval that takes {cluster} as clusters."
        )
        if classifies(results):
            sentences.append("A diverged run has no example right.")
        if len(variants(results)) > 1:
            test = f"a paired t test over {cluster}"
            if sizes["fold"] > 1:
                test = "Nadeau and Bengio's corrected t test over folds"
            sentences.append(
                f"Variants were compared by {test}, with the variance over seeds added and Holm's correction."
            )
    software = ", ".join(f"{name} {version}" for name, version in json.loads(attrs["versions"]).items())
    return " ".join([*sentences, f"We used {software}, on {plural(attrs['devices'], attrs['device'] + ' device')}."])


def _data(results: xr.Dataset) -> str:
    attrs, people = results.attrs, set(results["subject"].values.tolist()) - {""}
    credit = _CREDITS.get(attrs["data_layout"], "")
    spec = json.loads(attrs["data"])
    chosen = [
        f"{column} {verb} {' or '.join(kept)}"
        for key, verb in (("where", "is"), ("exclude", "is not"))
        for column, kept in spec.get(key, {}).items()
    ]
    goal = f"predicted {attrs['label']}"
    if classifies(results):
        goal = f"classified {attrs['label']} ({some(results['class'].values, 12)})"
    second = ""
    if "test_data_title" in attrs:
        second = f" and {attrs['test_data_title']}{_CREDITS.get(attrs['test_data_layout'], '')}"
    return (
        f"We {goal} in {results.sizes['image']:,} images of "
        f"{f'{len(people):,}' if people else 'unknown'} people from {attrs['data_title']}{credit}{second}"
        f"{', keeping those whose ' + ' and '.join(chosen) if chosen else ''}."
    )


def _pipeline(results: xr.Dataset) -> str:
    """The keys that are the same in the first setting of every variant, and not swept."""
    firsts = [resolved(results, members[0]) for members in variants(results).values()]
    varied, parts = swept(results), []
    for table, keys in firsts[0].items():
        fixed = [
            f"{name.replace('_', ' ')} {show(tuple(value) if isinstance(value, list) else value)}"
            for name, value in keys.items()
            if value not in (0, "none", "auto", "constant") and name not in ("early_stopping", "max_fail")
            and f"{table}.{name}" not in varied and all(other[table].get(name, value) == value for other in firsts)
        ]  # fmt: skip
        parts += [f"{table} ({', '.join(fixed).removeprefix('kind ')})"] if fixed else []
    return f"The settings held fixed were: {'; '.join(parts) or 'none'}."
