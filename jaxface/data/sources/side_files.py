"""Labels and coordinates that CK+ and Pointing'04 keep in small text files beside their images."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxface.base.errors import InputError
from jaxface.data.faces import Origin
from jaxface.data.labels.columns import BOX, EYES
from jaxface.data.sources.listing import Listing

CK_EMOTIONS = ("neutral", "anger", "contempt", "disgust", "fear", "happy", "sadness", "surprise")
PEAK_FRAMES = 3
# A file's name starts with those of its clip and its frame, which are this long.
_CLIP = len("S005_001")
_FRAME = len("S005_001_00000011")
_LANDMARKS = 68
# The landmarks around each eye, as the viewer sees them.
_LEFT_EYE = slice(36, 42)
_RIGHT_EYE = slice(42, 48)
_UNKNOWN = np.full(4, np.nan)


def add_columns(listing: Listing, kind: str, root: Path, names: Sequence[str]) -> None:
    """Add what the side files among `names` say, for the layouts that have them."""
    if kind == "ck+":
        _label_ck_frames(listing, root, names)
    elif kind == "pointing04":
        _add_pointing_boxes(listing, root, set(names))


def _label_ck_frames(listing: Listing, root: Path, names: Sequence[str]) -> None:
    """Keep each labelled clip's first frame, which is neutral, and its last three, the peak."""
    emotions = {Path(name).name[:_CLIP]: name for name in names if name.endswith("_emotion.txt")}
    if not emotions:
        return
    clips = defaultdict(list)
    for row, name in enumerate(listing.names):
        clips[Path(name).name[:_CLIP]].append(row)
    labels = {}
    for clip in sorted(clips.keys() & emotions.keys()):
        (code,) = _last_numbers(root / emotions[clip], 1)
        if code not in range(len(CK_EMOTIONS)):
            raise InputError(f"{emotions[clip]} holds {code:g}, but CK+ numbers its emotions 0 to 7.")
        first, *rest = clips[clip]
        labels[first] = "neutral"
        labels |= dict.fromkeys(rest[-PEAK_FRAMES:], CK_EMOTIONS[int(code)])
    unused = len(listing.names) - len(labels)
    listing.notices.append(f"{unused:,} CK+ frames are unlabelled or mid-clip, and are not used.")
    listing.keep(list(labels))
    listing.add("expression", list(labels.values()), Origin("CK+'s emotion files"))

    landmarks = {Path(name).name[:_FRAME]: name for name in names if name.endswith("_landmarks.txt")}
    if landmarks:
        files = [landmarks.get(Path(name).name[:_FRAME]) for name in listing.names]
        eyes = [_eye_centres(root / file) if file else _UNKNOWN for file in files]
        _add_coordinates(listing, EYES, eyes)


def _eye_centres(path: Path) -> np.ndarray:
    points = _last_numbers(path, 2 * _LANDMARKS).reshape(_LANDMARKS, 2)
    return np.concatenate([points[_LEFT_EYE].mean(axis=0), points[_RIGHT_EYE].mean(axis=0)])


def _add_pointing_boxes(listing: Listing, root: Path, names: set[str]) -> None:
    files = [f"{name.rpartition('.')[0]}.txt" for name in listing.names]
    if not names.isdisjoint(files):
        _add_coordinates(listing, BOX, [_box(root / file) if file in names else _UNKNOWN for file in files])


def _box(path: Path) -> np.ndarray:
    centre_x, centre_y, width, height = _last_numbers(path, 4)
    return np.array([centre_x - width / 2, centre_y - height / 2, width, height])


def _add_coordinates(listing: Listing, columns: Sequence[str], rows: list[np.ndarray]) -> None:
    for name, values in zip(columns, np.reshape(rows, (-1, len(columns))).T, strict=True):
        listing.add(name, values.tolist(), Origin("the text files beside the images"))


def _last_numbers(path: Path, count: int) -> np.ndarray:
    try:
        return np.array(path.read_text(encoding="utf-8-sig").split()[-count:], float).reshape(count)
    except ValueError:
        raise InputError(f"{path} should end with {count} number(s); restore it from the data set.") from None
