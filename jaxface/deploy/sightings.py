"""Queries → what a model is to see: each face of each image or frame, cut as its training images were."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxface.base.errors import InputError
from jaxface.data.detection.detect import find_faces, load_detector
from jaxface.data.detection.search import Detections
from jaxface.data.images import boxes, regions
from jaxface.data.images.decode import Stored, stored_size
from jaxface.data.images.faults import UNDECODABLE, try_each
from jaxface.data.images.pixels import Reader, needs_detector
from jaxface.data.images.render import render
from jaxface.data.options import View
from jaxface.deploy import video
from jaxface.deploy.queries import Queries

_FRAMES_AT_ONCE = 32


class Sighting(NamedTuple):
    """One row of the predictions.

    Attributes:
        query: the position of its image or video among the queries.
        pixels: the model's input. An image with no face has none, and neither has a file with an `error`.
        box: the face's x, y, width and height in pixels, if the model crops by one.
        frame, time: its place in a video.
    """

    query: int
    pixels: np.ndarray | None = None
    box: np.ndarray | None = None
    frame: int | None = None
    time: float | None = None
    error: str | None = None


class Viewer:
    """Looks at queries as a model's `view` says.

    Args:
        bits: the depth of the training data's deep images, if it had any.
        every_face: whether an image gives a sighting for each face, or only for its largest.
    """

    def __init__(self, queries: Queries, view: View, bits: int | None, every_face: bool) -> None:
        self._queries = queries
        self._view = view
        self._every_face = every_face
        self._errors = self._missing_files()
        self._given = None if queries.faces is None else queries.faces.regions(view)
        self.detects = needs_detector(view, self._given)
        if self.detects:
            load_detector(view.detector)

        self._stills = [n for n in range(len(queries.names)) if n not in self._errors and not queries.is_video(n)]
        store = queries.store
        if not isinstance(store, np.ndarray):
            store = [store[number] for number in self._stills]
        reader = Reader(store, [queries.names[number] for number in self._stills], bits)
        self.bits = reader.bits
        if self._given is not None:
            self._check_given()

    def sightings(self, every: int) -> list[Sighting]:
        """In the order of the queries, and from the largest face down. A video gives one frame in `every`."""
        store = self._queries.store
        if isinstance(store, np.ndarray) and store.ndim == 2:
            return [Sighting(number, features) for number, features in enumerate(store)]
        found = [Sighting(number, error=error) for number, error in self._errors.items()]
        found += self._look_at_all([(Sighting(n), store[n]) for n in self._stills if n not in self._errors])
        for number in range(len(store)):
            if number not in self._errors and self._queries.is_video(number):
                found += self._watch(number, every)
        return sorted(found, key=lambda sighting: sighting.query)

    def _missing_files(self) -> dict[int, str]:
        store = self._queries.store
        if isinstance(store, np.ndarray):
            return {}
        return {number: "no such file" for number, files in enumerate(store) if not Path(files[-1]).is_file()}

    def _check_given(self) -> None:
        """Note each box or pair of eyes that cannot be cut. A file that cannot be read has no size to check by."""
        assert self._given is not None
        sizes = np.zeros((len(self._stills), 2), int)

        def measure(position: int) -> None:
            stored = self._queries.store[self._stills[position]]
            sizes[position] = stored.shape[:2] if isinstance(stored, np.ndarray) else stored_size(stored[-1])

        faults = try_each(len(sizes), measure, "Measuring images")
        measured = [position for position in range(len(sizes)) if position not in faults]
        numbers = np.array(self._stills, int)[measured]
        for position, reason in regions.find_unusable(self._view.crop, self._given[numbers], sizes[measured]).items():
            self._errors[int(numbers[position])] = reason
        if self._view.crop == "eyes":
            usable = [number for number in numbers if number not in self._errors]
            self._given[usable] = regions.viewers_left_first(self._given[usable])

    def _watch(self, number: int, every: int) -> Iterator[Sighting]:
        """A few frames at a time, so that a long video is never held whole."""
        frames = video.read_frames(self._queries.store[number][-1], every)
        while True:
            batch: list[tuple[Sighting, Stored]] = []
            error = None
            try:
                for frame in itertools.islice(frames, _FRAMES_AT_ONCE):
                    batch.append((Sighting(number, frame=frame.number, time=frame.time), frame.pixels))
            except InputError:
                raise
            except UNDECODABLE as fault:
                error = str(fault)
            yield from self._look_at_all(batch)
            if error is not None:
                yield Sighting(number, error=error)
            if len(batch) < _FRAMES_AT_ONCE:
                return

    def _look_at_all(self, images: list[tuple[Sighting, Stored]]) -> Iterator[Sighting]:
        found: dict[int, list[Sighting]] = {}

        def look(position: int) -> None:
            found[position] = self._look(*images[position])

        faults = try_each(len(images), look, "Reading images")
        for position, (place, _) in enumerate(images):
            yield from [place._replace(error=faults[position])] if position in faults else found[position]

    def _look(self, place: Sighting, stored: Stored) -> list[Sighting]:
        view = self._view
        if not self.detects:
            where = None if self._given is None else self._given[place.query]
            pixels = render(stored, view, where, self.bits, is_detected=False).pixels
            return [place._replace(pixels=pixels, box=where if view.crop == "box" else None)]

        faces = find_faces(stored if isinstance(stored, np.ndarray) else stored[-1], view.detector, self.bits)
        sightings = []
        for face in faces if self._every_face else faces[:1]:
            detected = Detections(boxes.square(face.box)[None], face.landmarks[None], counts=np.ones(1, int))
            pixels = render(stored, view, detected.regions(view.crop)[0], self.bits, is_detected=True).pixels
            sightings.append(place._replace(pixels=pixels, box=face.box))
        return sightings or [place]
