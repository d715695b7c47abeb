"""Write a plant's equations as two functions that work on many points at once.

Both take a work array of shape (rows, lanes), where each lane is one point. `advance` moves the states on by
one row of the log, and `observe` gives the outputs. Parameters, inputs and `dt` are arguments, so a change to
their values compiles nothing.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from faultbound.expressions.tree import assign
from faultbound.plant.definition import Definition

# Lanes are used in multiples of this, so that vector instructions leave no remainder.
LANE_GROUP = 8


class WorkRows(NamedTuple):
    """The row of the work array at which each group starts. The states start at row 0."""

    parameters: int
    inputs: int
    disturbances: int
    following: int  # the next states, which `advance` writes
    outputs: int  # written by `observe`
    rows: int
    lanes: int


def layout_of(plant: Definition) -> WorkRows:
    n, p, u = len(plant.states), len(plant.parameters), len(plant.inputs)
    # Enough for the observer's secants in one call, and for a cloud of samples in few.
    lanes = max(math.ceil((5 * n + 2 * p + u + 4) / LANE_GROUP), 17) * LANE_GROUP
    return WorkRows(n, n + p, n + p + u, 2 * n + p + u, 3 * n + p + u, 3 * n + p + u + len(plant.outputs), lanes)


def source_of(plant: Definition) -> str:
    layout = layout_of(plant)
    states = range(len(plant.states))
    symbols = {"pi": repr(math.pi)} | {name: f"({value!r})" for name, value in plant.constants.items()}
    symbols |= {name: f"v{row}" for row, name in enumerate([*plant.states, *plant.parameters, *plant.inputs])}
    load = [f"v{row} = work[{row * layout.lanes} + lane]" for row in range(layout.following)]

    def evaluate(keys: Iterable[str], lines: list[str]) -> list[str]:
        known = dict(symbols)
        for name in plant.terms_in_order():
            known[name] = assign(plant.trees[f"terms.{name}"], known, lines)
        return [assign(plant.trees[key], known, lines) for key in keys]

    def store(first: int, values: Iterable[str]) -> list[str]:
        return [f"work[{row * layout.lanes} + lane] = {value}" for row, value in enumerate(values, first)]

    observe = list(load)
    observe += store(layout.outputs, evaluate((f"outputs.{name}" for name in plant.outputs), observe))

    # One evaluation of the right-hand sides. A `next` state keeps its value until the row ends.
    stage: list[str] = []
    sides = evaluate((f"states.{name}" for name in plant.states), stage)
    continuous = [i for i, state in enumerate(plant.states.values()) if state.derivative is not None]
    discrete = [i for i in states if i not in continuous]
    stage += [f"k{i} = {sides[i]} + v{layout.disturbances + i}" for i in states]

    advance = load + ([*stage, *(f"n{i} = k{i}" for i in discrete)] if discrete else [])
    if continuous:
        substep = _euler(stage, continuous) if plant.integrator == "euler" else _rk4(stage, continuous)
        advance += [f"h = dt / {plant.substeps}", f"for _ in range({plant.substeps}):", *_indented(substep)]
    advance += store(layout.following, (f"n{i}" if i in discrete else f"v{i}" for i in states))
    return "\n".join([_PREAMBLE, *_function("advance", advance), *_function("observe", observe)])


def _euler(stage: list[str], states: list[int]) -> list[str]:
    """x ← x + h f(x)."""
    return [*stage, *(f"v{i} += h * k{i}" for i in states)]


def _rk4(stage: list[str], states: list[int]) -> list[str]:
    """x ← x + h (k₁ + 2k₂ + 2k₃ + k₄) / 6, as a loop so that the equations are compiled once."""
    body = [
        *stage,
        "weight = 1.0 if stage == 0 or stage == 3 else 2.0",
        "reach = h if stage == 2 else 0.5 * h",
        *(f"s{i} += weight * k{i}; v{i} = x{i} + reach * k{i}" for i in states),
    ]
    start = [f"x{i} = v{i}; s{i} = 0.0" for i in states]
    return [*start, "for stage in range(4):", *_indented(body), *(f"v{i} = x{i} + h / 6 * s{i}" for i in states)]


def _function(name: str, body: list[str]) -> list[str]:
    return ["@compiled", f"def {name}(work, count, dt):", "    for lane in range(count):", *_indented(body, 2), ""]


def _indented(lines: list[str], levels: int = 1) -> list[str]:
    return ["    " * levels + line for line in lines]


_PREAMBLE = """\
import math

import numpy as np

from faultbound.numerics.jit import callback as compiled
"""
