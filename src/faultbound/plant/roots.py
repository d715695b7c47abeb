"""Solve a plant's algebraic unknowns within their ranges, or give NaN, in a bounded number of steps.

Successive points lie close together, so each starts from the last solution and its inverse Jacobian H, which
Broyden's update keeps current. Where that fails, Newton's method takes over, damped until ‖H f‖ falls (Deuflhard's
monotonicity test, which needs no scale for the equations). Last come bisection for one unknown, and other starts for
several.
"""

from typing import Any

import numpy as np
from numba import carray

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import inner, is_finite, leaf
from faultbound.plant.layout import SOLVER_ROWS, UNKNOWNS, ZERO, call

# The rows of the memory, each in two halves: z and f(z), the ranges' ends, z and f before a step, the step and −H f
# after it, scratch, and then the Jacobian beside H.
_POINT, _RANGE, _BASE, _STEP, _SPARE = range(SOLVER_ROWS)
_MOST_STEPS, _STARTS, _LEAST_DAMPING = 50, 8, 1e-3
# A step is the last if it is this share of the unknown. One that gains nothing is, at this share of the range.
_CLOSE, _STUCK = 1e-6, 1e-10
# The secant's slope is fresh, so what its last step leaves is a hundredth of that step or less.
_CLOSE_BY_SECANT = 1e-5
_GRID, _BISECTIONS = 32, 64
_GOLDEN = 0.6180339887


def solve(pointer: Any, settings: Any, solved: int) -> None:
    """A callback. `solved` counts the points before this one in the same call, so that no call depends on another."""
    k = int(settings[UNKNOWNS])
    memory = carray(pointer, (SOLVER_ROWS + k, 2 * k))
    if solved > 0 and k == 1 and _secant(memory, settings):
        return
    if solved > 0 and is_finite(memory[_POINT, 0]) and _newton(memory, settings, k, True):
        return
    if solved > 0 and memory[_SPARE, k]:  # without the first point, the others are of no use
        return
    memory[_SPARE, k] = 0.0
    for start in range(_STARTS if k > 1 else 2):
        for j in range(k):
            share = 0.45 if start == 0 else (start * (j + 1) * _GOLDEN) % 1
            memory[_POINT, j] = memory[_RANGE, j] + share * _width(memory, k, j)
        if k == 1 and start == 1:
            if _bisect(memory, settings):
                return
        elif _newton(memory, settings, k, False):
            return
    for j in range(k):
        memory[_POINT, j] = np.nan
    memory[_SPARE, k] = solved == 0


@leaf
def _secant(memory: Floats, settings: Floats) -> bool:
    """Broyden's method for one unknown, as long as all goes well. It is by far the commonest case, and quick so."""
    zero, z, inverse = int(settings[ZERO]), memory[_POINT, 0], memory[SOLVER_ROWS, 1]
    call(zero, memory, settings, 0)
    for _ in range(_MOST_STEPS):
        value = memory[_POINT, 1]
        step = -inverse * value
        if not memory[_RANGE, 0] <= z + step <= memory[_RANGE, 1]:
            break
        memory[_POINT, 0] = z + step
        if abs(step) <= _CLOSE_BY_SECANT * abs(z):
            memory[SOLVER_ROWS, 1] = inverse
            return True
        call(zero, memory, settings, 0)
        if not abs(memory[_POINT, 1]) < abs(value) / 2:
            break
        z, inverse = z + step, step / (memory[_POINT, 1] - value)
    memory[_POINT, 0] = z
    return False


@leaf
def _width(memory: Floats, k: int, j: int) -> float:
    return float(memory[_RANGE, k + j] - memory[_RANGE, j])


@leaf
def _correction(memory: Floats, k: int, first: int) -> float:
    """Put −H f into the row of steps from `first`, and give its size in ranges."""
    size = 0.0
    for i in range(k):
        total = 0.0
        for j in range(k):
            total -= memory[SOLVER_ROWS + i, k + j] * memory[_POINT, k + j]
        memory[_STEP, first + i] = total
        size += abs(total) / _width(memory, k, i)
    return size


@leaf
def _move(memory: Floats, k: int, damping: float) -> None:
    for j in range(k):
        z = memory[_BASE, j] + damping * memory[_STEP, j]
        memory[_POINT, j] = min(max(z, memory[_RANGE, j]), memory[_RANGE, k + j])


@inner
def _newton(memory: Floats, settings: Floats, k: int, warm: bool) -> bool:
    zero = int(settings[ZERO])
    call(zero, memory, settings, 0)
    for _ in range(_MOST_STEPS):
        for j in range(2 * k):
            memory[_BASE, j] = memory[_POINT, j]
        if not (warm or _differentiate(memory, settings, k)):
            return False
        size, close, damping = _correction(memory, k, 0), True, 1.0
        for j in range(k):
            close &= abs(memory[_STEP, j]) <= _CLOSE * abs(memory[_BASE, j])
        _move(memory, k, 1.0)
        if close:
            return True
        while True:
            call(zero, memory, settings, 0)
            gained = _correction(memory, k, k) < (1 - damping / 4) * size
            if gained or warm or damping < _LEAST_DAMPING:
                break
            damping /= 2
            _move(memory, k, damping)
        if gained:
            _update(memory, k)
        else:
            for j in range(2 * k):
                memory[_POINT, j] = memory[_BASE, j]
            if not warm:
                return size < _STUCK
        warm = gained and damping == 1
        if not gained and size < _STUCK:
            return True
    return False


@leaf
def _differentiate(memory: Floats, settings: Floats, k: int) -> bool:
    """H by differences at the base, towards the inside of the ranges."""
    for j in range(k):
        z, width = memory[_BASE, j], _width(memory, k, j)
        nudge = _CLOSE * (abs(z) + 1e-4 * width) * (1 if z < memory[_RANGE, j] + width / 2 else -1)
        memory[_POINT, j] = z + nudge
        call(int(settings[ZERO]), memory, settings, 0)
        memory[_POINT, j] = z
        for i in range(k):
            memory[SOLVER_ROWS + i, j] = (memory[_POINT, k + i] - memory[_BASE, k + i]) / nudge
    for i in range(k):
        memory[_POINT, k + i] = memory[_BASE, k + i]
    return invert(memory[SOLVER_ROWS:], k)


@leaf
def _update(memory: Floats, k: int) -> None:
    """H ← H + (Δz − H Δf) Δzᵀ H / (Δzᵀ H Δf), with z in ranges. H Δf is the difference of the two corrections."""
    along = 0.0
    for j in range(k):
        memory[_SPARE, j] = (memory[_POINT, j] - memory[_BASE, j]) / _width(memory, k, j) ** 2
        along += memory[_SPARE, j] * (memory[_STEP, j] - memory[_STEP, k + j])
    for j in range(k if along > 0 else 0):
        total = 0.0
        for i in range(k):
            total += memory[_SPARE, i] * memory[SOLVER_ROWS + i, k + j]
        for i in range(k):
            miss = memory[_POINT, i] - memory[_BASE, i] - memory[_STEP, i] + memory[_STEP, k + i]
            memory[SOLVER_ROWS + i, k + j] += miss * total / along


@inner
def _bisect(memory: Floats, settings: Floats) -> bool:
    """In the first cell of a grid where f changes sign, unless it does so by a jump or through a pole."""
    zero, high, above = int(settings[ZERO]), 0.0, np.nan
    for cell in range(_GRID + 1):
        low, below = high, above
        memory[_POINT, 0] = high = memory[_RANGE, 0] + cell / _GRID * _width(memory, 1, 0)
        call(zero, memory, settings, 0)
        above = memory[_POINT, 1]
        memory[SOLVER_ROWS, 1] = np.nan  # there is no H for the next point
        if above == 0:
            return True
        if np.sign(below) * np.sign(above) < 0:
            ends = low, high
            for _ in range(_BISECTIONS):
                memory[_POINT, 0] = middle = (ends[0] + ends[1]) / 2
                call(zero, memory, settings, 0)
                ends = (middle, ends[1]) if np.sign(memory[_POINT, 1]) == np.sign(below) else (ends[0], middle)
            if (
                abs(memory[_POINT, 1]) <= 1e-3 * min(abs(below), abs(above))
                or abs(memory[_POINT, 1]) <= 1e-12 * abs(above - below) < np.inf
            ):
                return True
    return False


@inner
def invert(matrix: Floats, k: int) -> bool:
    """Gauss and Jordan's elimination. The first k columns are spent, and the next k get their inverse."""
    for i in range(k):
        for j in range(k):
            matrix[i, k + j] = i == j
    for column in range(k):
        best = column
        for i in range(column + 1, k):
            best = i if abs(matrix[i, column]) > abs(matrix[best, column]) else best
        pivot = matrix[best, column]
        if not 0 < abs(pivot) < np.inf:
            return False
        for j in range(2 * k):
            matrix[best, j], matrix[column, j] = matrix[column, j], matrix[best, j] / pivot
        for i in range(k):
            factor = matrix[i, column] if i != column else 0.0
            for j in range(2 * k if factor != 0 else 0):
                matrix[i, j] -= factor * matrix[column, j]
    return True
