"""Notice when new rows are rounded more coarsely than the history was, and allow for it.

Rounding to a step q adds q²/12 to a signal's variance. That is little, but it breaks the near-exact relations
that a history of many digits shows, and so it would look like a lasting fault.
"""

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.methods.dynamic.parameters import INVERSE_SCALE, ROW, TRAIT, WIDTH, Dynamics, Memory
from faultbound.methods.dynamic.vectors import product
from faultbound.numerics.jit import kernel, leaf
from faultbound.preprocess.quantisation import ROUNDED_STREAK, coarser_steps, on_grid

STEP, STREAK, VALUE = range(3)
COARSEST, FINEST = range(2)
# A step matters when its variance is this share of what the other signals leave unexplained.
_MATTERS = 0.05
# A surprise carries the rounding of its own row, and of those that it was predicted from.
_ROUNDED_ROWS = 2.0


def unused_steps(values: Floats, scale: float) -> list[float]:
    """The steps that a signal's history is not rounded to. One wider than its spread would be a fault instead."""
    values = values[np.isfinite(values)]
    if not values.any():
        return []
    widest = 2 * scale if np.ptp(values) else abs(values[0]) / 10
    return coarser_steps(values, widest, max(1e-9 * abs(values).max(), 1e-4 * scale))


def grids_of(steps: list[list[float]], sharpness: Floats) -> Floats:
    """(2, signals) the coarsest and finest of each signal's steps that matter at its precision, or zeros."""
    mattering = (
        [step for step in some if step**2 / 12 * p > _MATTERS] for some, p in zip(steps, sharpness, strict=True)
    )
    return np.array([(some[0], some[-1]) if some else (0.0, 0.0) for some in mattering]).T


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
