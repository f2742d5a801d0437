"""What mirroring an image does to its class."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from jaxface.base.errors import Choice, InputError, ask, some, suggest
from jaxface.data.labels.names import as_number, spelling_key
from jaxface.data.options import MirrorRule

NO_CLASS = -1
_OPPOSITES = {"left": "right", "right": "left", "l": "r", "r": "l"}
_SIDE_WORD = re.compile("left|right")
# L and R count on their own, after the H and F of half and full profiles, and as a capital that ends a word.
_SIDE_LETTER = re.compile(r"(?:(?<![A-Za-z])[hfHF]?[lrLR]|(?<=[a-z])[LR])(?![a-z])")
_SIGNED_NUMBER = re.compile(r"(?P<before>\D*?)(?P<number>[-+−]?\d+(?:\.\d+)?)(?P<after>\D*)")


def mirror_classes(classes: Sequence[str], rule: MirrorRule | None) -> np.ndarray:
    """The position of each class's mirror image, or `NO_CLASS` where the data lacks it.

    Without a rule, two classes that differ only in left and right swap, and other names are kept.
    Numbers could be angles or mere codes, so they need a rule.
    """
    if rule == "keep":
        return np.arange(len(classes))
    if rule == "negate":
        return _negated(classes)
    if isinstance(rule, Mapping):
        return _swapped(classes, rule)

    negated = _negated(classes)
    has_signed_pair = ((negated != NO_CLASS) & (negated != np.arange(len(classes)))).any()
    if has_signed_pair or any(as_number(name) is not None for name in classes):
        choices = [
            Choice("A mirrored image keeps its class, as with expressions or ratings", {"data.mirrored": "keep"}),
            Choice("Its number changes sign, as with angles of yaw", {"data.mirrored": "negate"}),
            Choice("Some pairs swap, such as the first and last", {"data.mirrored": {classes[0]: classes[-1]}}),
        ]
        raise ask(f"augment.mirror is on, but what does mirroring do to the classes {some(classes)}?", choices)
    return _sides(classes)


def _sides(classes: Sequence[str]) -> np.ndarray:
    """Pair the classes whose names differ only in left and right."""
    position = {name.casefold(): i for i, name in enumerate(classes)}
    mirrored = np.arange(len(classes))
    for i, name in enumerate(classes):
        by_word = _SIDE_WORD.sub(lambda side: _OPPOSITES[side[0]], name.casefold())
        by_letter = _SIDE_LETTER.sub(lambda side: side[0][:-1] + _OPPOSITES[side[0][-1].lower()], name).casefold()
        for opposite in (by_word, by_letter):
            other = position.get(opposite, i)
            if other != i:
                mirrored[i] = other
                mirrored[other] = i
                break
    return mirrored


def _negated(classes: Sequence[str]) -> np.ndarray:
    """Pair the classes whose names differ only in the sign of a number. Names without one are kept."""

    def key(name: str, sign: int) -> object:
        match = _SIGNED_NUMBER.fullmatch(name.casefold())
        if match is None:
            return name
        return match["before"], sign * float(match["number"].replace("−", "-")), match["after"]

    position = {key(name, 1): i for i, name in enumerate(classes)}
    return np.array([position.get(key(name, -1), NO_CLASS) for name in classes])


def _swapped(classes: Sequence[str], pairs: Mapping[str, str]) -> np.ndarray:
    """Pair the classes that the user named, and keep the rest."""
    position = {spelling_key(name): i for i, name in enumerate(classes)}
    partners: dict[int, int] = {}
    for pair in pairs.items():
        for name in pair:
            if spelling_key(name) not in position:
                raise InputError(f"data.mirrored names {name!r}, which is no class; {suggest(name, classes)}")
        first, second = (position[spelling_key(name)] for name in pair)
        if partners.get(first, second) != second or partners.get(second, first) != first:
            raise InputError(f"data.mirrored gives {' or '.join(pair)} two mirror images; name each class once.")
        partners[first] = second
        partners[second] = first
    return np.array([partners.get(i, i) for i in range(len(classes))])
