"""A plant in the form that kernels take: its numbers as arrays, and its equations as machine code."""

import hashlib
import importlib.util
import sys
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from faultbound.base.arrays import Floats, Records
from faultbound.base.outputs import whole_file
from faultbound.expressions.tree import Name
from faultbound.numerics.jit import cache_folder, leaf
from faultbound.plant.codegen import WorkRows, layout_of, source_of
from faultbound.plant.definition import Definition, Range, State

# One for each row of the work array. `spread` is the first uncertainty of a state, the tolerance of a
# parameter, or the standard deviation of a disturbance or of an output's noise. `twin` ties a state to an
# output that equals it, and the output to the state; it is -1 elsewhere.
QUANTITY = np.dtype([("centre", "f8"), ("spread", "f8"), ("low", "f8"), ("high", "f8"), ("twin", "i8")])
# The first uncertainty of a state without a range, relative to its initial value or to 1.
UNKNOWN_SPREAD = 100.0
# The relative tolerance of a parameter that has none, so that its effect can still be traced for blame.
_EXACT = 1e-7


class Equations(NamedTuple):
    """Kernels reach the equations through their addresses, so one compiled kernel serves every plant."""

    advance: int
    observe: int
    dt: float
    at: WorkRows
    quantities: Records
    work: Floats


def compile_plant(plant: Definition) -> Equations:
    """Each call gives a work array of its own, so results may be used in different threads."""
    module, layout = _module(source_of(plant)), layout_of(plant)
    quantities = _quantities(plant)
    work = np.repeat(quantities["centre"][:, None], layout.lanes, axis=1)
    return Equations(module.advance.address, module.observe.address, plant.dt, layout, quantities, work)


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


def _quantities(plant: Definition) -> Records:
    trees = [plant.trees[f"outputs.{name}"] for name in plant.outputs]
    names = list(plant.states)
    measures = [names.index(tree.name) if isinstance(tree, Name) and tree.name in names else -1 for tree in trees]
    states = [
        (*_state_prior(state), *_ends(state.range), measures.index(i) if i in measures else -1)
        for i, state in enumerate(plant.states.values())
    ]
    parameters = [
        (p.value, p.margin or _EXACT * (abs(p.value) or 1.0), p.value - p.margin, p.value + p.margin, -1)
        for p in plant.parameters.values()
    ]
    inputs = [(sum(u.range or (0, 0)) / 2, 0.0, *_ends(u.range), -1) for u in plant.inputs.values()]
    disturbances = [(0.0, s.disturbance.spread if s.disturbance else 0.0, 0, 0, -1) for s in plant.states.values()]
    outputs = [
        (0.0, output.noise.spread, *(states[state][2:4] if state >= 0 else _ends(None)), state)
        for output, state in zip(plant.outputs.values(), measures, strict=True)
    ]
    return np.array([*states, *parameters, *inputs, *disturbances, *states, *outputs], QUANTITY)


def _state_prior(state: State) -> tuple[float, float]:
    if state.range is None:
        return state.initial or 0.0, UNKNOWN_SPREAD * max(abs(state.initial or 0.0), 1.0)
    low, high = state.range
    return (low + high) / 2, (high - low) / 12**0.5


def _ends(span: Range | None) -> Range:
    return span or (-np.inf, np.inf)


def _typed_call(context: Any, address: Any, work: Any, count: Any, dt: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(work)(context, builder, arguments[1]).data
        kind = ir.FunctionType(ir.VoidType(), [data.type, ir.IntType(64), ir.DoubleType()])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [data, *arguments[2:]])
        return context.get_dummy_value()

    return types.void(types.int64, work, types.int64, types.float64), generate


_call = intrinsic(_typed_call)


@leaf
def advance(equations: Equations, count: int) -> None:
    """Fill the `following` rows of the first `count` lanes."""
    _call(equations.advance, equations.work, count, equations.dt)


@leaf
def observe(equations: Equations, count: int) -> None:
    """Fill the `outputs` rows of the first `count` lanes."""
    _call(equations.observe, equations.work, count, equations.dt)
