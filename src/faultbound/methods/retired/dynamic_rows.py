"""A row of `dynamic` as padded vectors: standardised by its nearest mode, with q²/12 allowed for a rounding step q."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Halves, Singles
from faultbound.methods.retired.dynamic_model import (
    INVERSE_SCALE,
    MODE_WEIGHT,
    ROW,
    TRAIT,
    WIDTH,
    Dynamics,
    Groups,
    Memory,
)
from faultbound.numerics.jit import kernel, leaf
from faultbound.numerics.lanes import sum_products
from faultbound.preprocess.quantisation import ROUNDED_STREAK, on_grid


class _Scratch(NamedTuple):
    z: int = 0  # the standardised row
    fast: int = 1  # what is predicted of it
    predicted: int = 2
    error: int = 3  # e
    own_error: int = 4  # (Pe)ⱼ / √Pⱼⱼ, the part of each error that the others do not explain
    level: int = 5  # the levels that the shift channel watches, with gaps filled
    unexplained: int = 6  # those, times their precision
    explained: int = 7  # what the steady signals explain of the drifting ones
    jumps: int = 8
    ratios: int = 9  # each signal's loudest band, over its reference
    blame: int = 10


WORK = _Scratch()


@leaf
def product(matrix: Singles | Halves, vector: Singles, count: int, total: Singles) -> None:
    """total = vector · matrix, over the first `count` rows."""
    sum_products(matrix, 0, (0, count), (vector,), (total,))


@leaf
def dot(left: Singles, right: Singles) -> float:
    total = np.float32(0.0)
    for j in range(WIDTH):
        total += left[j] * right[j]
    return float(total)


@leaf
def largest(values: Singles) -> float:
    """Of values that are not negative. Their bits are in the same order, and integers compare in vectors."""
    top = np.int32(0)
    for j in range(len(values)):
        bits = np.float32(values[j]).view(np.int32)
        top = bits if bits > top else top
    return float(np.int32(top).view(np.float32))


@leaf
def clipped(value: np.float32, reach: np.float32) -> np.float32:
    """NaN stays NaN."""
    return reach if value > reach else -reach if value < -reach else value


# Standardised values are cut to this, so that their squares fit single precision.
_LARGEST = 1e7


@leaf
def standardise(layout: Groups, g: int, values: Floats, z: Singles) -> int:
    """Fill z with group g's `values`, less the nearest mode's mean and over their scale. Returns that mode."""
    nearest, least = 0, np.inf
    if layout.mode_counts[g] > 1:
        for mode in range(layout.mode_counts[g]):
            total = 0.0
            for j in range(WIDTH):
                gap = (values[j] - layout.modes[g, mode, j]) * layout.scales[g, MODE_WEIGHT, j]
                total += 0.0 if np.isnan(gap) else abs(gap)
            if total < least:
                nearest, least = mode, total
    for j in range(WIDTH):
        value = (values[j] - layout.modes[g, nearest, j]) * layout.scales[g, INVERSE_SCALE, j]
        z[j] = _LARGEST if value > _LARGEST else -_LARGEST if value < -_LARGEST else value
    return nearest


@leaf
def gather(layout: Groups, g: int, steps: Floats, i: int, values: Floats) -> None:
    if layout.sizes[g] == steps.shape[1]:  # one group has all the signals, in order
        for j in range(steps.shape[1]):
            values[j] = steps[i, j]
    else:
        for j in range(layout.sizes[g]):
            values[j] = steps[i, layout.members[g, j]]
    for j in range(layout.sizes[g], WIDTH):
        values[j] = 0.0


@leaf
def scatter(layout: Groups, g: int, values: Floats, row: Floats) -> None:
    """The inverse of `gather`."""
    if layout.sizes[g] == len(row):
        for j in range(len(row)):
            row[j] = values[j]
    else:
        for j in range(layout.sizes[g]):
            row[layout.members[g, j]] = values[j]


STEP, STREAK, VALUE = range(3)
COARSEST, FINEST = range(2)
# A surprise carries the rounding of its own row, and of those that it was predicted from.
_ROUNDED_ROWS = 2.0


@leaf
def track_rounding(grids: Floats, rounding: Floats, values: Floats, size: int) -> bool:
    """Update each signal's step, which is 0 while it does not matter. True if any has changed."""
    settled, finest = 0, grids[FINEST]
    for j in range(WIDTH):  # the usual case, in vectors: no value is on a grid that matters, nor lately was
        quiet = (rounding[STEP, j] + rounding[STREAK, j] == 0) & (not np.isnan(rounding[VALUE, j]))
        settled += (finest[j] == 0) | (quiet & (not on_grid(values[j], finest[j])))
    if settled == WIDTH:
        return False
    changed = False
    for j in range(size):
        value, step = values[j], rounding[STEP, j]
        if grids[FINEST, j] == 0 or np.isnan(value) or value == rounding[VALUE, j] or value == 0:
            continue
        if np.isnan(rounding[VALUE, j]):
            step = grids[COARSEST, j]
        rounding[VALUE, j] = value
        while step > 0 and not on_grid(value, step):
            step = step / 10 if step > 2 * grids[FINEST, j] else 0.0
        coarser = 10 * step if step else grids[FINEST, j]
        rounding[STREAK, j] = rounding[STREAK, j] + 1 if on_grid(value, coarser) else 0
        if rounding[STREAK, j] >= ROUNDED_STREAK and coarser < 2 * grids[COARSEST, j]:
            step, rounding[STREAK, j] = coarser, 0
        changed |= step != rounding[STEP, j]
        rounding[STEP, j] = step
    return changed


@kernel
def allow_for_rounding(model: Dynamics, memory: Memory, g: int, matrix: Floats) -> None:
    """Invert group g's covariances again, with the rounding added. `matrix` is (WIDTH, WIDTH) scratch."""
    size = model.layout.sizes[g]
    for channel in range(2):
        for i in range(size):
            for j in range(WIDTH):
                matrix[i, j] = model.covariances[g, channel, i, j]
            variance = (memory.rounding[g, STEP, i] * model.layout.scales[g, INVERSE_SCALE, i]) ** 2 / 12
            matrix[i, i] += variance * (
                _ROUNDED_ROWS * model.traits[g, TRAIT.fast_scale, i] ** 2 if channel == 0 else 1.0
            )
        _invert(matrix, size, memory.precisions[g, channel])
    product(memory.precisions[g, 1], memory.rows[g, ROW.smooth], size, memory.rows[g, ROW.pull])
    note_diagonals(memory, g)


@kernel
def note_diagonals(memory: Memory, g: int) -> None:
    for j in range(WIDTH):
        memory.rows[g, ROW.error_spread, j] = 1 / np.sqrt(memory.precisions[g, 0, j, j])
        memory.rows[g, ROW.level_variance, j] = 1 / memory.precisions[g, 1, j, j]


@leaf
def _invert(matrix: Floats, size: int, inverse: Singles) -> None:
    """Gauss-Jordan elimination in place, which a positive definite matrix allows without pivoting."""
    for k in range(size):
        pivot, line = 1 / matrix[k, k], matrix[k]
        line[k] = 1.0
        for j in range(WIDTH):
            line[j] *= pivot
        for i in range(size):
            if i != k:
                factor, matrix[i, k] = matrix[i, k], 0.0
                for j in range(WIDTH):
                    matrix[i, j] -= factor * line[j]
    for i in range(size):
        for j in range(size):
            inverse[i, j] = matrix[i, j]
