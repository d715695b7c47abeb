"""The history default's kernel: residuals, their charts, and which signals are wrong by themselves."""

import numpy as np

from faultbound.base.arrays import Flags, Floats, Singles
from faultbound.methods.control_charts import kernel as charts
from faultbound.methods.control_charts.model import LANES, SEEN_POOLED
from faultbound.methods.control_charts.model import VIEWS as CHART_VIEWS
from faultbound.methods.regression.model import Layout, Memory, Workspace
from faultbound.methods.regression.residuals import find_residuals, range_of, read, remember
from faultbound.numerics.jit import inline, inner, leaf
from faultbound.scoring.method import ADRIFT, CANNOT_JUDGE, IN_ALARM, JUDGED, NO_DATA, WARMING_UP, Scores

VIEWS = (*CHART_VIEWS, "range", "hunting")
SEEN_RANGE, SEEN_HUNTING = range(len(CHART_VIEWS), len(VIEWS))
_WARM_UP_ROWS = 2


@leaf
def score_steps(
    layout: Layout, memory: Memory, space: Workspace, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    lasting = memory.lasting
    for i in range(count):
        mark = scores.marks[i]
        if not memory.age[0]:
            charts.restart(lasting.charts)
        memory.age[0] += 1
        missing = read(layout, memory, space, steps[i])
        for turn in range(2):
            find_residuals(layout, memory, space, missing)
            if turn or not _isolate_jump(layout, memory, space, limit):
                break
        remember(layout, memory, space)
        mark.status, mark.flags = _status(layout, memory, space, missing), 0
        highest, drift = charts.chart(layout.charts, lasting.charts, space.rows, limit)
        shared = max(lasting.charts.pooled[0].score, _between_modes(layout, memory, space) * limit)
        mark.score, scores.extras[i, 0] = max(highest, shared), drift
        _expect(layout, memory, space, scores.expected[i], scores.bands[i], limit)
        if mark.score > limit or drift > limit or lasting.totals[0].flagged:
            _blame(layout, memory, space, scores, i, limit)
        if mark.status == JUDGED and memory.age[0] <= _WARM_UP_ROWS and not (mark.score > limit or mark.flags):
            mark.status = WARMING_UP


@inline
def _isolate_jump(layout: Layout, memory: Memory, space: Workspace, limit: float) -> bool:
    """Flag the residual that has jumped farthest, before it reaches the charts of the signals that it explains."""
    worst, culprit, over = np.float32(min(limit, 1e30)), -1, np.int32(0)
    for b in range(len(space.rows)):
        own, m, row = layout.charts.traits[b], memory.lasting.charts.lanes[b], space.rows[b]
        for k in range(LANES):
            row.score[k] = (abs(row.residual[k] - m.old[k]) - row.slack[k]) * own.old0[k]
            over = np.int32(over + (row.score[k] > worst))
    for j in range(len(space.doubt) if over else 0):
        b, k = j // LANES, j % LANES
        m, row = memory.lasting.charts.lanes[b], space.rows[b]
        if row.score[k] > worst and memory.lasting.lanes[b].flag[k] != IN_ALARM:
            spread = np.sqrt(1 + layout.charts.tuning.leverage_weight * (row.leverage[k] - 1))
            size = row.score[k] / (spread * max(m.roughness[k] / layout.charts.traits[b].change[k], 1) * m.widening[k])
            if size > worst:
                worst, culprit = np.float32(size), j
    if culprit >= 0:
        memory.lasting.lanes[culprit // LANES].flag[culprit % LANES] = IN_ALARM
        memory.lasting.totals[0].flagged += 1
    return culprit >= 0


@inline
def _status(layout: Layout, memory: Memory, space: Workspace, missing: int) -> int:
    """Outside a condition's history every limit widens, and far outside it no residual is charted."""
    farthest = ranges = 0.0
    for j in layout.conditions:
        z, lasting = space.work[j // LANES].z[j % LANES], memory.lasting.lanes[j // LANES]
        missing -= np.isnan(z)
        outside = max(lasting.low[j % LANES] - z, z - lasting.high[j % LANES])
        if outside > 0:
            farthest = max(farthest, outside)
            ranges = max(ranges, outside / range_of(lasting, j % LANES))
    for b in range(len(space.rows) if farthest else 0):
        for k in range(LANES):
            space.rows[b].leverage[k] += min(farthest, 100.0) ** 2
            space.rows[b].residual[k] += np.nan if ranges > layout.tuning.foreign else 0.0
    is_empty = missing == len(space.doubt) - len(layout.conditions)
    return NO_DATA if is_empty else CANNOT_JUDGE if ranges > layout.tuning.foreign else JUDGED


@inline
def _between_modes(layout: Layout, memory: Memory, space: Workspace) -> float:
    """Over 1 once most of the signals that keep to two modes have stayed between them, where no residual need show."""
    totals, inside = memory.lasting.totals[0], 0
    for j in layout.gapped:
        lasting, k = memory.lasting.lanes[j // LANES], j % LANES
        inside += lasting.gap_low[k] < space.work[j // LANES].z[k] < lasting.gap_high[k]
    totals.between += layout.tuning.between * (inside / max(len(layout.gapped), 1) - totals.between)
    totals.between *= totals.between > 1e-6
    return float(2 * totals.between)


@inline
def _expect(layout: Layout, memory: Memory, space: Workspace, expected: Floats, bands: Singles, limit: float) -> None:
    centre, scale, offsets = layout.inputs.centre, layout.inputs.scale, memory.lasting.offsets
    for b in range(len(space.work)):
        work, row, level = space.work[b], space.rows[b], memory.lasting.charts.lanes[b].level
        for k in range(LANES):
            space.healthy[b * LANES + k] = work.expected[k] + level[k]
            space.bands[b * LANES + k] = np.float32(limit) * row.width[k] * layout.traits[b].band[k] + row.slack[k]
    for j in range(len(centre)):
        expected[j] = centre[j] + offsets[j] + scale[j] * space.healthy[j]
    for j in range(len(centre)):
        bands[j] = scale[j] * space.bands[j]


@inline
def _is_away(layout: Layout, memory: Memory, space: Workspace, j: int, limit: float) -> bool:
    """Noise moves only the quick EWMA from the history's level, and a fault that has gone only the baseline."""
    b, k = j // LANES, j % LANES
    m = memory.lasting.charts.lanes[b]
    both = min(abs(m.middle[k] - m.level[k]), abs(m.quick[k] - m.level[k])) * layout.charts.traits[b].drift[k]
    return bool(max(both, space.rows[b].astray[k] * limit) > layout.tuning.confirm * limit)


@inner
def _blame(layout: Layout, memory: Memory, space: Workspace, scores: Scores, i: int, limit: float) -> None:
    """A fault leaks into the residuals of other signals until it is corrected for. So one signal is flagged a row."""
    mark, totals, count = scores.marks[i], memory.lasting.totals[0], len(space.doubt)
    new_alarm = new_drift = -1
    loudest = farthest = limit
    for j in range(count):
        row, flag, k = space.rows[j // LANES], memory.lasting.lanes[j // LANES].flag[j % LANES], j % LANES
        if flag != IN_ALARM and row.score[k] > loudest:
            new_alarm, loudest = j, row.score[k]
        if not flag and row.score[k] <= limit and row.drift[k] > farthest and _is_away(layout, memory, space, j, limit):
            new_drift, farthest = j, row.drift[k]
    totals.flagged, mark.seen_by, most = 0, SEEN_POOLED, limit
    for j in range(count):
        b, k = j // LANES, j % LANES
        row, lasting, m = space.rows[b], memory.lasting.lanes[b], memory.lasting.charts.lanes[b]
        flag, score, is_read = int(lasting.flag[k]), row.score[k], not np.isnan(row.residual[k])
        if is_read:
            # The middle baseline is too smooth to chatter, but holds no drift whose residual is home.
            settled, release = abs(m.middle[k] - m.level[k]) * layout.charts.traits[b].drift[k], layout.tuning.release
            stays = max(row.drift[k], min(settled, row.drift[k] / release**2)) > release * limit
            is_adrift = j == new_drift or (
                flag and stays and (flag == ADRIFT or _is_away(layout, memory, space, j, limit))
            )
            flag = IN_ALARM if j == new_alarm or (flag == IN_ALARM and score > limit) else ADRIFT if is_adrift else 0
            creep = m.old[k] - m.level[k] if flag == ADRIFT else lasting.creep[k] if flag else 0.0
            creep -= charts.within(np.float32(creep), layout.tuning.leak * layout.traits[b].deviation[k]) * (
                flag == ADRIFT
            )
            lasting.creep[k] += layout.charts.tuning.middle * (creep - lasting.creep[k])
            lasting.creep[k] *= flag != 0 or abs(lasting.creep[k]) > 0.01 * layout.traits[b].deviation[k]
        lasting.flag[k], lasting.score[k] = flag, score
        lasting.fault[k] *= flag == IN_ALARM
        if lasting.placing[k]:
            shift = m.old[k] - lasting.home[k]
            memory.lasting.offsets[j] += shift * layout.inputs.scale[j]
            charts.lower(m, k, shift)
            lasting.placing[k] = m.since[k] < layout.charts.tuning.soon
        totals.flagged += flag != 0 or lasting.creep[k] != 0 or lasting.placing[k] != 0
        flag *= is_read
        scores.flags[i, j] = flag
        mark.flags |= flag
        if flag == IN_ALARM and score > most:
            is_hunting = row.other[k] == space.work[b].hunting[k]
            most, mark.seen_by = (
                score,
                int(row.seen[k]) if not row.other[k] else SEEN_HUNTING if is_hunting else SEEN_RANGE,
            )
    for j in range(count):
        row, k, flag = space.rows[j // LANES], j % LANES, scores.flags[i, j]
        if mark.flags & IN_ALARM:
            scores.weights[i, j] = row.score[k] * (flag == IN_ALARM)
        else:
            scores.weights[i, j] = row.score[k] ** 4 if mark.score > limit else row.drift[k] * (flag == ADRIFT)


def accept(layout: Layout, memory: Memory, chosen: Flags | None, limit: float) -> Flags:
    """Take these signals as right as they read now; with None, all that are in alarm or adrift. Returns them.

    The corrections that they had become lasting offsets, so that the other signals see no change.
    """
    lasting, count = memory.lasting, len(layout.inputs.scale)
    lanes, totals, is_read = (
        lasting.lanes,
        lasting.totals,
        ~np.isnan(lasting.lanes["z"]) & (layout.traits["watched"] > 0),
    )
    is_shared = chosen is None and max(lasting.charts.pooled["score"][0], 2 * totals["between"][0] * limit) > limit
    wanted = (
        (lanes["flag"] != 0) | is_shared if chosen is None else np.pad(chosen, (0, -count % LANES)).reshape(-1, LANES)
    )
    if not (taken := wanted & is_read).any():
        return np.zeros(count, np.bool_)
    levels, moved = charts.present_levels(layout.charts, lasting.charts, lanes["residual"])
    moved &= taken
    jumped = moved & (lanes["flag"] == IN_ALARM)
    offsets = np.where(jumped, levels - lasting.charts.lanes["old"], 0) + moved * lanes["creep"]
    lasting.offsets[:] += offsets.ravel()[:count] * layout.inputs.scale
    charts.accept(layout.charts, lasting.charts, taken, moved, levels - offsets, lanes["score"], limit)
    # The readings that the history showed stay within the range, as a set-point may well return to them.
    low, high, z = lanes["low"], lanes["high"], np.where(taken, lanes["z"] - offsets, lanes["low"])
    lanes["low"], lanes["high"] = np.min([low, low - offsets, z], axis=0), np.max([high, high - offsets, z], axis=0)
    lanes["z"], lanes["residual"] = lanes["z"] - offsets, lanes["residual"] - offsets
    lanes["patience"][taken & (memory.recent["cycles"] * layout.traits["cycles"] > 1)] = np.inf
    lanes["placing"][taken], lanes["home"][taken] = offsets[taken] != 0, lasting.charts.lanes["old"][taken]
    for name in ("fault", "creep", "flag", "score"):
        lanes[name][taken] = 0
    if is_shared and totals["between"][0] > 0.5:
        lanes["gap_high"], totals["between"] = lanes["gap_low"], 0
    return np.asarray(taken.ravel()[:count])
