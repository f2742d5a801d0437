"""A CSV with a row per image: a manifest of paths, or FER2013 with its pixels inline."""

import math
import os
import re
import unicodedata
from pathlib import Path

import numpy as np

from jaxface.data.cache import cached, stamp
from jaxface.data.columns import BOX, EYES, clean
from jaxface.data.faces import Faces
from jaxface.data.folder import screen
from jaxface.data.sheet import Sheet, read_sheet
from jaxface.spec.schema import Data

FER_EMOTIONS = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
FER_SIDE = 48


def read_csv(path: Path, spec: Data) -> Faces:
    sheet = read_sheet(path, spec.columns)
    return _manifest(sheet, spec.skip_bad) if "path" in sheet.columns else _fer2013(sheet)


def _manifest(sheet: Sheet, skip_bad: bool) -> Faces:
    names = [name.strip().replace("\\", "/") for name in sheet.columns["path"]]
    for row, name in enumerate(names):
        if not name:
            raise sheet.fault(row, "the path is blank; fill it in, or delete the row")
    for column, cells in sheet.columns.items():
        for row in (
            row
            for row, cell in enumerate(cells)
            if "\n" in cell and any(s in cell for s in ("/", ".png", ".jpg"))
        ):
            raise sheet.fault(
                row, f"a cell of {column} runs over other rows; look for a quote that is never closed"
            )
    folder = str(sheet.path.resolve().parent)
    paths = {name: _locate(folder, name) for name in names}
    faults = screen(paths, {}, skip_bad)
    columns = sheet.columns | {"path": names}
    columns |= {name: _numbers(sheet, name) for name in (*EYES, *BOX) if name in columns}  # type: ignore[misc]
    rows = [row for row, name in enumerate(names) if name not in faults]
    return Faces.from_columns(
        {name: [cells[row] for row in rows] for name, cells in columns.items()},
        [(paths[names[row]],) for row in rows],
        "manifest",
        skipped=tuple(f"{name}: {reason}" for name, reason in faults.items()),
    )


def _locate(folder: str, name: str) -> str:
    """The file for a name, whose accents macOS may have stored apart from their letters."""
    paths = [
        os.path.join(folder, form)
        for form in (name, *(unicodedata.normalize(f, name) for f in ("NFC", "NFD")))
    ]  # type: ignore[arg-type]  # noqa: PTH118
    return paths[0] if name.isascii() else next(filter(os.path.exists, paths), paths[0])


def _numbers(sheet: Sheet, column: str) -> list[float]:
    numbers = []
    for row, cell in enumerate(map(clean, sheet.columns[column])):
        if re.fullmatch(r"[1-9]\d?,\d{3}", cell):
            raise sheet.fault(
                row, f"{column} = {cell} could have a decimal or a thousands comma; write it without"
            )
        try:
            numbers.append(float(cell.replace(",", ".").replace("−", "-")) if cell else math.nan)
        except ValueError:
            raise sheet.fault(row, f"{column} = {cell!r} is not a number of pixels") from None
    return numbers


def _fer2013(sheet: Sheet) -> Faces:
    columns = dict(sheet.columns)
    texts = columns.pop("pixels")
    pixels = cached(
        ("fer2013", stamp([sheet.path.resolve()])), lambda: {"pixels": _fer_pixels(sheet, texts)}
    )["pixels"]
    if "emotion" in columns:
        names = {
            form.format(code): name for code, name in enumerate(FER_EMOTIONS) for form in ("{}", "{}.0", name)
        }
        cells = [clean(cell).lower() for cell in columns.pop("emotion")]
        for row in (row for row, cell in enumerate(cells) if cell not in names):
            raise sheet.fault(row, f"emotion = {cells[row]!r}, but FER2013 numbers its emotions 0 to 6")
        columns |= dict.fromkeys(("label", "expression", "emotion"), [names[cell] for cell in cells])
    return Faces.from_columns(
        {"path": [f"row {row + 1}" for row in range(len(texts))], **columns}, pixels, "fer2013"
    )


def _fer_pixels(sheet: Sheet, texts: list[str]) -> np.ndarray:
    def parse(rows: list[str]) -> np.ndarray:
        return np.loadtxt([row or "blank" for row in rows], np.uint8, comments=None).reshape(
            len(rows), FER_SIDE, FER_SIDE
        )

    try:
        return parse(texts)
    except ValueError:
        for row, text in enumerate(texts):
            try:
                parse([text])
            except ValueError:
                found = f"it has {len(text.split()):,} values"
                raise sheet.fault(
                    row, f"pixels should be 2,304 whole numbers from 0 to 255; {found}"
                ) from None
        raise
