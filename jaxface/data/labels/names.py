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
_NUMBER = re.compile(
    r"""
    [-+−]?
    (
        (\d+ | \d*\.\d+) (e[-+]\d{1,2})?  # 12, 1.5, .5 or 1e-05
        | \d+\.                           # 12.
        | \d+,\d{1,2}                     # 1,5. A comma before three digits may mark thousands, so that is text.
    )
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
# The length is bounded because `int` refuses very long numbers.
_DIGITS = re.compile(r"([0-9]{1,18})")
_WORD_BREAK = re.compile(r"[\s_-]")

# The first word of each group is the one to prefer.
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
# Every pair of classes is compared, which is too slow for more than this.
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
    number = as_number(text)
    if number is not None:
        return number
    text = text.removesuffix(".") or text
    return _LEADING_ZEROS.sub("", text) if is_person else text


def merge_spellings(values: Sequence[str], column: str) -> tuple[list[str], list[str]]:
    """Give each name its commonest spelling. Returns the values, and a notice if any were merged."""
    counts = Counter(values)

    def preference(spelling: str) -> tuple[int, bool, int, str]:
        """The commonest comes first. Ties go to lower case, and then to the shortest."""
        has_capitals = spelling != spelling.lower()
        return -counts[spelling], has_capitals, len(spelling), spelling

    spellings_by_key = defaultdict(list)
    for spelling in sorted(counts, key=preference):
        spellings_by_key[spelling_key(spelling, is_person=column == "subject")].append(spelling)

    name_of: dict[str, str] = {}
    merges = []
    for key, spellings in spellings_by_key.items():
        name = clean(spellings[0])
        name_of |= dict.fromkeys(spellings, name)
        is_blank = key == ""
        if len(spellings) > 1 and not is_blank:
            merges.append(f"{some(map(repr, spellings))} as {name!r}")

    notices = []
    if merges:
        notices.append(f"In {column}, several spellings were read as one name: {some(merges, 6, '; ')}.")
    return [name_of[value] for value in values], notices


def in_order(names: Sequence[str]) -> list[str]:
    """The distinct names: numbers by value, signs included, and then the rest with `p2` before `p10`."""
    numbers = {}
    texts = []
    for name in sorted(set(names)):  # so that names which tie, such as `p1` and `p01`, have a fixed order
        number = as_number(name)
        if number is None:
            texts.append(name)
        else:
            numbers[name] = number
    return sorted(numbers, key=numbers.__getitem__) + sorted(texts, key=_text_and_numbers)


def _text_and_numbers(name: str) -> list[str | int]:
    """`p10a` → `["p", 10, "a"]`. Text and numbers alternate, so any two such lists can be compared."""
    parts: list[str | int] = list(_DIGITS.split(name))
    parts[1::2] = [int(digits) for digits in parts[1::2]]
    return parts


def encode(values: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The distinct names in order, and each value's position among them."""
    names = in_order(values)
    position = {name: i for i, name in enumerate(names)}
    return names, np.array([position[value] for value in values])


def likely_synonyms(counts: Counter[str]) -> dict[str, str]:
    """Each class that looks like another word for a commoner class, or a slip for it → that class."""
    if len(counts) > _MOST_TO_COMPARE:
        return {}

    def preference(name: str) -> tuple[int, bool]:
        is_preferred_word = name.casefold() in _MEANINGS.values()
        return -counts[name], not is_preferred_word

    commonest_first = sorted(counts, key=preference)
    found: dict[str, str] = {}
    for common, rare in itertools.combinations(commonest_first, 2):
        if common not in found and _mean_the_same(common, rare):
            found.setdefault(rare, common)
    return found


def _mean_the_same(first: str, second: str) -> bool:
    if any(character.isdigit() for character in first + second):
        return False
    first = _WORD_BREAK.sub("", first.casefold())
    second = _WORD_BREAK.sub("", second.casefold())
    if _MEANINGS.get(first, first) == _MEANINGS.get(second, second):
        return True
    return abs(len(first) - len(second)) <= 1 and SequenceMatcher(None, first, second).ratio() >= _TYPO_LIKENESS
