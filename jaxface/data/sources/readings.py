"""The one step that decides how a folder is read.

It lists every way in which the folder's paths and files could give the labels. One sound reading is taken.
Anything else is a question for the user, with the key that picks each answer.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from jaxface.base.errors import Choice, InputError, ask, key_line, some, suggest
from jaxface.data.faces import Faces
from jaxface.data.labels import people
from jaxface.data.labels.columns import NOT_LABELS, column_name, same_groups
from jaxface.data.labels.names import spelling_key
from jaxface.data.options import Data
from jaxface.data.sources import paths, table_formats
from jaxface.data.sources.fer2013 import read_fer2013
from jaxface.data.sources.folder import (
    CLASS_FOLDERS,
    PATTERN,
    Folder,
    choose_layout,
    list_images,
    read_folder,
    unrecognised,
)
from jaxface.data.sources.hierarchy import Hierarchy, Level
from jaxface.data.sources.label_files import find_label_files
from jaxface.data.sources.layouts import LAYOUTS, SCALE, recognise
from jaxface.data.sources.listing import Listing
from jaxface.data.sources.manifest import list_manifests, read_manifests
from jaxface.data.sources.patterns import from_pattern

_MOST_LEVELS = 3


class Reading(NamedTuple):
    """One way to read a folder. Without `read`, it is too doubtful to be taken unasked."""

    choice: Choice
    read: Callable[[], Faces] | None = None


class _Table(NamedTuple):
    """Label files that belong together, with their rows or else the reason why they cannot be read.

    A table that holds its own pixels, as FER2013 does, has neither.
    """

    names: Sequence[str]
    listing: Listing | None = None
    error: InputError | None = None

    @property
    def keys(self) -> dict[str, object]:
        """The key that chooses this table."""
        if len(self.names) == 1:
            return {"data.manifest": self.names[0]}
        return {"data.manifest": list(self.names)}


def read_tree(folder: Folder, spec: Data) -> Faces:
    """The faces under the only sound reading of a folder."""
    readings = list_readings(folder, spec)
    if not readings:
        raise unrecognised(folder, spec)
    if len(readings) == 1 and readings[0].read:
        return readings[0].read()
    raise ask(f"where are the labels of {folder.title}?", [reading.choice for reading in readings])


def list_readings(folder: Folder, spec: Data) -> list[Reading]:
    """The readings that the sweep's keys leave open."""
    if spec.manifest:
        for name in spec.manifest:
            if name not in folder.names:
                advice = suggest(name, folder.names)
                raise InputError(f"data.manifest names {name}, which {folder.title} lacks; {advice}")
        return [_by_table(_open_table(spec.manifest, folder, spec), folder, spec, is_only=True)]

    groups = find_label_files(folder)
    if spec.layout or _pattern_names_label(spec):
        return _by_paths(folder, spec, passed_over=groups)
    tables = [_open_table(names, folder, spec) for names in groups]
    if not tables:
        return _by_paths(folder, spec)

    readings = []
    if folder.images and (len(tables) > 1 or _leaves_doubt(tables[0], spec)):
        readings += _by_paths(folder, spec, has_rivals=True)
    is_only = len(tables) == 1 and not readings
    for table in tables:
        readings.append(_by_table(table, folder, spec, is_only))
        if table.listing and not is_only:
            readings += _with_people_folders(table, table.listing)
    return readings


def _pattern_labels(spec: Data) -> list[str]:
    """The label columns that `data.pattern` gives."""
    fields = from_pattern(spec.pattern).fields if spec.pattern else []
    person = people.obvious_column(dict.fromkeys(fields, ()), spec.first_label)
    return [field for field in fields if field not in (*NOT_LABELS, person)]


def _pattern_names_label(spec: Data) -> bool:
    if spec.pattern and spec.first_label == "subject":
        return "subject" in from_pattern(spec.pattern).fields
    return column_name(spec.first_label or "label") in _pattern_labels(spec)


def _by_paths(
    folder: Folder, spec: Data, passed_over: Sequence[Sequence[str]] = (), has_rivals: bool = False
) -> list[Reading]:
    """The readings that use no table.

    Args:
        passed_over: the label files that the sweep's keys leave unread.
        has_rivals: whether tables offer other readings.
    """
    if not folder.images:
        raise InputError(f"{folder.title} holds no images. It has: {some(folder.names) or 'nothing'}.")
    kind = choose_layout(folder, spec)
    listing = list_images(folder, kind, spec)
    for names in passed_over:
        _pass_over(_open_table(names, folder, Data()), listing)
    read = partial(read_folder, listing, kind, spec)
    own_key = {"data.layout": CLASS_FOLDERS if kind == PATTERN else kind}
    if listing.label_columns:
        return [Reading(Choice(f"In the file names ({some(listing.label_columns)})", own_key), read)]

    hierarchy = Hierarchy(listing.paths)
    levels = paths.unexplained_levels(listing, hierarchy)
    if not levels:
        has_people_only = "subject" in listing.columns and kind in (PATTERN, "orl") and not has_rivals
        if has_people_only:
            return [Reading(Choice("There are only people", own_key), read)]
        return []
    top_level = Choice(f"The folders {levels[0].examples()} are the classes", own_key)
    if spec.layout:
        return [Reading(top_level, read)]
    if len(levels) == 1:
        if levels[0].is_storage:  # Folders such as batch1 are classes only if the user says so.
            return [Reading(top_level)]
        return [Reading(top_level, read)]
    return _by_levels(hierarchy, levels[:_MOST_LEVELS], people_known="subject" in listing.columns)


def _by_levels(hierarchy: Hierarchy, levels: list[Level], people_known: bool) -> list[Reading]:
    """Where several levels of folders vary, any could be the classes and any other the people."""
    choices = []
    if not people_known:
        for classes, persons in itertools.permutations(levels, 2):
            meaning = f"The folders {classes.examples()} are the classes, and {persons.examples()} the people"
            choices.append(Choice(meaning, {"data.pattern": hierarchy.pattern({"label": classes, "subject": persons})}))
    for classes in levels:
        meaning = f"The folders {classes.examples()} are the classes"
        keys = {"data.pattern": hierarchy.pattern({"label": classes})}
        if people_known:
            choices.append(Choice(meaning, keys))
        else:
            choices.append(Choice(f"{meaning}, and no folder is a person", keys | {"split.by": "image"}))
    return [Reading(choice) for choice in choices]


def _open_table(names: Sequence[str], folder: Folder, spec: Data) -> _Table:
    files = [folder.root / name for name in names]
    if not all(name.lower().endswith(table_formats.SUFFIXES) for name in names):
        return _Table(names, error=InputError(f"jaxface cannot read {some(names)}; save the labels as CSV UTF-8."))
    if table_formats.holds_pixels(files[0]):
        return _Table(names)
    try:
        return _Table(names, listing=list_manifests(files, spec, folder.root))
    except InputError as error:
        return _Table(names, error=error)


def _by_table(table: _Table, folder: Folder, spec: Data, is_only: bool) -> Reading:
    """The reading of one table. Its faults are an error only if there is no other reading."""
    if table.error:
        if is_only:
            raise table.error
        reason = str(table.error).splitlines()[0].removesuffix(".")
        return Reading(Choice(f"In {some(table.names)}, once this is mended: {reason}", table.keys))
    choice = Choice(f"In {some(table.names)}", table.keys)
    if table.listing is None:
        if len(table.names) > 1:
            raise InputError(f"{some(table.names)} each hold pixels; join them in one file, with a Usage column.")
        return Reading(choice, partial(read_fer2013, folder.root / table.names[0], spec))

    if unlisted := sorted(set(folder.images) - set(table.listing.paths)):
        table.listing.notices.append(f"{len(unlisted):,} image(s) are not in {some(table.names)}: {some(unlisted, 3)}.")
    return Reading(choice, partial(read_manifests, table.listing, spec))


def _with_people_folders(table: _Table, listing: Listing) -> list[Reading]:
    """The table again, with each level of folders that could name its people."""
    trial = replace(listing, possible_people=[])
    paths.suggest_people(trial, None)
    return [
        Reading(Choice(f"In {some(table.names)}. {choice.meaning}", table.keys | dict(choice.keys)))
        for choice in trial.possible_people
    ]


def _pass_over(table: _Table, listing: Listing) -> None:
    """Tell of a table that the sweep's keys leave unread, and offer its people."""
    line = key_line("data.manifest", table.keys["data.manifest"])
    listing.notices.append(f"{some(table.names)} was not read; {line} reads it.")
    if table.listing and "subject" in table.listing.columns and "subject" not in listing.columns:
        listing.possible_people.append(Choice(f"{some(table.names)} names them", table.keys))


def _leaves_doubt(table: _Table, spec: Data) -> bool:
    """Whether the images' paths could hold other labels than this table does."""
    listing = table.listing
    if listing is None:
        return True
    pattern_labels = _pattern_labels(spec)
    own_labels = [name for name in listing.label_columns if name not in pattern_labels]
    if not own_labels:
        return False
    asked = spec.first_label
    if asked and asked != "label" and column_name(asked) in own_labels:
        return False
    if pattern_labels:
        return True

    main_names = ["label"] if "label" in own_labels else own_labels
    main_labels = [listing.columns[name] for name in main_names]
    return _file_names_disagree(listing, main_labels) or _folders_disagree(listing, main_labels)


def _file_names_disagree(listing: Listing, main_labels: list[list[str]]) -> bool:
    """Whether the files follow a known layout that has labels, none of which is one of the table's."""
    kind = recognise(listing.paths)
    if kind is None:
        return False
    layout = LAYOUTS[kind]
    label_fields = [field for field in layout.fields if field not in ("subject", SCALE)]
    rows = [fields or {} for fields in layout.read(listing.paths)]
    for field in label_fields:
        values = [row.get(field) for row in rows]
        if any(same_groups(values, labels) for labels in main_labels):
            return False
    return bool(label_fields)


def _folders_disagree(listing: Listing, main_labels: list[list[str]]) -> bool:
    """Whether some folders contradict the table, or the only ones look like classes that it does not give."""
    hierarchy = Hierarchy(listing.paths)
    for level in hierarchy.levels:
        if not paths.follows_people(listing, level) and all(_contradict(level, labels) for labels in main_labels):
            return True
    unexplained = [level for level in paths.unexplained_levels(listing, hierarchy) if not level.is_storage]
    return len(hierarchy.levels) == 1 and bool(unexplained)


def _contradict(level: Level, labels: Sequence[str]) -> bool:
    """Whether folders and labels use the same names, but not for the same images."""
    distinct = set(zip(level.folders, labels, strict=True))
    pairs = {(spelling_key(folder), spelling_key(label)) for folder, label in distinct}
    folder_names = {folder for folder, _ in pairs}
    label_names = {label for _, label in pairs}
    shared = folder_names & label_names
    return any(folder != label and (folder in shared or label in shared) for folder, label in pairs)
