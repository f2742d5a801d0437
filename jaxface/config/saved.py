"""A setting that was saved as JSON → the setting again. Nothing that it names is ever imported."""

import json
from typing import Any

from jaxface.base.errors import InputError, some
from jaxface.config.files import SweepLike, read_sweep
from jaxface.config.kinds import OWN, Kinds
from jaxface.config.settings import Resolver, Setting


def _own_loss(outputs: Any, targets: Any) -> Any:
    """Stands for a user's loss in a trained model, which is traced but never trained."""
    return outputs.sum(axis=-1)


def restore(
    text: str,
    network: Any = None,
    sweep: SweepLike | None = None,
    is_trained: bool = False,
    is_regression: bool = False,
) -> Setting:
    """The setting that `Setting.to_json` gave, with the user's own objects from `network` or `sweep`."""
    tables = json.loads(text)
    if tables["image"].get("crop") == "face":
        tables["image"].setdefault("detector", "cascade")  # Files that name no detector were made with this one.
    settings = []
    if sweep is not None and own_keys(tables):
        settings = [row.setting for row in read_sweep(sweep).rows]
    for setting in settings:
        if json.loads(setting.to_json()) == tables:
            return setting

    if is_trained and "loss" in tables["train"]:
        loss = tables["train"]["loss"]
        tables["train"] = {"optimizer": "adam", "loss": _own_loss if OWN in loss else loss}
    if settings:
        _borrow_kinds(tables, settings)
    missing = own_keys(tables)
    if network is not None and "model.kind" in missing:
        tables["model"]["kind"] = network
        missing.remove("model.kind")
    if missing:
        names = some(f"{key} = {_value(tables, key)}" for key in missing)
        how = "network=, or the sweep as " if missing == ["model.kind"] else "the sweep as "
        raise InputError(f"this needs your own code ({names}), which is never saved; pass {how}sweep= or --sweep FILE.")
    return Resolver(Kinds(None), is_regression).resolve(tables)


def _borrow_kinds(tables: dict[str, dict], settings: list[Setting]) -> None:
    """Put a sweep's own kinds in place of their names, for a setting that an override made or an edit removed."""
    for key in own_keys(tables):
        table, name = key.split(".", 1)
        kinds = {
            setting._asdict()[table].get(name) for setting in settings if setting.value(key) == tables[table][name]
        }
        if len(kinds) != 1:
            raise InputError(
                f"the sweep given has no such setting, with {key} = {_value(tables, key)}; pass the one that was run."
            )
        tables[table][name] = kinds.pop()


def own_keys(tables: dict[str, dict]) -> list[str]:
    """The dotted keys whose values were the user's own objects."""
    found = []
    for table, keys in tables.items():
        for name, value in keys.items():
            is_kind = name in ("kind", "optimizer", "loss") and isinstance(value, str) and OWN in value
            if is_kind or (isinstance(value, dict) and list(value) == ["object"]):
                found.append(f"{table}.{name}")
    return found


def _value(tables: dict[str, dict], key: str) -> str:
    table, name = key.split(".", 1)
    value = tables[table][name]
    return value["object"] if isinstance(value, dict) else value.removesuffix(OWN)
