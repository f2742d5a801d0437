"""Where sweeps come from: a TOML file, a shipped name or a dict, with overrides on top."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jaxface.config.grid import Document, Sweep, expand, flatten
from jaxface.data.options import NAMED_SOURCES, SPLIT_KINDS
from jaxface.errors import InputError, brief, suggest
from jaxface.interfaces.keys import plain

SweepLike = str | os.PathLike[str] | Mapping[str, Any]


def shipped() -> dict[str, Path]:
    """The shipped sweeps by name. They lie inside an installed package, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "sweeps" if (package / "sweeps").is_dir() else package.parent / "sweeps"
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
    if isinstance(sweep, Mapping):
        return _build(plain(sweep), plain(overrides or {}), "sweep", Path())
    if not isinstance(sweep, str | os.PathLike):
        raise InputError(f"the sweep is {brief(sweep)}, but it should be a file, a shipped sweep's name or a dict.")
    path = find(sweep)
    document = parse(path)
    try:
        return _build(document, plain(overrides or {}), path.stem, path.parent)
    except InputError as error:
        raise InputError(f"{sweep}: {error}") from None


def _build(document: Document, overrides: Document, name: str, folder: Path) -> Sweep:
    variants = document.pop("variant", [])
    variants = overrides.pop("variant", variants)
    if not isinstance(variants, list) or not all(isinstance(variant, dict) for variant in variants):
        raise InputError("variants are written [[variant]], with two brackets.")
    flat = flatten(document)
    for key in ("data.source", "data.root"):
        path = flat.get(key)
        if isinstance(path, str) and not (key == "data.source" and path in NAMED_SOURCES):
            flat[key] = str(folder / Path(path.replace("\\", "/")).expanduser())
    for key, value in overrides.items():
        if key.removeprefix("split.") in SPLIT_KINDS:
            flat = {k: v for k, v in flat.items() if k in overrides or k.removeprefix("split.") not in SPLIT_KINDS}
        if key.count(".") == 2:  # one entry of an inline table, such as data.where.eyes
            key, entry = key.rsplit(".", 1)
            value = {**flat.get(key, {}), entry: value} if isinstance(flat.get(key, {}), dict) else {entry: value}
        flat |= flatten({key: value})
    variants = [{k: v for k, v in flatten(variant).items() if k not in overrides} for variant in variants]
    return expand(flat, variants, name, folder)
