"""The data of `sweep_model`: pytrees of arrays, as a source for the engine and as a population to split."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxface.base.digests import digest
from jaxface.base.errors import InputError, some
from jaxface.data.cohort import Population
from jaxface.data.labels.names import encode, merge_spellings
from jaxface.data.options import SPLIT_KINDS, read_split
from jaxface.data.splits import ROLES, Splits, make_splits
from jaxface.interfaces.examples import Examples, FoldData, Memo, Parts
from jaxface.interfaces.keys import plain
from jaxface.interfaces.source import Fold, Source
from jaxface.interfaces.task import Task

# The preprocessing of the baselines: all inputs as one row of numbers. The user's own functions get none.
FLAT = "flat"


class ArraySource(Source):
    """The rows of all parts, numbered in order. `roles` has the part that each was given in."""

    def __init__(self, parts: Parts, classifies: bool) -> None:
        given = {
            role: jax.tree.map(np.asarray, part) for role, part in zip(ROLES, parts, strict=False) if part is not None
        }
        if len({jax.tree.structure(part) for part in given.values()}) != 1 or "train" not in given:
            raise InputError("train, validation and test need the same structure, such as (x, y).")
        self.roles = np.concatenate([np.full(_count_rows(part), role, "U10") for role, part in given.items()])
        try:
            self.rows = jax.tree.map(lambda *arrays: np.concatenate(arrays), *given.values())
        except ValueError:
            raise InputError("the arrays of train, validation and test should differ only in their rows.") from None
        self.fingerprint = digest(*((leaf.dtype.str, leaf) for leaf in jax.tree.leaves(self.rows)))
        self._memo = Memo()
        if classifies:
            self.targets = _labels(self.rows)
            self.task = Task(tuple(str(label) for label in range(self.targets.max() + 1)))

    def fold_data(self, preprocessing: Any, fold: Fold) -> FoldData:
        def take(rows: np.ndarray) -> Any:
            if not len(rows):
                return None
            if preprocessing == FLAT:
                columns = [leaf[rows].reshape(len(rows), -1) for leaf in jax.tree.leaves(self.rows[0])]
                return Examples(np.hstack(columns), self.targets[rows])
            return jax.tree.map(lambda leaf: leaf[rows], self.rows)

        parts = Parts(fold.train, fold.validation, fold.test)
        key = preprocessing, tuple(parts.map(np.ndarray.tobytes))
        return self._memo.get("fold", key, lambda: FoldData(parts.map(take), (), Memo()))

    def shape(self, preprocessing: Any) -> Any:
        def described(leaf: np.ndarray) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct(leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype))

        return jax.tree.map(described, self.rows)

    def bytes(self, preprocessing: Any) -> float:
        return 3 * sum(leaf.nbytes for leaf in jax.tree.leaves(self.rows))


def divide(
    source: ArraySource, groups: Any, split: Mapping[str, Any] | None, nested: bool
) -> tuple[Population, Splits]:
    """The parts as they were given, or the folds that `groups` and `split` ask for."""
    count = len(source.roles)
    people, subjects = ([], np.arange(count)) if groups is None else _people(groups, source.roles)
    population = Population(
        label="label",
        classes=list(source.task.names) if source.task else [],
        labels=source.targets if source.task else np.zeros(count, int),
        people=people,
        subjects=subjects,
        roles=None if (source.roles == "train").all() else source.roles,
        copies=np.arange(count),
    )
    has_test = "test" in source.roles
    if groups is None and split is None:
        if source.task and not has_test:
            raise InputError("predict= needs test=, or split= to make folds.")
        members = {role: np.flatnonzero(source.roles == role) for role in ROLES}
        fold = Fold(members["train"], members["validation"], members["test"])
        sizes = [f"{len(rows):,} {role} rows" for role, rows in members.items() if len(rows)]
        return population, Splits([fold], [], "row", ", ".join(sizes), [])

    if not isinstance(split, Mapping | None):
        raise InputError("split should be a dict with the keys of [split], such as {'folds': 5}.")
    keys = plain(split or {})
    if has_test and (dealing := [key for key in SPLIT_KINDS if key in keys]):
        raise InputError(f"split has {dealing[0]}, but test= is given; keep one.")
    if "validation" in source.roles and not has_test:
        raise InputError("with folds, leave out validation= and ask for split={'validation': 0.25}.")
    spec = read_split(keys)
    splits = make_splits(population, spec, nested and spec.select == "nested", share_inner=False)
    description = splits.description.replace("images", "rows").replace("people", "groups")
    return population, splits._replace(description=description, by="subject" if splits.by == "subject" else "row")


def _count_rows(part: Any) -> int:
    lengths = {leaf.shape[0] if leaf.ndim else 0 for leaf in jax.tree.leaves(part)}
    if len(lengths) != 1 or 0 in lengths:
        raise InputError(
            f"the arrays of train, validation or test need the same number of rows, but have {some(lengths)}."
        )
    return lengths.pop()


def _labels(rows: Any) -> np.ndarray:
    labels = rows[1] if isinstance(rows, tuple | list) and len(rows) == 2 else None
    if not isinstance(labels, np.ndarray) or labels.ndim != 1 or labels.dtype.kind not in "iu" or labels.min() < 0:
        raise InputError("predict= needs train and test as (x, labels), with the labels as whole numbers from 0.")
    return labels.astype(int)


def _people(groups: Any, roles: np.ndarray) -> tuple[list[str], np.ndarray]:
    by_role = groups if isinstance(groups, Mapping) else {"train": groups}
    names = []
    for role in dict.fromkeys(roles.tolist()):
        count = (roles == role).sum()
        if np.shape(by_role.get(role, ())) != (count,):
            raise InputError(
                f"groups needs a value for each of the {count:,} {role} rows. With several parts, pass a dict such as "
                "{'train': ..., 'test': ...}."
            )
        names += [str(name) for name in np.asarray(by_role[role]).tolist()]
    return encode(merge_spellings(names, "subject")[0])
