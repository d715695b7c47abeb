"""Write a plant as TOML, keeping the comments and layout of the file that it came from."""

import tomllib
from collections.abc import Mapping, MutableMapping
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Item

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
                before = list(entry := table[key])
                _update(entry, was.get(key, {}), value, depth + 1)
                if isinstance(entry, InlineTable) and list(entry) != before:  # its spacing would be left ragged
                    table[key] = _inline(entry)
        elif key not in table or was.get(key) != value:
            table[key] = value
    for key in was.keys() - keys.keys():
        table.pop(key, None)


def _inline(table: Mapping[str, Any]) -> Item:
    """{ key = value, ... }, with each value spelled as it was."""
    items = {key: _inline(part) if isinstance(part, dict) else tomlkit.item(part) for key, part in table.items()}
    pairs = (f"{tomlkit.key(key).as_string()} = {item.as_string()}" for key, item in items.items())
    return tomlkit.value(f"{{ {', '.join(pairs)} }}")


def _says(text: str, plant: Definition) -> bool:
    try:
        return Definition(**tomllib.loads(text)).model_dump() == plant.model_dump()
    except ValueError:
        return False
