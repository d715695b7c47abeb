"""The surprise channel, for sudden faults and broken relations.

    e = z − A₁z₋₁ − A₂z₋₂,    s ← s + 0.2 (log(1 + eᵀΣ⁻¹e / d) − s)

A drifting signal enters as its distance from a quick baseline.
"""

import numpy as np

from faultbound.base.arrays import Singles
from faultbound.methods.dynamic.parameters import ROW, SURPRISE_LEVEL, TRAIT, WIDTH, Dynamics, Memory
from faultbound.methods.dynamic.vectors import WORK, dot, product
from faultbound.numerics.imputation import Imputer, impute
from faultbound.numerics.jit import leaf

_RATE = 0.2
RECENT_RATE = 0.1


@leaf
def surprise(
    model: Dynamics, memory: Memory, g: int, gaps: bool, ceiling: float, imputer: Imputer, work: Singles
) -> float:
    """Fills the errors. A signal that is missing, or was in the last row, has none: NaN."""
    size, traits, rows, precision = model.layout.sizes[g], model.traits[g], memory.rows[g], memory.precisions[g, 0]
    z, fast, predicted = work[WORK.z], work[WORK.fast], work[WORK.predicted]
    error, own, scale = work[WORK.error], work[WORK.own_error], traits[TRAIT.fast_scale]
    product(model.regressions[g, 0], rows[ROW.last], size, predicted)
    product(model.regressions[g, 1], rows[ROW.before_last], size, own)
    for j in range(WIDTH):
        predicted[j] += own[j]
        fast[j] = (z[j] - traits[TRAIT.drifts, j] * rows[ROW.recent, j]) * scale[j]
        error[j] = fast[j] - predicted[j]
    if gaps:
        for j in range(size):
            if not rows[ROW.present, j] and not np.isnan(z[j]):
                if traits[TRAIT.drifts, j]:
                    rows[ROW.recent, j], fast[j] = z[j] - predicted[j] / scale[j], predicted[j]
                rows[ROW.last, j], error[j] = fast[j], np.nan
        impute(imputer, precision, error)
        for j in range(size):
            fast[j] = predicted[j] + error[j] if np.isnan(z[j]) else fast[j]
    product(precision, error, size, own)
    distance = max(dot(error, own), 0.0)
    for j in range(WIDTH):
        rows[ROW.before_last, j], rows[ROW.last, j] = rows[ROW.last, j], fast[j]
        rows[ROW.recent, j] += np.float32(RECENT_RATE) * fast[j] / scale[j]
    for j in range(WIDTH):
        own[j] *= rows[ROW.error_spread, j]
        rows[ROW.surprises, j] += np.float32(_RATE) * (own[j] * own[j] - rows[ROW.surprises, j])
        error[j] *= traits[TRAIT.error_scale, j]
    if gaps:
        for j in range(size):
            own[j] = np.nan  # it means something else when other signals are missing
            error[j] = error[j] if rows[ROW.present, j] and not np.isnan(z[j]) else np.nan
            rows[ROW.present, j] = not np.isnan(z[j])
    level = memory.totals[g, SURPRISE_LEVEL]
    level += _RATE * (np.log(1 + distance / size) - level)
    memory.totals[g, SURPRISE_LEVEL] = min(level, ceiling)
    return float(level)
