"""New images, however they are given → the pixels that a model was trained to see."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxface.data import pixels, tree
from jaxface.data.decode import to_features, to_images
from jaxface.data.options import Data, View
from jaxface.errors import InputError, some

if TYPE_CHECKING:
    from jaxface.data.faces import Faces

_TABLES = (".csv", ".tsv", ".txt", ".jsonl", ".xlsx", ".npz", ".mat")


class Habits(NamedTuple):
    """How a model's training data was read, since new images are likely to be kept in the same way.

    Attributes:
        pattern: the sweep's `data.pattern`.
        columns: its `data.columns`.
        bits: the depth that its 16-bit images used. A few dark images would not show that.
    """

    pattern: str | None = None
    columns: Mapping[str, str] = {}
    bits: int | None = None


class Queries(NamedTuple):
    """New images as a model sees them.

    Attributes:
        subjects: what the images' own table says, if they have one.
        missed: whether the detector found no face in each image.
        is_detected: whether a detector was used.
    """

    names: list[str]
    pixels: np.ndarray
    subjects: list[str] | None
    missed: np.ndarray
    is_detected: bool


def read_queries(images: Any, view: View, shape: tuple[int, ...], habits: Habits) -> Queries:
    """`images` is a path or several, a set of faces or an array. `shape` is that of one input to the model."""
    view = view._replace(height=shape[0], width=shape[1]) if len(shape) > 1 else View()
    if isinstance(images, str | os.PathLike):
        images = [images]
    if isinstance(images, Mapping):
        return _from_faces(_load(images, habits), view, shape, habits)
    if hasattr(images, "table"):
        return _from_faces(images, view, shape, habits)

    store: pixels.Store
    if isinstance(images, Sequence) and all(isinstance(image, str | os.PathLike) for image in images):
        paths = [Path(image) for image in images]
        if _is_data_set(paths, view):
            return _from_faces(_load(paths[0], habits), view, shape, habits)
        files = _files(paths)
        names = list(files)
        store = [(file,) for file in files.values()]
    else:
        store = _from_array(np.asarray(images), shape, habits)
        names = [f"row {i + 1}" for i in range(len(store))]

    _check_kind(store, shape)
    if view.crop == "box":
        raise InputError("this model crops by box; list the images in a CSV manifest with those coordinates.")
    reader = pixels.Reader(store, names, habits.bits)
    seen = reader.see(view, None, lambda missed: f"no face was found in {some(np.array(names)[missed])}.")
    return Queries(names, seen.pixels, None, seen.missed, is_detected=seen.face_counts is not None)


def people_in_table(images: Any, habits: Habits) -> list[str] | None:
    """The people that a folder's own manifest gives its images, if it is one folder and has one for them all."""
    paths = [images] if isinstance(images, str | os.PathLike) else images
    if not isinstance(paths, Sequence) or len(paths) != 1 or not isinstance(paths[0], str | os.PathLike):
        return None
    try:
        faces = _load(Path(paths[0]), habits)
    except InputError:
        return None
    if "subject" not in faces.table:
        return None
    subjects = {
        Path(files[-1]).resolve(): person for files, person in zip(faces.store, faces.column("subject"), strict=True)
    }
    files = [Path(file).resolve() for file in _files([Path(paths[0])]).values()]
    return [subjects[file] for file in files] if subjects.keys() >= set(files) else None


def _load(source: Any, habits: Habits) -> "Faces":
    """A data set, under the training data's names for its columns if it has those too."""
    from jaxface.data.sources.opening import open_source

    if habits.columns:
        try:
            return open_source(Data(columns=dict(habits.columns)), source)
        except InputError:
            pass
    return open_source(Data(), source)


def _from_faces(faces: "Faces", view: View, shape: tuple[int, ...], habits: Habits) -> Queries:
    _check_kind(faces.store, shape)
    seen = faces.see(view, reader=faces.reader(habits.bits))
    subjects = faces.column("subject") if "subject" in faces.table else None
    return Queries(faces.column("path"), seen.pixels, subjects, seen.missed, is_detected=seen.face_counts is not None)


def _check_kind(store: pixels.Store, shape: tuple[int, ...]) -> None:
    features = store.shape[1:] if isinstance(store, np.ndarray) and store.ndim == 2 else None
    if len(shape) == 1 and features != shape:
        raise InputError(f"this model takes an .npz of {shape[0]} features to a row.")
    if len(shape) > 1 and features is not None:
        raise InputError("this model takes images.")


def _is_data_set(paths: list[Path], view: View) -> bool:
    """Whether the paths name one table, or a folder whose coordinates are needed."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    if len(paths) != 1:
        return False
    (path,) = paths
    if path.suffix.lower() in _TABLES:
        return True
    is_archive = path.name.lower().endswith(tree.ARCHIVES)
    if not (is_archive or path.is_dir()):
        return False
    if view.crop == "eyes":  # Without a table of eyes, the detector finds them.
        root = tree.unpack(path) if is_archive else path
        return any(name.lower().endswith(_TABLES) for name in tree.list_files(root))
    return view.crop == "box"


def _files(paths: list[Path]) -> dict[str, str]:
    """Each image's file by its name."""
    files = {}
    for path in paths:
        root = (tree.unpack(path) if path.name.lower().endswith(tree.ARCHIVES) else path).resolve()
        names = [name for name in tree.list_files(root) if tree.is_image(root, name)] if root.is_dir() else [""]
        files.update({str(path / name): str(root / name) for name in names if not name.endswith(".bad")})
    if not files:
        raise InputError(f"there are no images in {some(paths)}.")
    return files


def _from_array(array: np.ndarray, shape: tuple[int, ...], habits: Habits) -> np.ndarray:
    takes_images = len(shape) > 1
    is_lone_image = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    is_lone = is_lone_image if takes_images else array.ndim == 1
    rows = array[None] if is_lone else array
    try:
        return to_images(rows, habits.bits, color=True) if takes_images else to_features(rows)
    except ValueError as error:
        raise InputError(f"{error}.") from None
