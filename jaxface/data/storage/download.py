"""Files that are fetched once and checked: the CMU Face Images, and the weights of the YuNet face detector."""

import hashlib
import os
from pathlib import Path

from jaxface.base.errors import InputError
from jaxface.base.files import cache_folder
from jaxface.base.terminal import Advance, progress

URL = "https://archive.ics.uci.edu/static/public/124/cmu+face+images.zip"
SHA256 = "01a8b6cc58ac2f825f72abd6cf2b393df067c6529d96f7a90b22dede71b142cc"
BYTES = 21_390_594

YUNET_NAME = "yunet_n_dynamic.onnx"
_YUNET_COMMIT = "0047ac24afb1a50a0c6105001c89d1b5b805dbf1"
YUNET_URL = f"https://github.com/ShiqiYu/libfacedetection.train/raw/{_YUNET_COMMIT}/onnx/{YUNET_NAME}"
YUNET_SHA256 = "104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12"
YUNET_BYTES = 322_906


class _Bar:
    """The progress bar that pooch expects, drawn by ours."""

    total = 0

    def __init__(self, advance: Advance) -> None:
        self.update = advance

    def reset(self) -> None:
        self.update = lambda amount: None

    close = reset


def fetch_cmu() -> Path:
    """The checked archive in the cache."""
    remedy = "pass it with --data FILE, or try synthetic faces with --data demo"
    return _fetch("the CMU faces", URL, SHA256, BYTES, "cmu.zip", remedy)


def fetch_yunet() -> Path:
    """The checked weights, from the folder `JAXFACE_MODELS` if they are there, or else in the cache."""
    folder = os.environ.get("JAXFACE_MODELS")
    path = Path(folder or "", YUNET_NAME).expanduser()
    if folder and path.is_file():
        if hashlib.sha256(path.read_bytes()).hexdigest() != YUNET_SHA256:
            raise InputError(f"{path} has the wrong checksum; remove it, or replace it with {YUNET_URL}.")
        return path
    remedy = (
        'put it in a folder that JAXFACE_MODELS names, or use image.detector = "cascade" with image.crop = "face", '
        "which needs no download but finds frontal faces only"
    )
    return _fetch("the YuNet face detector", YUNET_URL, YUNET_SHA256, YUNET_BYTES, YUNET_NAME, remedy)


def _fetch(title: str, url: str, sha256: str, size: int, name: str, remedy: str) -> Path:
    """The file `name` in the cache, downloaded unless it is there. `remedy` says what to do with a copy of it."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        with progress(f"Downloading {title}", size) as advance:
            downloader = pooch.HTTPDownloader(progressbar=_Bar(advance), timeout=20)
            return Path(pooch.retrieve(url, sha256, name, cache_folder("downloads"), downloader=downloader))
    except (OSError, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        raise InputError(
            f"could not download {title} ({cause}). Fetch {url} on a machine that is online and {remedy}."
        ) from None
