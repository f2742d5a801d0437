"""The columns of a table of faces: the names that have a meaning, and the tidying of what users type."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from jaxface.errors import InputError, some, suggest

EYES = ("left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y")
BOX = ("box_x", "box_y", "box_width", "box_height")
NOT_LABELS = ("path", "subject", "split", *EYES, *BOX)

ALIASES = {
    "path": ("file", "filename", "file_name", "filepath", "file_path", "image_path", "image", "img"),
    "subject": ("subject_id", "subjects", "person", "person_id", "participant", "participant_id", "identity"),
    "label": ("labels",),
    "split": ("usage",),
}
ROLES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "publictest"), "validation"),
    **dict.fromkeys(("test", "testing", "privatetest"), "test"),
}


def column_name(text: str) -> str:
    """`Left eye X ` → `left_eye_x`."""
    return re.sub(r"[\s_-]+", "_", clean(text).lower())


def clean(text: str) -> str:
    """Text with its accents composed, and without invisible characters or spare spaces."""
    text = text.encode(errors="replace").decode()
    return " ".join(re.sub("[\u200b\ufeff\x00-\x08\x0e-\x1b\x7f]", "", unicodedata.normalize("NFC", text)).split())


def name_columns(header: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    """The header under jaxface's names. `chosen` maps those names to the user's own."""
    names = [column_name(name) for name in header]
    renamed: dict[str, str] = {}
    for ours, theirs in chosen.items():
        if column_name(theirs) not in names:
            raise InputError(f"data.columns.{ours} = {theirs!r}, but there is no such column; {suggest(theirs, names)}")
        renamed |= {ours: f"{ours}_unused"} if ours in names and ours not in renamed else {}
        renamed[column_name(theirs)] = ours
    names = [renamed.get(name, name) for name in names]
    boxes = [("x", "y", "width", "height"), ("x", "y", "w", "h")]
    aliases = {ours: next((name for name in theirs if name in names), None) for ours, theirs in ALIASES.items()}
    aliases |= next((dict(zip(BOX, box, strict=True)) for box in boxes if set(box) <= set(names)), {})
    renamed = {theirs: ours for ours, theirs in aliases.items() if theirs and ours not in names}
    return [renamed.get(name, name) for name in names]


def merge_spellings(values: Sequence[str], column: str) -> tuple[list[str], list[str]]:
    """Give names that differ only in case or spacing their commonest spelling, with a notice for each."""
    spellings = defaultdict(list)
    for spelling, _ in sorted(Counter(values).items(), key=lambda item: (-item[1], not item[0].islower(), item[0])):
        spellings[unicodedata.normalize("NFKC", clean(spelling)).casefold()].append(spelling)
    name = {spelling: clean(group[0]) for group in spellings.values() for spelling in group}
    notices = [
        f"In {column}, {some(map(repr, group))} were read as one name, {name[group[0]]!r}."
        for key, group in spellings.items()
        if len(group) > 1 and key
    ]
    return [name[value] for value in values], notices


def read_roles(values: Sequence[str]) -> list[str]:
    """A data set's own split, as train, validation and test."""
    roles = {value: ROLES.get(column_name(value).replace("_", ""), "") for value in set(values)}
    if unknown := sorted(repr(value) for value, role in roles.items() if not role):
        raise InputError(
            f"the split column holds {some(unknown)}; use train, validation and test, or rename the column."
        )
    return [roles[value] for value in values]
