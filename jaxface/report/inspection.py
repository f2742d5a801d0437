"""`jaxface inspect`: what is in a data set, and what a model will see of it."""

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
from jaxface.report.terminal import print_sections
from jaxface.report.write import to_csv
from jaxface.results.folder import claim
from jaxface.transforms import lighting

_MOST_ROWS = 60
_MOST_CLASSES = 12
_MOST_NAMES = 30
_SHEET_COLUMNS = 10
_SHEET_ROWS = 8
_SHRUNK_HEIGHT = 64
_SEEN_BYTES = 2**28


def inspect_faces(spec: Data, view: View, light: str, out: Path | None) -> Path:
    """Print the counts and the audit, and return the folder of the contact sheet. Bad files are listed, not refused."""
    spec = spec.model_copy(update={"skip_bad": True})
    faces = select(open_source(spec), spec)
    label = default_label(faces, spec.first_label) or faces.main_label
    sizes = _sizes(faces)
    if view.height is None and sizes:
        (height, width), _ = sizes[0]
        if len(sizes) > 1 or height * width * len(faces) > _SEEN_BYTES:
            view = view._replace(height=_SHRUNK_HEIGHT, width=max(1, round(_SHRUNK_HEIGHT * width / height)))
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


def _sizes(faces: Faces) -> list[tuple[tuple[int, int], int]]:
    return faces.reader().sizes() if faces.has_images else []


def _facts(faces: Faces, sizes: list[tuple[tuple[int, int], int]]) -> list[str]:
    people = f"{len(set(faces.column('subject'))):,}" if "subject" in faces.table else "unknown"
    facts = [f"{faces.source}: {len(faces):,} images of {people} people, in the {faces.layout} layout."]
    if sizes:
        facts.append(f"Sizes, height × width: {some(f'{n:,} of {h}×{w}' for (h, w), n in sizes)}.")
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
        columns |= {f"{name} ": [str(pairs[person, name]) for person in people] for name in classes}
    return [
        Table(
            "people",
            f"The first {len(people)} of {len(totals):,} people." if len(totals) > len(people) else "",
            columns,
        )
    ]


def _listing(faces: Faces, missed: np.ndarray, copies: np.ndarray) -> bytes:
    paths = np.array(faces.column("path"))
    return to_csv(
        faces.table.assign(
            face_missed=missed, duplicate_of=np.where(copies == np.arange(len(paths)), "", paths[copies])
        )
    )


def _sheet(faces: Faces, label: str | None, images: np.ndarray, missed: np.ndarray, light: str) -> bytes:
    """An even sample of the images in order of class, after any in which no face was found."""
    names = np.array(faces.column(label) if label else [""] * len(faces))
    flagged = np.flatnonzero(missed)[:_SHEET_COLUMNS]
    rest = np.flatnonzero(~missed)
    rest = np.random.default_rng(0).permutation(rest)[: _SHEET_COLUMNS * _SHEET_ROWS - len(flagged)]
    rows = np.r_[flagged, rest[np.argsort(encode(names.tolist())[1][rest], kind="stable")]]
    titles = ["no face" if missed[row] else names[row] for row in rows]
    with style.applied():
        height = np.clip(1.15 * images.shape[1] / images.shape[2], 0.5, 2) * -(-len(rows) // _SHEET_COLUMNS) * 0.8
        figure, (ax,) = style.panels(1, height=height + 0.2, width=8)
        style.mosaic(ax, lighting.normalize(images[rows], light), _SHEET_COLUMNS, titles, vmin=0, vmax=255)
        caption = "Synthetic faces." if faces.layout == "demo" else ""
        return style.finish(figure, "contact-sheet", "", caption).png
