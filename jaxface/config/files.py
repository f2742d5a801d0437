"""Where sweeps come from: a TOML file, a shipped name or a dict, with overrides on top."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from jaxface.base.errors import InputError, brief, suggest
from jaxface.config.axes import has_ranges, is_range
from jaxface.config.grid import Document, Sweep, expand, flatten
from jaxface.data.options import NAMED_SOURCES, SPLIT_KINDS
from jaxface.interfaces.keys import plain

SweepLike = str | os.PathLike[str] | Mapping[str, Any]
_KEYS_OF_CODE = ("model.kind", "features.kind", "train.optimizer", "train.loss")


class Draft(NamedTuple):
    """A sweep as it was written, in dotted keys. The files of code that it names are relative to `folder`."""

    keys: Document
    variants: list[Document]
    name: str
    folder: Path


def shipped() -> dict[str, Path]:
    """The shipped sweeps by name. They lie inside an installed package, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "sweeps"
    if not folder.is_dir():
        folder = package.parent / "sweeps"
    return dict(sorted((path.stem, path) for path in folder.glob("*.toml")))


def find(sweep: str | os.PathLike[str]) -> Path:
    if (path := Path(sweep).expanduser()).is_file():
        return path
    if str(sweep) not in shipped():
        raise InputError(f"{sweep} is neither a file nor a shipped sweep; {suggest(sweep, shipped())}")
    return shipped()[str(sweep)]


def parse(path: Path) -> Document:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Use plain spaces, straight quotes around text, a decimal point, "
            "and single quotes or forward slashes for a Windows path."
        ) from None


def parse_overrides(assignments: Iterable[str]) -> Document:
    """`KEY=VALUE` strings → dotted keys. A value is TOML, or else a bare string."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set {assignment} has no value; write it as --set KEY=VALUE.")
        try:
            overrides[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            overrides[key] = text
    return overrides


def read_sweep(sweep: SweepLike, overrides: Mapping[str, Any] | None = None) -> Sweep:
    """Read, override and validate a sweep."""
    draft = read_draft(sweep, overrides)
    with naming_the_file(sweep):
        return expand(draft.keys, draft.variants, draft.name, draft.folder)


def read_draft(sweep: SweepLike, overrides: Mapping[str, Any] | None = None) -> Draft:
    """Read and override a sweep, without validating it."""
    overrides = plain(overrides or {})
    if isinstance(sweep, Mapping):
        return _draft(plain(sweep), overrides, "sweep", Path())
    if not isinstance(sweep, str | os.PathLike):
        raise InputError(f"the sweep is {brief(sweep)}, but it should be a file, a shipped sweep's name or a dict.")
    path = find(sweep)
    document = parse(path)
    with naming_the_file(sweep):
        return _draft(document, overrides, path.stem, path.parent)


@contextmanager
def naming_the_file(sweep: SweepLike) -> Iterator[None]:
    """Start the message of any mistake with the sweep's file, if it has one."""
    try:
        yield
    except InputError as error:
        if isinstance(sweep, Mapping):
            raise
        raise InputError(f"{sweep}: {error}") from error.__cause__


def _draft(document: Document, overrides: Document, name: str, folder: Path) -> Draft:
    variants = document.pop("variant", [])
    variants = overrides.pop("variant", variants)
    if not isinstance(variants, list) or not all(isinstance(variant, dict) for variant in variants):
        raise InputError("variants are written [[variant]], with two brackets.")
    variants = [flatten(variant) for variant in variants]
    keys = flatten(document)
    for key in ("data.source", "data.root", "test_data.source", "test_data.root"):
        path = keys.get(key)
        if not isinstance(path, str):
            continue
        if key.endswith(".root") or path not in NAMED_SOURCES:
            keys[key] = str(folder / Path(path.replace("\\", "/")).expanduser())
    for table in (keys, *variants):
        if "features.weights" in table:
            table["features.weights"] = _weights_in(folder, table["features.weights"])

    if overrides.get("image.crop", "face") != "face":  # only this crop has a choice of detectors
        for table in (keys, *variants):
            table.pop("image.detector", None)

    had_ranges = has_ranges(keys, *variants)
    keys = _overridden(keys, overrides)
    for variant in variants:
        for key in variant.keys() & overrides.keys():
            del variant[key]
    if had_ranges and not has_ranges(keys, *variants) and "samples" not in overrides:
        for table in (keys, *variants):  # the overrides have fixed all that was to be drawn
            table.pop("samples", None)
    return Draft(keys, variants, name, folder)


def _weights_in(folder: Path, value: Any) -> Any:
    """Weights are named by a folder beside the sweep file, or else by their name on the hub."""
    if isinstance(value, list):
        return [_weights_in(folder, item) for item in value]
    if isinstance(value, str) and (folder / value).is_dir():
        return str((folder / value).absolute())
    return value


def _overridden(keys: Document, overrides: Document) -> Document:
    keys = dict(keys)
    if any(key.removeprefix("split.") in SPLIT_KINDS for key in overrides):
        for kind in SPLIT_KINDS:  # a split is of one kind only
            if f"split.{kind}" not in overrides:
                keys.pop(f"split.{kind}", None)
    for key, value in overrides.items():
        if key in _KEYS_OF_CODE:
            value = _from_working_folder(value)
        if key.count(".") == 2:  # one entry of an inline table, such as data.where.eyes
            key, entry = key.rsplit(".", 1)
            others = keys.get(key)
            if not isinstance(others, dict) or is_range(others):
                others = {}
            value = others | {entry: value}
        keys |= flatten({key: value})
    return keys


def _from_working_folder(value: Any) -> Any:
    """A file of code that an override names is where the user is, as is any other path that they type."""
    if isinstance(value, list):
        return [_from_working_folder(item) for item in value]
    if not isinstance(value, str) or ".py:" not in value:
        return value
    file, _, name = value.rpartition(":")
    return f"{Path(file).expanduser().absolute()}:{name}"
