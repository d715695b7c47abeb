"""An expression as a tree of allowed operations, and its value on arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np


class Name(NamedTuple):
    name: str


class Text(NamedTuple):
    """A quoted word, which a status column can be compared with."""

    text: str


class Call(NamedTuple):
    """`operation` is the name of the NumPy function that does it."""

    operation: str
    arguments: tuple["Node", ...]


Node: TypeAlias = float | Name | Text | Call


def names_in(node: Node) -> list[str]:
    if isinstance(node, Call):
        return list(dict.fromkeys(name for argument in node.arguments for name in names_in(argument)))
    return [node.name] if isinstance(node, Name) else []


def value_of(node: Node, values: Mapping[str, Any]) -> Any:
    if isinstance(node, Call):
        result = getattr(np, node.operation)(*(value_of(argument, values) for argument in node.arguments))
        return np.asarray(result, dtype=np.float64)
    return values[node.name] if isinstance(node, Name) else node
