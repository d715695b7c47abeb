"""Write a plant's equations as functions that work on many points at once.

They take a work array of shape (rows, lanes), where each lane is one point. `advance` moves the states on, `observe`
gives the outputs, and `zero` the equations of the unknowns. Parameters, inputs, tables and `dt` are arguments, so a
change to their values compiles nothing.
"""

import math
from collections.abc import Iterable

from faultbound.expressions.tree import GIVEN, Node, assign
from faultbound.plant import layout
from faultbound.plant.dead_time import in_order, reached_from
from faultbound.plant.system import AT_START, MIDDLE, NOW, System

_PREAMBLE = """\
import math

import numpy as np
from numba import carray

from faultbound.numerics.jit import callback as compiled
from faultbound.plant.layout import call
from faultbound.plant.lookup import along, across
"""


def source_of(system: System) -> str:
    writer = _Writer(system)
    parts = [*writer.advance(), *writer.observe(), *(writer.zero() if system.unknowns else [])]
    return "\n".join([_PREAMBLE, *parts])


class _Writer:
    def __init__(self, system: System) -> None:
        self.system, self.at, self.places = system, layout.layout_of(system), layout.settings_of(system)
        plant, self.states = system.plant, range(len(system.states))
        self.symbols = {"pi": repr(math.pi)} | {name: f"({value!r})" for name, value in plant.constants.items()}
        self.symbols |= {
            name: f"v{row}" for row, name in enumerate([*system.states, *system.parameters, *plant.inputs])
        }
        self.symbols |= {AT_START + name: f"b{row}" for row, name in enumerate(system.states)}
        self.symbols |= {name: f"c{k}" for k, name in enumerate(system.numbers)}
        self.symbols |= {name: f"z{k}" for k, name in enumerate(system.unknowns)}
        self.symbols |= {NOW.name: "now", MIDDLE.name: "middle"}
        for name, table in plant.tables.items():
            where = f"settings, {self.places.tables[name]}, {len(table.x)}"
            self.symbols[GIVEN + name] = (
                f"across({where}, {len(table.y)}, {{}}, {{}})" if table.y else f"along({where}, {{}})"
            )
        self.knowns = [
            *(f"v{row}" for row in range(self.at.disturbances)),
            *(f"b{i}" for i in self.states),
            "now",
            "middle",
        ]
        self.order = in_order(system.trees)

    def observe(self) -> list[str]:
        body = self._load(in_steps=False)
        body += self._store(self.at.outputs, self._values([sensor.tree for sensor in self.system.sensors], body))
        return self._function("observe", body)

    def advance(self) -> list[str]:
        """A `next` state keeps its value until the row ends. With integrator "auto" this is one step of several."""
        plant, variables = self.system.plant, list(self.system.states.values())
        continuous = [i for i in self.states if variables[i].continuous]
        discrete = [i for i in self.states if i not in continuous]
        body = self._load(in_steps=plant.integrator == "auto" and bool(continuous))
        body += self._sides("n", discrete)
        if continuous and plant.integrator == "auto":
            body += [
                "h = dt * step",
                "middle = when + 0.5 * step",
                *_rk4(self._sides("k", continuous), continuous, True),
            ]
            errors = (f"s{i} / 6 if step == 0 else h / 6 * e{i}" if i in continuous else "0.0" for i in self.states)
            body += [f"settings[{self.places.errors + i * self.at.lanes} + lane] = {e}" for i, e in enumerate(errors)]
        elif continuous:
            stage = self._sides("k", continuous)
            substep = _euler(stage, continuous) if plant.integrator == "euler" else _rk4(stage, continuous, False)
            clock = [f"begun = substep / {plant.substeps}", f"middle = begun + {0.5 / plant.substeps}", "now = begun"]
            body += [f"h = dt / {plant.substeps}", f"span = {1 / plant.substeps}"]
            body += [f"for substep in range({plant.substeps}):", *_indented([*clock, *substep])]
        body += self._store(self.at.following, (f"n{i}" if i in discrete else f"v{i}" for i in self.states))
        return self._function("advance", body)

    def zero(self) -> list[str]:
        """It gets the solver's memory in place of the work array."""
        k = len(self.system.unknowns)
        body = [f"{name} = settings[{self.places.knowns + j}]" for j, name in enumerate(self.knowns)]
        body += [f"z{j} = work[{j}]" for j in range(k)]
        values = self._values([self.system.trees[f"unknowns.{name}"] for name in self.system.unknowns], body, False)
        return self._function("zero", body + [f"work[{k + j}] = {value}" for j, value in enumerate(values)], False)

    def _load(self, in_steps: bool) -> list[str]:
        lanes = self.at.lanes
        lines = [f"v{row} = work[{row * lanes} + lane]" for row in range(self.at.following)]
        starts = (f"settings[{self.places.starts + i * lanes} + lane]" if in_steps else f"v{i}" for i in self.states)
        return [
            *lines,
            *(f"b{i} = {start}" for i, start in enumerate(starts)),
            "now = middle = 0.0; begun = when; span = step",
        ]

    def _sides(self, letter: str, states: list[int]) -> list[str]:
        lines: list[str] = []
        variables = list(self.system.states.values())
        sides = self._values([variables[i].tree for i in states], lines)
        return lines + [
            f"{letter}{i} = {side} + v{self.at.disturbances + i}" for i, side in zip(states, sides, strict=True)
        ]

    def _values(self, trees: list[Node], lines: list[str], solving: bool = True) -> list[str]:
        system, known = self.system, dict(self.symbols)
        used = reached_from(trees, system.trees, ["terms"])
        if solving and used & system.unknowns.keys():
            lines += [f"settings[{self.places.knowns + j}] = {name}" for j, name in enumerate(self.knowns)]
            lines += [f"call(int(settings[{layout.SOLVE}]), solver, settings, solved); solved += 1"]
            lines += [f"z{j} = solver[{j}]" for j in range(len(system.unknowns))]
        for name in (name for name in self.order if name in used):
            known[name] = assign(system.trees[f"terms.{name}"], known, lines)
        return [assign(tree, known, lines) for tree in trees]

    def _store(self, first: int, values: Iterable[str]) -> list[str]:
        return [f"work[{row * self.at.lanes} + lane] = {value}" for row, value in enumerate(values, first)]

    def _function(self, name: str, body: list[str], by_lane: bool = True) -> list[str]:
        head = [f"c{k} = settings[{self.places.numbers + k}]" for k in range(len(self.system.numbers))]
        if by_lane:
            head += [f"dt, step, when = settings[{layout.DT}], settings[{layout.STEP}], settings[{layout.WHEN}]"]
            if self.system.unknowns:
                head += [f"solver, solved = carray(settings, {self.places.size})[{self.places.solver}:], 0"]
            body = ["for lane in range(count):", *_indented(body)]
        return ["@compiled", f"def {name}(work, settings, count):", *_indented(head + body), ""]


def _euler(stage: list[str], states: list[int]) -> list[str]:
    """x ← x + h f(x)."""
    return [*stage, *(f"v{i} += h * k{i}" for i in states)]


def _rk4(stage: list[str], states: list[int], checked: bool) -> list[str]:
    """x ← x + h (k₁ + 2k₂ + 2k₃ + k₄) / 6, as a loop so that the equations are compiled once.

    If `checked`, a fifth stage gives the slope at the new x, and h (k₄ − k₅) / 6 is the difference from an embedded
    method of third order (Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations I, section II.4).
    """
    body = [
        "now = begun + span * (0.0 if stage == 0 else 0.5 if stage < 3 else 1.0)",
        *stage,
        "weight = 1.0 if stage == 0 or stage == 3 else 2.0",
        "reach = h if stage == 2 else 0.5 * h",
        *(f"s{i} = s{i} + weight * k{i} if stage < 4 else s{i}" for i in states),
        *(f"e{i} = k{i} if stage < 4 else e{i} - k{i}" for i in states),
        *(f"v{i} = x{i} + reach * k{i} if stage < 3 else x{i} + h / 6 * s{i}" for i in states),
    ]
    start = [f"x{i} = v{i}; s{i} = e{i} = 0.0" for i in states]
    return [*start, f"for stage in range({4 + checked}):", *_indented(body)]


def _indented(lines: list[str]) -> list[str]:
    return ["    " + line for line in lines]
