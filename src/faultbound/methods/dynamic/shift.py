"""The shift channel, for lasting shifts and slow drifts: a MEWMA chart (Lowry et al., Technometrics 34, 1992).

    m ← m + 0.15 (z − m),    √(mᵀPm / d)

A signal that drifted in the history is followed, but no faster than it drifted then, and hardly at all in alarm.
"""

import numpy as np

from faultbound.base.arrays import Singles
from faultbound.methods.dynamic.parameters import AGE, ROW, TRAIT, WIDTH, Dynamics, Memory
from faultbound.methods.dynamic.vectors import WORK, clipped, dot, product
from faultbound.numerics.imputation import Imputer, impute
from faultbound.numerics.jit import leaf

SHIFT_RATE = 0.15
# The rates at which drift is followed: over the first rows, which catch up with it, and later.
CATCH_UP_ROWS = 10
_FOLLOWING_RATES = 0.3, 0.03
_PACE_IN_ALARM = 0.02


@leaf
def shift(
    model: Dynamics,
    memory: Memory,
    g: int,
    gaps: bool,
    alarming: float,
    ceiling: float,
    imputer: Imputer,
    work: Singles,
) -> float:
    size, traits, rows, precision = model.layout.sizes[g], model.traits[g], memory.rows[g], memory.precisions[g, 1]
    level, unexplained, smooth, pull = work[WORK.level], work[WORK.unexplained], rows[ROW.smooth], rows[ROW.pull]
    for j in range(WIDTH):
        level[j] = np.float32(0.0) if traits[TRAIT.roams, j] else work[WORK.z, j] - rows[ROW.offset, j]
    if gaps:
        impute(imputer, precision, level)
    product(precision, level, size, unexplained)
    for j in range(WIDTH):
        smooth[j] += np.float32(SHIFT_RATE) * (level[j] - smooth[j])
        pull[j] += np.float32(SHIFT_RATE) * (unexplained[j] - pull[j])
    distance = np.sqrt(max(dot(smooth, pull), 0.0) / size)

    young = memory.totals[g, AGE] < CATCH_UP_ROWS
    rate, reach = np.float32(_FOLLOWING_RATES[0 if young else 1]), traits[TRAIT.catch_up if young else TRAIT.slew]
    pace = np.float32(_PACE_IN_ALARM if distance > alarming and not young else 1.0)
    for j in range(WIDTH):
        rows[ROW.offset, j] += pace * clipped(rate * unexplained[j] * rows[ROW.level_variance, j], reach[j])
    if distance > ceiling:
        for j in range(WIDTH):
            smooth[j] *= np.float32(ceiling / distance)
            pull[j] *= np.float32(ceiling / distance)
    return float(distance)
