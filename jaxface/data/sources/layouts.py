"""How known data sets name their files."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from jaxface.data.options import MirrorRule

ANY_EXTENSION = r"(?:\.\w+)?"
# Rows that differ only in this field are one photograph at several sizes. It says how many times smaller each is.
SCALE = "_scale"
_MATCHES_NOTHING = r"(?!)"
# About this many paths are tried to recognise a layout.
_SAMPLE = 200


class Layout(NamedTuple):
    """A regular expression for the end of a path. Each named group becomes a column.

    Attributes:
        decoders: for some columns, what turns a code into a name.
        not_faces: an expression for the files that the data set is known to hold besides its faces.
        mirrored: what mirroring does to the columns that hold numbers.
    """

    pattern: str
    decoders: Mapping[str, Callable[[str], str]] = {}
    not_faces: str = _MATCHES_NOTHING
    mirrored: Mapping[str, MirrorRule] = {}

    @property
    def fields(self) -> list[str]:
        """The columns: first those that are decoded, since they are what the data set is about."""
        return list(dict.fromkeys([*self.decoders, *re.compile(self.pattern).groupindex]))

    def read(self, paths: Sequence[str]) -> list[dict[str, str] | None]:
        """The fields of each path, or None for one that does not fit."""
        search = re.compile(rf"(?:^|/)(?:{self.pattern})$", re.IGNORECASE).search
        return [self._decode(match) if match else None for match in map(search, paths)]

    def _decode(self, match: re.Match[str]) -> dict[str, str]:
        fields = match.groupdict("")
        return fields | {name: decode(fields[name]) for name, decode in self.decoders.items()}


def _codes(**names: str) -> Callable[[str], str]:
    return lambda code: names[code.upper()]


def _angle(code: str) -> str:
    return str(int(code))


YALE_EXPRESSIONS = ("happy", "normal", "sad", "sleepy", "surprised", "wink")
YALE_CONDITIONS = ("centerlight", "glasses", "leftlight", "noglasses", "rightlight")
_EMOTIONS = {"AN": "angry", "DI": "disgust", "HA": "happy", "NE": "neutral", "SA": "sad", "SU": "surprise"}

LAYOUTS = {
    "cmu": Layout(
        r"(?P<subject>[^/_]+)_(?P<pose>left|right|straight|up)_(?P<expression>angry|happy|neutral|sad)"
        r"_(?P<eyes>open|sunglasses)(?:_(?P<_scale>[24]))?" + ANY_EXTENSION,
    ),
    "jaffe": Layout(
        r"(?P<subject>[A-Z]{2})[.-](?P<expression>AN|DI|FE|HA|NE|SA|SU)\d\.\d+" + ANY_EXTENSION,
        decoders={"expression": _codes(FE="fear", **_EMOTIONS)},
    ),
    "kdef": Layout(
        r"[AB](?P<subject>[FM]\d\d)(?P<expression>AF|AN|DI|HA|NE|SA|SU)(?P<pose>FL|HL|S|HR|FR)" + ANY_EXTENSION,
        decoders={
            "expression": _codes(AF="fear", **_EMOTIONS),
            "pose": _codes(FL="full left", HL="half left", S="straight", HR="half right", FR="full right"),
        },
        not_faces=r"(AF31V|AM31H)\.JPG$",
    ),
    "yale": Layout(
        rf"(?P<subject>subject\d\d)(?:\.(?P<expression>{'|'.join(YALE_EXPRESSIONS + YALE_CONDITIONS)}))?"
        r"(?:\.gif|\.png|\.pgm|\.jpg)?",
        decoders={"expression": lambda name: name or "centerlight"},
    ),
    "ck+": Layout(r"(?P<subject>S\d{3})_\d{3}_\d{8}" + ANY_EXTENSION),
    "pointing04": Layout(
        r"person(?:ne)?(?P<subject>\d\d)(?P<series>[12])\d\d(?P<tilt>[-+]\d\d?)(?P<pan>[-+]\d\d?)" + ANY_EXTENSION,
        decoders={"pan": _angle, "tilt": _angle},
        not_faces=r"(^|/)Front/",
        mirrored={"pan": "negate", "tilt": "keep", "series": "keep"},
    ),
    "yale-b": Layout(
        r"(?P<subject>yaleB\d\d)_P(?P<pose>\d\d)A(?P<azimuth>[-+]\d{3})E(?P<elevation>[-+]\d\d)" + ANY_EXTENSION,
        decoders={"azimuth": _angle, "elevation": _angle},
        not_faces=r"_Ambient\.\w+$",
        mirrored={"azimuth": "negate", "elevation": "keep"},
    ),
    "orl": Layout(r"(?P<subject>s\d\d?)/(?:[1-9]|10)\.\w+"),
}


def recognise(paths: Sequence[str]) -> str | None:
    """The layout that at least half of the paths fit."""
    sample = paths[:: max(1, len(paths) // _SAMPLE)]
    for name, layout in LAYOUTS.items():
        # Any numbered files in folders s1, s2, … look like ORL's, so all of them must.
        misfits_allowed = 0 if name == "orl" else len(sample) / 2
        if sample and layout.read(sample).count(None) <= misfits_allowed:
            return name
    return None
