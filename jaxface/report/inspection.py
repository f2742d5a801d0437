"""`jaxface inspect`: what is in a data set, and what a model will see of it."""

import math
from collections import Counter
from pathlib import Path

import numpy as np

from jaxface.base.errors import key_line, some
from jaxface.data import audit
from jaxface.data.faces import Faces
from jaxface.data.labels.columns import BOX, EYES
from jaxface.data.labels.names import encode, in_order
from jaxface.data.options import Data, View
from jaxface.data.selection import default_label, select
from jaxface.data.sources.opening import open_source
from jaxface.report.document import Section, Table
from jaxface.report.figures import style
from jaxface.report.printing import print_sections
from jaxface.report.write import to_csv
from jaxface.results.folder import claim
from jaxface.transforms import lighting

_MOST_ROWS = 60
_MOST_CLASSES = 12
_MOST_NAMES = 30
_SHEET_COLUMNS = 10
_SHEET_ROWS = 8
_SHEET_INCHES = 8
# A tile and its title are so many times as high as the tile.
_TITLE_ALLOWANCE = 1.15
# Images of mixed sizes, or with more pixels in all than `_SEEN_BYTES`, are shrunk to this height.
_SHRUNK_HEIGHT = 64
_SEEN_BYTES = 2**28

# Each (height, width) and how many images have it, the commonest first.
Sizes = list[tuple[tuple[int, int], int]]


def inspect_faces(spec: Data, view: View, light: str, out: Path | None) -> Path:
    """Print the counts and the audit, and return the folder of the contact sheet. Bad files are listed, not refused."""
    spec = spec.model_copy(update={"skip_bad": True})
    faces = select(open_source(spec), spec)
    label = default_label(faces, spec.first_label) or faces.main_label
    sizes = faces.reader().sizes() if faces.has_images else []
    view = _affordable(view, sizes, len(faces))
    examined = audit.examine(faces, label, [view], skip_bad=True)
    faces = examined.faces
    seen = examined.seen[view]
    copies = examined.copies

    findings = audit.findings(examined, label) + [f"Skipped {name}" for name in faces.skipped[:_MOST_ROWS]]
    for choice in audit.possible_people(faces, [label] if label else []):
        lines = "; ".join(key_line(key, value) for key, value in choice.keys.items())
        findings.append(f"A run will ask who is pictured. {choice.meaning}: {lines}")
    if (copies == np.arange(len(copies))).all():
        findings.append("No duplicates.")

    out = out or Path("reports", f"inspect-{Path(faces.source).name.split('.')[0]}")
    with claim(out) as folder:
        folder.write("images.csv", _listing(faces, seen.missed, copies))
        if faces.has_images:
            folder.write("contact-sheet.png", _sheet(faces, label, seen.pixels, seen.missed, light))
    print_sections([Section("", _facts(faces, sizes)), Section("", tables=_people(faces, label), items=findings)])
    return out / ("contact-sheet.png" if faces.has_images else "images.csv")


def _affordable(view: View, sizes: Sizes, images: int) -> View:
    """The view, with a size of its own if none was asked for and the images cannot be held as they are."""
    if view.height is not None or not sizes:
        return view
    (height, width), _ = sizes[0]
    if len(sizes) == 1 and height * width * images <= _SEEN_BYTES:
        return view
    return view._replace(height=_SHRUNK_HEIGHT, width=max(1, round(_SHRUNK_HEIGHT * width / height)))


def _facts(faces: Faces, sizes: Sizes) -> list[str]:
    people = f"{len(set(faces.column('subject'))):,}" if "subject" in faces.table else "unknown"
    facts = [f"{faces.source}: {len(faces):,} images of {people} people, in the {faces.layout} layout."]
    if sizes:
        counts = [f"{count:,} of {height}×{width}" for (height, width), count in sizes]
        facts.append(f"Sizes, height × width: {some(counts)}.")
    if "subject" in faces.table:
        facts.append(f"The people come from {faces.origin('subject').place}.")
    for name in (*faces.label_columns, "split"):
        if name in faces.table:
            facts.append(f"{name}, from {faces.origin(name).place}: {audit.class_counts(faces, name, _MOST_NAMES)}.")
    for kind, columns, crop in (("Boxes", BOX, "box"), ("Eye centres", EYES, "eyes")):
        if set(columns) <= set(faces.table):
            known = faces.table[list(columns)].notna().all(axis=1).sum()
            facts.append(f'{kind} are given for {known:,} images; image.crop = "{crop}" uses them.')
    return facts


def _people(faces: Faces, label: str | None) -> list[Table]:
    if "subject" not in faces.table:
        return []
    subjects = faces.column("subject")
    totals = Counter(subjects)
    people = in_order(subjects)[:_MOST_ROWS]
    columns = {"subject": people, "images": [str(totals[person]) for person in people]}
    if label and len(classes := in_order(faces.column(label))) <= _MOST_CLASSES:
        pairs = Counter(zip(subjects, faces.column(label), strict=True))
        for name in classes:
            # The space keeps a class that is called "subject" or "images" from replacing that column.
            columns[f"{name} "] = [str(pairs[person, name]) for person in people]
    caption = f"The first {len(people)} of {len(totals):,} people." if len(totals) > len(people) else ""
    return [Table("people", caption, columns)]


def _listing(faces: Faces, missed: np.ndarray, copies: np.ndarray) -> bytes:
    paths = np.array(faces.column("path"))
    is_original = copies == np.arange(len(paths))
    duplicate_of = np.where(is_original, "", paths[copies])
    return to_csv(faces.table.assign(face_missed=missed, duplicate_of=duplicate_of))


def _sheet(faces: Faces, label: str | None, images: np.ndarray, missed: np.ndarray, light: str) -> bytes:
    """A random sample of the images in order of class, after any in which no face was found."""
    names = np.array(faces.column(label) if label else [""] * len(faces))
    flagged = np.flatnonzero(missed)[:_SHEET_COLUMNS]
    room = _SHEET_COLUMNS * _SHEET_ROWS - len(flagged)
    sample = np.random.default_rng(0).permutation(np.flatnonzero(~missed))[:room]
    _, classes = encode(names.tolist())
    by_class = sample[np.argsort(classes[sample], kind="stable")]
    rows = np.concatenate([flagged, by_class])
    titles = ["no face" if missed[row] else names[row] for row in rows]

    aspect = np.clip(_TITLE_ALLOWANCE * images.shape[1] / images.shape[2], 0.5, 2)
    tile_inches = _SHEET_INCHES / _SHEET_COLUMNS
    height = aspect * math.ceil(len(rows) / _SHEET_COLUMNS) * tile_inches
    with style.applied():
        figure, (ax,) = style.panels(1, height=height + style.MARGIN, width=_SHEET_INCHES)
        style.mosaic(ax, lighting.normalize(images[rows], light), _SHEET_COLUMNS, titles, vmin=0, vmax=255)
        caption = "Synthetic faces." if faces.layout == "demo" else ""
        return style.finish(figure, "contact-sheet", "", caption).png
