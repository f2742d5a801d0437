"""Finished jobs on disk, one file each, so that a sweep can carry on or grow."""

import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxface.data.storage.cache import UNREADABLE, Arrays, read_whole, write_whole
from jaxface.interfaces.records import Artifact, Fits, Params, Result

# An array of so few values takes less room in the header than in an entry of its own.
_MOST_INLINE = 16


class Store(NamedTuple):
    """The results in `folder`, which belongs to one data set. Files are only ever added, and whole."""

    folder: Path

    def read(self) -> Iterator[Result]:
        """A file that a power cut damaged is passed over, and its work is done again."""
        for path in sorted(self.folder.glob("*.npz")):
            with suppress(*UNREADABLE):
                yield _decode(read_whole(path))

    def add(self, result: Result) -> None:
        write_whole(self.folder / f"{uuid.uuid4().hex}.npz", _encode(result))


def _encode(result: Result) -> Arrays:
    """The arrays are numbered, and a header in JSON has each one's number where the record has the array."""
    arrays: Arrays = {}

    def number(array: np.ndarray) -> dict:
        if array.size <= _MOST_INLINE and array.dtype.kind in "biuf":
            return {"inline": array.tolist(), "dtype": array.dtype.str, "shape": array.shape}
        name = str(len(arrays))
        arrays[name] = array
        return {"array": name}

    record = vars(result) | {"fits": None if result.fits is None else vars(result.fits)}
    header = json.dumps(record, default=number)
    return {"header": np.frombuffer(header.encode(), np.uint8), **arrays}


def _decode(arrays: Arrays) -> Result:
    def restore(entry: dict) -> object:
        if "inline" in entry:
            return np.array(entry["inline"], entry["dtype"]).reshape(entry["shape"])
        return arrays[entry["array"]] if isinstance(entry.get("array"), str) else entry

    record = json.loads(arrays["header"].tobytes(), object_hook=restore)
    if (fits := record["fits"]) is not None:
        record["fits"] = Fits(**fits | {"params": None if fits["params"] is None else Params(*fits["params"])})
    return Result(**record | {"artifacts": tuple(Artifact(*artifact) for artifact in record["artifacts"])})
