"""The one error that users can mend, and the phrases that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in a sweep, data set or file. The message names the cause and the remedy."""


def some(items: Iterable[object], most: int = 8, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    rest = [f"and {len(names) - most:,} more"] if len(names) > most else []
    return separator.join(names[:most] + rest)


def listing(items: Iterable[object]) -> str:
    """The first few items, one to an indented line."""
    return "\n  " + some(items, 20, "\n  ")


def suggest(word: object, options: Iterable[str]) -> str:
    """A remedy for a word that is not among the options."""
    options = list(options)
    close = get_close_matches(str(word).lower(), options, n=1)
    return (f"did you mean {close[0]}? " if close else "") + f"Choose from: {some(options, 30)}."
