"""A sweep's document → its grid of settings: the product of the axes, for each variant."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pydantic

from jaxface.errors import InputError, brief, suggest
from jaxface.spec.kinds import Keys
from jaxface.spec.schema import AXIS_TABLES, TABLES, Data, Report, Seed, Setting, Split, Top
from jaxface.spec.settings import resolve

MAX_RUNS = 5_000_000
MAX_SETTINGS = 200_000
SPLIT_KINDS = ("folds", "test_fraction", "test_subjects")

Axes = dict[str, list[Any]]
_SEEDS = pydantic.TypeAdapter(list[Seed])


class Row(NamedTuple):
    variant: str
    setting: Setting
    optional: bool


@dataclass(frozen=True)
class Sweep:
    """A validated sweep. A setting's number is its position in `rows`."""

    name: str
    title: str
    seeds: tuple[int, ...]
    data: Data
    split: Split
    report: Report
    rows: tuple[Row, ...]
    swept: tuple[str, ...]
    given: frozenset[str]
    document: Keys


def flatten(tables: Keys) -> Keys:
    """{"train": {"epochs": 5}} → {"train.epochs": 5}; keys that are dotted already stay so."""
    flat: Keys = {}
    for name, value in tables.items():
        if name in TABLES and not isinstance(value, dict):
            raise InputError(f"{name} = {brief(value)}, but it should be a table of keys: [{name}].")
        is_table = isinstance(value, dict) and "." not in name
        flat |= {f"{name}.{key}": item for key, item in value.items()} if is_table else {name: value}
    return flat


def nest(flat: Keys) -> dict[str, Keys]:
    tables: dict[str, Keys] = {}
    for key, value in flat.items():
        table, name = key.split(".", 1)
        tables.setdefault(table, {})[name] = value
    return tables


def expand(flat: Keys, variants: list[Keys], name: str) -> Sweep:
    """Validate a flattened document and list its settings."""
    for key in flat:
        _check_name(key)
    seeds = read_seeds(flat.get("seeds", 20))
    top = Top.checked({key: flat[key] for key in ("title", "compare") if key in flat})
    tables = nest({key: value for key, value in flat.items() if "." in key})
    split = _split(tables.get("split", {}))
    shared = {key: value for key, value in flat.items() if key.partition(".")[0] in AXIS_TABLES}
    grids = _grids(shared, variants)
    size = sum(math.prod(map(len, axes.values())) for axes in grids.values())
    check_size(size, len(seeds), (split.folds or 1) * split.repeats)

    given = dict.fromkeys(key for axes in grids.values() for key in axes)
    for key in top.compare:
        if key not in given:
            raise InputError(f"compare names {key}, which the sweep does not set; {suggest(key, given)}")
    rows: dict[Row, None] = {}
    used: set[str] = set()
    optional = {str(variant["name"]).strip() for variant in variants if variant.get("optional")}
    for variant, axes in grids.items():
        for setting, keys in _settings(axes):
            compared = [show(setting.value(key)) for key in top.compare if key in keys]
            rows[Row(", ".join(filter(None, [variant, *compared])) or name, setting, variant in optional)] = None
            used |= keys
    for key in given.keys() - used:
        raise InputError(f"{key} is set, but no setting uses it; remove it, or choose a kind that has it.")

    order = {variant: i for i, variant in enumerate(dict.fromkeys(row.variant for row in rows))}
    varied = {key for variant in variants for key in variant}
    return Sweep(
        name=name,
        title=top.title or name,
        seeds=seeds,
        data=Data.checked(tables.get("data", {})),
        split=split,
        report=Report.checked(tables.get("report", {})),
        rows=tuple(sorted(rows, key=lambda row: order[row.variant])),
        swept=tuple(key for key in given if key in varied or isinstance(shared[key], list)),
        given=frozenset(given),
        document=flat | ({"variant": variants} if variants else {}),
    )


def read_seeds(seeds: Any) -> tuple[int, ...]:
    if not isinstance(seeds, list):
        return tuple(range(Top.checked({"seeds": seeds}).seeds))
    try:
        numbers = tuple(_SEEDS.validate_python(seeds))
    except pydantic.ValidationError:
        numbers = ()
    if not numbers or len(set(numbers)) < len(numbers):
        raise InputError(
            f"seeds = {brief(seeds)}, but it should be a count, or a list of distinct whole numbers from 0."
        )
    return numbers


def check_size(settings: int, seeds: int, folds: int) -> None:
    if settings > MAX_SETTINGS or settings * seeds * folds > MAX_RUNS:
        raise InputError(
            f"the sweep has {settings:,} settings and at least {settings * seeds * folds:,} runs, but the limits "
            f"are {MAX_SETTINGS:,} settings and {MAX_RUNS:,} runs; shorten an axis or use fewer seeds."
        )


def show(value: Any) -> str:
    """A key's value as tables and figures print it."""
    if isinstance(value, tuple):
        return "×".join(map(str, value))
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _check_name(key: str, tables: dict[str, Any] = TABLES) -> None:
    table, _, name = key.partition(".")
    if name in getattr(tables.get(table), "model_fields", ()) or (tables is TABLES and key in Top.model_fields):
        return
    if table in tables:
        homes = [other for other, keys in TABLES.items() if name in keys.model_fields]
        if name in Top.model_fields:
            raise InputError(f"unknown key {key}; {name} belongs at the top of the file, above every [table].")
        hint = f"did you mean {homes[0]}.{name}?" if homes else suggest(name, tables[table].model_fields)
        raise InputError(f"unknown key {key}; {hint}")
    if tables is not TABLES and (table in TABLES or key in Top.model_fields):
        raise InputError(f"a variant cannot set {key}: variants share their data, split and seeds.")
    homes = [f"{other}.{key}" for other, keys in tables.items() if key in keys.model_fields]
    hint = f"did you mean {homes[0]}?" if homes else suggest(table, [*tables, *Top.model_fields, "variant"])
    raise InputError(f"unknown key {key}; {hint}")


def _split(keys: Keys) -> Split:
    if len(named := [f"split.{key}" for key in SPLIT_KINDS if key in keys]) > 1:
        raise InputError(f"{' and '.join(named)} are different ways to split; keep one.")
    return Split.checked(keys)


def _grids(shared: Keys, variants: list[Keys]) -> dict[str, Axes]:
    grids = {}
    for variant in variants:
        name = str(variant.get("name", "")).strip()
        if not name or name in grids:
            raise InputError(f"each [[variant]] needs a name of its own; found {brief(name)}.")
        overrides = {key: value for key, value in variant.items() if key not in ("name", "optional")}
        for key in overrides:
            _check_name(key, AXIS_TABLES)
        grids[name] = shared | overrides
    return {name: {key: _axis(key, v) for key, v in keys.items()} for name, keys in (grids or {"": shared}).items()}


def _axis(key: str, values: Any) -> list[Any]:
    if values == []:
        raise InputError(f"{key} = [] leaves nothing to run; give it a value.")
    table, name = key.split(".")
    values = values if isinstance(values, list) else [values]
    return list(dict.fromkeys(getattr(AXIS_TABLES[table].checked({name: value}), name) for value in values))


def _settings(axes: Axes) -> Iterator[tuple[Setting, set[str]]]:
    for values in itertools.product(*axes.values()):
        yield resolve(nest(dict(zip(axes, values, strict=True))))
