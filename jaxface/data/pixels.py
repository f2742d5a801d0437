"""Many stored images → one array, decoded on every core and cached."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from jaxface.data import limits
from jaxface.data.cache import Arrays, cached, stamp
from jaxface.data.decode import render, stored_size
from jaxface.data.detect import fill_misses, find_face
from jaxface.errors import InputError, listing, some
from jaxface.spec.schema import View
from jaxface.system import cores, digest, progress

# Each row's files, from the smallest scale to the largest, or else an array with a row per image.
Store = Sequence[tuple[str, ...]] | np.ndarray
_CHUNK = 16
MOST_MISSES = 0.25


class Seen(NamedTuple):
    """What a model sees of each image, and where the face detector found nothing."""

    pixels: np.ndarray
    missed: np.ndarray


def see(
    store: Store,
    names: Sequence[str],
    view: View,
    where: np.ndarray | None,
    describe: Callable[[np.ndarray], str],
) -> Seen:
    """The pixels for a view. `where` holds any boxes or eyes; `describe` words a mask of undetected faces."""
    missed = np.zeros(len(store), bool)
    if isinstance(store, np.ndarray) and store.ndim == 2:
        return Seen(store, missed)
    if view.crop == "face":
        found = find_faces(store, names)
        missed = np.isnan(found[:, 0, 0])
        if missed.mean() > MOST_MISSES:
            raise InputError(
                f"image.crop = 'face', but {describe(missed)} The detector finds frontal faces only: "
                "keep to those, give boxes in a manifest, or use image.crop = 'none'."
            )
        where = fill_misses(found)
    return Seen(read_pixels(store, names, view, where), missed)


def read_pixels(store: Store, names: Sequence[str], view: View, where: np.ndarray | None) -> np.ndarray:
    """(image, height, width) grey levels. `where` holds each image's box or eyes, if the view crops."""
    if isinstance(store, np.ndarray) and where is None and view[:2] in ((None, None), store.shape[1:]):
        return store

    def compute() -> Arrays:
        height, width = view[:2] if view.height and view.width else _common_size(store, names)
        size = len(store) * height * width  # type: ignore[operator]
        limits.check_held(
            size, f"{len(store):,} images of {height}×{width}", "set a smaller image.height and image.width"
        )
        pixels = np.empty((len(store), height, width), np.uint8)  # type: ignore[arg-type]
        _fill(
            pixels,
            lambda i: render(store[i], view, None if where is None else where[i]),
            names,
            "Reading images",
        )
        return {"pixels": pixels}

    return cached(("pixels", _key(store), view, where), compute)["pixels"]


def find_faces(store: Store, names: Sequence[str]) -> np.ndarray:
    """`find_face` for every image."""

    def compute() -> Arrays:
        return {
            "found": _fill(
                np.empty((len(store), 2, 4)), lambda i: find_face(store[i]), names, "Finding faces"
            )
        }

    return cached(("faces", _key(store)), compute)["found"]


def find_faults(paths: Sequence[str]) -> dict[int, str]:
    """Why each file that cannot be decoded fails, by its position."""

    def compute() -> Arrays:
        faults = _each(len(paths), lambda i: render((paths[i],), View(8, 8)), "Checking images")
        return {"rows": np.array(list(faults), int), "reasons": np.array(list(faults.values()), str)}

    found = cached(("faults", stamp(paths)), compute)
    return dict(zip(found["rows"].tolist(), found["reasons"].tolist(), strict=True))


def count_sizes(store: Store, names: Sequence[str]) -> Counter[tuple[int, int]]:
    sizes = _fill(np.empty((len(store), 2), int), lambda i: stored_size(store[i]), names, "Measuring images")
    return Counter(map(tuple, sizes.tolist()))


def fingerprint(store: Store) -> str:
    """A digest of the images' content, the same wherever they lie and however they are later cropped."""
    if isinstance(store, np.ndarray):
        return _key(store)

    def compute() -> Arrays:
        hashes = [hashlib.sha256(Path(path).read_bytes()).digest() for scales in store for path in scales]
        return {"digest": np.array(digest(hashes))}

    return str(cached(("content", _key(store)), compute)["digest"])


def refuse(faults: Sequence[str]) -> InputError:
    return InputError(
        f"{len(faults):,} file(s) cannot be used:{listing(faults)}\n"
        "Mend or remove them, or leave out unreadable and misnamed files with data.skip_bad = true."
    )


def _key(store: Store) -> str:
    if isinstance(store, np.ndarray):
        return digest(np.ascontiguousarray(store))
    try:
        return digest(stamp(path for scales in store for path in scales), [len(scales) for scales in store])
    except OSError as error:
        raise refuse([f"{error.filename}: {error.strerror}"]) from None


def _common_size(store: Store, names: Sequence[str]) -> tuple[int, int]:
    sizes = count_sizes(store, names).most_common()
    if len(sizes) > 1:
        (height, width), _ = sizes[0]
        raise InputError(
            f"the images differ in size: {some((f'{n} of {h}×{w}' for (h, w), n in sizes), 4)}. "
            f"Set one, such as image.height = {min(height, 48)} and image.width = {round(width * min(height, 48) / height)}."
        )
    return sizes[0][0]


def _fill(
    out: np.ndarray, read: Callable[[int], object], names: Sequence[str], description: str
) -> np.ndarray:
    if faults := _each(len(out), lambda i: out.__setitem__(i, read(i)), description):
        raise refuse([f"{names[i]}: {reason}" for i, reason in faults.items()])
    return out


def _each(count: int, work: Callable[[int], object], description: str) -> dict[int, str]:
    """Call `work` for each position, on threads since Pillow frees the interpreter, and gather the faults."""
    faults = {}

    def chunk(start: int) -> None:
        for i in range(start, min(start + _CHUNK, count)):
            try:
                work(i)
            except UnidentifiedImageError:
                faults[i] = "not an image, or cut short"
            except Image.DecompressionBombError:
                faults[i] = f"past the limit of {limits.IMAGE_PIXELS:,} pixels"
            except (OSError, ValueError, SyntaxError, EOFError) as error:
                faults[i] = str(error)

    with progress(description, count) as advance, ThreadPoolExecutor(min(cores(), 16)) as pool:
        for _ in pool.map(chunk, range(0, count, _CHUNK)):
            advance(_CHUNK)
    return dict(sorted(faults.items()))
