"""An `.npz` of `images` or `features`, with arrays of labels beside them."""

from pathlib import Path

import numpy as np

from jaxface.data.columns import BOX, EYES, name_columns
from jaxface.data.decode import to_features, to_images
from jaxface.data.faces import Faces
from jaxface.data.limits import open_npz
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
            raise InputError(
                f"{path}: {name} has shape {values.shape}, but needs one value for each of {len(store):,} rows."
            )
    return Faces.from_columns(columns, store, "npz")


def _texts(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "f":
        return ["" if np.isnan(value) else f"{value:.15g}" for value in values.tolist()]
    return [value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in values.tolist()]
