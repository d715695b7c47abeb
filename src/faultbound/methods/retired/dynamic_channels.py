"""Three channels of `dynamic`: an autoregressive T², a MEWMA chart, and a held baseline for signals that drift."""

import numpy as np

from faultbound.base.arrays import Singles
from faultbound.methods.retired.dynamic_model import (
    AGE,
    INVERSE_SCALE,
    ROW,
    SURPRISE_LEVEL,
    TRAIT,
    WIDTH,
    Dynamics,
    Memory,
)
from faultbound.methods.retired.dynamic_rows import STEP, WORK, clipped, dot, product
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
