"""Which column says who is pictured: one with an obvious name is taken, and any other is only suggested."""

import re
from collections.abc import Mapping, Sequence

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


def obvious_column(columns: Mapping[str, Sequence[str]], label: str | None) -> str | None:
    """The column called `subject`, or else `actor`, `SubjectID` or the like, unless two of those disagree."""
    if "subject" in columns:
        return "subject"
    named = [name for name in columns if name != label and _OBVIOUS.fullmatch(name.replace("_", ""))]
    if not named:
        return None
    first, *others = ([spelling_key(value, is_person=True) for value in columns[name]] for name in named)
    return named[0] if all(same_groups(first, other) for other in others) else None


def could_name_people(column: str, values: Sequence[str]) -> bool:
    """Whether a column or a level of folders looks like names or numbers that each have several images."""
    if any(_ATTRIBUTE_COLUMNS.fullmatch(word) for word in column.split("_")):
        return False
    names = {value.casefold() for value in set(values)} - {""}
    if not 2 <= len(names) <= _MOST_DISTINCT * len(values) or names <= _ATTRIBUTE_VALUES:
        return False
    numbers = [as_number(name) for name in names]
    is_measured = None not in numbers and any(number != int(number) for number in numbers)  # type: ignore[arg-type]
    return not is_measured
