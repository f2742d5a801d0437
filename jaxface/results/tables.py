"""The results as DataFrames. Each function is also a CSV file of the same name. Accuracies are fractions."""

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.results import answers as _answers
from jaxface.results.answers import Answer, answers, classifies, clusters, tested
from jaxface.results.comparisons import compare
from jaxface.results.statistics import korn_graubard, spread

CLASSIFICATION = ("splits", "headline", "baselines", "comparisons", "classes", "people", "confusion", "predictions")


def settings(results: xr.Dataset) -> pd.DataFrame:
    """A row for each setting: its variant, its number and each swept key."""
    return pd.DataFrame(
        {name: results[name].values for name in ("variant", "setting", *results.attrs["swept"].split())}
    )


def runs(results: xr.Dataset) -> pd.DataFrame:
    """A row for each run."""
    setting, fold, seed = ran = np.nonzero(results["status"].values != "")
    columns = {"fold": results["fold"].values[fold], "seed": results["seed"].values[seed]}
    columns |= {name: results[name].values[ran] for name in ("status", "epochs", *results.attrs["metrics"].split())}
    return settings(results).take(setting).reset_index(drop=True).assign(**columns).astype({"epochs": int})


def summary(results: xr.Dataset) -> pd.DataFrame:
    """A row for each setting: the mean and standard deviation over its `n` seeds, each pooled over the folds."""
    columns = {}
    for metric in (*results.attrs["metrics"].split(), "epochs"):
        columns[f"{metric}_mean"], columns[f"{metric}_std"], count = _answers.over_seeds(results, metric)
    if classifies(results):
        right = (results["ensemble_prediction"].values == results["label"].values).sum(axis=(1, 2))
        columns["ensemble_accuracy"] = right / tested(results).sum()
    columns |= {"n": count, "runs": count * results.sizes["fold"], "diverged": _answers.diverged(results)}
    return _noted(settings(results).assign(**columns), results)


def splits(results: xr.Dataset) -> pd.DataFrame:
    """Each person's role in each fold, or each image's where the split is by image."""
    fold, image = np.nonzero(results["role"].values != "unused")
    columns = {"subject": results["subject"].values[image], "role": results["role"].values[fold, image]}
    table = pd.DataFrame({"fold": results["fold"].values[fold], **columns})
    if results.attrs["split_by"] == "image":
        return table.assign(image=image, path=results["path"].values[image])
    return table.drop_duplicates(ignore_index=True)


def headline(results: xr.Dataset) -> pd.DataFrame:
    """A row for each variant: its accuracy with the setting chosen without the test people, and a 95% interval.

    The figures are missing for a variant whose setting was not chosen so. `best_on_test` is optimistic.
    """
    test, labels, folds = tested(results), results["label"].values, np.arange(results.sizes["fold"])
    on_test, members = _answers.over_seeds(results, "test_accuracy")[0], _answers.variants(results)
    status = results["status"].values
    rows = []
    for answer in answers(results):
        row = {"variant": answer.variant, **_estimate(results, answer.hits)}
        seeds = (answer.prediction == labels).sum(axis=(0, 2)) / test.sum()
        ensemble = results["ensemble_prediction"].values[answer.chosen, folds] == labels
        row |= {"seed_std": spread(seeds), "seeds": len(seeds), "ensemble_accuracy": ensemble.sum() / test.sum()}
        row["chosen"] = " ".join(map(str, results["setting"].values[answer.chosen]))
        if not answer.is_honest:
            row |= {name: np.nan for name, value in row.items() if isinstance(value, float)} | {"chosen": ""}
        mine = status[members[answer.variant]]
        row |= {
            "selection": answer.selection if answer.is_honest else "none",
            "best_on_test": on_test[members[answer.variant]].max(),
        }
        rows.append(row | {"settings": len(mine), "runs": (mine != "").sum(), "diverged": (mine == "diverged").sum()})
    return _noted(pd.DataFrame(rows), results)


def baselines(results: xr.Dataset) -> pd.DataFrame:
    """The majority class, and the nearest neighbour on the raw inputs, on the same folds."""
    hits = results["baseline_prediction"].values == results["label"].values
    rows = [
        {"baseline": name, **_estimate(results, hit)}
        for name, hit in zip(results["baseline"].values, hits, strict=True)
    ]
    return _noted(pd.DataFrame(rows), results)


def comparisons(results: xr.Dataset) -> pd.DataFrame:
    """Paired tests between variants, with Holm's correction and a sentence for each."""
    return _noted(compare(results, answers(results)), results)


def classes(results: xr.Dataset) -> pd.DataFrame:
    """Each variant's recall of each class."""
    return _by_group(results, "class", results["class"].values, results["label"].values, "recall")


def people(results: xr.Dataset) -> pd.DataFrame:
    """Each variant's accuracy for each person."""
    table = _by_group(results, "subject", *np.unique(results["subject"].values, return_inverse=True), "accuracy")
    return table[table["subject"] != ""]


def confusion(results: xr.Dataset) -> pd.DataFrame:
    """How many test images of each class were given each class, averaged over seeds."""
    names, parts = results["class"].values, []
    for answer in answers(results):
        true, given = np.nonzero(counts := confusion_matrix(results, answer))
        parts.append(_rows(answer, {"class": names[true], "prediction": names[given], "images": counts[true, given]}))
    return _noted(pd.concat(parts, ignore_index=True), results)


def predictions(results: xr.Dataset) -> pd.DataFrame:
    """Each test image: the class that the ensemble of seeds gave it, and the share of seeds that were right."""
    fold, image = np.nonzero(tested(results))
    names = np.append(results["class"].values, "")  # where every seed diverged
    shared = {"fold": results["fold"].values[fold], "image": image}
    shared |= {name: results[name].values[image] for name in ("path", "subject")} | {
        "label": names[results["label"].values[image]]
    }
    parts = []
    for answer in answers(results):
        setting = answer.chosen[fold]
        given = names[results["ensemble_prediction"].values[setting, fold, image]]
        own = {
            "prediction": given,
            "share_right": answer.hits[fold, image],
            "setting": results["setting"].values[setting],
        }
        parts.append(_rows(answer, shared | own))
    return _noted(pd.concat(parts, ignore_index=True), results)


def confusion_matrix(results: xr.Dataset, answer: Answer) -> np.ndarray:
    """(true class, given class). Diverged runs give no class."""
    count, given = results.sizes["class"], answer.prediction
    cells = (results["label"].values * count + given)[given >= 0]
    return np.bincount(cells, minlength=count * count).reshape(count, count) / given.shape[1]


def _totals(results: xr.Dataset, hits: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The groups that were tested, and their right answers and tests."""
    counts = np.bincount(groups, tested(results).sum(axis=0))
    return ((present := np.flatnonzero(counts)), np.bincount(groups, hits.sum(axis=0))[present], counts[present])


def _estimate(results: xr.Dataset, hits: np.ndarray) -> dict:
    _, right, counts = _totals(results, hits, clusters(results))
    _, by_class, sizes = _totals(results, hits, results["label"].values)
    low, high = korn_graubard(right, counts, int(tested(results).any(axis=0).sum()))
    known = bool(results["subject"].values[0])
    return {
        "accuracy": right.sum() / counts.sum(),
        "low": low,
        "high": high,
        "balanced_accuracy": (by_class / sizes).mean(),
        "person_std": spread(right / counts) if known else np.nan,
        "people": len(counts) if known else 0,
    }


def _by_group(results: xr.Dataset, column: str, names: np.ndarray, groups: np.ndarray, metric: str) -> pd.DataFrame:
    parts = []
    for answer in answers(results):
        present, right, counts = _totals(results, answer.hits, groups)
        parts.append(_rows(answer, {column: names[present], metric: right / counts, "tests": counts.astype(int)}))
    return _noted(pd.concat(parts, ignore_index=True), results)


def _rows(answer: Answer, columns: dict) -> pd.DataFrame:
    return pd.DataFrame({"variant": answer.variant, **columns, "selection": answer.selection})


def _noted(table: pd.DataFrame, results: xr.Dataset) -> pd.DataFrame:
    """A table that travels alone should still say what it is about."""
    return table.assign(data=results.attrs["data_title"], split_by=results.attrs["split_by"])
