"""FER2013: a CSV with each image's pixels inline."""

from pathlib import Path

import numpy as np

from jaxface.data.cache import Arrays, cached, stamp
from jaxface.data.columns import clean
from jaxface.data.faces import Faces
from jaxface.data.sheet import Sheet, read_sheet
from jaxface.spec.schema import Data

EMOTIONS = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
SIDE = 48


def read_fer2013(path: Path, spec: Data) -> Faces:
    arrays = cached(("fer2013", stamp([path]), spec.columns), lambda: _parse(read_sheet(path, spec.columns)))
    pixels = arrays.pop("pixels")
    columns = {name.removeprefix("column "): cells.tolist() for name, cells in arrays.items()}
    if "emotion" in columns:
        columns |= dict.fromkeys(("label", "expression"), columns["emotion"])
    return Faces.from_columns({"path": [f"row {row + 1}" for row in range(len(pixels))], **columns}, pixels, "fer2013")


def _parse(sheet: Sheet) -> Arrays:
    columns = {name: cells for name, cells in sheet.columns.items() if name != "pixels"}
    if "emotion" in columns:
        columns["emotion"] = [_emotion(sheet, row, cell) for row, cell in enumerate(columns["emotion"])]
    return {"pixels": _pixels(sheet), **{f"column {name}": np.array(cells) for name, cells in columns.items()}}


def _emotion(sheet: Sheet, row: int, cell: str) -> str:
    if (name := clean(cell).lower()) in EMOTIONS:
        return name
    try:
        return EMOTIONS[range(len(EMOTIONS)).index(float(name))]  # type: ignore[arg-type]
    except ValueError:
        raise sheet.fault(row, f"emotion = {cell!r}, but FER2013 numbers its emotions 0 to 6") from None


def _pixels(sheet: Sheet) -> np.ndarray:
    texts = [clean(text) if not text.isascii() else text for text in sheet.columns["pixels"]]

    def parse(rows: list[str]) -> np.ndarray:
        return np.loadtxt([row or "blank" for row in rows], np.uint8, comments=None).reshape(len(rows), SIDE, SIDE)

    try:
        return parse(texts)
    except ValueError:
        for row, text in enumerate(texts):
            try:
                parse([text])
            except ValueError:
                found = f"it has {len(text.split()):,} values"
                raise sheet.fault(row, f"pixels should be 2,304 whole numbers from 0 to 255; {found}") from None
        raise
