"""New images, however they are given → the pixels that a model was trained to see."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxface.data import pixels, tree
from jaxface.data.decode import to_features, to_images
from jaxface.data.layouts import LAYOUTS
from jaxface.errors import InputError, some
from jaxface.spec.schema import Setting, View
from jaxface.system import say

_TABLES = (".csv", ".tsv", ".npz")


class Queries(NamedTuple):
    names: list[str]
    pixels: np.ndarray
    subjects: np.ndarray | None
    missed: np.ndarray


def read_queries(images: Any, setting: Setting, shape: tuple[int, ...]) -> Queries:
    view = setting.image.view._replace(height=shape[0], width=shape[-1]) if len(shape) == 2 else View()
    if isinstance(images, str | os.PathLike):
        images = [images]
    if isinstance(images, Sequence) and all(isinstance(image, str | os.PathLike) for image in images):
        images = _open([Path(image) for image in images], view)
    if hasattr(images, "table"):
        names, store = images.column("path"), images.store
        people = images.column("subject") if "subject" in images.table else None
    elif isinstance(images, dict):
        names, store, people = list(images), list(images.values()), None
    else:
        store = _from_array(np.asarray(images), shape)
        names, people = [f"row {i + 1}" for i in range(len(store))], None

    is_features = isinstance(store, np.ndarray) and store.ndim == 2
    if is_features != (len(shape) == 1) or (is_features and store.shape[1:] != shape):
        raise InputError(
            f"this model takes {'images' if len(shape) == 2 else f'an .npz of {shape[0]} features to a row'}."
        )
    subjects = _people(names, people) if setting.features.center == "person" else None
    if hasattr(images, "table"):
        return Queries(names, (seen := images.see(view)).pixels, subjects, seen.missed)
    if view.crop in ("eyes", "box"):
        raise InputError(f"this model crops by {view.crop}; list the images in a CSV manifest with those coordinates.")
    seen = pixels.Reader(store, names).see(
        view, None, lambda missed: f"no face was found in {some(np.array(names)[missed])}."
    )
    return Queries(names, seen.pixels, subjects, seen.missed)


def _open(paths: list[Path], view: View) -> Any:
    """A data set, where one is named or its coordinates are needed; otherwise each image's file by its name."""
    for path in (path for path in paths if not path.exists()):
        raise InputError(f"{path} does not exist.")
    if len(paths) == 1 and (paths[0].suffix.lower() in _TABLES or (view.crop in ("eyes", "box") and paths[0].is_dir())):
        from jaxface.data.sources import load

        return load(paths[0])
    files = {}
    for path in paths:
        root = (tree.unpack(path) if path.name.lower().endswith(tree.ARCHIVES) else path).resolve()
        names = [name for name in tree.list_files(root) if tree.is_image(root, name)] if root.is_dir() else [""]
        files.update({str(path / name): (str(root / name),) for name in names if not name.endswith(".bad")})
    if not files:
        raise InputError(f"there are no images in {some(paths)}.")
    return files


def _from_array(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    lone = array.ndim == len(shape) or (array.ndim == 3 and array.shape[2] in (3, 4))
    try:
        return (to_images if len(shape) == 2 else to_features)(array[None] if lone else array)
    except ValueError as error:
        raise InputError(f"{error}.") from None


def _people(names: list[str], known: list[str] | None) -> np.ndarray:
    """Whose each image is: from the data's own table, from names in a known layout, or else by folder."""
    paths = [Path(name).as_posix() for name in names]
    fitting = (fields for fields in (layout.read(paths) for layout in LAYOUTS.values()) if None not in fields)
    known = known or [fields["subject"] for fields in next(fitting, [])]  # type: ignore[index]
    people = known or [str(Path(name).parent) for name in names]
    counts = Counter(people)
    if lone := [name for name, person in zip(names, people, strict=True) if counts[person] == 1]:
        raise InputError(
            f"this model centres each person on their own mean, so it cannot judge a lone image ({some(lone)}). "
            "Give several varied images of each person, in a folder each or in a manifest with a subject column."
        )
    if not known:
        say(f"Centring takes the images of each folder to be one person's ({len(set(people))} in all).")
    return np.unique(people, return_inverse=True)[1]
