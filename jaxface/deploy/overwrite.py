"""Saving a model replaces only another model."""

import json
import os
from pathlib import Path

from numpy.lib.npyio import NpzFile

from jaxface.base.errors import InputError
from jaxface.data.storage.cache import UNREADABLE

MODEL_FORMAT = "jaxface model"


def check_replaceable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that holds anything but a model that jaxface saved."""
    path = Path(path)
    if path.is_symlink():
        raise InputError(f"{path} is a link, which saving would replace; name the file itself, or choose another name.")
    if path.exists() and not _is_model(path):
        raise InputError(f"{path} exists and is not a jaxface model; choose another name.")


def _is_model(path: Path) -> bool:
    """Whether the file has a model's header, and no array that someone else has added."""
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file, NpzFile(file) as arrays:
            header = json.loads(str(arrays["header"]))
            saved_names = {"_names", *arrays["_names"]}
            return header["format"] == MODEL_FORMAT and set(arrays) == saved_names
    except (*UNREADABLE, TypeError):
        return False
