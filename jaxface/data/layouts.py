"""How data sets name their files. A layout is a pattern for the end of a path, and names for its codes."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from jaxface.data.columns import column_name
from jaxface.errors import InputError


class Layout(NamedTuple):
    """Each named group of `pattern` becomes a column; rows that differ only in `_scale` become one."""

    pattern: str
    codes: Mapping[str, Mapping[str, str]] = {}
    known_bad: str = r"(?!)"

    def read(self, paths: list[str]) -> list[dict[str, str] | None]:
        """The fields of each path, or None for one that does not fit."""
        search = re.compile(rf"(?:^|/)(?:{self.pattern})$", re.IGNORECASE).search
        return [match and self._decode(match) for match in map(search, paths)]

    def _decode(self, match: re.Match[str]) -> dict[str, str]:
        fields = match.groupdict("")
        return fields | {name: codes.get(fields[name].upper(), fields[name]) for name, codes in self.codes.items()}


def _codes(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split(", "))


_EXTENSION = r"(?:\.\w+)?"
_YALE = "centerlight|glasses|happy|leftlight|noglasses|normal|rightlight|sad|sleepy|surprised|wink"

LAYOUTS = {
    "cmu": Layout(
        r"(?P<subject>[^/_]+)_(?P<pose>left|right|straight|up)_(?P<expression>angry|happy|neutral|sad)"
        r"_(?P<eyes>open|sunglasses)(?:_(?P<_scale>[24]))?" + _EXTENSION,
        known_bad=r"\.bad$",
    ),
    "jaffe": Layout(
        r"(?P<subject>[A-Z]{2})[.-](?P<expression>AN|DI|FE|HA|NE|SA|SU)\d\.\d+" + _EXTENSION,
        {"expression": _codes("AN=angry, DI=disgust, FE=fear, HA=happy, NE=neutral, SA=sad, SU=surprise")},
    ),
    "kdef": Layout(
        r"[AB](?P<subject>[FM]\d\d)(?P<expression>AF|AN|DI|HA|NE|SA|SU)(?P<pose>FL|HL|S|HR|FR)" + _EXTENSION,
        {
            "expression": _codes("AF=fear, AN=angry, DI=disgust, HA=happy, NE=neutral, SA=sad, SU=surprise"),
            "pose": _codes("FL=full left, HL=half left, S=straight, HR=half right, FR=full right"),
        },
        known_bad=r"(AF31V|AM31H)\.JPG$",
    ),
    "yale": Layout(
        rf"(?P<subject>subject\d\d)(?:\.(?P<expression>{_YALE}))?(?:\.gif|\.png|\.pgm|\.jpg)?",
        {"expression": {"": "centerlight"}},
    ),
    "ck+": Layout(r"(?P<subject>S\d{3})_\d{3}_\d{8}" + _EXTENSION),
}

_TOKEN = re.compile(r"\{([^{}]*)\}|\*\*/|\*|\?|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}


def from_pattern(pattern: str) -> Layout:
    """A user's pattern: `{name}` takes the shortest text that fits, `*` any, `?` one letter, `**/` any folders."""
    seen = set()

    def translate(token: re.Match[str]) -> str:
        if token[1] is None:
            return _WILDCARDS.get(token[0]) or re.escape(token[0])
        name = column_name(token[1])
        if not name.isidentifier() or name == "path":
            raise InputError(f"data.pattern = {pattern!r} has {token[0]}; a field is a word such as {{label}}.")
        repeated = name in seen
        seen.add(name)
        return f"(?P={name})" if repeated else f"(?P<{name}>[^/]+?)"

    expression = _TOKEN.sub(translate, pattern.replace("\\", "/").removeprefix("./"))
    if not seen or "}{" in pattern:
        raise InputError(
            f"data.pattern = {pattern!r} needs fields with text between, as in '{{subject}}_{{label}}_*.png'."
        )
    return Layout(expression + _EXTENSION)
