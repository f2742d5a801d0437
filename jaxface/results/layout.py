"""How predictions lie in the Dataset.

They are stored once for each test, by `repeat` and `image`. The variables that have a value for every fold and image
(`role`, `prediction` and the like) are views, which are made when they are first read and are never saved.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from jaxface.interfaces.metrics import NO_ANSWER

# The axes of a value for each run, and of one for each test.
RUN = ("setting", "fold", "seed")
TESTS = ("repeat", "image")
# `role_code` holds positions in this.
ROLES = np.array(["unused", "train", "validation", "test"])
UNUSED, TRAIN, VALIDATION, TEST = range(len(ROLES))
NOT_TESTED = -1
# Each view, and the stored variable that it shows.
_BY_FOLD = {
    "prediction": "predicted",
    "ensemble_prediction": "ensemble_predicted",
    "baseline_prediction": "baseline_predicted",
}
VIEWS = ("role", *_BY_FOLD)


def number_repeats(tests: Sequence[np.ndarray], images: int) -> np.ndarray:
    """The repeat of each fold, from its test rows: a new one begins where an image is tested again."""
    repeats = np.zeros(len(tests), int)
    repeat = 0
    is_tested = np.zeros(images, bool)
    for fold, rows in enumerate(tests):
        if is_tested[rows].any():
            repeat += 1
            is_tested[:] = False
        is_tested[rows] = True
        repeats[fold] = repeat
    return repeats


def views(variables: dict[str, tuple], folds: np.ndarray) -> dict[str, xr.Variable]:
    """The views of some stored variables, which are given as (dimensions, values)."""
    _, codes = variables["role_code"]
    _, tested_in = variables["tested_in"]
    found = {"role": _lazy(("fold", "image"), codes.shape, ROLES.dtype, partial(ROLES.take, codes))}
    for view, stored in _BY_FOLD.items():
        if stored in variables:
            (first, *middle, _, _), values = variables[stored]
            shape = (len(values), len(folds), *values.shape[1:-2], values.shape[-1])
            compute = partial(_by_fold, values, tested_in, folds)
            found[view] = _lazy((first, "fold", *middle, "image"), shape, values.dtype, compute)
    return found


def with_views(results: xr.Dataset) -> xr.Dataset:
    stored = {name: (results[name].dims, results[name].values) for name in ("role_code", "tested_in")}
    stored |= {name: (results[name].dims, results[name].values) for name in _BY_FOLD.values() if name in results}
    return results.assign(views(stored, results["fold"].values))


def from_format_1(results: xr.Dataset) -> xr.Dataset:
    """Format 1 stored the views themselves, and knew only accuracy."""
    folds = results["fold"].values
    if "role" not in results:  # a user's own loss: its rows were not recorded, so one stands for its test
        has_test = "test_loss" in results
        results = results.assign(role=(("fold", "image"), np.full((1, 1), "test" if has_test else "train")))
        results = results.assign_coords(subject=("image", [""]), path=("image", [""]))
    codes = np.select([results["role"].values == name for name in ROLES], range(len(ROLES))).astype(np.int8)
    fold, image = np.nonzero(codes == TEST)
    repeats = number_repeats([np.flatnonzero(row == TEST) for row in codes], codes.shape[1])
    tested_in = np.full((repeats[-1] + 1, codes.shape[1]), NOT_TESTED, np.int32)
    tested_in[repeats[fold], image] = folds[fold]

    variables = {"role_code": (("fold", "image"), codes), "tested_in": (("repeat", "image"), tested_in)}
    for view, stored in _BY_FOLD.items():
        if view in results:
            dense = results[view].transpose(..., "fold", "image")
            values = np.full((*dense.shape[:-2], *tested_in.shape), NO_ANSWER, dense.dtype)
            values[..., repeats[fold], image] = dense.values[..., fold, image]
            variables[stored] = (*dense.dims[:-2], "repeat", "image"), values  # type: ignore[assignment]
    results = results.drop_vars(VIEWS, errors="ignore").assign(variables)
    results = results.assign_coords(is_random=("setting", results["form"].values != ""))
    return results.assign_attrs(format_version=2, metric="accuracy" if "predicted" in results else "loss")


def _by_fold(values: np.ndarray, tested_in: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """(first, ..., repeat, image) → (first, fold, ..., image)."""
    dense = np.full((len(values), len(folds), *values.shape[1:-2], values.shape[-1]), NO_ANSWER, values.dtype)
    for position, fold in enumerate(folds):
        repeat, image = np.nonzero(tested_in == fold)
        dense[:, position][..., image] = values[..., repeat, image]
    return dense


class _Computed(BackendArray):
    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, compute: Callable[[], np.ndarray]) -> None:
        self.shape = shape
        self.dtype = dtype
        self._compute = compute
        self._values: np.ndarray | None = None

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        if self._values is None:
            self._values = self._compute()
        return np.asarray(self._values[key])


def _lazy(dims: tuple, shape: tuple[int, ...], dtype: np.dtype, compute: Callable[[], np.ndarray]) -> xr.Variable:
    return xr.Variable(dims, indexing.LazilyIndexedArray(_Computed(shape, dtype, compute)))
