"""Many stored images → one array, decoded on every core and cached."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxface.data import limits, regions, thumbnails
from jaxface.data.cache import Arrays, cached, stamp
from jaxface.data.decode import brightest_deep, stored_size
from jaxface.data.depth import bits_to_hold
from jaxface.data.detect import fill_misses, find_face
from jaxface.data.faults import UNDECODABLE, find_faults, refuse, try_each
from jaxface.data.options import View
from jaxface.data.render import render
from jaxface.errors import InputError, listing, some
from jaxface.system import digest

__all__ = ["Reader", "Seen", "Store", "find_faults", "refuse"]

# Each row's files, from the smallest scale to the largest, or else an array with a row per image.
Store = Sequence[tuple[str, ...]] | np.ndarray
MOST_MISSES = 0.25


class Seen(NamedTuple):
    """What a model sees of each image, and where the face detector found nothing."""

    pixels: np.ndarray
    missed: np.ndarray


@dataclass(frozen=True, eq=False)
class Reader:
    """Images as they are now. It looks at the files' times once, so make a new one for each task.

    Args:
        store: the images. An array holds uint8 grey levels, or features.
        names: what messages call each row.
        depth: how many bits deep files use. By default it is found from all of them.
    """

    store: Store
    names: Sequence[str]
    depth: int | None = None
    _renderings: dict[str, Arrays] = field(default_factory=dict, init=False, repr=False)

    def see(self, view: View, where: np.ndarray | None, describe: Callable[[np.ndarray], str]) -> Seen:
        """The pixels for a view. `where` holds any boxes or eyes; `describe` words a mask of undetected faces."""
        missed = np.zeros(len(self.store), bool)
        if view.crop == "face" and not self._holds_features:
            missed = np.isnan(self._faces[:, 0, 0])
            if missed.mean() > MOST_MISSES:
                raise InputError(
                    f"image.crop = 'face', but {describe(missed)} The detector finds frontal faces only: "
                    "keep to those, give boxes in a manifest, or use image.crop = 'none'."
                )
        if isinstance(self.store, np.ndarray):
            is_cropped = where is not None or view.crop == "face"
            keeps_size = (view.height, view.width) in ((None, None), self.store.shape[1:])
            if self._holds_features or (keeps_size and not is_cropped):
                return Seen(self.store, missed)
        return Seen(self._rendering(view, where)["pixels"], missed)

    def thumbnails(self, view: View, where: np.ndarray | None) -> np.ndarray | None:
        """Uint8 (image, 32, 32) of each whole image, or of its region in `where`. Features have none.

        They are made while the files are decoded for `view`, so name a view that `see` is asked for too.
        """
        if self._holds_features:
            return None
        store = self.store
        if isinstance(store, np.ndarray) and where is None:
            return cached(("thumbnails", self.key), lambda: {"all": thumbnails.shrink_all(store)})["all"]
        return self._rendering(view, where)["thumbnails"]

    def unusable(self, view: View, where: np.ndarray | None) -> dict[int, str]:
        """Why each box or pair of eyes in `where` that cannot be cut fails, by its row.

        Raises:
            InputError: if they are wrong as a whole, such as boxes in percent.
        """
        if where is None or self._holds_features:
            return {}
        return regions.find_unusable(view.crop, where, self._sizes)

    @cached_property
    def bits(self) -> int | None:
        """The depth in use: `depth` if it was given, or else the one that the deep files fill, if there are any."""
        if self.depth is not None or isinstance(self.store, np.ndarray):
            return self.depth
        brightest = cached(("brightest", self.key), self._find_brightest)["brightest"]
        if not len(brightest):
            return None
        return bits_to_hold(int(brightest.max()))

    def sizes(self) -> list[tuple[tuple[int, int], int]]:
        """Each stored (height, width) and how many images have it, the commonest first."""
        return Counter(map(tuple, self._sizes.tolist())).most_common()

    def fingerprint(self) -> str:
        """A digest of the images' content, the same wherever they lie and however they are later cropped."""
        if isinstance(self.store, np.ndarray):
            return self.key

        def compute() -> Arrays:
            hashes = [hashlib.sha256(Path(path).read_bytes()).digest() for path in self._paths]
            return {"digest": np.array(digest(hashes))}

        return str(cached(("content", self.key), compute)["digest"])

    @property
    def _holds_features(self) -> bool:
        return isinstance(self.store, np.ndarray) and self.store.ndim == 2

    @property
    def _paths(self) -> list[str]:
        return [path for row in self.store for path in row]

    @cached_property
    def key(self) -> str:
        """A digest that changes whenever the images do."""
        if isinstance(self.store, np.ndarray):
            return digest(np.ascontiguousarray(self.store))
        try:
            return digest(stamp(self._paths), list(map(len, self.store)))
        except OSError as error:
            raise refuse([f"{error.filename}: {error.strerror}"]) from None

    @cached_property
    def _sizes(self) -> np.ndarray:
        """The (height, width) of each row's largest scale."""
        if isinstance(self.store, np.ndarray):
            return np.tile(self.store.shape[1:], (len(self.store), 1))

        def compute() -> Arrays:
            sizes = np.empty((len(self.store), 2), int)

            def measure(row: int) -> None:
                sizes[row] = stored_size(self.store[row][-1])

            self._for_each_row(measure, "Measuring images")
            return {"sizes": sizes}

        return cached(("sizes", self.key), compute)["sizes"]

    @cached_property
    def _faces(self) -> np.ndarray:
        """What `find_face` gives for each row."""

        def compute() -> Arrays:
            bits = self.bits
            found = np.empty((len(self.store), 2, 4))

            def search(row: int) -> None:
                found[row] = find_face(self.store[row], bits)

            self._for_each_row(search, "Finding faces")
            return {"found": found}

        return cached(("faces", self.key, self.depth), compute)["found"]

    def _find_brightest(self) -> Arrays:
        """The largest value of each deep file."""
        found = []
        for path in self._paths:
            with suppress(*UNDECODABLE):  # Such a file is named when its pixels are asked for.
                if (brightest := brightest_deep(path)) is not None:
                    found.append(brightest)
        return {"brightest": np.array(found, int)}

    def _rendering(self, view: View, where: np.ndarray | None) -> Arrays:
        """The pixels and the thumbnails for a view, from memory, the cache or the files."""
        if where is not None:
            where = np.ascontiguousarray(where, float)
        key = digest(self.key, self.depth, view, where)
        if key not in self._renderings:
            self._renderings[key] = cached(("rendering", key), lambda: self._render(view, where))
        return self._renderings[key]

    def _render(self, view: View, where: np.ndarray | None) -> Arrays:
        count = len(self.store)
        height, width = (view.height, view.width) if view.height and view.width else self._common_size()
        what = f"{count:,} images of {height}×{width}"
        limits.check_held(count * height * width, what, "set a smaller image.height and image.width")
        crops = self._crops(view, where)
        bits = self.bits
        pixels = np.empty((count, height, width), np.uint8)
        small = np.empty((count, thumbnails.SIDE, thumbnails.SIDE), np.uint8)

        def read(row: int) -> None:
            rendered = render(self.store[row], view, None if crops is None else crops[row], bits)
            pixels[row] = rendered.pixels
            small[row] = rendered.thumbnail

        self._for_each_row(read, "Reading images")
        return {"pixels": pixels, "thumbnails": small}

    def _crops(self, view: View, where: np.ndarray | None) -> np.ndarray | None:
        """The region to cut from each image, found by the detector or else given and checked."""
        if view.crop == "face":
            return fill_misses(self._faces)
        if unusable := self.unusable(view, where):
            faults = [f"{self.names[row]}: {reason}" for row, reason in unusable.items()]
            raise InputError(
                f"image.crop = {view.crop!r}, but {len(faults):,} image(s) cannot be cropped:{listing(faults)}\n"
                "Mend their coordinates, or leave them out with data.skip_bad = true."
            )
        if view.crop == "eyes" and where is not None:
            return regions.viewers_left_first(where)
        return where

    def _common_size(self) -> tuple[int, int]:
        sizes = self.sizes()
        (height, width), _ = sizes[0]
        if len(sizes) > 1:
            small = min(height, 48)
            raise InputError(
                f"the images differ in size: {some((f'{n} of {h}×{w}' for (h, w), n in sizes), 4)}. "
                f"Set one, such as image.height = {small} and image.width = {round(width * small / height)}."
            )
        return height, width

    def _for_each_row(self, work: Callable[[int], None], description: str) -> None:
        if faults := try_each(len(self.store), work, description):
            raise refuse([f"{self.names[row]}: {reason}" for row, reason in faults.items()])
