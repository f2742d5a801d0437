"""Tables of every setting that was tried, and of its runs."""

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.results import tested
from jaxface.results.answers import diverged, over_seeds, value_names
from jaxface.results.tables.context import with_data


def settings(results: xr.Dataset) -> pd.DataFrame:
    """List the settings of a sweep.

    Args:
        results: from `run` or `open_results`.

    Returns:
        A row for each setting, with its `variant`, its number as `setting`, and a column for each key that varies.
        A key that a setting does not use is NaN or blank.

    Example:
        >>> jaxface.tables.settings(results)["variant"].tolist()
        ['mlp', 'mlp', 'mlp', 'mlp', 'pca']
    """
    names = ("variant", "setting", *results.attrs["swept"].split())
    return pd.DataFrame({name: results[name].values for name in names})


def runs(results: xr.Dataset) -> pd.DataFrame:
    """List every run, which is one setting trained on one fold with one seed.

    Args:
        results: from `run` or `open_results`.

    Returns:
        A row for each run. It has the columns of `settings`, then `fold`, `seed`, `status` (why the run ended),
        `epochs`, and the run's scores on its own fold, such as `test_accuracy`.
        A setting with no randomness runs with the first seed only.

    Example:
        >>> jaxface.tables.runs(results)["variant"].value_counts().to_dict()
        {'mlp': 24, 'pca': 3}
    """
    setting, fold, seed = np.nonzero(results["status"].values != "")
    columns = {"fold": results["fold"].values[fold], "seed": results["seed"].values[seed]}
    for name in ("status", "epochs", *results.attrs["metrics"].split()):
        columns[name] = results[name].values[setting, fold, seed]
    table = settings(results).take(setting).reset_index(drop=True)
    return table.assign(**columns).astype({"epochs": int})


def summary(results: xr.Dataset) -> pd.DataFrame:
    """Score every setting. Each seed's score is pooled over the folds first.

    Picking the best row is a choice made on the test set, so quote `headline` instead.

    Args:
        results: from `run` or `open_results`.

    Returns:
        A row for each setting. It has the columns of `settings`, then `NAME_mean` and `NAME_std` over seeds for each
        score. `ensemble_METRIC` scores the mean of the seeds' outputs. `n` counts the seeds, `runs` the runs, and
        `diverged` the runs that diverged.

    Example:
        >>> table = jaxface.tables.summary(results)
        >>> table[["test_accuracy_mean", "test_accuracy_std"]].shape
        (5, 2)
        >>> table["n"].tolist()
        [2, 2, 2, 2, 1]
    """
    columns = {}
    for name in (*value_names(results), "epochs"):
        scores = over_seeds(results, name)
        columns[f"{name}_mean"] = scores.mean
        columns[f"{name}_std"] = scores.std
    if tested.predicts(results):
        every_setting = np.arange(results.sizes["setting"])[:, None]
        ensembles = tested.of_ensembles(results, tested.list_tests(results), every_setting)
        for metric in (tested.plain_metric(results), tested.metric_of(results)):
            columns[f"ensemble_{metric.name}"] = metric(ensembles)
    seeds = over_seeds(results, "epochs").seeds
    columns |= {"n": seeds, "runs": seeds * results.sizes["fold"], "diverged": diverged(results)}
    return with_data(settings(results).assign(**columns), results)
