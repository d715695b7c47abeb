"""An expression as a tree of allowed operations, its value on arrays, and its source for the compiler."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np


class Name(NamedTuple):
    name: str


class Text(NamedTuple):
    """A quoted word, which a status column can be compared with."""

    text: str


GIVEN = "\0given "


class Call(NamedTuple):
    """`operation` is the name of the NumPy function that does it, or GIVEN and that of a function of the caller's."""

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


# A comparison with NaN gives NaN, so that a condition cannot hide equations that have failed.
_COMPARISONS = {
    "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "==", "not_equal": "!=",
}  # fmt: skip
_FORMS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "power": "{0} ** {1}",
    "negative": "-{0}",
    "positive": "{0}",
    "abs": "abs({0})",
    "sqrt": "math.sqrt({0})",
    "sign": "1.0 if {0} > 0 else -1.0 if {0} < 0 else {0}",
    "clip": "np.minimum(np.maximum({0}, {1}), {2})",
    "where": "{0} if {0} != {0} else {1} if {0} != 0 else {2}",
    "logical_not": "{0} if {0} != {0} else 1.0 if {0} == 0 else 0.0",
    "logical_and": "{0} if {0} != {0} or {0} == 0 else {1} if {1} != {1} or {1} == 0 else 1.0",
    "logical_or": "{0} if {0} != {0} else 1.0 if {0} != 0 else {1} if {1} != {1} or {1} == 0 else 1.0",
    **{
        name: f"math.nan if {{0}} != {{0}} or {{1}} != {{1}} else 1.0 if {{0}} {sign} {{1}} else 0.0"
        for name, sign in _COMPARISONS.items()
    },
}
_LARGEST_UNROLLED_POWER = 8


def assign(node: Node, symbols: Mapping[str, str], lines: list[str]) -> str:
    """Append one assignment to `lines` for each operation, and return the symbol that holds the value.

    `symbols` holds the source of each name, and the form of each given function.
    """
    if isinstance(node, Name):
        return symbols[node.name]
    if not isinstance(node, Call):
        assert isinstance(node, float), "quoted text is refused when a plant is read"
        return f"({node!r})"
    arguments = [assign(argument, symbols, lines) for argument in node.arguments]
    if node.operation == "power" and node.arguments[1] in range(2, _LARGEST_UNROLLED_POWER + 1):
        assert isinstance(node.arguments[1], float)
        value = " * ".join(arguments[:1] * int(node.arguments[1]))
    elif node.operation.startswith(GIVEN):
        value = symbols[node.operation].format(*arguments)
    elif node.operation in _FORMS:
        value = _FORMS[node.operation].format(*arguments)
    else:
        value = f"np.{node.operation}({', '.join(arguments)})"
    lines.append(f"t{len(lines)} = {value}")
    return f"t{len(lines) - 1}"
