"""A setting that was saved as JSON → the setting again. Nothing that it names is ever imported."""

import json
from typing import Any

from jaxface.config.files import SweepLike, read_sweep
from jaxface.config.kinds import OWN, Kinds
from jaxface.config.settings import Resolver, Setting
from jaxface.errors import InputError, some

# What a model no longer needs once it is trained.
_FOR_PREDICTING = {"optimizer": "adam", "loss": "cross-entropy"}


def restore(text: str, network: Any = None, sweep: SweepLike | None = None, is_trained: bool = False) -> Setting:
    """The setting that `Setting.to_json` gave, with the user's own objects from `network` or `sweep`."""
    tables = json.loads(text)
    if sweep is not None and own_keys(tables):
        for row in read_sweep(sweep).rows:
            if json.loads(row.setting.to_json()) == tables:
                return row.setting
        raise InputError("the sweep given has no such setting; pass the one that was run, with the same keys.")

    if is_trained and tables["train"]:
        loss = tables["train"]["loss"]
        tables["train"] = _FOR_PREDICTING | ({} if OWN in loss else {"loss": loss})
    missing = own_keys(tables)
    if network is not None and "model.kind" in missing:
        tables["model"]["kind"] = network
        missing.remove("model.kind")
    if missing:
        names = some(f"{key} = {_value(tables, key)}" for key in missing)
        how = "network=, or the sweep as " if missing == ["model.kind"] else "the sweep as "
        raise InputError(f"this needs your own code ({names}), which is never saved; pass {how}sweep= or --sweep FILE.")
    return Resolver(Kinds(None)).resolve(tables)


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
