"""Tables with a row for each image: its path, its person, its labels and perhaps its eyes or box."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

from jaxface.base.errors import InputError, some
from jaxface.data.faces import Faces, Origin
from jaxface.data.labels.columns import COORDINATES
from jaxface.data.labels.names import clean
from jaxface.data.labels.roles import read_split_name
from jaxface.data.options import Data
from jaxface.data.sources import paths
from jaxface.data.sources.folder import FROM_PATTERN
from jaxface.data.sources.hierarchy import Hierarchy
from jaxface.data.sources.listing import Listing
from jaxface.data.sources.locate import locate
from jaxface.data.sources.patterns import from_pattern
from jaxface.data.sources.sheet import Sheet, read_sheet

# Such as 1,250, which could be either 1.25 or 1250.
_AMBIGUOUS_COMMA = re.compile(r"[1-9]\d?,\d{3}")
_LIKE_A_PATH = re.compile(r"/|\.png|\.jpg")


def list_manifests(manifests: Sequence[Path], spec: Data, tree_root: Path | None = None) -> Listing:
    """The rows of one table, or of several with the same columns, with what `data.pattern` adds.

    `tree_root` is the folder that the user named, if that was not the table itself.
    """
    parts = [_list_one(manifest, spec, tree_root) for manifest in manifests]
    listing, *others = parts
    roles = [table_role(manifest.relative_to(tree_root or manifest.parent).as_posix()) for manifest in manifests]
    if len(set(roles)) > 1 and all(roles) and "split" not in listing.columns:
        for part, role in zip(parts, roles, strict=True):
            part.add("split", [role] * len(part.names), Origin("the tables' paths"))
    for manifest, other in zip(manifests[1:], others, strict=True):
        if other.columns.keys() != listing.columns.keys():
            differing = sorted(other.columns.keys() ^ listing.columns.keys())
            raise InputError(f"{manifests[0]} and {manifest} do not both have the column {some(differing)}.")
        _append(listing, other)
    if others:
        listing.names = list(listing.paths)

    if spec.pattern:
        paths.add_fields(listing, from_pattern(spec.pattern), FROM_PATTERN, spec.first_label)
    paths.add_known_people(listing)
    return listing


def read_manifests(listing: Listing, spec: Data) -> Faces:
    """Finish what `list_manifests` began. A table of people or boxes alone takes its labels from class folders."""
    if not listing.label_columns:
        levels = paths.unexplained_levels(listing, Hierarchy(listing.paths))
        if len(levels) == 1 and not levels[0].is_storage:
            paths.add_folders(listing, "label", levels[0])
    paths.suggest_people(listing, spec.pattern)
    return listing.to_faces("manifest", spec.skip_bad)


def table_role(name: str) -> str | None:
    """The part of a split that a table's path names, as in `train/metadata.csv` and `test_labels.csv`."""
    for part in reversed(name.rpartition(".")[0].split("/")):
        if split_name := read_split_name(part):
            return split_name.role
    return None


def _list_one(manifest: Path, spec: Data, tree_root: Path | None) -> Listing:
    sheet = read_sheet(manifest, spec)
    if "path" not in sheet.columns:
        raise InputError(f"{manifest} has no column called path.")
    _check_quotes(sheet)
    blank = {row: "the path is blank" for row, name in enumerate(sheet.columns["path"]) if not name.strip()}
    sheet = sheet.without(blank, spec.skip_bad)
    sheet = sheet.without(_coordinate_faults(sheet), spec.skip_bad)

    names = [name.strip().replace("\\", "/") for name in sheet.columns["path"]]
    root = Path(spec.root) if spec.root else None
    files, notice = locate(names, manifest, root, tree_root)
    base = root or tree_root or manifest.parent
    listing = Listing(names=names, files=files, paths=[_below(file, f"{base}{os.sep}") for file in files])
    listing.skipped += sheet.skipped
    if notice:
        listing.notices.append(notice)
    for name, cells in sheet.columns.items():
        if name in COORDINATES:
            listing.add(name, [_pixels(cell) for cell in cells], sheet.origins[name])
        elif name != "path":
            listing.add(name, cells, sheet.origins[name])
    return listing


def _below(file: str, prefix: str) -> str:
    return file.removeprefix(prefix).replace(os.sep, "/").removeprefix("./")


def _append(listing: Listing, other: Listing) -> None:
    listing.names += other.names
    listing.files += other.files
    listing.paths += other.paths
    listing.skipped += other.skipped
    listing.notices += other.notices
    for name, values in other.columns.items():
        listing.columns[name] += values


def _check_quotes(sheet: Sheet) -> None:
    for column, cells in sheet.columns.items():
        for row, cell in enumerate(cells):
            if "\n" in cell and _LIKE_A_PATH.search(cell):
                raise sheet.fault(
                    row, f"a cell of {column} runs over other rows; look for a quote that is never closed"
                )


def _coordinate_faults(sheet: Sheet) -> dict[int, str]:
    faults = {}
    for column in COORDINATES:
        for row, cell in enumerate(map(clean, sheet.columns.get(column, ()))):
            if _AMBIGUOUS_COMMA.fullmatch(cell):
                raise sheet.fault(row, f"{column} = {cell} could have a decimal or a thousands comma; write it without")
            try:
                _pixels(cell)
            except ValueError:
                faults[row] = f"{column} = {cell!r} is not a number of pixels"
    return faults


def _pixels(cell: str) -> float:
    """A coordinate, which is NaN if the cell is blank."""
    return float(clean(cell).replace(",", ".").replace("−", "-") or math.nan)
