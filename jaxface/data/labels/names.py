"""Names of classes and people: which spellings are one name, their order, and which may mean the same."""

import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal
from difflib import SequenceMatcher

import numpy as np

from jaxface.base.errors import some

_INVISIBLE = re.compile("[\u200b\ufeff\x00-\x08\x0e-\x1b\x7f]")
# A comma before three digits may mark thousands, so that is left as text.
_NUMBER = re.compile(r"[-+−]?(\d+(e[-+]\d{1,2})?|\d*\.\d+(e[-+]\d{1,2})?|\d+\.|\d+,\d{1,2})", re.ASCII | re.IGNORECASE)
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")

SYNONYMS = (
    ("angry", "anger", "mad"),
    ("contempt", "contemptuous"),
    ("disgust", "disgusted"),
    ("fear", "fearful", "afraid", "scared"),
    ("happy", "happiness", "joy", "joyful"),
    ("neutral", "neutrality", "normal"),
    ("sad", "sadness"),
    ("surprise", "surprised"),
    ("straight", "front", "frontal", "center", "centre"),
)
_MEANINGS = {word: group[0] for group in SYNONYMS for word in group}
_MOST_TO_COMPARE = 100
_TYPO_LIKENESS = 0.85


def clean(text: str) -> str:
    """Text with its accents composed, and without invisible characters or spare spaces."""
    text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    return " ".join(_INVISIBLE.sub("", text).split())


def as_number(name: str) -> Decimal | None:
    """The number that a name spells, if it does."""
    if not _NUMBER.fullmatch(name):
        return None
    return Decimal(name.replace("−", "-").replace(",", "."))


def spelling_key(name: str, is_person: bool = False) -> str | Decimal:
    """What all spellings of one name share: `Happy. ` is `happy`, `1.0` is `1`, and the person `p07` is `p7`."""
    text = unicodedata.normalize("NFKC", clean(name)).casefold()
    if (number := as_number(text)) is not None:
        return number
    text = text.removesuffix(".") or text
    return _LEADING_ZEROS.sub("", text) if is_person else text


def merge_spellings(values: Sequence[str], column: str) -> tuple[list[str], list[str]]:
    """Give each name its commonest spelling. Returns the values, and a notice if any were merged."""
    counts = Counter(values)
    spellings = defaultdict(list)
    for spelling in sorted(counts, key=lambda name: (-counts[name], name != name.lower(), len(name), name)):
        spellings[spelling_key(spelling, is_person=column == "subject")].append(spelling)
    names = {spelling: clean(group[0]) for group in spellings.values() for spelling in group}
    merged = [
        f"{some(map(repr, group))} as {names[group[0]]!r}"
        for key, group in spellings.items()
        if len(group) > 1 and key != ""
    ]
    notices = [f"In {column}, several spellings were read as one name: {some(merged, 6, '; ')}."] if merged else []
    return [names[value] for value in values], notices


def in_order(names: Sequence[str]) -> list[str]:
    """The distinct names: numbers by value, signs included, and then the rest with `p2` before `p10`."""

    def place(name: str) -> tuple:
        if (number := as_number(name)) is not None:
            return 0, number, name
        parts = re.split(r"([0-9]{1,18})", name)
        return 1, [int(part) if i % 2 else part for i, part in enumerate(parts)], name

    return sorted(set(names), key=place)


def encode(values: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The distinct names in order, and each value's position among them."""
    names = in_order(values)
    position = {name: i for i, name in enumerate(names)}
    return names, np.array([position[value] for value in values])


def likely_synonyms(counts: Counter[str]) -> dict[str, str]:
    """Each class that looks like another word for a commoner class, or a slip for it → that class."""
    if len(counts) > _MOST_TO_COMPARE:
        return {}
    commonest_first = sorted(counts, key=lambda name: (-counts[name], name.casefold() not in _MEANINGS.values()))
    found: dict[str, str] = {}
    for common, rare in itertools.combinations(commonest_first, 2):
        if common not in found and _mean_the_same(common, rare):
            found.setdefault(rare, common)
    return found


def _mean_the_same(first: str, second: str) -> bool:
    if any(character.isdigit() for character in first + second):
        return False
    first = re.sub(r"[\s_-]", "", first.casefold())
    second = re.sub(r"[\s_-]", "", second.casefold())
    if _MEANINGS.get(first, first) == _MEANINGS.get(second, second):
        return True
    return abs(len(first) - len(second)) <= 1 and SequenceMatcher(None, first, second).ratio() >= _TYPO_LIKENESS
