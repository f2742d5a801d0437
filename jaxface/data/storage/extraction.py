"""Writing out the files of a zip or tar, which may be damaged or hostile."""

import errno
import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, Self

from jaxface.base.errors import InputError
from jaxface.data.storage import limits

_DRIVE = re.compile(r"[A-Za-z]:")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)
# The OSErrors that are the archive's fault and not the disk's. Those of gzip and bz2 have no number.
_DAMAGE_ERRNOS = {None, errno.EINVAL, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG}
_CHUNK_BYTES = 2**20
# A zip keeps a file's Unix mode in the upper half of its external attributes.
_UNIX_MODE_SHIFT = 16


class _Member(NamedTuple):
    """A file in an archive. A link or a device has no `content`."""

    name: str
    content: IO[bytes] | None


def extract(archive: Path, root: Path) -> None:
    """Write the archive's files below `root`. A fault of the archive is an InputError, and one of the disk is not."""
    members = _zip_members if archive.suffix.lower() == ".zip" else _tar_members
    try:
        for member in members(archive):
            _write(member, archive, root)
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


def _write(member: _Member, archive: Path, root: Path) -> None:
    path = PurePosixPath(member.name.replace("\\", "/"))
    if member.content is None or not _stays_inside(path):
        raise InputError(f"{archive} holds {member.name}, a link or a path outside the archive; repack it without.")
    target = root / path
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        shutil.copyfileobj(member.content, file)


def _stays_inside(path: PurePosixPath) -> bool:
    """On Windows, a part such as `C:` starts the path afresh wherever it stands."""
    has_drive = any(_DRIVE.match(part) for part in path.parts)
    return not (path.is_absolute() or ".." in path.parts or has_drive)


def _damaged(archive: Path, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0].rstrip(":") or "it ends too soon"
    return InputError(f"{archive} is damaged, encrypted or not an archive ({cause}); fetch or pack it again.")


def _zip_members(archive: Path) -> Iterator[_Member]:
    # macOS writes names in UTF-8 without setting the flag that says so.
    with zipfile.ZipFile(archive, metadata_encoding="utf-8") as zipped:
        members = [member for member in zipped.infolist() if not member.filename.endswith(("/", "\\"))]
        limits.check_unpacked(archive, sum(member.file_size for member in members), len(members))
        for member in members:
            is_link = stat.S_ISLNK(member.external_attr >> _UNIX_MODE_SHIFT)
            yield _Member(member.filename, None if is_link else zipped.open(member))


class _CheckedHeader(tarfile.TarInfo):
    """`tarfile` takes a damaged header for the end of the archive, and would drop the files after it in silence."""

    @classmethod
    def fromtarfile(cls, tarred: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tarred)
        except (tarfile.InvalidHeaderError, tarfile.TruncatedHeaderError) as error:  # type: ignore[attr-defined]
            raise tarfile.ReadError(str(error)) from None


def _tar_members(archive: Path) -> Iterator[_Member]:
    size = 0
    with tarfile.open(archive, tarinfo=_CheckedHeader) as tarred:
        for count, member in enumerate(tarred, 1):
            size += member.size
            limits.check_unpacked(archive, size, count)
            if member.isfile():
                yield _Member(member.name, tarred.extractfile(member))
            elif not member.isdir():
                yield _Member(member.name, None)
        # A compressed stream's checksum is at its very end, past the last member.
        while rest := tarred.fileobj.read(_CHUNK_BYTES):
            size += len(rest)
            limits.check_unpacked(archive, size)
