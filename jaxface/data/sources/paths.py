"""Columns that images' paths give: by a pattern, by a known layout, or by their folders."""

import itertools

from jaxface.base.errors import Choice, InputError
from jaxface.data.faces import Origin
from jaxface.data.labels import people
from jaxface.data.labels.columns import COORDINATES, determines, same_groups
from jaxface.data.labels.names import spelling_key
from jaxface.data.sources.hierarchy import Hierarchy, Level
from jaxface.data.sources.layouts import LAYOUTS, Layout, recognise
from jaxface.data.sources.listing import Listing

FROM_FOLDERS = Origin("the folders' names")


def add_fields(listing: Listing, layout: Layout, origin: Origin, label: str | None) -> None:
    """Add a column for each field of a layout, and reject the paths that do not fit it."""
    rows = layout.read(listing.paths)
    listing.reject({row: f"its name does not fit {origin.place}" for row, fields in enumerate(rows) if fields is None})
    fitting = [fields for fields in rows if fields is not None]
    columns = {}
    for field in layout.fields:
        columns[field] = [fields[field] for fields in fitting]
    person = people.obvious_column(columns, label)
    for field, values in columns.items():
        name = "subject" if field == person else field
        if name in listing.columns:
            _check_agreement(listing, name, values, origin)
        else:
            listing.add(name, values, origin._replace(alias=field))


def add_known_people(listing: Listing) -> None:
    """Name the people where nothing else does, and every file is named as in a known data set."""
    if "subject" in listing.columns:
        return
    kind = recognise(listing.paths)
    if kind is None or kind == "orl":  # Folders called s1, s2, … are too common to be taken for people.
        return
    rows = LAYOUTS[kind].read(listing.paths)
    if None not in rows:
        listing.add("subject", [fields["subject"] for fields in rows if fields], layout_origin(kind))


def layout_origin(kind: str) -> Origin:
    return Origin(f"the {kind} layout of the file names")


def add_folders(listing: Listing, column: str, level: Level) -> None:
    listing.add(column, level.folders, FROM_FOLDERS)
    listing.reject({row: "it lies outside the class folders" for row, name in enumerate(level.folders) if not name})


def add_split(listing: Listing) -> None:
    """Add the split that folders such as `train/` and `test/` make."""
    roles = Hierarchy(listing.paths).roles
    if roles and "split" not in listing.columns:
        listing.add("split", roles, FROM_FOLDERS)
        listing.reject({row: "it lies outside the split folders" for row, role in enumerate(roles) if not role})


def unexplained_levels(listing: Listing, hierarchy: Hierarchy) -> list[Level]:
    """The levels of folders that say something that no column does."""
    columns = [values for name, values in listing.columns.items() if name not in ("subject", *COORDINATES)]
    unexplained = []
    for level in hierarchy.levels:
        repeats_a_column = any(same_groups(level.folders, values) for values in columns)
        if not repeats_a_column and not follows_people(listing, level):
            unexplained.append(level)
    return unexplained


def follows_people(listing: Listing, level: Level) -> bool:
    """Whether the folders are those of the known people, or of their sessions and clips."""
    subjects = listing.columns.get("subject")
    if subjects is None:
        return False
    if listing.label_columns and len(set(subjects)) > 1 and determines(level.folders, subjects):
        return True
    for folder, subject, path in zip(level.folders, subjects, listing.paths, strict=True):
        is_numbered_in_name = folder.isdigit() and f"_{folder}_" in path.rpartition("/")[2]
        if not is_numbered_in_name and subject.casefold() not in folder.casefold():
            return False
    return True


def suggest_people(listing: Listing, pattern: str | None) -> None:
    """Note each level of folders that could name the people, if they are unknown."""
    if "subject" in listing.columns:
        return
    hierarchy = Hierarchy(listing.paths)
    label_levels = {}
    if pattern or listing.origins.get("label") == FROM_FOLDERS:  # the new pattern must give these labels too
        for name, level in itertools.product(listing.label_columns, hierarchy.levels):
            if level.folders == listing.columns[name]:
                label_levels[name] = level
    for level in unexplained_levels(listing, hierarchy):
        if not level.is_storage and people.could_name_people("", level.folders):
            folders = hierarchy.pattern(label_levels | {"subject": level}).removesuffix("*")
            file_name = (pattern or "*").rpartition("/")[2]
            keys = {"data.pattern": folders + file_name}
            listing.possible_people.append(Choice(f"The folders {level.examples()} are people", keys))


def _check_agreement(listing: Listing, column: str, values: list[str], origin: Origin) -> None:
    is_person = column == "subject"
    for name, listed, read in zip(listing.names, listing.columns[column], values, strict=True):
        if spelling_key(str(listed), is_person) != spelling_key(read, is_person):
            raise InputError(
                f"{listing.origins[column].place} gives {name} the {column} {listed!r}, but {origin.place} gives "
                f"{read!r}; put * in place of {{{column}}} in the pattern, or drop the column."
            )
