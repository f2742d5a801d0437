"""The results as DataFrames. Accuracies and other shares are fractions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.base.errors import InputError, suggest
from jaxface.data.labels.names import encode
from jaxface.interfaces.metrics import BALANCED_ACCURACY, NO_ANSWER, Predictions, class_counts
from jaxface.results import answers as scoring
from jaxface.results import layout, leaders, tested
from jaxface.results.answers import Answer, answers
from jaxface.results.comparisons import compare
from jaxface.results.intervals import estimate
from jaxface.results.mistakes import hardest
from jaxface.results.statistics import spread
from jaxface.results.tested import Tests, classifies, known_metrics, list_tests, metric_of, predicts

# Past both of these, `splits` leaves out the rows that train.
_MOST_FOLDS_IN_FULL = 10
_MOST_ROWS_IN_FULL = 100_000
# A column with more values than this is broken down only on request; with more classes, scores get no columns.
MOST_GROUPS = 30
_MOST_SCORE_COLUMNS = 100


def files(results: xr.Dataset) -> dict[str, Callable[[xr.Dataset], pd.DataFrame]]:
    """The tables that suit these results, by the name of their CSV file."""
    functions: list[Any] = [runs, summary]
    if tested.has_tests(results):
        functions += [splits, headline]
    if predicts(results):
        functions += [baselines, comparisons, people, predictions]
        functions += [classes, confusion] if classifies(results) else [targets]
    if predicts(results) and _breakdown_columns(results):
        functions.append(breakdown)
    return {function.__name__: function for function in functions}


def settings(results: xr.Dataset) -> pd.DataFrame:
    """A row for each setting: its variant, its number and each swept key."""
    names = ("variant", "setting", *results.attrs["swept"].split())
    return pd.DataFrame({name: results[name].values for name in names})


def runs(results: xr.Dataset) -> pd.DataFrame:
    """A row for each run, with its scores on its own fold."""
    setting, fold, seed = ran = np.nonzero(results["status"].values != "")
    columns = {"fold": results["fold"].values[fold], "seed": results["seed"].values[seed]}
    columns |= {name: results[name].values[ran] for name in ("status", "epochs", *results.attrs["metrics"].split())}
    return settings(results).take(setting).reset_index(drop=True).assign(**columns).astype({"epochs": int})


def summary(results: xr.Dataset) -> pd.DataFrame:
    """A row for each setting: the mean and standard deviation over its `n` seeds, each pooled over the folds."""
    columns = {}
    for name in (*scoring.value_names(results), "epochs"):
        columns[f"{name}_mean"], columns[f"{name}_std"], count = scoring.over_seeds(results, name)
    if predicts(results):
        ensembles = tested.of_ensembles(results, list_tests(results), np.arange(results.sizes["setting"])[:, None])
        for metric in (known_metrics(results)[0], metric_of(results)):
            columns[f"ensemble_{metric.name}"] = metric(ensembles)
    columns |= {"n": count, "runs": count * results.sizes["fold"], "diverged": scoring.diverged(results)}
    return _noted(settings(results).assign(**columns), results)


def splits(results: xr.Dataset) -> pd.DataFrame:
    """Each person's role in each fold, or each image's where the split is by image.

    With very many folds and rows, as in leaving one out, those that train are not listed.
    """
    codes, names = results["role_code"].values, results["subject"].values
    by_person = results.attrs["split_by"] == "subject"
    units = len(set(names.tolist())) if by_person else len(names)
    is_long = len(codes) > _MOST_FOLDS_IN_FULL and len(codes) * units > _MOST_ROWS_IN_FULL
    fold, image = np.nonzero(codes != (layout.TRAIN if is_long else layout.UNUSED))
    if by_person:
        people = np.unique(names, return_inverse=True)[1]
        cells = (fold * len(names) + people[image]) * len(layout.ROLES) + codes[fold, image]
        firsts = np.sort(np.unique(cells, return_index=True)[1])
        fold, image = fold[firsts], image[firsts]
    table = pd.DataFrame(
        {"fold": results["fold"].values[fold], "subject": names[image], "role": layout.ROLES[codes[fold, image]]}
    )
    return table if by_person else table.assign(image=image, path=results["path"].values[image])


def headline(results: xr.Dataset) -> pd.DataFrame:
    """A row for each variant, with the setting that was chosen without the test people.

    `value` is the sweep's `metric`, and `low` and `high` are its 95% interval. The figures are missing for a variant
    whose setting was not chosen so. `best_on_test` is optimistic.
    """
    metric, tests, status = metric_of(results), list_tests(results), results["status"].values
    on_test = scoring.over_seeds(results, metric.column)[0]
    best_of = np.fmax.reduce if metric.higher_is_better else np.fmin.reduce
    rows = []
    for answer, members in zip(answers(results), scoring.variants(results).values(), strict=True):
        row = {"variant": answer.variant, **_scores(results, tests, answer.predictions)}
        by_seed = metric(answer.predictions)
        row |= {"seed_std": spread(by_seed), "seeds": len(by_seed)}
        if predicts(results):
            ensemble = tested.of_ensembles(results, tests, answer.chosen[None, tests.fold])
            row |= {f"ensemble_{item.name}": item(ensemble)[0] for item in (known_metrics(results)[0], metric)}
        row["chosen"] = " ".join(map(str, results["setting"].values[answer.chosen]))
        if not answer.is_honest:
            row |= {name: np.nan for name, value in row.items() if isinstance(value, float)} | {"chosen": ""}
        row["selection"] = answer.selection if answer.is_honest else "none"
        row["best_on_test"] = best_of(on_test[members])
        row |= {"settings": len(members), "runs": (status[members] != "").sum()}
        rows.append(row | {"diverged": (status[members] == "diverged").sum()})
    return _noted(pd.DataFrame(rows), results)


def baselines(results: xr.Dataset) -> pd.DataFrame:
    """The majority class or the mean, and the nearest neighbour on the raw inputs, on the same folds."""
    tests = list_tests(results)
    rows = [
        {"baseline": name, **_scores(results, tests, tested.of_baseline(results, tests, position))}
        for position, name in enumerate(results["baseline"].values)
    ]
    return _noted(pd.DataFrame(rows), results)


def comparisons(results: xr.Dataset) -> pd.DataFrame:
    """Paired tests between variants, with Holm's correction and a sentence for each."""
    return _noted(compare(results, answers(results)), results)


def ranking(results: xr.Dataset) -> pd.DataFrame:
    """The rows of `headline` from best to worst, with each one's `rank`, and its `standing` against the leader."""
    return leaders.rank(headline(results), comparisons(results) if predicts(results) else None)


def mistakes(results: xr.Dataset, variant: str | None = None) -> pd.DataFrame:
    """Up to 24 test images that a variant, by default the leader, got wrong most often, or by most."""
    answer = scoring.ranked_answers(results)[0] if variant is None else scoring.answer_of(results, variant)
    return hardest(results, answer)


def classes(results: xr.Dataset) -> pd.DataFrame:
    """Each variant's recall of each class."""
    parts = []
    for answer in answers(results):
        right, tests, _ = class_counts(answer.predictions).mean(axis=0).T
        present = tests > 0
        columns = {"class": results["class"].values[present], "recall": right[present] / tests[present]}
        parts.append(_rows(answer, columns | {"tests": tests[present].astype(int)}))
    return _joined(parts, results)


def people(results: xr.Dataset) -> pd.DataFrame:
    """Each variant's accuracy, or mean absolute error, for each person."""
    tests = list_tests(results)
    names, groups = np.unique(results["subject"].values[tests.image], return_inverse=True)
    counts = np.bincount(groups)
    parts = []
    for answer in answers(results):
        means = np.bincount(groups, _per_test(answer.predictions)) / counts
        parts.append(_rows(answer, {"subject": names, known_metrics(results)[0].name: means, "tests": counts}))
    table = _joined(parts, results)
    return table[table["subject"] != ""]


def targets(results: xr.Dataset) -> pd.DataFrame:
    """In regression, each variant's scores for each column alone."""
    tests = list_tests(results)
    rows = [
        _row(answer, {"target": name, **_scores(results, tests, answer.predictions.of_output(output))})
        for answer in answers(results)
        for output, name in enumerate(results["target"].values)
    ]
    return _noted(pd.DataFrame(rows), results)


def breakdown(results: xr.Dataset, column: str | None = None) -> pd.DataFrame:
    """Each variant's metric and its interval among the images that share a value of another column, such as `eyes`.

    Without `column`, it covers every column that has from 2 to 30 values.
    """
    metric, tests, others = metric_of(results), list_tests(results), tested.other_columns(results)
    if column is not None and column not in others:
        raise InputError(f"the results have no column {column!r}; {suggest(column, others)}")
    columns = _breakdown_columns(results) if column is None else [column]
    if not columns:
        raise InputError(f"the results have no column to break them down by, with from 2 to {MOST_GROUPS} values.")
    groups = []
    for name in columns:
        values, codes = encode(others[name][tests.image].tolist())
        groups += [(name, value, codes == code) for code, value in enumerate(values)]
    rows = []
    for answer in answers(results):
        for name, value, members in groups:
            own = tests.take(members)
            found = estimate(metric, answer.predictions.take(members), own.cluster, own.image)
            counts = {"tests": len(own.image), "people": len(set(results["subject"].values[own.image]) - {""})}
            rows.append(
                _row(answer, {"column": name, "group": value, "metric": metric.name, **found._asdict(), **counts})
            )
    return _noted(pd.DataFrame(rows), results)


def confusion(results: xr.Dataset) -> pd.DataFrame:
    """How many test images of each class were given each class, averaged over seeds."""
    names = results["class"].values
    parts = []
    for answer in answers(results):
        truth, given, _, count = answer.predictions
        assert given is not None
        cells, sizes = np.unique((truth * count + given)[given != NO_ANSWER], return_counts=True)
        columns = {"class": names[cells // count], "prediction": names[cells % count], "images": sizes / len(given)}
        parts.append(_rows(answer, columns))
    return _joined(parts, results)


def predictions(results: xr.Dataset) -> pd.DataFrame:
    """Each test: the image, its truth, what the ensemble of seeds gave it, and the data's other columns."""
    tests = list_tests(results)
    shared = {"fold": results["fold"].values[tests.fold], "image": tests.image}
    shared |= {name: results[name].values[tests.image] for name in ("path", "subject")}
    parts = []
    for answer in answers(results):
        setting = answer.chosen[tests.fold]
        ensemble = tested.of_ensembles(results, tests, setting[None])
        columns = shared | _outputs(results, ensemble, answer) | {"setting": results["setting"].values[setting]}
        taken = {"variant", "selection", "data", "split_by", *columns}
        for name, values in tested.other_columns(results).items():
            columns[f"data_{name}" if name in taken else name] = values[tests.image]
        parts.append(_rows(answer, columns))
    return _joined(parts, results)


def _outputs(results: xr.Dataset, ensemble: Predictions, answer: Answer) -> dict[str, np.ndarray]:
    columns = {}
    if ensemble.classes is None:
        assert ensemble.scores is not None
        for output, name in enumerate(results["target"].values):
            columns[f"true_{name}"] = ensemble.truth[:, output]
            columns[f"predicted_{name}"] = ensemble.scores[0, :, output]
        return columns
    names = np.append(results["class"].values, "")  # where every seed diverged
    columns = {"label": names[ensemble.truth], "prediction": names[ensemble.classes[0]]}
    columns["share_right"] = _per_test(answer.predictions)
    if ensemble.scores is not None and ensemble.outputs <= _MOST_SCORE_COLUMNS:
        columns |= {f"score_{name}": ensemble.scores[0, :, output] for output, name in enumerate(names[:-1])}
    return columns


def _per_test(predictions: Predictions) -> np.ndarray:
    """The share of seeds that were right, or their mean absolute error."""
    if predictions.classes is not None:
        return (predictions.classes == predictions.truth).mean(axis=0)
    return abs(predictions.scores - predictions.truth).mean(axis=(0, 2))


def _scores(results: xr.Dataset, tests: Tests, predictions: Predictions) -> dict[str, Any]:
    """The main metric with its interval, every other metric, and the spread over people."""
    metric = metric_of(results)
    first, *others = known_metrics(results)
    value, low, high = estimate(metric, predictions, tests.cluster, tests.image)
    row = {first.name: first(predictions).mean(), "low": low, "high": high, "metric": metric.name, "value": value}
    row |= {other.name: other(predictions).mean() for other in others}
    if predictions.classes is not None:
        _, row["balanced_low"], row["balanced_high"] = estimate(
            BALANCED_ACCURACY, predictions, tests.cluster, tests.image
        )
        _, tests_of_class, given = class_counts(predictions).sum(axis=0).T
        row["never_predicted"] = ", ".join(results["class"].values[(tests_of_class > 0) & (given == 0)])
    if predicts(results):
        known = bool((results["subject"].values[tests.image] != "").all())
        by_person = np.bincount(tests.cluster, _per_test(predictions)) / np.bincount(tests.cluster)
        row |= {"person_std": spread(by_person) if known else np.nan, "people": len(by_person) if known else 0}
    return row


def count_groups(results: xr.Dataset) -> int:
    """How many rows `breakdown` has for each variant."""
    images = list_tests(results).image
    columns = tested.other_columns(results)
    return sum(len(set(columns[name][images].tolist())) for name in _breakdown_columns(results))


def _breakdown_columns(results: xr.Dataset) -> list[str]:
    images = list_tests(results).image
    columns = tested.other_columns(results).items()
    return [name for name, values in columns if 2 <= len(set(values[images].tolist())) <= MOST_GROUPS]


def _row(answer: Answer, columns: dict) -> dict:
    return {"variant": answer.variant, **columns, "selection": answer.selection}


def _rows(answer: Answer, columns: dict) -> pd.DataFrame:
    return pd.DataFrame(_row(answer, columns))


def _joined(parts: list[pd.DataFrame], results: xr.Dataset) -> pd.DataFrame:
    return _noted(pd.concat(parts, ignore_index=True), results)


def _noted(table: pd.DataFrame, results: xr.Dataset) -> pd.DataFrame:
    """A table that travels alone should still say what it is about."""
    return table.assign(data=results.attrs["data_title"], split_by=results.attrs["split_by"])
