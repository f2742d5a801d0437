"""The label's column or columns → what a model is trained to give."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxface.base.errors import Choice, InputError, ask, some
from jaxface.data.faces import Faces
from jaxface.data.labels.columns import column_name
from jaxface.data.labels.names import as_number, encode
from jaxface.data.options import Data, MirrorRule
from jaxface.data.selection import choose_label
from jaxface.interfaces.task import Task

MAX_CLASSES = 10_000
# With more numeric classes than this, they are more likely measurements.
_MOST_NUMERIC_CLASSES = 100
_STRATA = 5


class Targets(NamedTuple):
    """`values` is (image,) classes or (image, column) numbers. Folds are dealt so that `strata` are even."""

    task: Task
    values: np.ndarray
    strata: np.ndarray
    notices: list[str]


def label_columns(faces: Faces, spec: Data) -> list[str]:
    """The columns to predict. Only regression may have several."""
    if not isinstance(spec.label, list):
        return [choose_label(faces, spec.label)]
    if len(spec.label) > 1 and spec.task != "regression":
        raise InputError('data.label lists several columns, which only values can be; set data.task = "regression".')
    return list(dict.fromkeys(faces.find_column(name, "data.label") for name in spec.label))


def unusable_rows(faces: Faces, columns: Sequence[str], spec: Data) -> dict[int, str]:
    """Why some rows have no target, person or role."""
    faults: dict[int, str] = {}
    for column in (*columns, "subject", "split"):
        if column not in faces.table:
            continue
        cells = faces.column(column)
        reasons = {"": f"its {column} is blank"}
        if spec.task == "regression" and column in columns:
            for cell in set(cells) - {""}:
                if as_number(cell) is None:
                    reasons[cell] = f"its {column} is {cell!r}, which is no number"
        faults |= {row: reasons[cell] for row, cell in enumerate(cells) if cell in reasons}
    return faults


def read_targets(faces: Faces, columns: Sequence[str], spec: Data) -> Targets:
    """The classes or values in `columns`, which must have no `unusable_rows`."""
    if spec.task == "regression":
        values = np.array([to_numbers(faces.column(column)) for column in columns]).T
        for column, spread in zip(columns, np.ptp(values, axis=0), strict=True):
            if not spread:
                raise InputError(f"{column} has one value for all images, so there is nothing to predict.")
        return Targets(Task(tuple(columns), is_regression=True), values, strata=strata_of(values), notices=[])

    (column,) = columns
    classes, labels = encode(faces.column(column))
    notices = []
    if spec.task is None and column != "subject":
        notices = _check_not_measured(column, classes)
    if len(classes) > MAX_CLASSES:
        raise class_count_error(column, classes)
    return Targets(Task(tuple(classes)), labels, strata=labels, notices=notices)


def class_count_error(column: str, classes: Sequence[str]) -> InputError:
    return InputError(
        f"{column} has {len(classes):,} class(es) ({some(classes, 3)}), but a sweep needs from 2 to "
        f"{MAX_CLASSES:,}; check data.label and data.where."
    )


def strata_of(values: np.ndarray) -> np.ndarray:
    """The quantile of the first column that each row falls in."""
    edges = np.quantile(values[:, 0], np.arange(1, _STRATA) / _STRATA)
    quantiles = np.searchsorted(edges, values[:, 0])
    _, strata = np.unique(quantiles, return_inverse=True)  # Ties can leave a quantile empty.
    return strata


def mirror_signs(columns: Sequence[str], rule: MirrorRule | None, known: Mapping[str, MirrorRule]) -> np.ndarray:
    """−1 for each column that mirroring negates and 1 for each that it keeps, by the user's word or the layout's."""
    rules: dict[str, str | dict[str, str]]
    if isinstance(rule, str):
        rules = dict.fromkeys(columns, rule)
    else:
        rules = dict(known)
        for name, effect in (rule or {}).items():
            rules[column_name(name)] = effect
    unknown = [column for column in columns if rules.get(column) not in ("keep", "negate")]
    if unknown:
        choices = [
            Choice("A mirrored image keeps its values, as with tilt or age", {"data.mirrored": "keep"}),
            Choice(
                f"{unknown[0]} changes sign, as an angle of yaw does",
                {"data.mirrored": dict.fromkeys(columns, "keep") | {unknown[0]: "negate"}},
            ),
        ]
        raise ask(f"augment.mirror is on, but what does mirroring do to {some(unknown)}?", choices)
    return np.array([-1 if rules[column] == "negate" else 1 for column in columns])


def to_numbers(cells: Sequence[str]) -> np.ndarray:
    """NaN for a cell that holds none."""
    return np.array([_value(cell) for cell in cells], float)


def _value(cell: str) -> float | None:
    number = as_number(cell)
    return None if number is None else float(number)


def _check_not_measured(column: str, classes: Sequence[str]) -> list[str]:
    """Hundreds of numbers are a question, unless they are plainly codes: 0 or 1, and each next whole number."""
    if len(classes) <= _MOST_NUMERIC_CLASSES:
        return []
    numbers = [as_number(name) for name in classes]
    if None in numbers:
        return []
    fact = f"{column} has {len(classes):,} different numbers ({some(classes, 3)})"
    are_codes = any(numbers == list(range(start, start + len(numbers))) for start in (0, 1))
    if are_codes:
        return [f'{fact}, which were read as classes. If they are amounts, set data.task = "regression".']
    choices = [
        Choice("They are amounts, such as angles or ages", {"data.task": "regression"}),
        Choice("Each is a class", {"data.task": "classification"}),
    ]
    raise ask(f"{fact}. What are they?", choices)
