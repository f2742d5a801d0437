"""Which column says who is pictured: one with an obvious name is taken, and any other is only suggested."""

import re
from collections.abc import Hashable, Mapping, Sequence

from jaxface.data.labels.columns import same_groups
from jaxface.data.labels.names import SYNONYMS, as_number, spelling_key

_OBVIOUS = re.compile(
    r"(subject|subj|person|participant|actor|speaker|patient|individual|volunteer|identity|user)"
    r"s?(ids?|no|nr|num|number|name|code|idx|index)?|people|identities|groups|subid"
)
# Columns and values that describe a face or a photograph, and so name nobody.
_ATTRIBUTE_COLUMNS = re.compile(
    r"label|class|target|expression|emotion|mood|pose|yaw|pitch|roll|pan|tilt|angle|azimuth|elevation|valence|arousal"
    r"|intensity|age|gender|sex|race|ethnicity|eyes|glasses|lighting|camera|series|frame|width|height|score|confidence"
)
_ATTRIBUTE_VALUES = {"0", "1", "-1", "yes", "no", "true", "false", "left", "right", "up", "down", "male", "female"}
_ATTRIBUTE_VALUES.update(word for group in SYNONYMS for word in group)
# With more distinct values than this share of the rows, a column names images and not people.
_MOST_DISTINCT = 0.9


def is_obvious(column: str) -> bool:
    """Whether a column's name alone says that it holds people."""
    return _OBVIOUS.fullmatch(column.replace("_", "")) is not None


def obvious_column(columns: Mapping[str, Sequence[str]], label: str | None) -> str | None:
    """The column called `subject`, or else `actor`, `SubjectID` or the like, unless two of those disagree."""
    if "subject" in columns:
        return "subject"
    named = [name for name in columns if name != label and is_obvious(name)]
    if not named:
        return None
    first, *others = [_person_keys(columns[name]) for name in named]
    if all(same_groups(first, other) for other in others):
        return named[0]
    return None


def _person_keys(values: Sequence[str]) -> list[Hashable]:
    return [spelling_key(value, is_person=True) for value in values]


def could_name_people(column: str, values: Sequence[str]) -> bool:
    """Whether a column or a level of folders looks like names or numbers that each have several images."""
    if any(_ATTRIBUTE_COLUMNS.fullmatch(word) for word in column.split("_")):
        return False
    names = {value.casefold() for value in set(values)} - {""}
    if not 2 <= len(names) <= _MOST_DISTINCT * len(values) or names <= _ATTRIBUTE_VALUES:
        return False
    return not _are_measurements(names)


def _are_measurements(names: set[str]) -> bool:
    """Whether all are numbers, and some are not whole."""
    numbers = [number for number in map(as_number, names) if number is not None]
    return len(numbers) == len(names) and any(number != int(number) for number in numbers)
