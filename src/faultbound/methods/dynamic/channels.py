"""Three of the four ways in which a group's standardised row z is watched. `spectrum` has the fourth.

surprise   e = z − A₁z₋₁ − A₂z₋₂;  s ← s + 0.2 (log(1 + eᵀΣ⁻¹e / d) − s)        sudden faults, broken relations
shift      m ← m + 0.15 (z − m);  √(mᵀPm / d), the MEWMA chart of Lowry et al.,   lasting shifts, slow drifts
           Technometrics 34, 1992
jump       a drifting signal's distance from a baseline that stops following it   a bias on a drifting signal

Each takes a `ceiling` for its own memory, so that an alarm clears soon after its fault.
"""

import numpy as np

from faultbound.base.arrays import Singles
from faultbound.base.compiling import leaf
from faultbound.methods.dynamic.parameters import (
    AGE,
    BASELINE,
    BEFORE_LAST,
    DRIFTS,
    FAST_SCALE,
    HELD,
    JUMP_VARIANCE,
    LAST,
    PULL,
    RECENT,
    RESIDUAL,
    SMOOTH,
    SURPRISES,
    TREND,
    WANDER,
    WIDTH,
    Dynamics,
    Memory,
    add_product,
    dot,
    product,
)  # fmt: skip
from faultbound.methods.imputing import Imputer, impute

SURPRISE_RATE = 0.2
SHIFT_RATE = 0.15
# A drifting signal is predicted as its distance from a baseline that follows at this rate.
RECENT_RATE = 0.1
BASELINE_RATE = 0.03
# Beyond this many deviations, a drifting signal's slow baseline stops following it.
_GATE = 3.5
# Rows of the scratch array that the channels share.
Z, PREDICTED, ERROR, WEIGHED, LEVEL, UNEXPLAINED, EXPLAINED, JUMPS = range(8)
SCRATCH_ROWS = 8


@leaf
def surprise(
    model: Dynamics, memory: Memory, g: int, gaps: bool, ceiling: float, imputer: Imputer, scratch: Singles
) -> float:
    """Leaves e in ERROR and Σ⁻¹e in WEIGHED. A signal that was missing in the last row has no surprise."""
    size, traits, rows, precision = model.layout.sizes[g], model.traits[g], memory.rows[g], memory.precisions[g, 0]
    z, predicted, error, weighed = scratch[Z], scratch[PREDICTED], scratch[ERROR], scratch[WEIGHED]
    product(model.regressions[g, 0], rows[LAST], size, predicted)
    add_product(model.regressions[g, 1], rows[BEFORE_LAST], size, predicted)
    fresh = scratch[LEVEL]
    for j in range(WIDTH):
        fresh[j] = (z[j] - traits[DRIFTS, j] * rows[RECENT, j]) * traits[FAST_SCALE, j]
        error[j] = fresh[j] - predicted[j]
    if gaps:
        for j in range(size):
            if rows[AGE, j] == 0 and not np.isnan(z[j]):
                if traits[DRIFTS, j]:
                    rows[RECENT, j], fresh[j] = z[j] - predicted[j] / traits[FAST_SCALE, j], predicted[j]
                rows[LAST, j], error[j] = fresh[j], np.nan
            rows[AGE, j] = not np.isnan(z[j])
        impute(imputer, precision, error)
        for j in range(size):
            if np.isnan(fresh[j]):
                fresh[j] = predicted[j] + error[j]
    product(precision, error, size, weighed)
    for j in range(WIDTH):
        rows[BEFORE_LAST, j], rows[LAST, j] = rows[LAST, j], fresh[j]
        rows[RECENT, j] += np.float32(RECENT_RATE) * fresh[j] / traits[FAST_SCALE, j]
        weighed[j] /= np.sqrt(precision[j, j])
    distance = 0.0
    for j in range(WIDTH):
        distance += error[j] * weighed[j] * np.sqrt(precision[j, j])
        rows[SURPRISES, j] += np.float32(SURPRISE_RATE) * (weighed[j] * weighed[j] - rows[SURPRISES, j])
    level = memory.totals[g, 1] + SURPRISE_RATE * (np.log1p(max(distance, 0.0) / size) - memory.totals[g, 1])
    memory.totals[g, 1] = min(level, ceiling)
    return float(level)


@leaf
def shift(
    model: Dynamics, memory: Memory, g: int, gaps: bool, ceiling: float, imputer: Imputer, scratch: Singles
) -> float:
    """Leaves the steady signals, with gaps filled, in LEVEL, and Pz in UNEXPLAINED."""
    size, rows, precision = model.layout.sizes[g], memory.rows[g], memory.precisions[g, 1]
    level, unexplained = scratch[LEVEL], scratch[UNEXPLAINED]
    for j in range(WIDTH):
        level[j] = np.float32(0.0) if model.traits[g, DRIFTS, j] else scratch[Z, j]
    if gaps:
        impute(imputer, precision, level)
    product(precision, level, size, unexplained)
    for j in range(WIDTH):
        rows[SMOOTH, j] += np.float32(SHIFT_RATE) * (level[j] - rows[SMOOTH, j])
        rows[PULL, j] += np.float32(SHIFT_RATE) * (unexplained[j] - rows[PULL, j])
    distance = np.sqrt(max(dot(rows[SMOOTH], rows[PULL]), 0.0) / size)
    if distance > ceiling:
        for j in range(WIDTH):
            rows[SMOOTH, j] *= np.float32(ceiling / distance)
            rows[PULL, j] *= np.float32(ceiling / distance)
    return float(distance)


@leaf
def jump(model: Dynamics, memory: Memory, g: int, ceiling: float, scratch: Singles) -> float:
    """While a baseline is held for h rows, the variance allowed grows as R + q·h + s·h², as healthy drift did.

    So a bias stays in alarm until it goes away, or until drift could have done the same. Leaves each signal's
    distance in JUMPS, and what the steady signals explain of it in EXPLAINED.
    """
    size, traits, rows = model.layout.sizes[g], model.traits[g], memory.rows[g]
    product(model.regressions[g, 2], scratch[LEVEL], size, scratch[EXPLAINED])
    largest = 0.0
    for j in range(size):
        scratch[JUMPS, j] = 0.0
        residual, held = scratch[Z, j] - scratch[EXPLAINED, j], rows[HELD, j]
        if not traits[DRIFTS, j]:
            continue
        if np.isnan(residual):
            rows[HELD, j] += 1
            continue
        if np.isnan(rows[BASELINE, j]):
            rows[BASELINE, j] = rows[RESIDUAL, j] = residual
        rows[HELD, j] = 0.0
        if memory.totals[g, 0] < 1 / SHIFT_RATE:  # the first rows are simply averaged
            rows[RESIDUAL, j] += (residual - rows[RESIDUAL, j]) / (1 + memory.totals[g, 0])
            rows[BASELINE, j] = rows[RESIDUAL, j]
            continue
        gap = rows[RESIDUAL, j] + SHIFT_RATE * (residual - rows[RESIDUAL, j]) - rows[BASELINE, j]
        rounding = (memory.rounding[g, 0, j] / model.layout.scales[g, j]) ** 2 / 12
        usual = traits[JUMP_VARIANCE, j] + rounding
        variance = usual + held * (traits[WANDER, j] + held * traits[TREND, j])
        scratch[JUMPS, j] = distance = abs(gap) / np.sqrt(variance)
        largest = max(largest, distance)
        rows[RESIDUAL, j] = rows[BASELINE, j] + gap * min(1.0, max(ceiling, 2 * _GATE) / distance)
        if distance > _GATE:
            rows[HELD, j] = held + 1
        else:
            rows[BASELINE, j] += max(BASELINE_RATE, 1 - usual / variance) * gap
    return largest
