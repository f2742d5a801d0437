"""FER2013: a CSV with each image's pixels inline."""

from pathlib import Path

import numpy as np

from jaxface.data.faces import Faces, Origin
from jaxface.data.labels.names import as_number, clean
from jaxface.data.options import Data
from jaxface.data.sources.sheet import read_sheet
from jaxface.data.storage.cache import Arrays, cached, stamp

EMOTIONS = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
SIDE = 48


def read_fer2013(path: Path, spec: Data) -> Faces:
    arrays = cached(
        ("fer2013", stamp([path]), spec.columns, spec.first_label, spec.skip_bad), lambda: _parse(path, spec)
    )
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
        cells = sheet.columns["emotion"]
        names = {cell: _emotion(cell) for cell in set(cells)}
        sheet.columns["emotion"] = [names[cell] or cell for cell in cells]
        template = "emotion = {!r}, but FER2013 numbers its emotions 0 to 6"
        unknown = {row: template.format(cell[:20]) for row, cell in enumerate(cells) if not names[cell]}
        sheet = sheet.without(unknown, spec.skip_bad)
    try:
        pixels = _pixels(sheet.columns["pixels"])
    except ValueError:
        faults = {row: fault for row, text in enumerate(sheet.columns["pixels"]) if (fault := _pixel_fault(text))}
        sheet = sheet.without(faults, spec.skip_bad)
        pixels = _pixels(sheet.columns["pixels"])
    others = [name for name in sheet.columns if name != "pixels"]
    return {
        "pixels": pixels,
        "columns": np.array(others),
        "origins": np.array([sheet.origins[name] for name in others]),
        "skipped": np.array(sheet.skipped, str),
        **{f"column {name}": np.array(sheet.columns[name]) for name in others},
    }


def _emotion(cell: str) -> str | None:
    if (name := clean(cell).lower()) in EMOTIONS:
        return name
    number = as_number(name)
    return EMOTIONS[int(number)] if number is not None and number in range(len(EMOTIONS)) else None


def _pixels(texts: list[str]) -> np.ndarray:
    # `loadtxt` would pass over a blank row, so it gets a word that is no number.
    rows = [(text if text.isascii() else clean(text)).strip() or "blank" for text in texts]
    return np.loadtxt(rows, np.uint8, comments=None).reshape(len(rows), SIDE, SIDE)


def _pixel_fault(text: str) -> str | None:
    try:
        _pixels([text])
    except ValueError:
        return f"pixels should be 2,304 whole numbers from 0 to 255; it has {len(text.split()):,} values"
    return None
