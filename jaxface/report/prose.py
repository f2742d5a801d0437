"""The report's sentences: the answer, the notes, and what captions share."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.base.errors import some
from jaxface.interfaces.keys import show
from jaxface.interfaces.metrics import ACCURACY, BALANCED_ACCURACY, METRICS, Metric
from jaxface.report.text import figure, plural
from jaxface.results import leaders
from jaxface.results.answers import Answer, diverged, variants
from jaxface.results.comparisons import LEVEL
from jaxface.results.tested import classifies, is_unbalanced, knows_people, metric_of

PARTIALITY = (
    "Partiality is the standard deviation, over the classes, of the number of a fold's test images that were right; "
    "it is 0 if each class has as many."
)
# The statuses of runs that a rule ended before their last epoch.
EARLY_STOPS = ("goal", "min_grad", "validation")
_MOST_CLASSES_NAMED = 12
_MOST_RIVALS_NAMED = 5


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
    return np.array(["" if pd.isna(value) else show(value) for value in results[key].values.tolist()])


def short(key: str) -> str:
    """A key as a caption names it: "learning rate" for `train.learning_rate`, and "model" for `model.kind`."""
    table, _, name = key.rpartition(".")
    return table if name == "kind" else name.replace("_", " ")


def describe(results: xr.Dataset, setting: int) -> str:
    """A setting by its variant, if there are several, and by what sets it apart within it."""
    variant = results["variant"].values[setting]
    members = variants(results)
    parts = []
    for key in swept(results, members[variant]):
        if value := values(results, key)[setting]:
            parts.append(f"{short(key)} {value}")
    if len(members) > 1 or not parts:
        parts.insert(0, variant)
    return ", ".join(parts)


def stopped_early(results: xr.Dataset) -> bool:
    return bool(np.isin(results["status"].values, EARLY_STOPS).any())


def only_leaders(shown: int, total: int) -> str:
    """What a caption adds if its view has room for only some variants."""
    if shown >= total:
        return ""
    if shown == 1:
        return f" Only the leader of {total} variants is shown."
    return f" The best {shown} of {total} variants."


def for_leader(ranked: Sequence[Answer]) -> str:
    """What ends a caption's sentence if its view is of the first of these answers alone."""
    if len(ranked) == 1:
        return ""
    which = "the leader" if ranked[0].is_honest else "the first"
    return f", for “{ranked[0].variant}”, {which} of {len(ranked)} variants"


def lead(results: xr.Dataset, ranked: pd.DataFrame | None, baselines: pd.DataFrame | None) -> str:
    """The leading variant's answer. `ranked` is from `leaders.rank`."""
    if ranked is None:
        size = f"{plural(results.sizes['setting'], 'setting')} and {plural(results.sizes['seed'], 'seed')}"
        return f"A sweep of {size}. Each ± is the standard deviation over seeds."
    metric = metric_of(results)
    first = ranked.iloc[0]
    if first.selection == "none":
        on_test = ranked["best_on_test"].to_numpy(float)
        best = on_test[metric.best_first(on_test)[0]]
        sentences = [
            "There is no headline, since no setting was chosen apart from the test set. "
            f"The best of {ranked['settings'].sum():,} settings {_achieves(metric, best)} on it, which is optimistic."
        ]
    elif np.isnan(first.value):
        who = f"“{first.variant}”" if len(ranked) > 1 else "The model"
        sentences = [f"{who} has no {metric.title}, since some of its runs diverged."]
    else:
        sentences = _of_leader(results, ranked)
        failed = ranked[ranked["value"].isna() & (ranked["diverged"] > 0)]
        for row in failed[:_MOST_RIVALS_NAMED].itertuples():
            sentences.append(f"“{row.variant}” has no {metric.title}, since some of its runs diverged.")
    if baselines is not None:
        scores = [f"{_amount(metric, row.value)} for the {row.baseline}" for row in baselines.itertuples()]
        sentences.append(f"The baselines' {metric.title} is {' and '.join(scores)}.")
    return captioned(results, " ".join(sentences))


def _of_leader(results: xr.Dataset, ranked: pd.DataFrame) -> list[str]:
    first = ranked.iloc[0]
    who = f"“{first.variant}” leads the {len(ranked)} variants. It" if len(ranked) > 1 else "The model"
    of_label = f" for {results.attrs['label']}" if "resolved" in results else ""
    where = f"{of_label} on {_unseen(results)}"
    sentences = [f"{who} {score(first, where)}."]
    if is_unbalanced(results):
        sentences.append(_on_balance(metric_of(results), first))
    if first.get("never_predicted"):
        sentences.append(f"It never predicts {_classes(first.never_predicted)}.")
    setting = variants(results)[first.variant][0]
    if resolved(results, setting).get("features", {}).get("center") == "person":
        sentences.append("It centres each person on their own mean, so it needs several images of each.")
    return sentences + rivals(ranked)


def score(row: pd.Series, where: str = "") -> str:
    """Such as "reaches 91.0% in accuracy (95% interval 85.2 to 95.1%)", for a row of the headline."""
    metric = METRICS[row["metric"]]
    return f"{_achieves(metric, row.value)}{where}{_interval(metric, row.low, row.high)}"


def rivals(ranked: pd.DataFrame) -> list[str]:
    """Which variants cannot be told from the leader, and what it means to have picked it."""
    if ranked["value"].count() < 2:
        return []
    close = [f"“{name}”" for name in ranked.loc[ranked["standing"] == leaders.CLOSE, "variant"]]
    behind = int((ranked["standing"] == leaders.BEHIND).sum())
    sentences = []
    if len(close) == 1:
        sentences.append(f"{close[0]} cannot be told from it.")
    elif close:
        sentences.append(f"{len(close)} variants cannot be told from it: {some(close, _MOST_RIVALS_NAMED)}.")
    leader = ranked.iloc[0]
    is_apart = (ranked["high"] < leader.low) | (ranked["low"] > leader.high)
    if apart := int((is_apart & (ranked["standing"] == leaders.CLOSE)).sum()):
        sentences.append(
            f"For {apart} of those the interval lies clear of the leader's, but the paired test has little power "
            "with few folds and many variants."
        )
    if behind:
        sentences.append(f"It is better than {plural(behind, 'other')} (corrected p < {LEVEL}).")
    caution = "Picking the leader is itself a choice made on the test set, so its figure is somewhat optimistic."
    return [*sentences, caution]


def never_predicted(ranked: pd.DataFrame, most: int) -> list[str]:
    """A sentence for each variant after the leader that leaves some class out."""
    if "never_predicted" not in ranked:
        return []
    rows = [row for row in ranked[1:].itertuples() if row.never_predicted]
    sentences = [f"“{row.variant}” never predicts {_classes(row.never_predicted)}." for row in rows[:most]]
    if len(rows) > most:
        sentences.append(f"So do {len(rows) - most:,} more variants; see never_predicted in headline.csv.")
    return sentences


def _classes(listed: str) -> str:
    return some(listed.split(", "), _MOST_CLASSES_NAMED)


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
    if results.attrs["split_by"] == "subject":
        return "people it never saw" if "resolved" in results else "groups it never saw"
    if results.attrs["split_by"] == "image":
        return "held-out images"
    return "held-out rows"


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
    failures = diverged(results)
    if failures.any():
        settings = some(results["setting"].values[failures > 0])
        opening = "They count as having nothing right, and their" if classifies(results) else "Their"
        found.append(
            f"{plural(failures.sum(), 'run')} diverged, in setting {settings}. {opening} settings have no mean error."
        )
    if is_centred(results):
        found.append(
            "Per-person centring is on in some settings: each person's own mean is taken from their images, without "
            "labels. Such a model needs several varied images of each new person, and cannot judge a lone image."
        )
    if caps := _capped_dims(results):
        found.append(f"projection.dims was capped at what the training images allow: {some(caps)}.")
    return found


def _capped_dims(results: xr.Dataset) -> list[str]:
    """Such as "lda 10 to 3", once for each projection that got fewer dimensions than it asked for."""
    if "dims_used" not in results:
        return []
    caps = []
    for setting, used in enumerate(results["dims_used"].values.min(axis=1)):
        asked = resolved(results, setting)["projection"]
        if used < asked.get("dims", 0):
            caps.append(f"{asked['kind']} {asked['dims']} to {used:.0f}")
    return list(dict.fromkeys(caps))
