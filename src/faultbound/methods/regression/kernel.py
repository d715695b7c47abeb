"""The history default's kernel: residuals, their charts, and which signals are wrong by themselves."""

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.methods.control_charts import kernel as charts
from faultbound.methods.control_charts.model import LANES
from faultbound.methods.regression.acceptance import place_offsets
from faultbound.methods.regression.isolation import blame, flag_signals, isolate_jump
from faultbound.methods.regression.model import Layout, Memory, Workspace
from faultbound.methods.regression.residuals import find_residuals, range_of, read, remember
from faultbound.numerics.jit import leaf
from faultbound.scoring.method import CANNOT_JUDGE, JUDGED, NO_DATA, WARMING_UP, Scores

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
            if turn or not isolate_jump(layout, memory, space, limit):
                break
        remember(layout, memory, space, limit)
        mark.status, mark.flags = _status(layout, memory, space, missing), 0
        highest, drift = charts.chart(layout.charts, lasting.charts, space.rows, limit)
        shared = max(lasting.charts.pooled[0].score, _between_modes(layout, memory, space) * limit)
        mark.score, scores.extras[i, 0] = max(highest, shared), drift
        _expect(layout, memory, space, scores.expected[i], scores.bands[i], limit)
        if mark.score > limit or drift > limit or lasting.totals[0].flagged:
            flag_signals(layout, memory, space, limit)
            place_offsets(layout, memory)
            blame(memory, space, scores, i, limit)
        if mark.status == JUDGED and memory.age[0] <= _WARM_UP_ROWS and not (mark.score > limit or mark.flags):
            mark.status = WARMING_UP


@leaf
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


@leaf
def _between_modes(layout: Layout, memory: Memory, space: Workspace) -> float:
    """Over 1 once most of the signals that keep to two modes have stayed between them, where no residual need show."""
    totals, inside = memory.lasting.totals[0], 0
    for j in layout.gapped:
        lasting, k = memory.lasting.lanes[j // LANES], j % LANES
        inside += lasting.gap_low[k] < space.work[j // LANES].z[k] < lasting.gap_high[k]
    totals.between += layout.tuning.between * (inside / max(len(layout.gapped), 1) - totals.between)
    totals.between *= totals.between > 1e-6
    return float(2 * totals.between)


@leaf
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
