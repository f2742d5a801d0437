"""An `.npz` of `images` or `features`, with arrays of labels beside them."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from jaxface.data import limits
from jaxface.data.cache import UNREADABLE, Arrays, read_arrays
from jaxface.data.columns import BOX, EYES, name_columns
from jaxface.data.decode import to_bytes
from jaxface.data.faces import Faces
from jaxface.errors import InputError, some
from jaxface.spec.schema import Data


def read_npz(path: Path, spec: Data) -> Faces:
    arrays = open_npz(path, "an .npz of plain arrays. Save text as np.array(names, dtype=str), not as objects")
    arrays = dict(zip(name_columns(list(arrays), spec.columns), arrays.values(), strict=True))
    if ("images" in arrays) == ("features" in arrays):
        raise InputError(f"{path} needs one array called images or features; it has {some(arrays)}.")
    try:
        store = to_images(arrays.pop("images")) if "images" in arrays else to_features(arrays.pop("features"))
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None
    columns = {"path": [f"row {row + 1}" for row in range(len(store))]}
    for name, values in arrays.items():
        if values.shape in ((len(store),), (len(store), 1)):
            columns[name] = values.ravel().tolist() if name in (*EYES, *BOX) else _texts(values.ravel())
        elif name in ("label", "subject", "split", spec.label):
            raise InputError(f"{path}: {name} has shape {values.shape}, but needs one value for each of {len(store):,} rows.")
    return Faces.from_columns(columns, store, "npz")


def open_npz(path: Path, expected: str) -> Arrays:
    """The arrays of a user's file, within the limits and without pickle."""
    try:
        with zipfile.ZipFile(path) as zipped:
            limits.check_unpacked(path, sum(member.file_size for member in zipped.infolist()), most=limits.HELD_BYTES)
        return read_arrays(path)
    except InputError:
        raise
    except (*UNREADABLE, zlib.error) as error:
        raise InputError(f"cannot read {path} ({error}): it is damaged, or not {expected}.") from None


def to_images(array: np.ndarray) -> np.ndarray:
    """(image, height, width[, colour]) at any depth → uint8 grey levels."""
    if array.dtype.kind not in "biuf" or not array.size or array.shape[3:] not in ((), (1,), (3,), (4,)) or array.ndim < 3:
        raise ValueError(f"images has shape {array.shape}; it should be numbers of shape (n, height, width), or call it features")
    try:
        array = to_bytes(array)
    except ValueError as error:
        raise ValueError(f"images should be grey levels, but {error}; values of another kind are features") from None
    if array.shape[3:] in ((3,), (4,)):
        return np.stack([np.asarray(Image.fromarray(image).convert("L")) for image in array])
    return np.ascontiguousarray(array.reshape(array.shape[:3]))


def to_features(array: np.ndarray) -> np.ndarray:
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not array.size:
        raise ValueError(f"features has shape {array.shape}; it should be numbers of shape (n, d)")
    if not np.isfinite(array).all():
        raise ValueError(f"features is NaN or infinite in row {some(np.flatnonzero(~np.isfinite(array).all(axis=1)) + 1)}")
    return np.ascontiguousarray(array, np.float32)


def _texts(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "f":
        return ["" if np.isnan(value) else f"{value:.15g}" for value in values.tolist()]
    return [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in values.tolist()]
