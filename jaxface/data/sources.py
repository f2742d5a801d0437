"""Any source → faces."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxface.data import demo, download, tree
from jaxface.data.faces import Faces
from jaxface.data.fer2013 import read_fer2013
from jaxface.data.folder import read_folder
from jaxface.data.manifest import read_manifest
from jaxface.data.npz import read_npz
from jaxface.data.sheet import image_column
from jaxface.errors import InputError, some
from jaxface.spec.files import NAMED_SOURCES, plain
from jaxface.spec.schema import Data

_SHEETS = (".csv", ".tsv")


def load(source: str | os.PathLike[str], **options: Any) -> Faces:
    """Open "demo", "cmu", a folder, a zip or tar, a CSV or an `.npz`.

    `options` are the other keys of a sweep's `[data]`, such as `pattern`, `columns`, `where` and `skip_bad`.
    """
    spec = Data.checked(plain({"source": source, **options}))
    faces = open_source(spec).where(spec.where, spec.exclude)
    return replace(faces, options=spec.model_dump(exclude_defaults=True))


def open_source(spec: Data) -> Faces:
    """Every row of the source, before `where` and `exclude`."""
    if not spec.source:
        raise InputError('the sweep names no data; pass --data SOURCE, or set source = "demo" under [data].')
    if spec.source == "demo":
        return replace(demo.draw_faces(spec.seed), source="demo")
    path = download.fetch_cmu() if spec.source == "cmu" else Path(spec.source).expanduser()
    if not path.exists():
        raise InputError(
            f"the data source {spec.source} does not exist; name a folder, an archive, a CSV, an .npz, 'cmu' or 'demo'."
        )
    source = spec.source if spec.source in NAMED_SOURCES else str(path.resolve())
    return replace(_read(path.resolve(), spec), source=source)


def _read(path: Path, spec: Data) -> Faces:
    name = path.name.lower()
    if path.is_dir():
        return _read_tree(path, spec)
    if name.endswith(tree.ARCHIVES):
        return _read_tree(tree.unpack(path), spec)
    if name.endswith(".npz"):
        return read_npz(path, spec)
    if name.endswith((*_SHEETS, ".txt")):
        return (read_fer2013 if image_column(path, spec.columns) == "pixels" else read_manifest)(path, spec)
    remedy = (
        "save it as CSV UTF-8"
        if name.endswith((".xlsx", ".xls", ".ods"))
        else "name a folder, a zip or tar, a CSV or an .npz"
    )
    raise InputError(f"cannot read faces from {spec.source}; {remedy}.")


def _read_tree(root: Path, spec: Data) -> Faces:
    names = tree.list_files(root)
    if not (spec.pattern or spec.layout):
        sheets = [name for name in names if name.lower().endswith(_SHEETS) and image_column(root / name, spec.columns)]
        if len(sheets) > 1:
            raise InputError(f"{spec.source} holds several tables of images ({some(sheets)}); name one as the source.")
        if sheets:
            return _read(root / sheets[0], spec)
    packed = [name for name in names if name.endswith(("faces.tar.gz", ".npz"))]  # as UCI ships the CMU faces
    if len(packed) == 1 and not any(tree.is_image(root, name) for name in names):
        return _read(root / packed[0], spec)
    return read_folder(root, names, spec)
