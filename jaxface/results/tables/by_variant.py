"""Tables of how each variant did on all its tests, and against the others."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.interfaces.metrics import BALANCED_ACCURACY, Predictions, class_counts
from jaxface.results import leaders, tested
from jaxface.results.answers import Answer, answers, over_seeds, variants
from jaxface.results.comparisons import compare
from jaxface.results.intervals import estimate
from jaxface.results.statistics import spread
from jaxface.results.tables.context import with_data, with_variant
from jaxface.results.tested import Tests, list_tests, metric_of, predicts


def headline(results: xr.Dataset) -> pd.DataFrame:
    """Score each variant, with settings that were chosen without the test people. These are the figures to quote.

    Args:
        results: from `run` or `open_results`.

    Returns:
        A row for each variant, in the sweep's order. `value` is the sweep's `metric`, averaged over `seeds` seeds, and
        `low` and `high` are its 95% interval. Each other metric has a column of its own name. `seed_std` and
        `person_std` are the spreads over seeds and over people. `chosen` lists the setting that each fold chose.
        `selection` is "nested", "only setting" or "none"; with "none", no inner folds chose among the variant's
        settings, so its figures are missing. `best_on_test` is the score of its best setting, which is optimistic.
        `settings`, `runs` and `diverged` are counts.

    Example:
        >>> table = jaxface.tables.headline(results).set_index("variant")
        >>> table["selection"].to_dict()
        {'mlp': 'nested', 'pca': 'only setting'}
        >>> pca = table.loc["pca"]
        >>> bool(pca["low"] < pca["value"] < pca["high"])
        True
    """
    metric = metric_of(results)
    tests = list_tests(results)
    on_test = over_seeds(results, metric.column).mean
    best_of = np.fmax.reduce if metric.higher_is_better else np.fmin.reduce
    rows = []
    for answer, members in zip(answers(results), variants(results).values(), strict=True):
        status = results["status"].values[members]
        row = _headline_figures(results, tests, answer)
        row["best_on_test"] = best_of(on_test[members])
        row["settings"] = len(members)
        row["runs"] = (status != "").sum()
        row["diverged"] = (status == "diverged").sum()
        rows.append(row)
    return with_data(pd.DataFrame(rows), results)


def ranking(results: xr.Dataset) -> pd.DataFrame:
    """Put the variants in order, and say which of them cannot be told from the leader.

    Picking the leader is itself a choice made on the test set, so its figure is somewhat optimistic.

    Args:
        results: from `run` or `open_results`.

    Returns:
        The rows of `headline` from best to worst, with three more columns. `rank` starts at 1, and ties share it.
        `p_holm` is the corrected p of the paired test against the leader. `standing` is "leader", "behind the leader"
        (p below 0.05), "cannot be told from the leader" or "not tested".

    Example:
        >>> table = jaxface.tables.ranking(results)
        >>> table["standing"][0]
        'leader'
    """
    pairs = comparisons(results) if predicts(results) else None
    return leaders.rank(headline(results), pairs)


def baselines(results: xr.Dataset) -> pd.DataFrame:
    """Score the baselines on the same folds: the majority class or the mean, and the nearest neighbour on raw inputs.

    Args:
        results: from `run` or `open_results`.

    Returns:
        A row for each `baseline`, with `metric`, `value`, `low`, `high` and the other metrics as in `headline`.

    Example:
        >>> table = jaxface.tables.baselines(results).set_index("baseline")
        >>> table.index.tolist()
        ['majority class', 'nearest neighbour']
        >>> float(table.loc["majority class", "value"])
        0.25
    """
    tests = list_tests(results)
    rows = []
    for position, name in enumerate(results["baseline"].values.tolist()):
        predictions = tested.of_baseline(results, tests, position)
        rows.append({"baseline": name, **_scores(results, tests, predictions)})
    return with_data(pd.DataFrame(rows), results)


def comparisons(results: xr.Dataset) -> pd.DataFrame:
    """Test whether one variant is better than another, by paired t tests on the same folds.

    Args:
        results: from `run` or `open_results`.

    Returns:
        A row for each pair of variants, `a` and `b`, that have a headline. Past 30 variants, each is paired with the
        leader only. `difference` is a's `metric` less b's, averaged over `pairs` folds, people or images, as
        `paired_by` says. `t` and `p` are the test's, `p_holm` is p after Holm's correction for all the rows, and
        `verdict` says it in a sentence.

    Example:
        >>> jaxface.tables.comparisons(results)[["a", "b", "pairs", "paired_by"]].values.tolist()
        [['mlp', 'pca', 3, 'fold']]
    """
    return with_data(compare(results, answers(results)), results)


def targets(results: xr.Dataset) -> pd.DataFrame:
    """Score each predicted column of a regression alone.

    Args:
        results: of a regression.

    Returns:
        A row for each `variant` and `target`, with `metric`, `value`, `low`, `high` and the other metrics as in
        `headline`.

    Example:
        >>> x = np.random.default_rng(0).normal(size=(60, 4))
        >>> values = jaxface.load({"features": x, "subject": np.arange(60) // 6, "pan": x[:, 0], "tilt": x[:, 1]})
        >>> sweep = {"data.task": "regression", "data.label": ["pan", "tilt"], "model.kind": "ridge"}
        >>> jaxface.tables.targets(jaxface.run(sweep, values))[["target", "metric"]].values.tolist()
        [['pan', 'mae'], ['tilt', 'mae']]
    """
    tests = list_tests(results)
    rows = []
    for answer in answers(results):
        for output, name in enumerate(results["target"].values.tolist()):
            scores = _scores(results, tests, answer.predictions.of_output(output))
            rows.append(with_variant(answer, {"target": name, **scores}))
    return with_data(pd.DataFrame(rows), results)


def _headline_figures(results: xr.Dataset, tests: Tests, answer: Answer) -> dict[str, Any]:
    """The scores of a variant's chosen settings. They are blank if the test set chose those."""
    metric = metric_of(results)
    by_seed = metric(answer.predictions)
    row = {"variant": answer.variant, **_scores(results, tests, answer.predictions)}
    row["seed_std"] = spread(by_seed)
    row["seeds"] = len(by_seed)
    if predicts(results):
        ensemble = tested.of_ensembles(results, tests, answer.chosen[None, tests.fold])
        for shown in (tested.plain_metric(results), metric):
            row[f"ensemble_{shown.name}"] = shown(ensemble)[0]
    if answer.is_honest:
        chosen = results["setting"].values[answer.chosen]
        return row | {"chosen": " ".join(map(str, chosen)), "selection": answer.selection}
    blanks = {name: np.nan for name, value in row.items() if isinstance(value, float)}
    return row | blanks | {"chosen": "", "selection": "none"}


def _scores(results: xr.Dataset, tests: Tests, predictions: Predictions) -> dict[str, Any]:
    """The main metric with its interval, every other metric, and the spread over people."""
    metric = metric_of(results)
    plain, *others = tested.known_metrics(results)
    value, low, high = estimate(metric, predictions, tests.cluster, tests.image)
    row = {plain.name: plain(predictions).mean(), "low": low, "high": high, "metric": metric.name, "value": value}
    for other in others:
        row[other.name] = other(predictions).mean()
    if predictions.classes is not None:
        balanced = estimate(BALANCED_ACCURACY, predictions, tests.cluster, tests.image)
        row["balanced_low"] = balanced.low
        row["balanced_high"] = balanced.high
        _, times_tested, times_predicted = class_counts(predictions).sum(axis=0).T
        row["never_predicted"] = ", ".join(results["class"].values[(times_tested > 0) & (times_predicted == 0)])
    if predicts(results):
        row |= _over_people(results, tests, predictions)
    return row


def _over_people(results: xr.Dataset, tests: Tests, predictions: Predictions) -> dict[str, Any]:
    subjects = results["subject"].values[tests.image]
    if (subjects == "").any():
        return {"person_std": np.nan, "people": 0}
    by_person = np.bincount(tests.cluster, tested.plain_scores(predictions)) / np.bincount(tests.cluster)
    return {"person_std": spread(by_person), "people": len(by_person)}
