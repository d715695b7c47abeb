"""A plant in the form that kernels take: its numbers as arrays, and its equations as machine code."""

import hashlib
import importlib.util
import sys
from functools import cache
from types import ModuleType
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Records
from faultbound.base.outputs import whole_file
from faultbound.numerics.jit import cache_folder, callback, leaf
from faultbound.plant import layout
from faultbound.plant.codegen import source_of
from faultbound.plant.definition import Definition
from faultbound.plant.integrator import integrate
from faultbound.plant.layout import WorkRows, call, layout_of, settings_of
from faultbound.plant.quantities import quantities_of
from faultbound.plant.roots import solve
from faultbound.plant.system import System, system_of

# The integrator's tolerance for a state: this share of the noise of a sensor that reads it, or else of its spread.
_OF_NOISE, _OF_SPREAD = 0.1, 3e-6
_callback = cache(callback)


class Equations(NamedTuple):
    """Kernels reach the equations through their addresses, so one compiled kernel serves every plant."""

    advance: int
    observe: int
    at: WorkRows
    quantities: Records
    work: Floats
    settings: Floats
    lines: Ints  # (dead times, 3) a state, its first slot, and its number of slots. The slots follow the states.


def compile_plant(plant: Definition) -> Equations:
    return compile_system(system_of(plant))


def compile_system(system: System) -> Equations:
    """Each call gives arrays of its own, so results may be used in different threads."""
    module, at, quantities = _module(source_of(system)), layout_of(system), quantities_of(system)
    work = np.repeat(quantities["centre"][:, None], at.lanes, axis=1)
    adaptive = system.plant.integrator == "auto" and any(state.continuous for state in system.states.values())
    slots = np.array(list(system.lines.values()), np.int64)
    states = [list(system.states).index(name) for name in system.lines]
    lines = np.column_stack([states, at.parameters + np.cumsum(slots) - slots, slots]).astype(np.int64)
    advance = (_callback(integrate) if adaptive else module.advance).address
    return Equations(
        advance, module.observe.address, at, quantities, work, _settings(system, module, quantities), lines
    )


def _settings(system: System, module: ModuleType, quantities: Records) -> Floats:
    """Addresses are held as floats, which are exact far beyond them."""
    plant, at, places = system.plant, layout_of(system), settings_of(system)
    n, k, breaks = len(system.states), len(system.unknowns), sorted(system.breaks | {1.0})
    settings, states = np.zeros(places.size), quantities[:n]
    header = {
        layout.DT: plant.dt, layout.SUBSTEPS: plant.substeps, layout.STATES: n, layout.LANES: at.lanes,
        layout.FOLLOWING: at.following, layout.BREAKS: len(breaks), layout.UNKNOWNS: k,
        layout.ADVANCE: module.advance.address,
    }  # fmt: skip
    if k:
        header |= {layout.SOLVE: _callback(solve).address, layout.ZERO: module.zero.address}
    settings[list(header)] = list(header.values())
    spreads = states["spread"] / np.where(np.isinf(states["low"]), 1e4, 1)
    read = (states["twin"] >= 0) & ~states["relative"]
    tolerances = np.where(read, _OF_NOISE * states["noise"], _OF_SPREAD * spreads) + 1e-300
    parts = [
        (layout.HEADER, tolerances * [state.continuous for state in system.states.values()]),
        (places.breaks, np.array(breaks)),
        (places.numbers, np.array(list(system.numbers.values()))),
        (places.solver + 2 * k, np.transpose(list(system.unknowns.values())).ravel()),
        *((places.tables[name], np.r_[t.x, t.y or (), np.ravel(t.values)]) for name, t in plant.tables.items()),
    ]
    for first, values in parts:
        settings[first : first + len(values)] = values
    return settings


@cache
def _module(source: str) -> ModuleType:
    """Numba caches only code that has a file. The file's name is a hash of its text."""
    name = f"faultbound_plant_{hashlib.sha256(source.encode()).hexdigest()[:24]}"
    path = cache_folder() / f"{name}.py"
    if not path.exists() or not path.stat().st_size:
        with whole_file(path) as file:
            file.write(source.encode())
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification is not None
    sys.modules[name] = module = importlib.util.module_from_spec(specification)
    exec(compile(source, path, "exec"), vars(module))  # the source that was just made, not the file's text
    return module


def size_of(equations: Equations) -> int:
    """The number of states and slots."""
    return equations.at.parameters + int(equations.lines[:, 2].sum())


@leaf
def slot_of(equations: Equations, line: int, row: int) -> int:
    """The slot that this line's state changes places with after the step from `row`. It holds the oldest value."""
    return int(equations.lines[line, 1] + row % equations.lines[line, 2])


@leaf
def advance(equations: Equations, count: int) -> None:
    """Fill the `following` rows of the first `count` lanes."""
    call(equations.advance, equations.work, equations.settings, count)


@leaf
def observe(equations: Equations, count: int) -> None:
    """Fill the `outputs` rows of the first `count` lanes."""
    call(equations.observe, equations.work, equations.settings, count)
