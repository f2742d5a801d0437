"""New images, however they are given → a list of them, with whatever their own table says."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxface.base.errors import InputError, some
from jaxface.base.terminal import say
from jaxface.data.images import pixels
from jaxface.data.images.decode import to_features, to_images
from jaxface.data.options import Data, View
from jaxface.data.storage import tree
from jaxface.deploy import video

if TYPE_CHECKING:
    from jaxface.data.faces import Faces

_TABLES = (".csv", ".tsv", ".txt", ".jsonl", ".xlsx", ".npz", ".mat")


class Habits(NamedTuple):
    """How a model's training data was read, since new images are likely to be kept in the same way.

    Attributes:
        pattern, columns, rename: the sweep's keys of `[data]`.
        bits: the depth that its 16-bit images used. A few dark images would not show that.
    """

    pattern: str | None = None
    columns: Mapping[str, str] = {}
    bits: int | None = None
    rename: Mapping[str, str] = {}


class Queries(NamedTuple):
    """Images, videos or rows of features.

    Attributes:
        faces: the data set that they are, if they came with a table.
    """

    names: list[str]
    store: pixels.Store
    faces: "Faces | None" = None

    def is_video(self, number: int) -> bool:
        return not isinstance(self.store, np.ndarray) and video.is_video(self.store[number][-1])


def read_queries(images: Any, view: View, shape: tuple[int, ...], habits: Habits) -> Queries:
    """`images` is a path or several, a set of faces or an array. `shape` is that of one input to the model."""
    queries = _list(images, view, shape, habits)
    store = queries.store
    features = store.shape[1:] if isinstance(store, np.ndarray) and store.ndim == 2 else None
    if len(shape) == 1 and features != shape:
        raise InputError(f"this model takes an .npz of {shape[0]} features to a row.")
    if len(shape) > 1 and features is not None:
        raise InputError("this model takes images.")
    if view.crop == "box" and queries.faces is None:
        raise InputError("this model crops by box; list the images in a CSV manifest with those coordinates.")
    return queries


def people_in_table(images: Any, habits: Habits) -> list[str] | None:
    """The people that a folder's own manifest gives its images, if it is one folder and has one for them all."""
    paths = _as_paths(images)
    if paths is None or len(paths) != 1:
        return None
    try:
        faces = _load(paths[0], habits)
    except InputError:
        return None
    if "subject" not in faces.table:
        return None
    subjects = {}
    for files, person in zip(faces.store, faces.column("subject"), strict=True):
        subjects[Path(files[-1]).resolve()] = person
    files = [Path(file).resolve() for file in _files(paths).values()]
    return [subjects[file] for file in files] if subjects.keys() >= set(files) else None


def _list(images: Any, view: View, shape: tuple[int, ...], habits: Habits) -> Queries:
    if isinstance(images, Mapping):
        return _of_faces(_load(images, habits))
    if hasattr(images, "table"):
        return _of_faces(images)
    paths = _as_paths(images)
    if paths is None:
        rows = _from_array(np.asarray(images), shape, habits)
        return Queries([f"row {number + 1}" for number in range(len(rows))], rows)
    if not _is_data_set(paths, view):
        files = _files(paths)
        return Queries(list(files), [(file,) for file in files.values()])
    faces = _load(paths[0], habits)
    if faces.skipped:
        say(f"{len(faces.skipped):,} file(s) were skipped: {some(faces.skipped, 5, '; ')}.")
    return _of_faces(faces)


def _of_faces(faces: "Faces") -> Queries:
    return Queries(faces.column("path"), faces.reader().store, faces)


def _as_paths(images: Any) -> list[Path] | None:
    if isinstance(images, str | os.PathLike):
        return [Path(images)]
    if isinstance(images, Sequence) and all(isinstance(image, str | os.PathLike) for image in images):
        return [Path(image) for image in images]
    return None


def _load(source: Any, habits: Habits) -> "Faces":
    """A data set, under the training data's names for its columns if it has those too."""
    from jaxface.data.sources.opening import open_source

    if habits.columns:
        try:
            return open_source(Data(columns=dict(habits.columns), skip_bad=True), source)
        except InputError:
            pass
    return open_source(Data(skip_bad=True), source)


def _is_data_set(paths: list[Path], view: View) -> bool:
    """Whether the paths name one table, or a folder whose coordinates are needed."""
    if len(paths) != 1:
        return False
    (path,) = paths
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() in _TABLES:
        return True
    if not (_is_archive(path) or path.is_dir()):
        return False
    if view.crop == "eyes":  # Without a table of eyes, the detector finds them.
        return any(name.lower().endswith(_TABLES) for name in tree.list_files(_root(path)))
    return view.crop == "box"


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(tree.ARCHIVES) and path.is_file()


def _root(path: Path) -> Path:
    return (tree.unpack(path) if _is_archive(path) else path).resolve()


def _files(paths: list[Path]) -> dict[str, str]:
    """Each image's or video's file by its name."""
    files = {}
    for path in paths:
        root = _root(path)
        if not root.is_dir():
            files[str(path)] = str(root)
            continue
        for name in tree.list_files(root):
            if video.is_video(name) or (tree.is_image(root, name) and not name.endswith(".bad")):
                files[str(path / name)] = str(root / name)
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
