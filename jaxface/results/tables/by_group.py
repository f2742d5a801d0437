"""Tables of how each variant did on parts of its tests: a class, a person, or a value of another column."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.base.errors import InputError, suggest
from jaxface.data.labels.names import encode
from jaxface.interfaces.metrics import NO_ANSWER, class_counts
from jaxface.results import tested
from jaxface.results.answers import answers
from jaxface.results.intervals import estimate
from jaxface.results.tables.context import stack, with_data, with_variant

# A column with more values than this is broken down only on request.
_MOST_GROUPS = 30


class _Group(NamedTuple):
    """The tests whose images share one value of a column. `members` is a mask over all tests."""

    column: str
    value: str
    members: np.ndarray


def classes(results: xr.Dataset) -> pd.DataFrame:
    """Give each variant's recall of each class.

    Args:
        results: of a classification.

    Returns:
        A row for each `variant` and each `class` that was tested. `recall` is the share of the class's `tests` that
        were right, averaged over seeds.

    Example:
        >>> table = jaxface.tables.classes(results)
        >>> table.pivot(index="variant", columns="class", values="recall").columns.tolist()
        ['left', 'right', 'straight', 'up']
    """
    parts = []
    for answer in answers(results):
        right, tests, _ = class_counts(answer.predictions).mean(axis=0).T
        present = tests > 0
        columns = {
            "class": results["class"].values[present],
            "recall": right[present] / tests[present],
            "tests": tests[present].astype(int),
        }
        parts.append(with_variant(answer, columns))
    return stack(parts, results)


def confusion(results: xr.Dataset) -> pd.DataFrame:
    """Count how often each class was taken for each class.

    Args:
        results: of a classification.

    Returns:
        A row for each `variant`, true `class` and `prediction` that occurred. `images` is the number of such tests,
        averaged over seeds. A run that diverged predicts nothing.

    Example:
        >>> table = jaxface.tables.confusion(results).query("variant == 'pca'")
        >>> table.groupby("class")["images"].sum().tolist()
        [120.0, 120.0, 120.0, 120.0]
    """
    names = results["class"].values
    parts = []
    for answer in answers(results):
        truth, predicted, _, class_count = answer.predictions
        assert predicted is not None
        # Only the cells that occur are counted, since thousands of classes make a huge matrix.
        cell_of_test = truth * class_count + predicted
        cells, sizes = np.unique(cell_of_test[predicted != NO_ANSWER], return_counts=True)
        true_class, predicted_class = np.divmod(cells, class_count)
        seeds = len(predicted)
        columns = {"class": names[true_class], "prediction": names[predicted_class], "images": sizes / seeds}
        parts.append(with_variant(answer, columns))
    return stack(parts, results)


def people(results: xr.Dataset) -> pd.DataFrame:
    """Score each variant on each person.

    Args:
        results: from `run` or `open_results`.

    Returns:
        A row for each `variant` and each `subject` who was tested, with `accuracy` (in regression, `mae`) averaged over
        seeds, and the number of `tests`. Images of unknown people are left out.

    Example:
        >>> table = jaxface.tables.people(results)
        >>> table.pivot(index="subject", columns="variant", values="accuracy").shape
        (15, 2)
    """
    tests = tested.list_tests(results)
    metric = tested.plain_metric(results)
    names, person = np.unique(results["subject"].values[tests.image], return_inverse=True)
    counts = np.bincount(person)
    parts = []
    for answer in answers(results):
        means = np.bincount(person, tested.plain_scores(answer.predictions)) / counts
        parts.append(with_variant(answer, {"subject": names, metric.name: means, "tests": counts}))
    table = stack(parts, results)
    return table[table["subject"] != ""]


def breakdown(results: xr.Dataset, column: str | None = None) -> pd.DataFrame:
    """Score each variant among the test images that share a value of another column of the data.

    Args:
        results: from `run` or `open_results`.
        column: the column to group by. By default, every column that has from 2 to 30 values.

    Returns:
        A row for each `variant`, `column` and `group` (a value of the column). `value` is the sweep's `metric`, and
        `low` and `high` are its 95% interval. `tests` and `people` give the size of the group.

    Example:
        >>> table = jaxface.tables.breakdown(results, "eyes").query("variant == 'pca'")
        >>> table[["group", "tests", "people"]].values.tolist()
        [['open', 240, 15], ['sunglasses', 240, 15]]
    """
    metric = tested.metric_of(results)
    tests = tested.list_tests(results)
    groups = _groups(results, tests, column)
    rows = []
    for answer in answers(results):
        for group in groups:
            own = tests.take(group.members)
            found = estimate(metric, answer.predictions.take(group.members), own.cluster, own.image)
            subjects = set(results["subject"].values[own.image]) - {""}
            row = {"column": group.column, "group": group.value, "metric": metric.name, **found._asdict()}
            row |= {"tests": len(own.image), "people": len(subjects)}
            rows.append(with_variant(answer, row))
    return with_data(pd.DataFrame(rows), results)


def groups_by_column(results: xr.Dataset) -> dict[str, int]:
    """The columns that `breakdown` takes by default, with the number of values that each has among the tests."""
    images = tested.list_tests(results).image
    counts = {}
    for name, values in tested.other_columns(results).items():
        count = len(set(values[images].tolist()))
        if 2 <= count <= _MOST_GROUPS:
            counts[name] = count
    return counts


def count_groups(results: xr.Dataset) -> int:
    """How many rows `breakdown` has for each variant."""
    return sum(groups_by_column(results).values())


def _groups(results: xr.Dataset, tests: tested.Tests, column: str | None) -> list[_Group]:
    others = tested.other_columns(results)
    if column is not None and column not in others:
        raise InputError(f"the results have no column {column!r}; {suggest(column, others)}")
    columns = list(groups_by_column(results)) if column is None else [column]
    if not columns:
        raise InputError(f"the results have no column to break them down by, with from 2 to {_MOST_GROUPS} values.")
    groups = []
    for name in columns:
        values, codes = encode(others[name][tests.image].tolist())
        for code, value in enumerate(values):
            groups.append(_Group(name, value, codes == code))
    return groups
