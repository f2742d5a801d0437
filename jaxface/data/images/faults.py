"""Work on many files at once, which goes on past those that fail so that they can all be told."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image, UnidentifiedImageError

from jaxface.base.errors import InputError, listing
from jaxface.base.machine import cores
from jaxface.base.terminal import progress
from jaxface.data.images.decode import open_image
from jaxface.data.images.depth import FULL_DEPTH
from jaxface.data.storage import limits
from jaxface.data.storage.cache import Arrays, cached, stamp

# What Pillow and its plugins raise for a file that they cannot decode.
UNDECODABLE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError)
_FILES_PER_TASK = 16
_MOST_THREADS = 16
# Only faults are looked for, so a JPEG may be decoded at its smallest size.
_CHECKED_SIZE = (8, 8)


def find_faults(paths: Sequence[str]) -> dict[int, str]:
    """Why each file that cannot be decoded fails, by its position."""

    def decode(position: int) -> None:
        open_image(paths[position], FULL_DEPTH, enough=_CHECKED_SIZE)

    def compute() -> Arrays:
        faults = try_each(len(paths), decode, "Checking images")
        return {"rows": np.array(list(faults), int), "reasons": np.array(list(faults.values()), str)}

    found = cached(("faults", stamp(paths)), compute)
    return dict(zip(found["rows"].tolist(), found["reasons"].tolist(), strict=True))


def refuse(faults: Sequence[str]) -> InputError:
    """The error that lists files, each given as its name and its fault."""
    return InputError(
        f"{len(faults):,} file(s) cannot be used:{listing(faults)}\n"
        "Mend or remove them, or leave out unreadable and misnamed files with data.skip_bad = true."
    )


def try_each(count: int, work: Callable[[int], object], description: str) -> dict[int, str]:
    """Call `work` for each position, on threads since Pillow frees the interpreter, and gather the faults."""
    faults = {}

    def try_some(positions: range) -> int:
        for position in positions:
            try:
                work(position)
            except InputError:
                raise  # A missing package is no fault of the file, and must not be skipped or cached as one.
            except UNDECODABLE as error:
                faults[position] = _reason(error)
        return len(positions)

    tasks = [range(start, min(start + _FILES_PER_TASK, count)) for start in range(0, count, _FILES_PER_TASK)]
    threads = min(cores(), _MOST_THREADS)
    with progress(description, count) as advance, ThreadPoolExecutor(threads) as pool:
        for finished in pool.map(try_some, tasks):
            advance(finished)
    return dict(sorted(faults.items()))


def _reason(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "not an image, or cut short"
    if isinstance(error, Image.DecompressionBombError):
        return f"past the limit of {limits.IMAGE_PIXELS:,} pixels"
    return str(error).strip()
