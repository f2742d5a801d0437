"""Reading and writing videos, with PyAV."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxface.base.errors import InputError

_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv")
# The containers that may be opened. Others, such as playlists, can name further files or addresses.
_CONTAINERS = "asf,avi,matroska,mov,mpeg,mpegts,mpegvideo"
_TICK = Fraction(1, 1000)


class Frame(NamedTuple):
    """An upright RGB frame, its number from 0, and the seconds since the first."""

    pixels: np.ndarray
    number: int
    time: float


def is_video(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def read_frames(path: str, every: int = 1) -> Iterator[Frame]:
    """One frame in `every`. A file that is damaged raises `ValueError` once its good frames are given."""
    av = _pyav()
    try:
        with Path(path).open("rb") as file, av.open(file, options={"format_whitelist": _CONTAINERS}) as container:
            if not container.streams.video:
                raise ValueError("it holds no video")
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            first_time = None
            for number, frame in enumerate(container.decode(stream)):
                time = number / float(stream.guessed_rate) if frame.time is None else frame.time
                if first_time is None:
                    first_time = time
                if number % every == 0:
                    # A phone stores its frames as the sensor lies, with the angle to turn them by.
                    upright = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                    yield Frame(np.ascontiguousarray(upright), number, time - first_time)
            if first_time is None:
                raise ValueError("it has no frames")
    except av.FFmpegError as error:
        raise ValueError(f"not a video, or damaged ({error.strerror})") from None


def write_frames(path: Path, frames: Iterable[Frame]) -> None:
    """An H.264 video without sound, with each frame at its own time."""
    av = _pyav()
    with av.open(str(path), "w") as container:
        stream = None
        for frame in frames:
            if stream is None:
                height, width = (side + side % 2 for side in frame.pixels.shape[:2])  # the codec needs even sides
                stream = container.add_stream("h264", width=width, height=height, time_base=_TICK)
            image = av.VideoFrame.from_ndarray(frame.pixels, format="rgb24")
            image.time_base = _TICK
            image.pts = round(frame.time / _TICK)
            container.mux(stream.encode(image))
        if stream is not None:
            container.mux(stream.encode())


def _pyav() -> Any:
    try:
        import av
    except ImportError:
        raise InputError("videos need PyAV; install jaxface with its extra: pip install '.[video]'.") from None
    return av
