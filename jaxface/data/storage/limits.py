"""Limits on input, far above real use, so that a mistake is refused before it fills memory or disk."""

import zipfile
from pathlib import Path

from jaxface.base.errors import InputError
from jaxface.data.storage.cache import UNREADABLE, Arrays, read_arrays

_MB = 2**20
_GB = 2**30

IMAGE_PIXELS = 80_000_000
HELD_BYTES = 8 * _GB
ARCHIVE_BYTES = 50 * _GB
ARCHIVE_FILES = 1_000_000
# Photographs shrink about fivefold at most. Any archive may unpack to SMALL_BYTES.
ARCHIVE_RATIO = 100
SMALL_BYTES = 256 * _MB


def check_unpacked(archive: Path, size: int, files: int = 1, most: int = ARCHIVE_BYTES) -> None:
    """Refuse an archive of too many files, or whose unpacked `size` in bytes is out of all proportion."""
    if files > ARCHIVE_FILES:
        raise InputError(f"{archive} holds more than the limit of {ARCHIVE_FILES:,} files.")
    if size <= SMALL_BYTES:
        return
    limit = min(most, ARCHIVE_RATIO * archive.stat().st_size)
    if size > limit:
        raise InputError(
            f"{archive} unpacks to more than {max(limit, SMALL_BYTES) / _MB:,.0f} MB, the limit for a file "
            "of its size. If you trust it, unpack it yourself and name the folder."
        )


def check_held(size: float, what: str, remedy: str) -> None:
    """Refuse to hold `size` bytes of `what` in memory, if that is too many."""
    if size > HELD_BYTES:
        raise InputError(f"{what} would take {size / _GB:,.1f} GB, past the limit of {HELD_BYTES // _GB} GB; {remedy}.")


def open_npz(path: Path, expected: str) -> Arrays:
    """The arrays of a user's file, within the limits and without pickle."""
    try:
        with zipfile.ZipFile(path) as zipped:
            check_unpacked(path, sum(member.file_size for member in zipped.infolist()), most=HELD_BYTES)
        return read_arrays(path)
    except InputError:
        raise
    except UNREADABLE as error:
        raise InputError(f"cannot read {path} ({error}): it is damaged, or not {expected}.") from None
