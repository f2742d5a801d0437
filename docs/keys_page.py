"""The keys' signatures, and their meanings in keys.toml → keys.md."""

import inspect
import json
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from jaxface.config.grid import OPTION_TABLES, Top
from jaxface.config.kinds import BUILT_IN, Kinds
from jaxface.config.settings import PEOPLE_KEYS, SCHEDULE_KEYS, SHARED_KEYS, WEIGHTING_KEYS, Resolver, Setting
from jaxface.data.splits import DEFAULT_FOLDS
from jaxface.interfaces.keys import Options, parameters
from jaxface.transforms.projection import Projection

TEXT = Path(__file__).with_name("keys.toml")
TOP = "top"
# The keys of a table that are in no built-in kind's signature, beside `SHARED_KEYS`.
_FURTHER_KEYS = {
    "projection": parameters(Projection, skip=2),
    "model": WEIGHTING_KEYS,
    "train": {**SCHEDULE_KEYS, **PEOPLE_KEYS},
}
_BOUND_SIGNS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
_TYPE_WORDS = {
    bool: "`true`, `false`",
    int: "a whole number",
    float: "a number",
    str: "text",
    dict: "a table",
    list: "a list",
}


class Declaration(NamedTuple):
    """What one signature says of a key. `kind` is empty for a key that belongs to no kind."""

    kind: str
    default: Any
    annotation: Any


def declarations() -> dict[str, list[Declaration]]:
    """Every key, as `table.name`, with what each signature that has it says."""
    found = defaultdict(list)
    for table, options in {TOP: Top, **OPTION_TABLES}.items():
        for name, declaration in _fields(options):
            found[f"{table}.{name}"].append(declaration)

    for key, kinds in BUILT_IN.items():
        found[key].append(Declaration("", _setting({}).value(key), Literal[tuple(kinds)]))
        table = key.partition(".")[0]
        for kind in kinds:
            for name, parameter in Kinds(None).find(key, kind).keys.items():
                found[f"{table}.{name}"].append(Declaration(kind, parameter.default, parameter.annotation))

    for table, shared in SHARED_KEYS.items():
        for name, parameter in {**shared, **_FURTHER_KEYS.get(table, {})}.items():
            found[f"{table}.{name}"].append(Declaration("", parameter.default, parameter.annotation))

    # The field is unset by default, so that a data set's own split can be kept.
    found["split.folds"] = [item._replace(default=DEFAULT_FOLDS) for item in found["split.folds"]]
    return dict(found)


def render() -> str:
    text = tomllib.loads(TEXT.read_text(encoding="utf-8"))
    declared = declarations()
    blocks = [text["introduction"].strip()]
    for table, section in text["tables"].items():
        rows = ["| key | default | takes | meaning |", "|---|---|---|---|"]
        for name, words in section["keys"].items():
            key = f"{table}.{name}"
            rows.append(_row(key, declared[key], words))
        blocks += [f"## {section['heading']}", section["about"].strip(), "\n".join(rows)]
    blocks.append("## Defaults that follow the kinds")
    for section in text["defaults"]:
        blocks += [section["about"].strip(), _table_of_cases(section["columns"], section["cases"])]
    return "\n\n".join(blocks) + "\n"


def _fields(options: type[Options]) -> Iterator[tuple[str, Declaration]]:
    """The fields that a table declares itself. So `[test_data]` does not repeat those of `[data]`."""
    for name in inspect.get_annotations(options):
        field = options.model_fields[name]
        yield name, Declaration("", field.default, field.rebuild_annotation())


def _setting(keys: dict[str, Any], is_regression: bool = False) -> Setting:
    """What a sweep gets if it gives only these keys, by table."""
    return Resolver(Kinds(None), is_regression).resolve(keys)


def _row(key: str, declared: list[Declaration], words: str | dict[str, Any]) -> str:
    if isinstance(words, str):
        words = {"meaning": words}
    meaning = words["meaning"]
    if all(item.kind for item in declared):
        meaning = f"{_quoted([item.kind for item in declared])}: {meaning}"
    takes = words.get("takes") or _by_kind([(item.kind, _takes(item.annotation)) for item in declared])
    cells = [f"`{key.removeprefix(f'{TOP}.')}`", _default(key, declared, words), takes, meaning]
    return f"| {' | '.join(cells)} |"


def _default(key: str, declared: list[Declaration], words: dict[str, Any]) -> str:
    """The signatures' defaults, in the words of keys.toml where it has any. Its header explains the braces."""
    from_signatures = _by_kind([(item.kind, _value(item.default)) for item in declared])
    cases = [_value(_setting(keys).value(key)) for keys in words.get("cases", [])]
    return words.get("default", "{signature}").format(*cases, signature=from_signatures)


def _by_kind(texts: list[tuple[str, str]]) -> str:
    """The one text that all the kinds agree on, or else each text with its kinds. Empty texts are left out."""
    kinds_of = defaultdict(list)
    for kind, text in texts:
        if text:
            kinds_of[text].append(kind)
    if len(kinds_of) == 1:
        return next(iter(kinds_of))
    return "; ".join(f"{text} for {_quoted(kinds)}" for text, kinds in kinds_of.items())


def _quoted(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _value(value: Any) -> str:
    """A value as a sweep would give it, or nothing if it is unset."""
    if value in (None, "", (), [], {}):
        return ""
    if isinstance(value, str):
        return f"`{value}`"
    if isinstance(value, tuple):
        # A plain list would be an axis, so several numbers that are one value need two brackets.
        value = value[0] if len(value) == 1 else [value]
    if isinstance(value, float):
        return f"`{value:g}`"
    return f"`{json.dumps(value)}`"


def _takes(annotation: Any) -> str:
    """The choices or the range that an annotation states."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Literal:
        return _quoted(list(arguments))
    if origin in (Union, UnionType):
        return ", or ".join(_takes(member) for member in arguments if member is not type(None))
    if origin is Annotated:
        base, *notes = arguments
        return f"{_takes(base)} {_bounds(notes)}".strip()
    if origin is tuple:
        return f"{_takes(arguments[0])}, or a list"
    return _TYPE_WORDS[origin or annotation]


def _bounds(notes: list[Any]) -> str:
    """The limits among the notes of an `Annotated`. A later one replaces an earlier one with the same sign."""
    constraints = []
    for note in notes:
        constraints += note.metadata if isinstance(note, FieldInfo) else [note]
    limits = {}
    for constraint in constraints:
        for attribute, sign in _BOUND_SIGNS.items():
            if hasattr(constraint, attribute):
                limits[sign] = getattr(constraint, attribute)
    return " and ".join(f"{sign} {limit:,}" for sign, limit in limits.items())


def _table_of_cases(keys: list[str], cases: list[dict[str, Any]]) -> str:
    """A row for each case, with the values that such a sweep gets for some keys."""
    headings = ["the sweep has", *(f"`{key}`" for key in keys)]
    rows = [f"| {' | '.join(headings)} |", "|---" * len(headings) + "|"]
    for case in cases:
        setting = _setting(case["keys"], case.get("regression", False))
        cells = [case["words"], *(_value(setting.value(key)) for key in keys)]
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)
