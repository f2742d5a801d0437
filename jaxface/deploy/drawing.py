"""Copies of the queries, with each face's box and prediction drawn on them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxface.base.errors import InputError
from jaxface.base.terminal import one_line
from jaxface.data.images.decode import open_image
from jaxface.data.images.faults import UNDECODABLE
from jaxface.deploy import video
from jaxface.deploy.queries import Queries
from jaxface.deploy.sightings import Sighting
from jaxface.interfaces.task import Task

_COLOUR = "#FFD400"
# A smaller image is enlarged, so that its captions can be read.
_LEAST_SIDE = 320
_LINES_TO_A_SIDE = 28
Mark = tuple[np.ndarray | None, str]


def check_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder, and nothing in it may be replaced; name a new one.")


def draw_all(
    folder: Path, queries: Queries, sightings: Sequence[Sighting], scores: np.ndarray, task: Task, bits: int | None
) -> None:
    """A PNG for each image and an MP4 for each video, under the query's own name."""
    marks: dict[int, dict[int | None, list[Mark]]] = defaultdict(lambda: defaultdict(list))
    for sighting, own_scores in zip(sightings, scores, strict=True):
        if sighting.error is None:
            marks[sighting.query][sighting.frame].append((sighting.box, _caption(own_scores, task)))

    folder.mkdir(parents=True, exist_ok=True)
    for number, by_frame in marks.items():
        stored = queries.store[number]
        stem = Path(queries.names[number]).stem
        if queries.is_video(number):
            video.write_frames(_unused(folder, stem, ".mp4"), _marked_frames(stored[-1], by_frame))
        else:
            image = open_image(stored if isinstance(stored, np.ndarray) else stored[-1], bits, color=True).image
            _marked(image, by_frame[None]).save(_unused(folder, stem, ".png"), compress_level=1)


def _caption(scores: np.ndarray, task: Task) -> str:
    if np.isnan(scores).any():
        return "no face"
    if task.is_regression:
        return one_line(", ".join(f"{name} {value:.3g}" for name, value in zip(task.names, scores, strict=True)))
    return one_line(task.names[scores.argmax()])


def _unused(folder: Path, stem: str, suffix: str) -> Path:
    """Images of several folders may share a name."""
    path = folder / f"{stem}{suffix}"
    number = 1
    while path.exists():
        number += 1
        path = folder / f"{stem}-{number}{suffix}"
    return path


def _marked_frames(path: str, by_frame: dict[int | None, list[Mark]]) -> Iterator[video.Frame]:
    with suppress(*UNDECODABLE):  # the table tells of the damage
        for frame in video.read_frames(path):
            if frame.number in by_frame:
                yield frame._replace(pixels=np.asarray(_marked(Image.fromarray(frame.pixels), by_frame[frame.number])))


def _marked(image: Image.Image, marks: list[Mark]) -> Image.Image:
    zoom = -(-_LEAST_SIDE // max(image.size))
    canvas = image.convert("RGB").resize((zoom * image.width, zoom * image.height))
    pen = ImageDraw.Draw(canvas)
    size = max(14, min(canvas.size) // _LINES_TO_A_SIDE)
    for box, caption in marks:
        left = top = 0.0
        if box is not None:
            left, top, width, height = zoom * box
            pen.rectangle((left, top, left + width, top + height), outline=_COLOUR, width=max(2, size // 8))
        room = canvas.width - pen.textlength(caption, _font(size))
        corner = max(min(left, room), 0), max(top - 1.25 * size, 0)
        pen.text(corner, caption, _COLOUR, _font(size), stroke_width=max(1, size // 8), stroke_fill="black")
    return canvas


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
