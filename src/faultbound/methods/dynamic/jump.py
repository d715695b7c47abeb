"""The jump channel, for a bias on a signal that drifts.

Drift is gradual and a bias is abrupt. After an abrupt step in what the steady signals do not explain, the
signal's baseline is held, and the size of the step is judged against R + q·h + s·h² after h rows: the variance
that healthy drift builds up. So a bias stays in alarm until it goes away, or drift could have done the same.
"""

import numpy as np

from faultbound.base.arrays import Singles
from faultbound.methods.dynamic.parameters import AGE, INVERSE_SCALE, ROW, TRAIT, Dynamics, Memory
from faultbound.methods.dynamic.rounding import STEP
from faultbound.methods.dynamic.shift import SHIFT_RATE
from faultbound.methods.dynamic.vectors import WORK, product
from faultbound.numerics.jit import leaf

BASELINE_RATE = 0.03
# The value while no baseline is held. It is low, so that the score stays graded by the other channels.
IDLE = -10.0
# A held baseline is let go when the jump is under this many deviations, or this share of it is left.
_RELEASE, _RECOVERED = 3.5, 0.1
# A step is abrupt when this share of it came in one row.
_IN_ONE_ROW = 0.7
# It is the signal's own when the signal itself made this share of it.
_OWN_SHARE = 0.25
# A step undoes a jump when it is within this share of its size. So does one from far outside the history's usual
# range, in deviations, into it: the log began in a fault.
_STEP_BACK, _USUAL_RANGE = 0.4, 2.0
_SETTLING_ROWS = 1 / SHIFT_RATE


@leaf
def jump(model: Dynamics, memory: Memory, g: int, work: Singles) -> float:
    size, traits, rows, age = model.layout.sizes[g], model.traits[g], memory.rows[g], memory.totals[g, AGE]
    product(model.regressions[g, 2], work[WORK.level], size, work[WORK.explained])
    farthest = IDLE
    for j in range(size):
        work[WORK.jumps, j] = 0.0
        residual, baseline, held = work[WORK.z, j] - work[WORK.explained, j], rows[ROW.baseline, j], rows[ROW.held, j]
        if not traits[TRAIT.drifts, j] or np.isnan(residual):
            rows[ROW.held, j] += held > 0
            rows[ROW.absent, j] += 1
            continue
        leap, step, offset = residual - rows[ROW.latest, j], residual - rows[ROW.residual, j], residual - baseline
        own_leap = work[WORK.z, j] - rows[ROW.latest_own, j]
        rows[ROW.latest, j], rows[ROW.latest_own, j] = residual, work[WORK.z, j]
        rounding = memory.rounding[g, STEP, j] * model.layout.scales[g, INVERSE_SCALE, j]
        # While the signal was missing it went on drifting, so it may come back at another level.
        unseen, rows[ROW.absent, j] = rows[ROW.absent, j], 0.0
        abrupt = traits[TRAIT.abrupt, j] * np.sqrt(1 + SHIFT_RATE * unseen) + rounding
        gap = offset - (1 - SHIFT_RATE) * step  # from the baseline to the smoothed residual
        is_abrupt = abs(step) >= abrupt and abs(leap) >= _IN_ONE_ROW * abs(step)
        stepped_back = held > 0 and abs(step / rows[ROW.jump, j] + 1) < _STEP_BACK
        came_home = is_abrupt and abs(residual) < _USUAL_RANGE and abs(baseline) > 2 * _USUAL_RANGE
        lost_track = held == 0 and unseen > _SETTLING_ROWS and not is_abrupt
        if np.isnan(baseline) or stepped_back or came_home or lost_track:
            rows[ROW.held, j], rows[ROW.baseline, j], rows[ROW.residual, j] = 0.0, residual, residual
        elif age < _SETTLING_ROWS:
            rows[ROW.baseline, j] = rows[ROW.residual, j] = baseline + offset / (1 + age)
        elif is_abrupt and own_leap / leap < _OWN_SHARE:  # a signal that explains it has jumped instead
            rows[ROW.baseline, j], rows[ROW.residual, j] = baseline + step, residual
        elif held == 0 and not is_abrupt:
            rows[ROW.residual, j], rows[ROW.baseline, j] = baseline + gap, baseline + BASELINE_RATE * gap
        else:
            held = 0.0 if is_abrupt else held  # a further step is measured afresh, from the same baseline
            if held <= _SETTLING_ROWS:
                rows[ROW.jump, j] = (held * rows[ROW.jump, j] + offset) / (held + 1)
                gap = rows[ROW.jump, j]
            drift = held * (traits[TRAIT.wander, j] + held * traits[TRAIT.trend, j])
            distance = abs(rows[ROW.jump, j]) / np.sqrt(traits[TRAIT.jump_variance, j] + rounding**2 / 12 + drift)
            work[WORK.jumps, j], farthest = distance, max(farthest, distance)
            rows[ROW.residual, j], rows[ROW.held, j] = baseline + gap, held + 1
            if held > _SETTLING_ROWS and (distance < _RELEASE or gap / rows[ROW.jump, j] < _RECOVERED):
                rows[ROW.held, j], rows[ROW.baseline, j], rows[ROW.residual, j] = 0.0, residual, residual
    return farthest
