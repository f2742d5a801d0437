"""A folder of images → faces, labelled by their paths alone."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from jaxface.base.errors import InputError, suggest
from jaxface.base.errors import listing as one_to_a_line
from jaxface.data.faces import Faces, Origin
from jaxface.data.labels.columns import same_groups
from jaxface.data.options import Data
from jaxface.data.sources import paths, side_files
from jaxface.data.sources.hierarchy import Hierarchy
from jaxface.data.sources.layouts import LAYOUTS, recognise
from jaxface.data.sources.listing import Listing
from jaxface.data.sources.patterns import from_pattern
from jaxface.data.storage import tree

CLASS_FOLDERS = "folders"
PATTERN = "pattern"
FROM_PATTERN = Origin("data.pattern")
_MARKED_BAD = r"\.bad$"
_EXAMPLES = 5


@dataclass(frozen=True)
class Folder:
    """The files `names` below `root`. `title` is what the user calls the folder or its archive."""

    root: Path
    names: list[str]
    title: str

    @cached_property
    def images(self) -> list[str]:
        return [name for name in self.names if not name.lower().endswith(".bad") and tree.is_image(self.root, name)]


def choose_layout(folder: Folder, spec: Data) -> str:
    """`PATTERN`, `CLASS_FOLDERS` or the name of a known layout."""
    if spec.pattern:
        return PATTERN
    if not spec.layout:
        return recognise(folder.images) or CLASS_FOLDERS
    options = [*LAYOUTS, CLASS_FOLDERS]
    if spec.layout not in options:
        raise InputError(f"data.layout = {spec.layout!r} is unknown; {suggest(spec.layout, options)}")
    return spec.layout


def list_images(folder: Folder, kind: str, spec: Data) -> Listing:
    """The images with what their names and split folders say, but with no class from their other folders."""
    layout = LAYOUTS.get(kind)
    not_faces = _MARKED_BAD
    others = sorted(name for name in set(folder.names) - set(folder.images) if not tree.NOT_IMAGE.search(name))
    damaged = []
    if layout:
        not_faces += f"|{layout.not_faces}"
        # An empty or cut file with no extension is no image by its content, yet its name may show that it should be.
        damaged = [name for name, fields in zip(others, layout.read(others), strict=True) if fields]
    is_not_face = re.compile(not_faces, re.IGNORECASE).search
    names = sorted(name for name in (*folder.images, *damaged) if not is_not_face(name))

    listing = Listing(names=names, files=[f"{folder.root}/{name}" for name in names], paths=names)
    left_out = [name for name in (*folder.images, *others) if is_not_face(name)]
    listing.skipped += [f"{name}: marked as bad, or known not to belong to this data set" for name in left_out]
    if spec.pattern:
        paths.add_fields(listing, from_pattern(spec.pattern), FROM_PATTERN, spec.first_label)
        paths.add_known_people(listing)
    elif layout:
        paths.add_fields(listing, layout, paths.layout_origin(kind), spec.first_label)
    if not listing.names:
        raise unrecognised(folder, spec)
    side_files.add_columns(listing, kind, folder.root, folder.names)
    paths.add_split(listing)
    return listing


def read_folder(listing: Listing, kind: str, spec: Data) -> Faces:
    """Finish what `list_images` began. Where the names give no label, the top level of folders does."""
    hierarchy = Hierarchy(listing.paths)
    levels = paths.unexplained_levels(listing, hierarchy)
    if not listing.label_columns and levels:
        paths.add_folders(listing, "label", levels[0])
    elif kind not in (PATTERN, "cmu"):
        _name_main_label(listing, hierarchy)
    paths.suggest_people(listing, spec.pattern)
    return listing.to_faces(kind, spec.skip_bad)


def unrecognised(folder: Folder, spec: Data) -> InputError:
    """The error for a folder that has no reading at all."""
    cause = "its layout is not one that jaxface knows"
    if spec.pattern:
        cause = f"no name fits data.pattern = {spec.pattern!r}"
    step = max(1, len(folder.images) // _EXAMPLES)
    examples = folder.images[::step][:_EXAMPLES]
    return InputError(
        f"cannot label the images in {folder.title}: {cause}. Some of its names:{one_to_a_line(examples)}\n"
        'Say how they are built, such as pattern = "{subject}_{label}_{#}.png" under [data] for anna_happy_01.png, '
        'or "{subject}/{label}/*" for folders. A folder for each class, or a CSV manifest, works too.'
    )


def _name_main_label(listing: Listing, hierarchy: Hierarchy) -> None:
    """A known layout's `label` is what its folders agree with, or its expression.

    Folders that sort the images in some other way become the column `folder`, and the user chooses.
    """
    for level in hierarchy.levels:
        agrees = any(same_groups(level.folders, listing.columns[name]) for name in listing.label_columns)
        if agrees and not paths.follows_people(listing, level):
            paths.add_folders(listing, "label", level)
            return
    levels = [level for level in paths.unexplained_levels(listing, hierarchy) if not level.is_storage]
    if levels:
        listing.add("folder", levels[0].folders, paths.FROM_FOLDERS)
    elif "expression" in listing.columns:
        listing.add("label", listing.columns["expression"], listing.origins["expression"])
