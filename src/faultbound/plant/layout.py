"""Where a compiled plant keeps its numbers: the rows of the work array, and the entries of its settings."""

import math
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from faultbound.plant.system import System

# Lanes are used in multiples of this, so that vector instructions leave no remainder.
LANE_GROUP = 8

# The first entries of the settings. STEP is the share of a row that `advance` covers, from the share WHEN.
DT, STEP, WHEN, SUBSTEPS, STATES, LANES, FOLLOWING, BREAKS, UNKNOWNS, ADVANCE, SOLVE, ZERO, HEADER = range(13)
# The rows of the solver's memory before its matrix: see `roots`.
SOLVER_ROWS = 5


class WorkRows(NamedTuple):
    """The row of the work array at which each group starts. The states start at row 0."""

    parameters: int
    inputs: int
    disturbances: int
    following: int  # the next states, which `advance` writes
    outputs: int  # written by `observe`
    rows: int
    lanes: int


class Settings(NamedTuple):
    """Where each group starts, after the header and the integrator's absolute tolerance for each state."""

    starts: int  # (states, lanes) the states at the start of the row
    errors: int  # (states, lanes) of the latest step, or the derivatives if it had no length
    breaks: int  # the ends of the row's smooth parts
    numbers: int
    tables: dict[str, int]  # x, y and the values
    solver: int
    knowns: int  # the values that the unknowns' equations are solved at
    size: int


def layout_of(system: System) -> WorkRows:
    n, p, u, m = len(system.states), len(system.parameters), len(system.plant.inputs), len(system.sensors)
    # Enough for the observer's secants in one call, and for a cloud of samples in few.
    lanes = max(math.ceil((5 * n + 2 * p + u + 4) / LANE_GROUP), 17) * LANE_GROUP
    return WorkRows(n, n + p, n + p + u, 2 * n + p + u, 3 * n + p + u, 3 * n + p + u + m, lanes)


def settings_of(system: System) -> Settings:
    at, n, k = layout_of(system), len(system.states), len(system.unknowns)
    starts, block = HEADER + n, n * at.lanes
    numbers = starts + 2 * block + len(system.plant.undelayed.taps) + 1
    tables, end = {}, numbers + len(system.numbers)
    for name, table in system.plant.tables.items():
        tables[name], end = end, end + len(table.x) + len(table.y or ()) + len(table.x) * len(table.y or [0])
    knowns = end + (SOLVER_ROWS + k) * 2 * k
    return Settings(
        starts, starts + block, starts + 2 * block, numbers, tables, end, knowns, knowns + at.following + n + 2
    )


def _typed_call(context: Any, address: Any, work: Any, settings: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in ((work, arguments[1]), (settings, arguments[2]))
        ]
        kind = ir.FunctionType(ir.VoidType(), [pointers[0].type, pointers[1].type, ir.IntType(64)])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [*pointers, arguments[3]])
        return context.get_dummy_value()

    return types.void(types.int64, work, settings, types.int64), generate


# call(address, work, settings, count) runs a `numerics.jit.callback` on two arrays or pointers.
call = intrinsic(_typed_call)
