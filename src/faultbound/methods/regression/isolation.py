"""Which signals are wrong by themselves.

A fault leaks into the residuals of other signals until it is corrected for. So one signal is flagged a row.
"""

import numpy as np

from faultbound.methods.control_charts.kernel import Block, Single, usual_width, within
from faultbound.methods.control_charts.model import LANES, SEEN_POOLED
from faultbound.methods.control_charts.model import VIEWS as CHART_VIEWS
from faultbound.methods.regression.model import Layout, Memory, Workspace
from faultbound.numerics.jit import inner, leaf
from faultbound.scoring.method import ADRIFT, IN_ALARM, Scores

VIEWS = (*CHART_VIEWS, "range", "hunting")
SEEN_RANGE, SEEN_HUNTING = range(len(CHART_VIEWS), len(VIEWS))


@leaf
def isolate_jump(layout: Layout, memory: Memory, space: Workspace, limit: float) -> bool:
    """Flag the residual that has jumped farthest, before it reaches the charts of the signals that it explains."""
    worst, culprit, over = np.float32(min(limit, 1e30)), -1, np.int32(0)
    for b in range(len(space.rows)):
        own, m, row = layout.charts.traits[b], memory.lasting.charts.lanes[b], space.rows[b]
        for k in range(LANES):
            row.score[k] = (abs(row.residual[k] - m.old[k]) - row.slack[k]) * own.row[k]
            over = np.int32(over + (row.score[k] > worst))
    for j in range(len(space.doubt) if over else 0):
        b, k = j // LANES, j % LANES
        own, m, row = layout.charts.traits[b], memory.lasting.charts.lanes[b], space.rows[b]
        if row.score[k] > worst and memory.lasting.lanes[b].flag[k] != IN_ALARM:
            size = row.score[k] / (usual_width(own, m, row, k) * m.widening[k])
            if size > worst:
                worst, culprit = np.float32(size), j
    if culprit >= 0:
        memory.lasting.lanes[culprit // LANES].flag[culprit % LANES] = IN_ALARM
        memory.lasting.totals[0].flagged += 1
    return culprit >= 0


@leaf
def _from_history(own: Block, m: Block, k: int, value: Single) -> Single:
    """In limits of the drift."""
    return abs(value - m.level[k]) * own.drift[k]


@leaf
def _is_away(layout: Layout, own: Block, m: Block, row: Block, k: int, limit: float) -> bool:
    """Noise moves only the quick EWMA from the history's level, and a fault that has gone only the baseline."""
    both = min(_from_history(own, m, k, m.middle[k]), _from_history(own, m, k, m.quick[k]))
    both *= m.age[k] > layout.charts.tuning.settling  # until then, it may yet prove an alarm
    return bool(max(both, row.astray[k] * limit) > layout.tuning.confirm * limit)


@leaf
def _stays_adrift(layout: Layout, own: Block, m: Block, row: Block, k: int, limit: float) -> bool:
    """The middle baseline is too smooth to chatter, but holds no drift whose residual is home."""
    release, settled = layout.tuning.release, _from_history(own, m, k, m.middle[k])
    return bool(max(row.drift[k], min(settled, row.drift[k] / release**2)) > release * limit)


@inner
def flag_signals(layout: Layout, memory: Memory, space: Workspace, limit: float) -> None:
    """And move each one's creep towards its drift."""
    new_alarm = new_drift = -1
    loudest = farthest = limit
    for j in range(len(space.doubt)):
        b, k = j // LANES, j % LANES
        own, m, row = layout.charts.traits[b], memory.lasting.charts.lanes[b], space.rows[b]
        flag = memory.lasting.lanes[b].flag[k]
        if flag != IN_ALARM and row.score[k] > loudest:
            new_alarm, loudest = j, row.score[k]
        if not flag and row.score[k] <= limit and row.drift[k] > farthest and _is_away(layout, own, m, row, k, limit):
            new_drift, farthest = j, row.drift[k]
    totals = memory.lasting.totals[0]
    totals.flagged = 0
    for j in range(len(space.doubt)):
        b, k = j // LANES, j % LANES
        own, m, row = layout.charts.traits[b], memory.lasting.charts.lanes[b], space.rows[b]
        lasting, flag = memory.lasting.lanes[b], int(memory.lasting.lanes[b].flag[k])
        if not np.isnan(row.residual[k]):
            is_away = flag == ADRIFT or (flag == IN_ALARM and _is_away(layout, own, m, row, k, limit))
            is_adrift = j == new_drift or (is_away and _stays_adrift(layout, own, m, row, k, limit))
            is_in_alarm = j == new_alarm or (flag == IN_ALARM and row.score[k] > limit)
            flag = IN_ALARM if is_in_alarm else ADRIFT if is_adrift else 0
            if flag != IN_ALARM:
                # The leak drains drifts that only explain each other.
                drift = m.old[k] - m.level[k] if flag else np.float32(0)
                drift -= within(drift, layout.tuning.leak * own.deviation[k])
                lasting.creep[k] += layout.charts.tuning.middle * (drift - lasting.creep[k])
                lasting.creep[k] *= flag != 0 or abs(lasting.creep[k]) > 0.01 * own.deviation[k]
        lasting.flag[k], lasting.score[k] = flag, row.score[k]
        totals.flagged += flag != 0 or lasting.creep[k] != 0 or lasting.placing[k] != 0


@inner
def blame(memory: Memory, space: Workspace, scores: Scores, i: int, limit: float) -> None:
    """Fill a row's flags, weights and chart. A pooled alarm is shared among the signals nearest to their limits."""
    mark, most = scores.marks[i], limit
    mark.seen_by = SEEN_POOLED
    for j in range(len(space.doubt)):
        b, k = j // LANES, j % LANES
        row = space.rows[b]
        flag = scores.flags[i, j] = 0 if np.isnan(row.residual[k]) else int(memory.lasting.lanes[b].flag[k])
        mark.flags |= flag
        if flag == IN_ALARM and row.score[k] > most:
            other = SEEN_HUNTING if row.other[k] == space.work[b].hunting[k] else SEEN_RANGE
            most, mark.seen_by = row.score[k], other if row.other[k] else int(row.seen[k])
    for j in range(len(space.doubt)):
        row, k, flag = space.rows[j // LANES], j % LANES, scores.flags[i, j]
        if mark.flags & IN_ALARM:
            scores.weights[i, j] = row.score[k] * (flag == IN_ALARM)
        else:
            scores.weights[i, j] = row.score[k] ** 4 if mark.score > limit else row.drift[k] * (flag == ADRIFT)
