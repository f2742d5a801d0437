"""`source = "cmu"`: the CMU Face Images, fetched once from the UCI Machine Learning Repository."""

from pathlib import Path

from jaxface.errors import InputError
from jaxface.system import Advance, cache_folder, progress

URL = "https://archive.ics.uci.edu/static/public/124/cmu+face+images.zip"
SHA256 = "01a8b6cc58ac2f825f72abd6cf2b393df067c6529d96f7a90b22dede71b142cc"
BYTES = 21_390_594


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
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        with progress("Downloading CMU faces", BYTES) as advance:
            downloader = pooch.HTTPDownloader(progressbar=_Bar(advance), timeout=20)
            return Path(pooch.retrieve(URL, SHA256, "cmu.zip", cache_folder("downloads"), downloader=downloader))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
        raise InputError(
            f"could not download the CMU faces ({cause}). Fetch {URL} on a machine that is online and "
            "pass it with --data FILE, or try synthetic faces with --data demo."
        ) from None
