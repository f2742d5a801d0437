"""The columns of a table of faces: the names that have a meaning, and how users spell them."""

import re
from collections.abc import Hashable, Mapping, Sequence

from jaxface.base.errors import InputError, suggest
from jaxface.data.labels.names import clean

EYES = ("left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y")
BOX = ("box_x", "box_y", "box_width", "box_height")
COORDINATES = (*EYES, *BOX)
NOT_LABELS = ("path", "subject", "split", *COORDINATES)

_ALIASES = {
    "path": ("file", "filename", "file_name", "filepath", "file_path", "image_path", "image", "img", "image_name"),
    "label": ("labels",),
    "split": ("usage",),
}
_BOX_ALIASES = (("x", "y", "width", "height"), ("x", "y", "w", "h"))


def column_name(text: str) -> str:
    """`Left eye X ` → `left_eye_x`."""
    return re.sub(r"[\s_-]+", "_", clean(text).lower())


def name_columns(header: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    """The header under jaxface's names. `chosen` maps those names to the user's own."""
    names = [column_name(name) for name in header]
    renamed: dict[str, str] = {}
    for ours, theirs in chosen.items():
        if column_name(theirs) not in names:
            raise InputError(f"data.columns.{ours} = {theirs!r}, but there is no such column; {suggest(theirs, names)}")
        renamed.setdefault(ours, f"{ours}_unused")
        renamed[column_name(theirs)] = ours
    names = [renamed.get(name, name) for name in names]
    return _resolve_aliases(names)


def _resolve_aliases(names: list[str]) -> list[str]:
    """Give the first column with a usual other name, such as `filename`, jaxface's name, unless that is taken."""
    alias_of = {}
    for ours, spellings in _ALIASES.items():
        present = [spelling for spelling in spellings if spelling in names]
        if present:
            alias_of[ours] = present[0]
    for box in _BOX_ALIASES:
        if set(box) <= set(names):
            alias_of |= dict(zip(BOX, box, strict=True))
            break
    renamed = {alias: ours for ours, alias in alias_of.items() if ours not in names}
    return [renamed.get(name, name) for name in names]


def determines(first: Sequence[Hashable], second: Sequence[Hashable]) -> bool:
    """Whether rows that share a value in the first column always share one in the second."""
    return len(set(zip(first, second, strict=True))) == len(set(first))


def same_groups(first: Sequence[Hashable], second: Sequence[Hashable]) -> bool:
    """Whether two columns divide the rows in the same way, whatever they call the parts."""
    return determines(first, second) and determines(second, first)
