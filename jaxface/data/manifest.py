"""A CSV with a row per image: its path, its person, its labels and perhaps its eyes or box."""

import math
import re
import unicodedata
from pathlib import Path

from jaxface.data.columns import BOX, EYES, clean
from jaxface.data.faces import Faces
from jaxface.data.folder import screen
from jaxface.data.sheet import Sheet, read_sheet
from jaxface.spec.schema import Data


def read_manifest(path: Path, spec: Data) -> Faces:
    sheet = read_sheet(path, spec.columns)
    names = [name.strip().replace("\\", "/") for name in sheet.columns["path"]]
    for row, name in enumerate(names):
        if not name:
            raise sheet.fault(row, "the path is blank; fill it in, or delete the row")
    for column, cells in sheet.columns.items():
        for row in (
            row for row, cell in enumerate(cells) if "\n" in cell and any(s in cell for s in ("/", ".png", ".jpg"))
        ):
            raise sheet.fault(row, f"a cell of {column} runs over other rows; look for a quote that is never closed")
    folder = sheet.path.resolve().parent
    paths = {name: _locate(folder, name) for name in names}
    faults = screen(paths, {}, spec.skip_bad)
    columns = sheet.columns | {"path": names}
    columns |= {name: _numbers(sheet, name) for name in (*EYES, *BOX) if name in columns}  # type: ignore[misc]
    rows = [row for row, name in enumerate(names) if name not in faults]
    return Faces.from_columns(
        {name: [cells[row] for row in rows] for name, cells in columns.items()},
        [(paths[names[row]],) for row in rows],
        "manifest",
        skipped=tuple(f"{name}: {reason}" for name, reason in faults.items()),
    )


def _locate(folder: Path, name: str) -> str:
    """The file for a name, whose accents macOS may have stored apart from their letters."""
    if name.isascii():
        return str(folder / name)
    paths = [folder / form for form in (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))]
    return str(next(filter(Path.exists, paths), paths[0]))


def _numbers(sheet: Sheet, column: str) -> list[float]:
    numbers = []
    for row, cell in enumerate(map(clean, sheet.columns[column])):
        if re.fullmatch(r"[1-9]\d?,\d{3}", cell):
            raise sheet.fault(row, f"{column} = {cell} could have a decimal or a thousands comma; write it without")
        try:
            numbers.append(float(cell.replace(",", ".").replace("−", "-")) if cell else math.nan)
        except ValueError:
            raise sheet.fault(row, f"{column} = {cell!r} is not a number of pixels") from None
    return numbers
