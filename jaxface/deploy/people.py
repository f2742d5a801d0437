"""Whose each new image is, for a model that centres each person on their own mean."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxface.base.errors import InputError, some
from jaxface.data.labels.names import encode, merge_spellings, spelling_key
from jaxface.data.labels.people import obvious_column
from jaxface.data.sources.layouts import LAYOUTS
from jaxface.data.sources.patterns import from_pattern

# A pattern for the images' paths, or a name for each image.
People = str | Sequence[object] | None


def people_by_pattern(paths: Sequence[str], pattern: str, classes: Sequence[str] = ()) -> list[str] | None:
    """The person in each path, if all fit the pattern.

    A pattern of folders fits almost any path. So where it has a label too, most must be among `classes`.
    """
    layout = from_pattern(pattern)
    field = obvious_column(dict.fromkeys(layout.fields, ()), None)
    rows = [row for row in layout.read([Path(path).absolute().as_posix() for path in paths]) if row is not None]
    if field is None or len(rows) < len(paths):
        return None
    others = [name for name in layout.fields if name != field]
    if classes and others:
        known = set(map(spelling_key, classes))
        fitting = sum(any(spelling_key(row[name]) in known for name in others) for row in rows)
        if 2 * fitting <= len(rows):
            return None
    return [row[field] for row in rows]


def people_by_layout(paths: Sequence[str]) -> list[str] | None:
    """The person in each path, if all are named as in one known data set."""
    for layout in LAYOUTS.values():
        rows = layout.read([Path(path).as_posix() for path in paths])
        if None not in rows:
            return [row["subject"] for row in rows if row]
    return None


def given_people(names: Sequence[str], people: str | Sequence[object]) -> list[str]:
    """What the caller's pattern or names say."""
    if isinstance(people, str):
        if (found := people_by_pattern(names, people)) is None:
            raise InputError(f"the pattern {people!r} needs {{subject}}, and must fit every path, such as {names[0]}.")
        return found
    if len(people) != len(names):
        raise InputError(f"people has {len(people):,} names, but there are {len(names):,} images.")
    return [str(person) for person in people]


def number_people(names: Sequence[str], people: Sequence[str] | None) -> np.ndarray:
    """Each image's person as a number. Everyone needs several images."""
    needs = "this model centres each person on their own mean"
    if people is None and len(names) > 1:
        raise InputError(
            f"{needs}, but nothing says who is pictured. Give a pattern, such as --people '{{subject}}/*' for a folder "
            "to each person, or a manifest with a subject column. In Python, people= also takes a name for each image."
        )
    people, _ = merge_spellings(people or names, "subject")
    counts = Counter(people)
    if lone := [name for name, person in zip(names, people, strict=True) if not person or counts[person] == 1]:
        raise InputError(
            f"{needs}, so it cannot judge a lone image ({some(lone)}). Give several varied images of each person."
        )
    return encode(people)[1]
