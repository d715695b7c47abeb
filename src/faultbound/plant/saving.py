"""Write a plant as TOML, keeping the comments and layout of the file that it came from."""

import tomllib
from collections.abc import Mapping, MutableMapping
from typing import Any

import tomlkit

from faultbound.plant.definition import Definition


def toml_of(plant: Definition, source: str, was: Mapping[str, Any]) -> str:
    """`was` holds the keys that `source` stood for. Only those that have changed since are rewritten."""
    document = tomlkit.parse(source)
    _update(document, was, plant.model_dump(mode="json", exclude_defaults=True), depth=0)
    text = tomlkit.dumps(document)
    # A layout that cannot take the changes is given up, and never the numbers.
    return text if not source or _says(text, plant) else toml_of(plant, "", {})


def _update(table: MutableMapping[str, Any], was: Mapping[str, Any], keys: Mapping[str, Any], depth: int) -> None:
    for key, value in keys.items():
        if isinstance(value, dict):
            if key not in table and depth > 0:
                table[key] = _inline(value)
            else:
                table.setdefault(key, {})
                _update(table[key], was.get(key, {}), value, depth + 1)
        elif key not in table or was.get(key) != value:
            table[key] = value
    for key in was.keys() - keys.keys():
        table.pop(key, None)


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(part) for key, part in value.items()})
    return table


def _says(text: str, plant: Definition) -> bool:
    try:
        return Definition(**tomllib.loads(text)).model_dump() == plant.model_dump()
    except ValueError:
        return False
