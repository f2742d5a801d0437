"""Many stored images → one array, decoded on every core and cached."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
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
MOST_MISSES = 0.25
_CHUNK = 16


class Seen(NamedTuple):
    """What a model sees of each image, and where the face detector found nothing."""

    pixels: np.ndarray
    missed: np.ndarray


@dataclass(frozen=True, eq=False)
class Reader:
    """Images as they are now. It looks at the files' times once, so make a new one for each task."""

    store: Store
    names: Sequence[str]

    def see(self, view: View, where: np.ndarray | None, describe: Callable[[np.ndarray], str]) -> Seen:
        """The pixels for a view. `where` holds any boxes or eyes; `describe` words a mask of undetected faces."""
        missed = np.zeros(len(self.store), bool)
        if view.crop == "face" and not self._holds_features:
            found = cached(("faces", self._key), self._find_faces)["found"]
            missed = np.isnan(found[:, 0, 0])
            if missed.mean() > MOST_MISSES:
                raise InputError(
                    f"image.crop = 'face', but {describe(missed)} The detector finds frontal faces only: "
                    "keep to those, give boxes in a manifest, or use image.crop = 'none'."
                )
            where = fill_misses(found)
        if isinstance(self.store, np.ndarray):
            as_stored = where is None and view[:2] in ((None, None), self.store.shape[1:])
            if as_stored or self._holds_features:
                return Seen(self.store, missed)
        return Seen(cached(("pixels", self._key, view, where), lambda: self._render(view, where))["pixels"], missed)

    def sizes(self) -> list[tuple[tuple[int, int], int]]:
        """Each stored (height, width) and how many images have it, the commonest first."""
        sizes = self._fill((2,), int, lambda i: stored_size(self.store[i]), "Measuring images")
        return Counter(map(tuple, sizes.tolist())).most_common()

    def fingerprint(self) -> str:
        """A digest of the images' content, the same wherever they lie and however they are later cropped."""

        def compute() -> Arrays:
            hashes = [hashlib.sha256(Path(path).read_bytes()).digest() for row in self.store for path in row]
            return {"digest": np.array(digest(hashes))}

        return (
            self._key if isinstance(self.store, np.ndarray) else str(cached(("content", self._key), compute)["digest"])
        )

    @property
    def _holds_features(self) -> bool:
        return isinstance(self.store, np.ndarray) and self.store.ndim == 2

    @cached_property
    def _key(self) -> str:
        if isinstance(self.store, np.ndarray):
            return digest(np.ascontiguousarray(self.store))
        try:
            return digest(stamp([path for row in self.store for path in row]), list(map(len, self.store)))
        except OSError as error:
            raise refuse([f"{error.filename}: {error.strerror}"]) from None

    def _find_faces(self) -> Arrays:
        return {"found": self._fill((2, 4), float, lambda i: find_face(self.store[i]), "Finding faces")}

    def _render(self, view: View, where: np.ndarray | None) -> Arrays:
        height, width = (view.height, view.width) if view.height and view.width else self._common_size()
        what = f"{len(self.store):,} images of {height}×{width}"
        limits.check_held(len(self.store) * height * width, what, "set a smaller image.height and image.width")

        def read(i: int) -> np.ndarray:
            return render(self.store[i], view, None if where is None else where[i])

        return {"pixels": self._fill((height, width), np.uint8, read, "Reading images")}

    def _common_size(self) -> tuple[int, int]:
        (height, width), _ = (sizes := self.sizes())[0]
        if len(sizes) > 1:
            small = min(height, 48)
            raise InputError(
                f"the images differ in size: {some((f'{n} of {h}×{w}' for (h, w), n in sizes), 4)}. "
                f"Set one, such as image.height = {small} and image.width = {round(width * small / height)}."
            )
        return height, width

    def _fill(self, shape: tuple[int, ...], dtype: type, read: Callable[[int], object], description: str) -> np.ndarray:
        out: np.ndarray = np.empty((len(self.store), *shape), dtype)
        if faults := _each(len(out), lambda i: out.__setitem__(i, read(i)), description):
            raise refuse([f"{self.names[i]}: {reason}" for i, reason in faults.items()])
        return out


def find_faults(paths: Sequence[str]) -> dict[int, str]:
    """Why each file that cannot be decoded fails, by its position."""

    def compute() -> Arrays:
        faults = _each(len(paths), lambda i: render((paths[i],), View(8, 8)), "Checking images")
        return {"rows": np.array(list(faults), int), "reasons": np.array(list(faults.values()), str)}

    found = cached(("faults", stamp(paths)), compute)
    return dict(zip(found["rows"].tolist(), found["reasons"].tolist(), strict=True))


def refuse(faults: Sequence[str]) -> InputError:
    return InputError(
        f"{len(faults):,} file(s) cannot be used:{listing(faults)}\n"
        "Mend or remove them, or leave out unreadable and misnamed files with data.skip_bad = true."
    )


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
