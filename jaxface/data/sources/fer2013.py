"""FER2013: a CSV with each image's pixels inline."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxface.data.faces import Faces, Origin
from jaxface.data.labels.names import as_number, clean
from jaxface.data.options import Data
from jaxface.data.sources.sheet import Sheet, read_sheet
from jaxface.data.storage.cache import Arrays, cached, stamp

EMOTIONS = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
SIDE = 48
_MOST_CHARACTERS_SHOWN = 20


def read_fer2013(path: Path, spec: Data) -> Faces:
    """The faces of a table with a column `pixels`. Parsing is slow, so its result is cached."""
    key = ("fer2013", stamp([path]), spec.columns, spec.first_label, spec.skip_bad)
    arrays = cached(key, lambda: _parse(path, spec))
    pixels = arrays["pixels"]
    columns = {name: arrays[f"column {name}"].tolist() for name in arrays["columns"].tolist()}
    origins = {name: Origin(*origin) for name, origin in zip(columns, arrays["origins"].tolist(), strict=True)}
    if "emotion" in columns:
        columns |= dict.fromkeys(("label", "expression"), columns["emotion"])
        origins |= dict.fromkeys(("label", "expression"), origins["emotion"])
    return Faces.from_columns(
        {"path": [f"row {row + 1}" for row in range(len(pixels))], **columns},
        pixels,
        "fer2013",
        origins=origins,
        skipped=tuple(arrays["skipped"].tolist()),
    )


def _parse(path: Path, spec: Data) -> Arrays:
    sheet = read_sheet(path, spec)
    if "emotion" in sheet.columns:
        sheet = _with_emotion_names(sheet, spec.skip_bad)
    try:
        pixels = _pixels(sheet.columns["pixels"])
    except ValueError:
        sheet = sheet.without(_pixel_faults(sheet.columns["pixels"]), spec.skip_bad)
        pixels = _pixels(sheet.columns["pixels"])
    others = [name for name in sheet.columns if name != "pixels"]
    return {
        "pixels": pixels,
        "columns": np.array(others),
        "origins": np.array([sheet.origins[name] for name in others]),
        "skipped": np.array(sheet.skipped, str),
        **{f"column {name}": np.array(sheet.columns[name]) for name in others},
    }


def _with_emotion_names(sheet: Sheet, skip_bad: bool) -> Sheet:
    cells = sheet.columns["emotion"]
    names = {cell: _emotion(cell) for cell in set(cells)}
    faults = {}
    for row, cell in enumerate(cells):
        if names[cell] is None:
            faults[row] = f"emotion = {cell[:_MOST_CHARACTERS_SHOWN]!r}, but FER2013 numbers its emotions 0 to 6"
    columns = sheet.columns | {"emotion": [names[cell] or cell for cell in cells]}
    return replace(sheet, columns=columns).without(faults, skip_bad)


def _emotion(cell: str) -> str | None:
    """The emotion that a cell gives by name or by number, if it does."""
    name = clean(cell).lower()
    if name in EMOTIONS:
        return name
    number = as_number(name)
    if number is None or number not in range(len(EMOTIONS)):
        return None
    return EMOTIONS[int(number)]


def _pixels(texts: list[str]) -> np.ndarray:
    """Uint8 (image, SIDE, SIDE), or a ValueError if any text is not one image."""
    rows = []
    for text in texts:
        numbers = text if text.isascii() else clean(text)
        # `loadtxt` would pass over a blank row, so it gets a word that is no number.
        rows.append(numbers.strip() or "blank")
    return np.loadtxt(rows, np.uint8, comments=None).reshape(len(rows), SIDE, SIDE)


def _pixel_faults(texts: list[str]) -> dict[int, str]:
    faults = {}
    for row, text in enumerate(texts):
        try:
            _pixels([text])
        except ValueError:
            count = len(text.split())
            faults[row] = f"pixels should be {SIDE**2:,} whole numbers from 0 to 255; it has {count:,} values"
    return faults
