"""What to say about a key that no setting uses."""

from collections.abc import Iterable, Iterator, Sequence

from jaxface.base.errors import InputError, suggest
from jaxface.config.grid import OPTION_TABLES, Top
from jaxface.config.kinds import BUILT_IN, Kind, Kinds
from jaxface.config.settings import PEOPLE_KEYS, SCHEDULE_KEYS, SHARED_KEYS, WEIGHTING_KEYS, Setting
from jaxface.interfaces.keys import Keys, parameters
from jaxface.transforms.projection import Projection


def built_in_keys() -> dict[str, list[str]]:
    """Every key that some built-in kind has, by table."""
    tables = {table: list(options.model_fields) for table, options in OPTION_TABLES.items()}
    tables |= {table: list(keys) for table, keys in SHARED_KEYS.items()}
    tables["train"] += [*SCHEDULE_KEYS, *PEOPLE_KEYS]
    tables["model"] += WEIGHTING_KEYS
    tables["projection"] += parameters(Projection, skip=2)
    for key, names in BUILT_IN.items():
        table, role = key.split(".")
        tables[table].append(role)
        tables[table] += [item for name in names for item in Kinds(None).find(key, name).keys]
    return {table: list(dict.fromkeys(keys)) for table, keys in tables.items()}


def home_of(name: str) -> str | None:
    """A hint for a key that belongs in another place."""
    if name in Top.model_fields:
        return f"{name} belongs at the top of the file, above every [table]."
    homes = [table for table, keys in built_in_keys().items() if name in keys]
    return f"did you mean {homes[0]}.{name}?" if homes else None


def check_used(given: set[str], offered: set[str], settings: Sequence[Setting]) -> None:
    """Refuse a dotted key that is in none of the settings. One `offered` by an optional variant need only exist."""
    columns = dict(zip(Setting._fields, zip(*settings, strict=True), strict=True))
    for key in sorted(given | offered):
        table, name = key.split(".", 1)
        if any(name in keys for keys in columns[table]):
            continue
        known = built_in_keys()[table]
        if name in known and key not in given:
            continue
        if name in known:
            raise InputError(f"{key} is set, but no setting uses it; remove it, or choose a kind that has it.")
        options = dict.fromkeys([*_keys_of_kinds(columns[table]), *known])
        raise InputError(f"unknown key {key}; {home_of(name) or suggest(name, options)}")


def _keys_of_kinds(tables: Iterable[Keys]) -> Iterator[str]:
    for keys in dict.fromkeys(tables):
        for value in keys.values():
            if isinstance(value, Kind):
                yield from value.keys
