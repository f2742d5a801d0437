"""A folder of images → faces, by the layout that its names fit."""

import os
import re
from collections import defaultdict
from pathlib import Path

from jaxface.data import ckplus, pixels
from jaxface.data.columns import NOT_LABELS, ROLES
from jaxface.data.faces import Faces
from jaxface.data.layouts import LAYOUTS, Layout, from_pattern
from jaxface.data.tree import NOT_IMAGE, is_image
from jaxface.errors import InputError, listing, suggest
from jaxface.spec.schema import Data

Rows = dict[str, dict]

_FOLDERS = "folders"
_SAMPLE = 200


def read_folder(root: Path, names: list[str], spec: Data) -> Faces:
    """Read the files `names` below `root`."""
    candidates = [name for name in names if not NOT_IMAGE.search(name)]
    images = [name for name in candidates if is_image(root, name)]
    if not images:
        raise InputError(f"{spec.source} holds no images.{' It has:' + listing(names) if names else ''}")
    kind, layout = _choose(images, spec)
    bad = re.compile(layout.known_bad, re.IGNORECASE).search
    usable = [name for name in candidates if not bad(name)] if layout.pattern else images
    fields = layout.read(usable) if layout.pattern else [{} for _ in usable]
    rows: Rows = {name: row for name, row in zip(usable, fields, strict=True) if row is not None}
    if kind == "pattern":  # a pattern with no extension fits side files too
        rows = {name: rows[name] for name in images if name in rows}
    if not rows:
        raise _unrecognised(spec, images)

    notices = []
    considered = set(rows)
    if kind == "ck+" and any(name.endswith("_emotion.txt") for name in names):
        rows = ckplus.label_frames(root, names, rows)
        notices.append(f"{len(considered) - len(rows):,} CK+ frames are unlabelled or mid-clip, and are not used.")
    elif kind != "pattern":
        rows = _label_by_folder(rows)
    rows = _split_by_folder(rows)
    if kind != "pattern" and not any(field not in NOT_LABELS for row in rows.values() for field in row):
        raise _unrecognised(spec, images)

    misfits = [name for name in images if name not in considered and not bad(name)]
    faults = dict.fromkeys(misfits, f"its name does not fit the {kind} layout")
    faults |= {name: "it lies outside the class or split folders" for name, row in rows.items() if None in row.values()}
    faults |= screen({name: f"{root}/{name}" for name in rows if name not in faults}, faults, spec.skip_bad)
    columns, store = _merge_scales(root, {name: row for name, row in rows.items() if name not in faults})
    if "expression" in columns and kind not in ("cmu", "pattern"):
        columns.setdefault("label", columns["expression"])
    skipped = [f"{name}: a known glitch of this data set" for name in filter(bad, candidates)]
    skipped += [f"{name}: {reason}" for name, reason in faults.items()]
    return Faces.from_columns(columns, store, kind, notices=notices, skipped=tuple(skipped))


def screen(paths: dict[str, str], known: dict[str, str], skip: bool) -> dict[str, str]:
    """The faults of files, by name. Unless they may be skipped, they and the `known` ones are an error."""
    faults: dict[str, str] = {}
    for name, path in paths.items():
        try:
            faults |= {} if os.stat(path).st_size else {name: "the file is empty"}  # noqa: PTH116
        except OSError:
            faults[name] = "the file is missing"
    if skip or faults or known:  # otherwise a cut file shows when it is decoded, which saves doing so twice
        rest = [name for name in paths if name not in faults]
        faults |= {rest[i]: reason for i, reason in pixels.find_faults([paths[name] for name in rest]).items()}
    if (faults or known) and (not skip or len(faults) == len(paths)):
        raise pixels.refuse([f"{name}: {reason}" for name, reason in (known | faults).items()])
    return faults


def _choose(images: list[str], spec: Data) -> tuple[str, Layout]:
    if spec.pattern:
        return "pattern", from_pattern(spec.pattern)
    options = LAYOUTS | {_FOLDERS: Layout("")}
    if spec.layout:
        if spec.layout not in options:
            raise InputError(f"data.layout = {spec.layout!r} is unknown; {suggest(spec.layout, options)}")
        return spec.layout, options[spec.layout]
    sample = images[:: max(1, len(images) // _SAMPLE)]
    fitting = (name for name, layout in LAYOUTS.items() if layout.read(sample).count(None) <= len(sample) / 2)
    kind = next(fitting, _FOLDERS)
    return kind, options[kind]


def _label_by_folder(rows: Rows) -> Rows:
    """Add the top folder that tells images apart as `label`, unless the folders are people or scales."""
    folders = {name: [part for part in name.split("/")[:-1] if part.lower() not in ROLES] for name in rows}
    for depth in range(max(map(len, folders.values()))):
        labels = {name: parts[depth] if depth < len(parts) else None for name, parts in folders.items()}
        if len(set(labels.values()) - {None}) > 1:
            people = all(row.get("subject", "/").lower() in (labels[name] or "").lower() for name, row in rows.items())
            if people or "_scale" in next(iter(rows.values())):
                break
            return {name: row | {"label": labels[name]} for name, row in rows.items()}
    return rows


def _split_by_folder(rows: Rows) -> Rows:
    roles = {name: next(filter(None, map(ROLES.get, reversed(name.lower().split("/")[:-1]))), None) for name in rows}
    if "train" not in roles.values() or len(set(roles.values()) - {None}) < 2:
        return rows
    return {name: {"split": roles[name]} | row for name, row in rows.items()}


def _merge_scales(root: Path, rows: Rows) -> tuple[dict[str, list], list[tuple[str, ...]]]:
    shots = defaultdict(list)
    for name, row in rows.items():
        scale = row.pop("_scale", None)
        shots[name if scale is None else tuple(row.values())].append((-int(scale or 1), name))
    files = [[name for _, name in sorted(scales)] for scales in shots.values()]
    columns = {field: [rows[names[-1]][field] for names in files] for field in next(iter(rows.values()))}
    store = [tuple(f"{root}/{name}" for name in names) for names in files]
    return {"path": [names[-1] for names in files], **columns}, store


def _unrecognised(spec: Data, images: list[str]) -> InputError:
    cause = (
        f"no name fits data.pattern = {spec.pattern!r}" if spec.pattern else "its layout is not one that jaxface knows"
    )
    return InputError(
        f"cannot label the images in {spec.source}: {cause}. Some of its names:"
        f"{listing(images[:: max(1, len(images) // 5)][:5])}\n"
        'Say how they are built, such as pattern = "{subject}_{label}_*.png" under [data] for anna_happy_01.png, '
        'or "{subject}/{label}/*" for folders. A folder for each class, or a CSV manifest, works too.'
    )
