"""Whether two separate runs tested the same images in the same folds, whatever they read of them."""

import numpy as np
import xarray as xr

from jaxface.base.errors import InputError
from jaxface.results.tested import classifies


def aligned(first: xr.Dataset, other: xr.Dataset) -> xr.Dataset:
    """`other` with its images in the order of `first`.

    Raises:
        InputError: if they cannot be paired. Its text says what differs.
    """
    if first.sizes["image"] != other.sizes["image"] or classifies(first) != classifies(other):
        raise InputError("data")
    if first.attrs["data_fingerprint"] != other.attrs["data_fingerprint"]:
        other = other.isel(image=_same_images(first, other))
    if not np.array_equal(_truth(first), _truth(other)):
        raise InputError("data")
    if not np.array_equal(_first_alike(first["subject"].values), _first_alike(other["subject"].values)):
        raise InputError("data")
    if not np.array_equal(first["tested_in"].values, other["tested_in"].values):
        raise InputError("splits")
    return other


def _same_images(first: xr.Dataset, other: xr.Dataset) -> np.ndarray:
    """The position in `other` of each image of `first`: by its path, or by its row if one holds only features."""
    ours, theirs = (results["path"].values.astype(str) for results in (first, other))
    holds_features = first.attrs.get("holds") == "features" or other.attrs.get("holds") == "features"
    if _are_rows(ours) or _are_rows(theirs):
        if not holds_features:
            raise InputError("data")
        return np.arange(len(ours))
    are_drawn = first.attrs["data_layout"] == other.attrs["data_layout"] == "demo"
    if are_drawn or not np.array_equal(np.sort(ours), np.sort(theirs)):
        raise InputError("data")
    return np.argsort(theirs, kind="stable")[np.argsort(np.argsort(ours, kind="stable"))]


def _are_rows(paths: np.ndarray) -> bool:
    return bool(np.char.startswith(paths, "row ").all())


def _truth(results: xr.Dataset) -> np.ndarray:
    if classifies(results):
        return _first_alike(results["label"].values)
    return results["truth"].values.astype(np.float32)  # a file of features may hold its values in single precision


def _first_alike(names: np.ndarray) -> np.ndarray:
    """For each image the first with the same person or class, which does not depend on what those are called."""
    _, first, group = np.unique(names, return_index=True, return_inverse=True)
    return first[group]
