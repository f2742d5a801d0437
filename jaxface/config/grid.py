"""A sweep's document → its grid of settings: the product of the axes, for each variant."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pydantic

from jaxface.base.errors import InputError, brief, suggest
from jaxface.config import axes
from jaxface.data.options import Data, Split, TestData, read_split
from jaxface.interfaces.keys import Count, Options, Seed, Texts, show

if TYPE_CHECKING:
    from jaxface.config.settings import Setting

MAX_RUNS = 5_000_000
MAX_SETTINGS = 200_000
AXIS_TABLES = ("image", "augment", "features", "projection", "model", "train")
_OF_A_VARIANT = ("name", "optional", "together", "samples")
_PEOPLE = "train.people"
_SEEDS = pydantic.TypeAdapter(list[Seed])
Document = dict[str, Any]


class Top(Options):
    title: str = ""
    seeds: Count = 20
    metric: str | None = None
    compare: Texts = ()
    together: list = []
    samples: Count | None = None


class Report(Options, title="report"):
    faces: bool = False


OPTION_TABLES: dict[str, type[Options]] = {"data": Data, "test_data": TestData, "split": Split, "report": Report}


class Row(NamedTuple):
    variant: str
    setting: "Setting"
    optional: bool


@dataclass(frozen=True)
class Sweep:
    """A validated sweep. A setting's number is its position in `rows`."""

    name: str
    title: str
    seeds: tuple[int, ...]
    metric: str | None
    data: Data
    test_data: TestData | None
    split: Split
    report: Report
    rows: tuple[Row, ...]
    swept: tuple[str, ...]
    given: frozenset[str]
    document: Document


def flatten(tables: Document) -> Document:
    """{"train": {"epochs": 5}} → {"train.epochs": 5}; keys that are dotted already stay so."""
    flat: Document = {}
    for name, value in tables.items():
        if name in (*AXIS_TABLES, *OPTION_TABLES) and not isinstance(value, dict):
            raise InputError(f"{name} = {brief(value)}, but it should be a table of keys: [{name}].")
        if isinstance(value, dict) and "." not in name:
            flat |= {f"{name}.{key}": item for key, item in value.items()}
        else:
            flat[name] = value
    return flat


def nest(flat: Document) -> dict[str, Document]:
    """The dotted keys by table."""
    tables: dict[str, Document] = {}
    for key, value in flat.items():
        table, dot, name = key.partition(".")
        if dot:
            tables.setdefault(table, {})[name] = value
    return tables


def expand(flat: Document, variants: list[Document], name: str, folder: Path) -> Sweep:
    """Validate a flattened document and list its settings. Files of code are relative to `folder`."""
    for key in flat:
        check_table(key)
    seeds = read_seeds(flat.get("seeds", Top().seeds))
    top = Top.checked({key: flat[key] for key in ("title", "metric", "compare", "samples") if key in flat})
    tables = nest(flat)
    split = read_split(tables.get("split", {}))
    data = Data.checked(tables.get("data", {}))
    report = Report.checked(tables.get("report", {}))
    shared = {key: value for key, value in flat.items() if key.partition(".")[0] in AXIS_TABLES}
    given = shared | {key: value for variant in variants for key, value in variant.items() if "." in key}
    grids = _grids(shared, variants, flat, given, split.seed)
    check_size(
        sum(map(axes.size, grids.values())),
        len(seeds),
        (split.folds if isinstance(split.folds, int) else 1) * split.repeats,
    )
    for key in top.compare:
        if key not in given:
            raise InputError(f"compare names {key}, which the sweep does not set; {suggest(key, given)}")

    optional = {str(variant["name"]).strip() for variant in variants if variant.get("optional")}
    rows = _rows(
        grids, tuple(key for key in top.compare if key != _PEOPLE), name, optional, folder, data.task == "regression"
    )
    swept = []
    for key, value in given.items():
        varies = isinstance(value, list) or axes.is_range(value) or any(key in variant for variant in variants)
        table, name_in_table = key.split(".", 1)
        if varies and any(name_in_table in getattr(row.setting, table) for row in rows):
            swept.append(key)
    return Sweep(
        name=name,
        title=top.title or name,
        seeds=seeds,
        metric=top.metric,
        data=data,
        test_data=TestData.checked(tables["test_data"]) if "test_data" in tables else None,
        split=split,
        report=report,
        rows=rows,
        swept=tuple(swept),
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


def check_table(key: str) -> None:
    """Refuse a key that lies in no table. Those of the axis tables are checked once their kinds are known."""
    table, dot, name = key.partition(".")
    if key in Top.model_fields:
        return
    if (
        dot
        and name in Top.model_fields
        and table in (*AXIS_TABLES, *OPTION_TABLES)
        and table not in ("model", "features")
    ):
        raise InputError(f"unknown key {key}; {name} belongs at the top of the file, above every [table].")
    if not dot or table not in (*AXIS_TABLES, *OPTION_TABLES):
        hint = suggest(table, [*AXIS_TABLES, *OPTION_TABLES, *Top.model_fields, "variant"])
        if not dot:
            from jaxface.config.unused import home_of

            hint = home_of(key) or hint
        raise InputError(f"unknown key {key}; {hint}")


def _grids(
    shared: Document, variants: list[Document], top: Document, given: Document, seed: int
) -> dict[str, list[axes.Axis]]:
    grids = {}
    for variant in variants or [{}]:
        name = str(variant.get("name", "")).strip()
        if variants and (not name or name in grids):
            raise InputError(f"each [[variant]] needs a name of its own; found {brief(name)}.")
        own = {key: value for key, value in variant.items() if key not in _OF_A_VARIANT}
        for key in own:
            if key.partition(".")[0] in (*OPTION_TABLES, *Top.model_fields):
                raise InputError(f"a variant cannot set {key}: variants share their data, split and seeds.")
            check_table(key)
        together: Any = variant.get("together", top.get("together", []))
        axes.check_together(together, given)
        samples = Top.checked({"samples": variant.get("samples", top.get("samples"))}).samples
        grids[name] = axes.make_axes(shared | own, together, samples, seed)
    has_samples = any("samples" in table for table in (top, *variants))
    if has_samples and not axes.has_ranges(shared, *variants):
        raise InputError("samples is set, but no key is a range; write one as { loguniform = [0.001, 3] }.")
    return grids


def _rows(
    grids: dict[str, list[axes.Axis]],
    compare: tuple[str, ...],
    name: str,
    optional: set[str],
    folder: Path,
    is_regression: bool,
) -> tuple[Row, ...]:
    # The kinds need JAX, which a mistake found so far did not have to wait for.
    from jaxface.config.kinds import Kinds
    from jaxface.config.settings import Resolver
    from jaxface.config.unused import check_used

    resolver = Resolver(Kinds(folder), is_regression)
    by_variant: dict[str, dict[Row, None]] = {}
    given: set[str] = set()
    offered: set[str] = set()
    for variant, grid in grids.items():
        for point in axes.points(grid):
            (offered if variant in optional else given).update(point)
            setting = resolver.resolve(nest(point))
            compared = [show(value) for key in compare if (value := setting.value(key)) is not None]
            if people := setting.value(_PEOPLE):  # more people always win, so their number is never chosen
                compared.append("1 person" if people == 1 else f"{people} people")
            title = ", ".join(filter(None, [variant, *compared])) or name
            row = Row(title, setting, variant in optional)
            by_variant.setdefault(row.variant, {})[row] = None
    rows = tuple(row for variant_rows in by_variant.values() for row in variant_rows)
    check_used(given, offered, [row.setting for row in rows])
    return rows
