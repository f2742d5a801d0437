"""The files of a folder or archive that could be data."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock
from PIL import Image

from jaxface.base.digests import digest
from jaxface.base.errors import InputError
from jaxface.base.files import cache_folder
from jaxface.data.storage.cache import stamp
from jaxface.data.storage.extraction import extract

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_IMAGE = re.compile(r"\.(png|jpe?g|jfif|p[bgpn]m|tiff?|bmp|gif|webp|avif|hei[cf]|jp2)$", re.IGNORECASE)
NOT_IMAGE = re.compile(
    r"\.(txt|md|csv|tsv|json|jsonl|xlsx|xls|ods|toml|xml|html?|pdf|mat|np[yz]|py|zip|gz|h5|nc|avi|mp[4g])$",
    re.IGNORECASE,
)
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
# Raise it when an archive unpacks to other files or is checked more strictly, so that the cache is filled again.
_UNPACKING_VERSION = 2


def list_files(root: Path) -> list[str]:
    """Sorted paths below `root`, with forward slashes, without hidden files or jaxface's own reports."""
    names: list[str] = []
    for folder, folders, files in os.walk(root, followlinks=True, onerror=_refuse):
        here = Path(folder)
        is_report = ".jaxface" in folders
        if is_report or _links_to_an_ancestor(here):
            folders.clear()
            continue
        folders[:] = filter(_is_data, folders)
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        names += (prefix + file for file in files if _is_data(file))
    return sorted(names)


def is_image(root: Path, name: str) -> bool:
    """Whether a file is an image, by its extension or else by its content."""
    if NOT_IMAGE.search(name):
        return False
    if _IMAGE.search(name):
        return True
    try:
        Image.open(root / name).close()
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False
    return True


def unpack(archive: Path) -> Path:
    """The archive's files, unpacked once into the cache and again if either has changed since."""
    try:
        return _unpack(archive, cache_folder("archives"))
    except OSError:  # a home folder that cannot be written to
        return _unpack(archive, Path(_scratch_folder().name))


@cache
def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """One folder for the whole process, which is removed when that ends."""
    return tempfile.TemporaryDirectory()


def _links_to_an_ancestor(folder: Path) -> bool:
    return folder.is_symlink() and any(folder.samefile(above) for above in folder.absolute().parents)


def _is_data(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in _CLUTTER


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read the folder {error.filename}: {error.strerror}.")


def _unpack(archive: Path, parent: Path) -> Path:
    """Unpack below `parent`. A seal records the state of the archive and its files once that has succeeded."""
    archive = archive.resolve()
    root = parent / digest(archive)
    seal = root.with_suffix(".seal")

    def state() -> str:
        files = [f"{root}/{name}" for name in list_files(root)]
        return digest(_UNPACKING_VERSION, stamp([archive, *files]))

    parent.mkdir(parents=True, exist_ok=True)
    with FileLock(root.with_suffix(".lock")):
        with suppress(OSError, ValueError):
            if seal.read_text() == state():
                return root
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir()
        try:
            extract(archive, root)
        except BaseException:
            shutil.rmtree(root, ignore_errors=True)
            raise
        seal.write_text(state())
    return root
