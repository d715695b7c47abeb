"""Move each `delay` inwards until it holds one state or input: delay(g(x, u), τ) = g(delay(x, τ), delay(u, τ)).

A term or an unknown under a delay gets a delayed copy of its equation. Names that are made here start with a null
character, which no user's name holds.
"""

import graphlib
import math
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from faultbound.base.errors import InputError, listed
from faultbound.expressions.tree import GIVEN, Call, Name, Node, names_in, value_of

DELAY = "delay"
MOST_TAPS, MOST_ROWS, MOST_COPIES = 20, 2000, 500


class Tap(NamedTuple):
    """A state or an input as it was so many rows ago."""

    source: str
    rows: float


class Undelayed(NamedTuple):
    trees: dict[str, Node]  # by key, with the copies
    taps: dict[str, Tap]
    originals: dict[str, str]  # the name that each copy was made from


def undelayed(
    trees: Mapping[str, Node], constants: Mapping[str, float], sources: Collection[str], dt: float
) -> Undelayed:
    found, waiting = Undelayed({}, {}, {}), [(key, key, 0.0) for key in trees]

    def moved(node: Node, rows: float, key: str) -> Node:
        if isinstance(node, Call) and node.operation == GIVEN + DELAY:
            return moved(node.arguments[0], round(rows + _seconds(node.arguments[1], constants, key) / dt, 9), key)
        if isinstance(node, Call):
            return Call(node.operation, tuple(moved(argument, rows, key) for argument in node.arguments))
        if not isinstance(node, Name) or rows == 0:
            return node
        name = f"\0{node.name}@{rows!r}"
        tables = [table for table in ("terms", "unknowns") if f"{table}.{node.name}" in trees]
        if node.name in sources:
            found.taps[name] = Tap(node.name, rows)
        elif not tables:
            return node
        elif name not in found.originals:
            found.originals[name] = node.name
            waiting.append((f"{tables[0]}.{name}", f"{tables[0]}.{node.name}", rows))
        if len(found.taps) > MOST_TAPS or len(found.originals) > MOST_COPIES:
            raise InputError(
                f"{key}: delays may cover at most {MOST_TAPS} states and inputs, and {MOST_COPIES} terms. Use fewer."
            )
        if not rows + sum(tap.rows for other, tap in found.taps.items() if other != name) * (not tables) <= MOST_ROWS:
            raise InputError(f"{key}: the delays add up to over {MOST_ROWS:,} rows. Shorten them, or raise `dt`.")
        return Name(name)

    for key, original, rows in waiting:
        found.trees[key] = moved(trees[original], rows, original)
    return found


def _seconds(node: Node, constants: Mapping[str, float], key: str) -> float:
    numbers = {"pi": math.pi, **constants}
    if any(name not in numbers for name in names_in(node)) or _calls_given(node):
        raise InputError(
            f"{key}: the seconds of a delay may hold only numbers and constants. `identify` can estimate a number. "
            "For one that varies, blend two: (1 - late) * delay(x, 8) + late * delay(x, 12), with a parameter `late`."
        )
    with np.errstate(all="ignore"):
        seconds = float(value_of(node, numbers))
    if not 0 <= seconds < math.inf:
        raise InputError(f"{key}: a delay must be 0 seconds or more, not {seconds:g}.")
    return seconds


def _calls_given(node: Node) -> bool:
    return isinstance(node, Call) and (node.operation.startswith(GIVEN) or any(map(_calls_given, node.arguments)))


def in_order(trees: Mapping[str, Node]) -> list[str]:
    """The names of the terms, each after those that it uses."""
    terms = {key.removeprefix("terms."): tree for key, tree in trees.items() if key.startswith("terms.")}
    uses = {name: [used for used in names_in(tree) if used in terms] for name, tree in terms.items()}
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        raise InputError(
            f"the terms {listed(error.args[1][1:])} are defined in a circle. Make one of them an unknown."
        ) from None


def reached_from(starts: Iterable[Node], trees: Mapping[str, Node], through: Collection[str]) -> set[str]:
    """The names in these expressions, and in the equations of those that are in the tables `through`."""
    found, waiting = set[str](), list(starts)
    for tree in waiting:
        new = set(names_in(tree)) - found
        found |= new
        waiting += [trees[key] for name in new for table in through if (key := f"{table}.{name}") in trees]
    return found
