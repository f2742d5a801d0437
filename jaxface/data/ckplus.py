"""CK+ keeps a clip's label and each frame's landmarks in text files beside the frames."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from jaxface.data.columns import EYES
from jaxface.errors import InputError

EMOTIONS = ("neutral", "anger", "contempt", "disgust", "fear", "happy", "sadness", "surprise")
PEAK_FRAMES = 3
_CLIP, _FRAME = len("S005_001"), len("S005_001_00000011")


def label_frames(root: Path, names: list[str], rows: dict[str, dict]) -> dict[str, dict]:
    """Keep each labelled clip's first frame, which is neutral, and its last three, the peak."""
    emotions = {Path(name).name[:_CLIP]: name for name in names if name.endswith("_emotion.txt")}
    landmarks = {Path(name).name[:_FRAME]: name for name in names if name.endswith("_landmarks.txt")}
    clips = defaultdict(list)
    for name in rows:
        clips[Path(name).name[:_CLIP]].append(name)
    labelled = {}
    for clip in sorted(clips.keys() & emotions.keys()):
        first, *rest = clips[clip]
        code = _numbers(root / emotions[clip], 1)[0]
        if code not in range(len(EMOTIONS)):
            raise InputError(f"{emotions[clip]} holds {code:g}, but CK+ numbers its emotions 0 to 7.")
        for name, label in {first: "neutral", **dict.fromkeys(rest[-PEAK_FRAMES:], EMOTIONS[int(code)])}.items():
            labelled[name] = rows[name] | {"expression": label}
            if landmarks:
                points = landmarks.get(Path(name).name[:_FRAME])
                labelled[name] |= dict(zip(EYES, _eyes(root / points) if points else [np.nan] * 4, strict=True))
    return labelled


def _eyes(path: Path) -> np.ndarray:
    return _numbers(path, 2 * 68).reshape(68, 2)[36:48].reshape(2, 6, 2).mean(axis=1).ravel()


def _numbers(path: Path, count: int) -> np.ndarray:
    try:
        return np.array(path.read_text(encoding="utf-8-sig").split(), float).reshape(count)
    except ValueError:
        raise InputError(f"{path} should hold {count} number(s); restore it from your copy of CK+.") from None
