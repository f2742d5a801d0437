"""Any source → faces."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxface.base.errors import Choice, InputError, ask, brief
from jaxface.data.faces import IN_MEMORY, Faces
from jaxface.data.options import NAMED_SOURCES, Data
from jaxface.data.selection import select
from jaxface.data.sources import demo, table_formats
from jaxface.data.sources.arrays import read_arrays, read_mat, read_npz
from jaxface.data.sources.fer2013 import read_fer2013
from jaxface.data.sources.folder import Folder
from jaxface.data.sources.manifest import list_manifests, read_manifests
from jaxface.data.sources.readings import read_tree
from jaxface.data.storage import download, tree
from jaxface.interfaces.keys import plain

Source = str | os.PathLike[str] | Mapping[str, Any]
# UCI ships the CMU faces as an archive within an archive.
_PACKED = ("faces.tar.gz", ".npz", ".mat")


def load(source: Source, **options: Any) -> Faces:
    """Open a set of faces, and read its labels and people. Image files are decoded later, when pixels are asked for.

    Args:
        source: `"demo"` for synthetic faces, or `"cmu"` for the CMU Face Images, which are downloaded once.
            Otherwise the path of a folder, a zip or tar, a table, an `.npz` or a `.mat`.
            Arrays in memory go in a mapping, such as `{"images": x, "label": y, "subject": people}`.
        **options: the other keys of a sweep's `[data]`, such as `pattern`, `columns`, `where` and `skip_bad`.

    Returns:
        The `Faces`, with a row for each image.

    Raises:
        InputError: if the source cannot be read, or can be read in several ways. The message says what to set.

    Example:
        >>> len(jaxface.load("demo", where={"eyes": "open"}))
        240
        >>> arrays = {"images": np.zeros((4, 24, 20), np.uint8), "label": ["happy", "sad", "happy", "sad"]}
        >>> jaxface.load(arrays).table["label"].tolist()
        ['happy', 'sad', 'happy', 'sad']
    """
    spec = Data.checked(plain(options))
    faces = select(open_source(spec, source), spec)
    return replace(faces, options=spec.with_absolute_root().model_dump(exclude_defaults=True))


def open_source(spec: Data, source: Source | None = None) -> Faces:
    """Every row of the sweep's source, or of another, before `rename`, `where` and `exclude`."""
    if isinstance(source, Mapping):
        return replace(read_arrays(source, IN_MEMORY, spec), source=IN_MEMORY)
    if not isinstance(source, str | os.PathLike | None):
        raise InputError(
            f"the data is {brief(source)}, but it should be a path, or a mapping such as "
            '{"images": x, "label": y, "subject": people}.'
        )
    name = spec.source if source is None else os.fspath(source)
    if not name:
        raise InputError('the sweep names no data; pass --data SOURCE, or set source = "demo" under [data].')
    if name == "demo":
        return replace(demo.draw_faces(spec.seed), source="demo")

    path = download.fetch_cmu() if name == "cmu" else Path(name).expanduser()
    if not path.exists():
        raise InputError(
            f"the data source {name} does not exist; name a folder, an archive, a table, an .npz, 'cmu' or 'demo'."
        )
    spec = spec.with_absolute_root()
    if spec.root and not Path(spec.root).is_dir():
        raise InputError(f"data.root = {spec.root!r} is no folder; name the one that holds the manifest's images.")
    faces = _read(path.resolve(), name, spec)
    if spec.root and faces.layout != "manifest":
        raise InputError(f"data.root says where a manifest's images are, but {name} was not read through one.")
    return replace(faces, source=name if name in NAMED_SOURCES else str(path.resolve()))


def _read(path: Path, title: str, spec: Data) -> Faces:
    """Read a folder, or a file by its extension. `title` is what the user called it."""
    name = path.name.lower()
    if path.is_dir():
        return _read_folder(path, title, spec)
    if name.endswith(tree.ARCHIVES):
        return _read_folder(tree.unpack(path), title, spec)
    if name.endswith(".npz"):
        return read_npz(path, spec)
    if name.endswith(".mat"):
        return read_mat(path, spec)
    if name.endswith(table_formats.SUFFIXES):
        if table_formats.holds_pixels(path) and "path" not in spec.columns:
            return read_fer2013(path, spec)
        return read_manifests(list_manifests([path], spec), spec)
    if name.endswith((".xls", ".ods")):
        raise InputError(f"cannot read faces from {title}; save it as .xlsx or CSV UTF-8.")
    raise InputError(f"cannot read faces from {title}; name a folder, a zip or tar, a table, an .npz or a .mat.")


def _read_folder(root: Path, title: str, spec: Data) -> Faces:
    """Read a folder of images and tables, or else the one packed set of faces that it holds."""
    folder = Folder(root, tree.list_files(root), title)
    packed = [name for name in folder.names if name.lower().endswith(_PACKED)]
    has_tables = any(name.lower().endswith((".csv", ".tsv")) for name in folder.names)
    if folder.images or spec.manifest or has_tables or not packed:
        return read_tree(folder, spec)
    if len(packed) > 1:
        choices = [Choice(f"In {name}", {"data.source": (root / name).as_posix()}) for name in packed]
        raise ask(f"where are the faces of {title}?", choices)
    return _read(root / packed[0], title, spec)
