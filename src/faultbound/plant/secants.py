"""Linearise a plant by secants across the uncertainty of its state.

Derivatives would not do: they can be infinite where real plants go, as where two tank levels meet. What the
secants leave out is measured too, and returned as noise.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import is_finite, leaf
from faultbound.numerics.short_rows import WIDTH
from faultbound.plant.compiled import Equations, advance, compile_system, observe
from faultbound.plant.layout import LANE_GROUP
from faultbound.plant.quantities import UNKNOWN_SPREAD
from faultbound.plant.system import System

# Shares of noise: of the secants' error at twice their step; of each parameter's effect, as it may move; of
# the error of the parameters' linear effect at corners of the tolerances; and of an unknown input's effect.
# The last two are errors that last, and so count many times over.
_BEND_SHARE = 0.5
_PARAMETER_SHARE = 0.1
_CORNER_SHARE = 16.0
_UNKNOWN_INPUT_SHARE = 64.0
# Two corners are fixed. The last is `Linear.lean`, which a method may move to where the plant seems to stand.
_CORNERS = 3
# The lasting part of the error there is traced as a cause of its own, so as noise it counts once.
_LEAN_SHARE = 1.0
# The secant of a logged input spans this share of its range, or of its value.
_INPUT_STEP = 0.01
_MOST_UNROLLED = 8


class Sizes(NamedTuple):
    """Each count is a number, or the length of a tuple less one. The compiler knows such a length, and unrolls the
    loops, but must then compile the kernels for just these sizes."""

    states: Any
    parameters: Any
    inputs: Any
    outputs: Any


def _count(size: Any) -> int:
    return len(size) - 1 if isinstance(size, tuple) else int(size)


@overload(_count, jit_options={"forceinline": True}, strict=False)  # type: ignore[untyped-decorator]
def _typed_count(size: Any) -> Any:
    return (lambda size: size) if isinstance(size, types.Integer) else (lambda size: len(size) - 1)


class Linear(NamedTuple):
    """The plant around one point. Rows 0 to n belong to the next states, and the other m to the outputs."""

    sizes: Sizes
    equations: Equations
    disturbed: bool
    direct: bool  # each output equals a state, so the outputs' rows never change
    values: Floats  # (n + m,)
    slopes: Floats  # (n + m, n + causes) by each state, then by each cause: see `cause_count`
    bends: Floats  # (n + m, 3n + p + u + corners) the square root of the noise that the slopes leave out
    lean: Floats  # (3, max(n, p)) θ in tolerances, the error that it gives the states, and that one step later


def linear_form(system: System) -> Linear:
    n, p, u, m = len(system.states), len(system.parameters), len(system.plant.inputs), len(system.sensors)
    equations = compile_system(system)
    work, at, spread = equations.work, equations.at, equations.quantities["spread"]
    for j in range(p):
        signs = [1, -1, *(_corner_sign(corner, j) for corner in range(_CORNERS))]
        lanes = 1 + 4 * n + np.array([2 * j, 2 * j + 1, *range(2 * p, 2 * p + _CORNERS)])
        work[n + j, lanes] += spread[n + j] * np.array(signs)
    disturbances = spread[at.disturbances : at.following]
    first = 1 + 4 * n + 2 * p + _CORNERS + u
    work[at.disturbances : at.following, first : first + n] = np.diag(disturbances)

    slopes, sensors = (
        np.zeros((n + m, n + -(-(p + 1 + 2 * u + m) // WIDTH) * WIDTH)),
        equations.quantities[at.outputs :],
    )
    slopes[n:, n + p + 1 + 2 * u :][:, :m] = np.eye(m)
    slopes[n + np.flatnonzero(sensors["plain"]), sensors["twin"][sensors["plain"]]] = 1.0
    bends = np.zeros((n + m, 3 * n + p + u + _CORNERS))
    lean = np.zeros((3, max(n, p)))
    lean[0, :p] = [_corner_sign(_CORNERS - 1, j) for j in range(p)]
    disturbed, direct = bool(disturbances.any()), bool(sensors["plain"].all())
    # Unrolling pays where the equations are so cheap that the filter's own loops take most of the time.
    unrolled = direct and system.plant.integrator == "euler" and n <= _MOST_UNROLLED
    sizes = Sizes(*((0,) * (count + 1) if unrolled else count for count in (n, p, u, m)))
    return Linear(sizes, equations, disturbed, direct, np.zeros(n + m), slopes, bends, lean)


@leaf
def counts(linear: Linear) -> tuple[int, int, int, int]:
    """The numbers of states, parameters, inputs and outputs."""
    sizes = linear.sizes
    return _count(sizes.states), _count(sizes.parameters), _count(sizes.inputs), _count(sizes.outputs)


@leaf
def cause_count(linear: Linear) -> int:
    """The causes are a tolerance of each parameter, the curvature (what their slopes leave out at `lean`), each
    input's bias, each input's gain, and each sensor's bias. Zeros fill up the last vector."""
    _, p, u, m = counts(linear)
    return -(-(p + 1 + 2 * u + m) // WIDTH) * WIDTH


@leaf
def bend_count(linear: Linear) -> int:
    n, p, u, _ = counts(linear)
    return 3 * n + p + u + _CORNERS


@leaf
def state_bends(linear: Linear, i: int) -> float:
    """The variance that the states' secants leave out of row i."""
    total = 0.0
    for j in range(2 * counts(linear)[0]):
        total += linear.bends[i, j] ** 2
    return total


@leaf
def _corner_sign(corner: int, parameter: int) -> float:
    """Corner 0 raises every parameter, corner 1 every second one, and corner 2 every second pair."""
    return -1.0 if parameter & corner else 1.0


@leaf
def linearise(linear: Linear, state: Floats, reach: Floats, inputs: Floats, doubts: Floats, of_outputs: bool) -> None:
    """Fill the rows of the next states or of the outputs. Each state's secant spans ± its `reach`.

    An input that was not logged may be off by its entry of `doubts`, within its range.
    """
    n, p, u, m = counts(linear)
    work, quantities = linear.equations.work, linear.equations.quantities
    first_input = 1 + 4 * n + 2 * p + _CORNERS
    lanes = -(-(first_input + u + n) // LANE_GROUP) * LANE_GROUP
    for j in range(n):
        x, span = state[j], quantities[j]
        for lane in range(lanes):
            work[j, lane] = x
        # Equations often fail outside a state's range, so a secant that starts inside stays inside.
        inside = span.low <= x <= span.high
        for k in range(4):
            point = x + (1 + k // 2) * (1 - 2 * (k % 2)) * reach[j]
            work[j, 1 + 4 * j + k] = min(max(point, span.low), span.high) if inside else point
        point = x + linear.lean[1 + of_outputs, j]
        work[j, first_input - 1] = min(max(point, span.low), span.high) if inside else point
    for j in range(p):
        work[n + j, first_input - 1] = quantities[n + j].centre + linear.lean[0, j] * quantities[n + j].spread
    for j in range(u):
        value, span = inputs[j], quantities[n + p + j]
        for lane in range(lanes):
            work[n + p + j, lane] = value
        far = span.high - value if value < span.centre else span.low - value
        step = _INPUT_STEP * (far if is_finite(far) else abs(value) or 1.0)
        if doubts[j] > 0:
            far = far if is_finite(far) else UNKNOWN_SPREAD * (abs(value) or 1.0)
            step = min(max(far, -doubts[j]), doubts[j])
        work[n + p + j, first_input + j] += step
    if not linear.disturbed:
        lanes = -(-(first_input + u) // LANE_GROUP) * LANE_GROUP
    if of_outputs:
        observe(linear.equations, lanes)
    else:
        advance(linear.equations, lanes)
    for i in range(n if of_outputs else 0, n + m if of_outputs else n):
        _read_off(linear, i, doubts)


@leaf
def _read_off(linear: Linear, i: int, doubts: Floats) -> None:
    n, p, u, _ = counts(linear)
    work, slopes, bends = linear.equations.work, linear.slopes, linear.bends
    row = 2 * n + p + u + i
    linear.values[i] = centre = work[row, 0]
    for j in range(n):
        lane = 1 + 4 * j
        above, below = _change(work[row, lane], centre), _change(work[row, lane + 1], centre)
        slopes[i, j] = slope = (above - below) / (work[j, lane] - work[j, lane + 1])
        for k in range(2):
            bend = _change(work[row, lane + 2 + k], centre) - slope * (work[j, lane + 2 + k] - work[j, 0])
            bends[i, 2 * j + k] = _BEND_SHARE**0.5 * bend
    lane, column = 1 + 4 * n, 2 * n
    for j in range(p):
        slopes[i, n + j] = (_change(work[row, lane + 2 * j], centre) - _change(work[row, lane + 2 * j + 1], centre)) / 2
        bends[i, column + j] = _PARAMETER_SHARE**0.5 * slopes[i, n + j] * linear.equations.quantities[n + j].noise
    lane, column = lane + 2 * p, column + p
    for corner in range(_CORNERS):
        bend, leaning = _change(work[row, lane + corner], centre), corner == _CORNERS - 1
        if leaning and i < n:
            linear.lean[2, i] = bend
        for j in range(p):
            bend -= (linear.lean[0, j] if leaning else _corner_sign(corner, j)) * slopes[i, n + j]
        for j in range(n if leaning else 0):
            bend -= (work[j, lane + corner] - work[j, 0]) * slopes[i, j]
        bends[i, column + corner] = (_LEAN_SHARE if leaning else _CORNER_SHARE) ** 0.5 * bend
    slopes[i, n + p] = bend
    lane, column = lane + _CORNERS, column + _CORNERS
    for j in range(u):
        change = _change(work[row, lane + j], centre)
        slopes[i, n + p + 1 + j] = change / (work[n + p + j, lane + j] - work[n + p + j, 0])
        slopes[i, n + p + 1 + u + j] = slopes[i, n + p + 1 + j] * work[n + p + j, 0]
        bends[i, column + j] = _UNKNOWN_INPUT_SHARE**0.5 * change if doubts[j] > 0 else 0.0
    if linear.disturbed:
        for j in range(n):
            bends[i, column + u + j] = _change(work[row, lane + u + j], centre)


@leaf
def _change(value: float, centre: float) -> float:
    """A point at which the equations fail says nothing of the slope. One at the centre spoils `values`."""
    return value - centre if is_finite(value) else 0.0
