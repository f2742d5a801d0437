"""Many stored images → one array, decoded on every core and cached."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxface.base.digests import digest
from jaxface.base.errors import InputError, listing, some
from jaxface.data.copies import thumbnails
from jaxface.data.detection.search import MOST_MISSES, Detections, search, too_many_misses
from jaxface.data.images import regions
from jaxface.data.images.decode import brightest_deep, stored_size, to_grey
from jaxface.data.images.depth import bits_to_hold
from jaxface.data.images.faults import UNDECODABLE, find_faults, refuse, try_each
from jaxface.data.images.render import render
from jaxface.data.options import DETECTED_CROPS, View
from jaxface.data.storage import limits
from jaxface.data.storage.cache import Arrays, cached, stamp

__all__ = ["Reader", "Seen", "Store", "find_faults", "refuse"]

# Each row's files, from the smallest scale to the largest, or else an array with a row per image.
Store = Sequence[tuple[str, ...]] | np.ndarray
_SUGGESTED_HEIGHT = 48


class Seen(NamedTuple):
    """What a model sees of each image, and how many faces the detector found in each, if one was used."""

    pixels: np.ndarray
    face_counts: np.ndarray | None = None

    @property
    def missed(self) -> np.ndarray:
        """Whether the detector found no face in each image."""
        if self.face_counts is None:
            return np.zeros(len(self.pixels), bool)
        return self.face_counts == 0

    @property
    def crowded(self) -> np.ndarray:
        """Whether the detector found several faces in each image."""
        if self.face_counts is None:
            return np.zeros(len(self.pixels), bool)
        return self.face_counts > 1


def needs_detector(view: View, where: np.ndarray | None) -> bool:
    return view.crop in DETECTED_CROPS or (view.crop == "eyes" and where is None)


@dataclass(frozen=True, eq=False)
class Reader:
    """Images as they are now. It looks at the files' times once, so make a new one for each task.

    Args:
        store: the images. An array holds uint8 grey levels or RGB, or features.
        names: what messages call each row.
        depth: how many bits deep files use. By default it is found from all of them.
    """

    store: Store
    names: Sequence[str]
    depth: int | None = None
    _renderings: dict[str, Arrays] = field(default_factory=dict, init=False, repr=False)
    _searches: dict[str, Detections] = field(default_factory=dict, init=False, repr=False)

    def see(self, view: View, where: np.ndarray | None, describe: Callable[[np.ndarray], str]) -> Seen:
        """The pixels for a view. `where` holds any boxes or eyes; `describe` words a mask of undetected faces."""
        if isinstance(self.store, np.ndarray) and self._holds_features:
            return Seen(self.store)
        if needs_detector(view, where):
            counts = self._detections(view).counts
            missed = counts == 0
            if missed.mean() > MOST_MISSES:
                raise too_many_misses(describe(missed), view.detector)
            return Seen(self._rendering(view, where)["pixels"], counts)
        if isinstance(self.store, np.ndarray) and where is None:
            keeps_size = (view.height, view.width) in ((None, None), self.store.shape[1:3])
            if keeps_size and not view.color:
                return Seen(self._grey_array)
            if keeps_size and self._holds_color:
                return Seen(self.store)
        return Seen(self._rendering(view, where)["pixels"])

    def thumbnails(self, view: View, where: np.ndarray | None) -> np.ndarray | None:
        """Uint8 (image, 32, 32) of each whole image, or of its region in `where`. Features have none.

        They are made while the files are decoded for `view`, so name a view that `see` is asked for too.
        """
        if self._holds_features:
            return None
        if isinstance(self.store, np.ndarray) and where is None:
            return cached(("thumbnails", self.key), lambda: {"all": thumbnails.shrink_all(self._grey_array)})["all"]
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
        if self._holds_color:
            return digest(self._grey_array)  # Saved results know a colour array by its grey levels.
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
    def _holds_color(self) -> bool:
        return isinstance(self.store, np.ndarray) and self.store.ndim == 4

    @cached_property
    def _grey_array(self) -> np.ndarray:
        """The store, which must be an array of images, in grey."""
        assert isinstance(self.store, np.ndarray)
        return to_grey(self.store) if self._holds_color else self.store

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
            return np.tile(self.store.shape[1:3], (len(self.store), 1))

        def compute() -> Arrays:
            sizes = np.empty((len(self.store), 2), int)

            def measure(row: int) -> None:
                sizes[row] = stored_size(self.store[row][-1])

            self._for_each_row(measure, "Measuring images")
            return {"sizes": sizes}

        return cached(("sizes", self.key), compute)["sizes"]

    def _detections(self, view: View) -> Detections:
        """The faces in each row's largest scale. Every view with the same detector shares one search."""
        detector = view.detector
        if detector == "cascade" and view.crop != "face":
            raise InputError(
                f"image.crop = {view.crop!r} needs landmarks, but the data gives none and the cascade finds none; "
                "use image.detector = 'yunet', or image.crop = 'face'."
            )

        def compute() -> Arrays:
            images = self.store if isinstance(self.store, np.ndarray) else [files[-1] for files in self.store]
            return search(images, self.names, self._sizes, detector, self.bits)._asdict()

        if detector not in self._searches:
            self._searches[detector] = Detections(**cached(("detections", self.key, self.depth, detector), compute))
        return self._searches[detector]

    def _find_brightest(self) -> Arrays:
        """The largest value of each deep file."""
        found = []
        for path in self._paths:
            with suppress(*UNDECODABLE):  # Such a file is named when its pixels are asked for.
                brightest = brightest_deep(path)
                if brightest is not None:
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
        shape = (count, height, width, 3) if view.color else (count, height, width)
        limits.check_held(math.prod(shape), what, "set a smaller image.height and image.width")
        crops = self._crops(view, where)
        is_detected = needs_detector(view, where)
        bits = self.bits
        pixels = np.empty(shape, np.uint8)
        small = np.empty((count, thumbnails.SIDE, thumbnails.SIDE), np.uint8)

        def read(row: int) -> None:
            crop = None if crops is None else crops[row]
            rendered = render(self.store[row], view, crop, bits, is_detected)
            pixels[row] = rendered.pixels
            small[row] = rendered.thumbnail

        self._for_each_row(read, "Reading images")
        return {"pixels": pixels, "thumbnails": small}

    def _crops(self, view: View, where: np.ndarray | None) -> np.ndarray | None:
        """The region to cut from each image, found by the detector or else given and checked."""
        if needs_detector(view, where):
            return self._detections(view).regions(view.crop)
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
            small = min(height, _SUGGESTED_HEIGHT)
            counts = [f"{count} of {rows}×{columns}" for (rows, columns), count in sizes]
            raise InputError(
                f"the images differ in size: {some(counts, 4)}. "
                f"Set one, such as image.height = {small} and image.width = {round(width * small / height)}."
            )
        return height, width

    def _for_each_row(self, work: Callable[[int], None], description: str) -> None:
        if faults := try_each(len(self.store), work, description):
            raise refuse([f"{self.names[row]}: {reason}" for row, reason in faults.items()])
