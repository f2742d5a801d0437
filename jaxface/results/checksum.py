"""The checksum that ends `results.nc`.

It covers every byte of the file, and is checked before HDF5 reads any, since HDF5 can hang or crash on a damaged
file. It lies past the end that HDF5 records for itself, where every netCDF reader ignores it.
"""

import hashlib

_LABEL = b"\njaxface sha256 "
_LENGTH = len(_LABEL) + 2 * hashlib.sha256().digest_size

# An HDF5 file starts with a superblock, whose version says where it keeps the address of the file's end.
_VERSION_OFFSET = 8
_END_ADDRESS_OFFSETS = {b"\0": 40, b"\1": 44, b"\2": 28, b"\3": 28}
_ADDRESS_LENGTH = 8


def with_checksum(netcdf: bytes) -> bytes:
    """The bytes of a netCDF-4 file, followed by their checksum."""
    return netcdf + _LABEL + hashlib.sha256(netcdf).hexdigest().encode()


def is_damaged(content: bytes) -> bool:
    """Whether a file was saved with a checksum and no longer matches it."""
    return _has_checksum(content) and content != with_checksum(content[:-_LENGTH])


def _has_checksum(content: bytes) -> bool:
    """There are two signs, at opposite ends of the file, so that damage to one cannot hide the checksum."""
    has_label = content[-_LENGTH:].startswith(_LABEL)
    has_room = _recorded_end(content) == len(content) - _LENGTH
    return has_label or has_room


def _recorded_end(content: bytes) -> int | None:
    version = content[_VERSION_OFFSET : _VERSION_OFFSET + 1]
    if version not in _END_ADDRESS_OFFSETS:
        return None
    offset = _END_ADDRESS_OFFSETS[version]
    return int.from_bytes(content[offset : offset + _ADDRESS_LENGTH], "little")
