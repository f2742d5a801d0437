"""A data set's own split, however its parts are spelt: `train_set`, `TestImages`, `val2017`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jaxface.base.errors import InputError, some
from jaxface.data.labels.names import clean

_WORDS = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validate", "validation", "dev", "devel", "development", "publictest"),
    "test": ("test", "tests", "testing", "privatetest", "eval", "evaluation", "holdout", "heldout"),
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words}
_FILLER = "sets?|data|dataset|images?|imgs?|faces|split|samples"
_ROLE_WORD = re.compile(rf"({'|'.join(_ROLES)})(?:{_FILLER})?")
# Punctuation, or the place where a capital or a digit follows a small letter.
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|[\W_]+")
_TWO_WORDS = re.compile(r"(public|private|hold|held) (test|out)")


class SplitName(NamedTuple):
    """`rest` is what the name says besides its role, such as `happy` in `train_happy`."""

    role: str
    rest: str


def read_split_name(name: str) -> SplitName | None:
    """The role that a name gives, if it gives exactly one."""
    spaced = _WORD_BREAK.sub(" ", clean(name)).lower()
    roles = set()
    rest = []
    for word in _TWO_WORDS.sub(r"\1\2", spaced).split():
        if match := _ROLE_WORD.fullmatch(word):
            roles.add(_ROLES[match[1]])
        elif not re.fullmatch(rf"{_FILLER}|\d+", word):
            rest.append(word)
    if len(roles) != 1:
        return None
    return SplitName(roles.pop(), " ".join(rest))


def read_roles(values: Sequence[str]) -> list[str]:
    """A split column as train, validation and test. Blank cells stay blank."""
    roles = {}
    unknown = []
    for value in set(values):
        name = read_split_name(value)
        roles[value] = name.role if name else ""
        if clean(value) and not name:
            unknown.append(repr(value))
    if unknown:
        raise InputError(
            f"the split column holds {some(sorted(unknown))}; use train, validation and test, or rename the column."
        )
    return [roles[value] for value in values]
