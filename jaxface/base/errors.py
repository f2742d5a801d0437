"""The one error that users can mend, and the phrases that its messages share."""

import json
import re
import reprlib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import NamedTuple

_LONGEST_VALUE = 100


class InputError(ValueError):
    """A mistake in a sweep, data set or file. The message names the cause and the remedy.

    It is a `ValueError`. The `jaxface` command prints its message and exits with 2.

    Attributes:
        args: a tuple that holds the message, as for any exception.

    Example:
        >>> try:
        ...     jaxface.run({"train.momentum": 2}, faces)
        ... except jaxface.InputError as error:
        ...     print(error)
        train.momentum = 2.0, but it should be less than 1.
    """


class Choice(NamedTuple):
    """One answer to a question that only the user can settle, and the sweep keys that give it."""

    meaning: str
    keys: Mapping[str, object]


def ask(question: str, choices: Iterable[Choice]) -> InputError:
    """The error for input that could mean several things."""
    lines = [question]
    for choice in choices:
        lines.append(f"  {choice.meaning}:")
        lines += [f"    {key_line(key, value)}" for key, value in choice.keys.items()]
    lines.append("Put your answer in the sweep file, or pass each of its lines in single quotes after --set.")
    return InputError("\n".join(lines))


def key_line(key: str, value: object) -> str:
    """A key and its value as a sweep file has them."""
    name = key if re.fullmatch(r"[\w.]+", key, re.ASCII) else json.dumps(key, ensure_ascii=False)
    if isinstance(value, Mapping):
        entries = ", ".join(key_line(entry, item) for entry, item in value.items())
        return f"{name} = {{ {entries} }}"
    return f"{name} = {json.dumps(value, ensure_ascii=False)}"


def brief(value: object) -> str:
    """A value as a message quotes it: never more than a line, whatever it holds."""
    if getattr(value, "ndim", 0):
        return f"an array of shape {tuple(value.shape)}"  # type: ignore[attr-defined]
    text = repr(value) if isinstance(value, str) else reprlib.repr(value)
    if len(text) <= _LONGEST_VALUE:
        return text
    if isinstance(value, list | tuple):
        return f"a list of {len(value):,} values"
    return f"{text[:_LONGEST_VALUE]}…"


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
