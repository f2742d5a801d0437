"""The files of a folder or archive that could be data."""

import errno
import lzma
import os
import re
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, Self

from filelock import FileLock
from PIL import Image

from jaxface.base.digests import digest
from jaxface.base.errors import InputError
from jaxface.base.files import cache_folder
from jaxface.data.storage import limits
from jaxface.data.storage.cache import stamp

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_IMAGE = re.compile(r"\.(png|jpe?g|jfif|p[bgpn]m|tiff?|bmp|gif|webp|avif|hei[cf]|jp2)$", re.IGNORECASE)
NOT_IMAGE = re.compile(
    r"\.(txt|md|csv|tsv|json|jsonl|xlsx|xls|ods|toml|xml|html?|pdf|mat|np[yz]|py|zip|gz|h5|nc|avi|mp[4g])$",
    re.IGNORECASE,
)
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}

_DRIVE = re.compile(r"[A-Za-z]:")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)
# The OSErrors that are the archive's fault and not the disk's. Those of gzip and bz2 have no number.
_DAMAGE_ERRNOS = {None, errno.EINVAL, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG}
_CHUNK_BYTES = 2**20
# Raise it when an archive unpacks to other files or is checked more strictly, so that the cache is filled again.
_UNPACKING_VERSION = 2


def list_files(root: Path) -> list[str]:
    """Sorted paths below `root`, with forward slashes, without hidden files or jaxface's own reports."""
    names: list[str] = []
    for folder, folders, files in os.walk(root, followlinks=True, onerror=_refuse):
        here = Path(folder)
        looped = here.is_symlink() and any(here.samefile(above) for above in here.absolute().parents)
        if looped or ".jaxface" in folders:
            folders.clear()
            continue
        folders[:] = filter(_is_data, folders)
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        names += (prefix + file for file in files if _is_data(file))
    return sorted(names)


def unpack(archive: Path) -> Path:
    """The archive's files, unpacked once into the cache and again if either has changed since."""
    try:
        return _unpack(archive, cache_folder("archives"))
    except OSError:  # a home folder that cannot be written to
        return _unpack(archive, Path(_SCRATCH.setdefault("folder", tempfile.TemporaryDirectory()).name))


_SCRATCH: dict[str, tempfile.TemporaryDirectory[str]] = {}


def _is_data(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in _CLUTTER


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read the folder {error.filename}: {error.strerror}.")


def _unpack(archive: Path, cache: Path) -> Path:
    archive = archive.resolve()
    root = cache / digest(archive)
    seal = root.with_suffix(".seal")

    def state() -> str:
        files = [f"{root}/{name}" for name in list_files(root)]
        return digest(_UNPACKING_VERSION, stamp([archive, *files]))

    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(root.with_suffix(".lock")):
        with suppress(OSError, ValueError):
            if seal.read_text() == state():
                return root
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir()
        try:
            _extract(archive, root)
        except BaseException:
            shutil.rmtree(root, ignore_errors=True)
            raise
        seal.write_text(state())
    return root


def _extract(archive: Path, root: Path) -> None:
    members = _zip_members if archive.suffix.lower() == ".zip" else _tar_members
    try:
        for name, content in members(archive):
            path = PurePosixPath(name.replace("\\", "/"))
            if content is None or not _stays_inside(path):
                raise InputError(f"{archive} holds {name}, a link or a path outside the archive; repack it without.")
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            with (root / path).open("wb") as file:
                shutil.copyfileobj(content, file)
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(
            f"{archive} is damaged, or its file names are not in UTF-8; unpack it yourself and name the folder."
        ) from None
    except _DAMAGE as error:
        raise _damaged(archive, error) from None
    except OSError as error:
        if error.errno in _DAMAGE_ERRNOS:
            raise _damaged(archive, error) from None
        raise


def _stays_inside(path: PurePosixPath) -> bool:
    """On Windows, a part such as `C:` starts the path afresh wherever it stands."""
    has_drive = any(_DRIVE.match(part) for part in path.parts)
    return not (path.is_absolute() or ".." in path.parts or has_drive)


def _damaged(archive: Path, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0].rstrip(":") or "it ends too soon"
    return InputError(f"{archive} is damaged, encrypted or not an archive ({cause}); fetch or pack it again.")


def _zip_members(archive: Path) -> Iterator[tuple[str, IO[bytes] | None]]:
    # macOS writes names in UTF-8 without setting the flag that says so.
    with zipfile.ZipFile(archive, metadata_encoding="utf-8") as zipped:
        members = [member for member in zipped.infolist() if not member.filename.endswith(("/", "\\"))]
        limits.check_unpacked(archive, sum(member.file_size for member in members), len(members))
        for member in members:
            yield member.filename, None if stat.S_ISLNK(member.external_attr >> 16) else zipped.open(member)


class _CheckedHeader(tarfile.TarInfo):
    """`tarfile` takes a damaged header for the end of the archive, and would drop the files after it in silence."""

    @classmethod
    def fromtarfile(cls, tarred: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tarred)
        except (tarfile.InvalidHeaderError, tarfile.TruncatedHeaderError) as error:  # type: ignore[attr-defined]
            raise tarfile.ReadError(str(error)) from None


def _tar_members(archive: Path) -> Iterator[tuple[str, IO[bytes] | None]]:
    size = 0
    with tarfile.open(archive, tarinfo=_CheckedHeader) as tarred:
        for count, member in enumerate(tarred, 1):
            limits.check_unpacked(archive, size := size + member.size, count)
            if not member.isdir():
                yield member.name, tarred.extractfile(member) if member.isfile() else None
        # A compressed stream's checksum is at its very end, past the last member.
        while rest := tarred.fileobj.read(_CHUNK_BYTES):
            size += len(rest)
            limits.check_unpacked(archive, size)


def is_image(root: Path, name: str) -> bool:
    """By the extension, or else by the content."""
    if _IMAGE.search(name) or NOT_IMAGE.search(name):
        return not NOT_IMAGE.search(name)
    try:
        Image.open(root / name).close()
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False
    return True
