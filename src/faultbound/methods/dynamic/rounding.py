"""Notice when new rows are rounded more coarsely than the history was, and allow for it.

Rounding to a step q adds q²/12 to a signal's variance. That is little, but it breaks the near-exact relations
that a history of many digits shows, and so it would look like a lasting fault.
"""

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.base.compiling import kernel, leaf
from faultbound.methods.dynamic.parameters import FAST_SCALE, PULL, SMOOTH, WIDTH, Dynamics, Memory, product

STEP, STREAK, VALUE = range(3)
COARSEST, FINEST = range(2)
# A step matters when its variance is this share of what the other signals leave unexplained.
_MATTERS = 0.05
# A signal is taken to be rounded more coarsely once so many changes in a row land on the coarser grid.
_STREAK = 8
# A surprise carries the rounding of its own row, and of those that it was predicted from.
_ROUNDED_ROWS = 2.0


def grids_of(values: Floats, scales: Floats, sharpness: Floats) -> Floats:
    """(2, signals) the coarsest and finest steps to look for, or zeros. `sharpness` is each signal's greatest
    precision, in the log's units. A step wider than the signal's own spread would be a fault, not rounding."""
    grids = np.zeros((2, values.shape[1]))
    for j, column in enumerate(values.T):
        column = column[np.isfinite(column)]
        if not len(column) or not column.any():
            continue
        widest = 2 * scales[j] if np.ptp(column) else abs(column[0]) / 10
        least = max(np.sqrt(12 * _MATTERS / sharpness[j]), 1e-9 * abs(column).max())
        steps = 10.0 ** np.arange(np.floor(np.log10(widest)), np.log10(least), -1)
        if steps := [step for step in steps if not _all_on_grid(column, step)]:
            grids[:, j] = steps[0], steps[-1]
    return grids


@leaf
def _on_grid(value: float, step: float) -> bool:
    """Single precision, in which many historians store values, may have moved it a little."""
    count = value / step
    return bool(abs(count - np.rint(count)) <= min(1e-6 + 1e-7 * abs(count), 0.01))


@kernel
def _all_on_grid(values: Floats, step: float) -> bool:
    return len([value for value in values if not _on_grid(value, step)]) == 0


@leaf
def track_rounding(grids: Floats, rounding: Floats, values: Floats, size: int) -> bool:
    """Update each signal's step, which is 0 while it does not matter. True if any has changed."""
    changed = False
    for j in range(size):
        value, step = values[j], rounding[STEP, j]
        if grids[FINEST, j] == 0 or np.isnan(value) or value == rounding[VALUE, j] or value == 0:
            continue
        if np.isnan(rounding[VALUE, j]):
            step = grids[COARSEST, j]
        rounding[VALUE, j] = value
        while step > 0 and not _on_grid(value, step):
            step = step / 10 if step > 2 * grids[FINEST, j] else 0.0
        coarser = 10 * step if step else grids[FINEST, j]
        rounding[STREAK, j] = rounding[STREAK, j] + 1 if _on_grid(value, coarser) else 0
        if rounding[STREAK, j] >= _STREAK and coarser < 2 * grids[COARSEST, j]:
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
            variance = (memory.rounding[g, STEP, i] / model.layout.scales[g, i]) ** 2 / 12
            matrix[i, i] += variance * (_ROUNDED_ROWS * model.traits[g, FAST_SCALE, i] ** 2 if channel == 0 else 1.0)
        _invert(matrix, size, memory.precisions[g, channel])
    product(memory.precisions[g, 1], memory.rows[g, SMOOTH], size, memory.rows[g, PULL])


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
