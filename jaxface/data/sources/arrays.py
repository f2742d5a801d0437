"""Faces that are arrays already: a mapping, an `.npz`, or MATLAB's `.mat` of `fea` and `gnd`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxface.base.errors import InputError, some
from jaxface.data.faces import Faces, Origin
from jaxface.data.images.decode import array_bits, to_features, to_images
from jaxface.data.images.depth import WHITE
from jaxface.data.labels import people
from jaxface.data.labels.columns import COORDINATES, column_name, name_columns
from jaxface.data.options import Data
from jaxface.data.storage import limits
from jaxface.data.storage.cache import UNREADABLE

# Shorter rows of a .mat are features, even if their length is a square.
_SMALLEST_SIDE = 16
_BYTES_PER_DOUBLE = 8


def read_npz(path: Path, spec: Data) -> Faces:
    arrays = limits.open_npz(path, "an .npz of plain arrays. Save text as np.array(names, dtype=str), not as objects")
    return read_arrays(arrays, path.name, spec)


def read_mat(path: Path, spec: Data) -> Faces:
    """Each row of `fea` is a square image stored column by column, or else a vector of features."""
    import scipy.sparse

    variables = _open_mat(path)
    if not {"fea", "gnd"} <= variables.keys():
        raise InputError(f"{path} needs the variables fea and gnd; it has {some(variables) or 'none'}.")

    rows = variables.pop("fea")
    if scipy.sparse.issparse(rows):
        rows = rows.toarray()
    arrays = {name: np.squeeze(value) for name, value in variables.items() if value.dtype.kind in "biufU"}
    if "gnd" not in arrays:
        raise InputError(f"{path}: gnd should be numbers, or rows of text.")
    side = math.isqrt(rows.shape[-1])
    if _holds_square_images(rows, side):
        arrays["images"] = rows.reshape(len(rows), side, side).transpose(0, 2, 1)
        notice = f"Each row of fea was read as an image of {side}×{side}, stored column by column."
    else:
        arrays["features"] = rows
        notice = "The rows of fea are not square images of grey levels, so they were read as features."
    spec = spec.model_copy(update={"columns": {"label": "gnd", **spec.columns}})
    return read_arrays(arrays, path.name, spec, notices=[notice])


def _open_mat(path: Path) -> dict[str, Any]:
    """The variables of a MATLAB file, within the limit on memory."""
    import scipy.io

    try:
        cells = sum(math.prod(shape) for _, shape, _ in scipy.io.whosmat(path))
        limits.check_held(_BYTES_PER_DOUBLE * cells, f"the arrays of {path}", "save fewer or smaller images")
        variables = scipy.io.loadmat(path)
    except InputError:
        raise
    except NotImplementedError:
        raise InputError(f"{path} is in MATLAB's 7.3 format; save it again with save(..., '-v7').") from None
    except (*UNREADABLE, TypeError, IndexError, scipy.io.matlab.MatReadError) as error:
        raise InputError(f"cannot read {path} ({error}): it is damaged, or not a MATLAB file.") from None
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def read_arrays(given: Mapping[str, Any], title: str, spec: Data, notices: list[str] | None = None) -> Faces:
    """`images` or `features`, and an array of one value for each row for every other column."""
    headings = dict(zip(name_columns([str(key) for key in given], spec.columns), given, strict=True))
    if ("images" in headings) == ("features" in headings):
        raise InputError(f"{title} needs one array called images or features; it has {some(given)}.")
    arrays = {name: _as_array(given[heading], heading, title) for name, heading in headings.items()}
    bits = None
    try:
        if "images" in arrays:
            store = to_images(arrays["images"], color=True)
            bits = array_bits(arrays.pop("images"))
        else:
            store = to_features(arrays.pop("features"))
    except ValueError as error:
        raise InputError(f"{title}: {error}.") from None

    columns: dict[str, list] = {"path": [f"row {row + 1}" for row in range(len(store))]}
    for name, values in arrays.items():
        if values.shape in ((len(store),), (len(store), 1)):
            columns[name] = values.ravel().tolist() if name in COORDINATES else _texts(values.ravel())
        elif name in ("label", "split", spec.first_label) or people.is_obvious(name):
            raise InputError(
                f"{title}: {name} has shape {values.shape}, but needs one value for each of {len(store):,} rows."
            )
    if person := people.obvious_column(columns, column_name(spec.first_label or "")):
        columns["subject"] = columns.pop(person)
        headings["subject"] = headings.pop(person)
    origins = {name: Origin(f"the array {heading}", str(heading)) for name, heading in headings.items()}
    return Faces.from_columns(columns, store, "npz", origins=origins, bits=bits, notices=notices or [])


def _holds_square_images(rows: np.ndarray, side: int) -> bool:
    if rows.ndim != 2 or rows.dtype.kind not in "iuf":
        return False
    if side < _SMALLEST_SIDE or side**2 != rows.shape[1]:
        return False
    if not 0 <= rows.min() <= rows.max() <= WHITE:
        return False
    # Rows that were scaled to unit length would keep only a few grey levels.
    return not np.allclose(np.linalg.norm(rows, axis=1), 1)


def _as_array(values: Any, name: str, title: str) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{title}: the rows of {name} differ in shape; resize them to one.") from None


def _texts(values: np.ndarray) -> list[str]:
    texts = []
    for value, is_missing in zip(values.tolist(), pd.isna(values).tolist(), strict=True):
        if is_missing:
            texts.append("")
        elif isinstance(value, float):
            texts.append(f"{value:.15g}")
        elif isinstance(value, bytes):
            texts.append(value.decode(errors="replace"))
        else:
            texts.append(str(value))
    return texts
