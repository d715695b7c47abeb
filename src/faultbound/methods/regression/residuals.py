"""One row's residuals: each signal less its regression on the others.

A reading that is missing is reconstructed from the others, and a faulty one is corrected by its own residual (Dunia,
Qin, Edgar and McAvoy, AIChE J. 42, 1996). So the others stay watched, and a second fault shows by itself.
"""

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.methods.control_charts.kernel import ONE, ZERO, Block, Single, larger, smaller
from faultbound.methods.control_charts.model import LANES
from faultbound.methods.regression.model import GROUP, Layout, Memory, Tuning, Workspace
from faultbound.numerics.jit import inner, leaf
from faultbound.preprocess.quantisation import on_grid
from faultbound.scoring.method import IN_ALARM

# Standard scores are cut to this, so that their squares fit single precision.
_LARGEST = 1e7
# Rounding is tried in the first rows of each cycle of so many, and believed after so many changes.
_TRIAL_CYCLE, _TRIAL_ROWS, _TRIAL_CHANGES = 256, 24, 8


@leaf
def read(layout: Layout, memory: Memory, space: Workspace, step: Floats) -> int:
    """Fill the standard scores, and return how many are missing."""
    inputs, offsets, missing = layout.inputs, memory.lasting.offsets, 0
    for b in range(len(space.work)):
        z = space.work[b].z
        for k in range(min(LANES, len(step) - b * LANES)):
            j = np.uint64(b * LANES + k)
            value = (step[j] - offsets[j] - inputs.centre[j]) / inputs.scale[j]
            z[k] = _LARGEST if value > _LARGEST else -_LARGEST if value < -_LARGEST else value
            missing += np.isnan(value)
    totals = memory.lasting.totals[0]
    if totals.rows % _TRIAL_CYCLE < _TRIAL_ROWS or totals.rounded:
        _track_rounding(layout, memory, step)
    totals.rows += 1
    return missing


@inner
def _track_rounding(layout: Layout, memory: Memory, step: Floats) -> None:
    """Coarser rounding than the history's breaks its near-exact relations. A log's start is not doubted."""
    grids, totals = layout.inputs.grids, memory.lasting.totals[0]
    place, totals.rounded = totals.rows % _TRIAL_CYCLE, 0
    for j in range(len(step)):
        reading, value = memory.lasting.readings[j], step[j]
        if place == 0:
            reading.trial, reading.changes = grids[0, j], 0
        if (reading.trial or reading.grid) and not np.isnan(value) and value != reading.value and value != 0:
            reading.changes, reading.value = reading.changes + 1, value
            while reading.trial and not on_grid(value, reading.trial):
                reading.trial = reading.trial / 10 if reading.trial > 2 * grids[1, j] else 0.0
            is_proven = place < _TRIAL_ROWS and (totals.rows < _TRIAL_ROWS or reading.changes >= _TRIAL_CHANGES)
            if is_proven or (reading.grid > 0 and not on_grid(value, reading.grid)):
                reading.grid = reading.trial
        reading.trial *= place < _TRIAL_ROWS - 1 or reading.grid > 0
        totals.rounded += reading.grid > 0


@leaf
def _describe(
    layout: Layout, memory: Memory, space: Workspace, b: int, k: int, rates: tuple[np.float32, np.float32]
) -> None:
    own, recent, features = layout.traits[b], memory.recent[b], space.blocks[b]
    x = features.f0[k] = memory.lasting.lanes[b].filled[k]
    features.f1[k] = ((ONE - rates[0]) * (x - recent.quick[k]) - own.mean1[k]) * own.gain1[k]
    features.f2[k] = ((ONE - rates[1]) * (x - recent.slow[k]) - own.mean2[k]) * own.gain2[k]
    features.f3[k] = (abs(x - own.knot0[k]) - own.mean3[k]) * own.gain3[k]
    features.f4[k] = (abs(x - own.knot1[k]) - own.mean4[k]) * own.gain4[k]


@leaf
def _describe_extras(layout: Layout, space: Workspace) -> None:
    features, ramps, products = space.features, layout.ramps, layout.products
    first = len(features) - len(ramps) - len(products) - 1
    for r in range(len(ramps)):
        ramp = smaller(larger((features[int(ramps[r, 0])] - ramps[r, 1]) * ramps[r, 2], ZERO), ONE)
        features[first + r] = (ramp - ramps[r, 3]) * ramps[r, 4]
    for p in range(len(products)):
        product = features[int(products[p, 0])] * features[int(products[p, 1])]
        features[first + len(ramps) + p] = (product - products[p, 2]) * products[p, 3]


@leaf
def _regress(layout: Layout, space: Workspace, j: int | np.uint64) -> tuple[np.float32, np.float32]:
    total = squares = ZERO
    term, place, weight, features = np.uint64(layout.starts[j]), layout.place, layout.weight, space.features
    while term < layout.starts[j + 1]:
        part = part_squares = ZERO
        for k in range(GROUP):
            feature = features[place[term + np.uint64(k)]]
            part, part_squares = part + weight[term + np.uint64(k)] * feature, part_squares + feature * feature
        total, squares, term = total + part, squares + part_squares, term + np.uint64(GROUP)
    return total, squares


@leaf
def _variance(layout: Layout, space: Workspace, j: int) -> Single:
    """What the doubt about other readings adds to signal j's regression."""
    total = ZERO
    for term in range(layout.starts[j], layout.starts[j + 1]):
        place = layout.place[term]
        doubt = larger(space.doubt[layout.sources[place, 0]], space.doubt[layout.sources[place, 1]])
        total += layout.weight[term] ** 2 * layout.gains[place] * doubt
    return total


@leaf
def rates_at(layout: Layout, memory: Memory) -> tuple[np.float32, np.float32]:
    """The features' EWMAs start as running means."""
    gain = ONE / np.float32(memory.age[0])
    return larger(layout.tuning.quick, gain), larger(layout.tuning.slow, gain)


@leaf
def range_of(lasting: Block, k: int) -> Single:
    return larger(lasting.high[k] - lasting.low[k], ONE)


@leaf
def _bounded(layout: Layout, lasting: Block, k: int, value: Single) -> Single:
    reach = layout.tuning.gross * range_of(lasting, k)
    return smaller(larger(value, lasting.low[k] - reach), lasting.high[k] + reach)


@leaf
def find_residuals(layout: Layout, memory: Memory, space: Workspace, missing: int) -> None:
    """Fill the features, what each signal should read, and the charts' residuals, leverage and slack."""
    rates, totals, count = rates_at(layout, memory), memory.lasting.totals[0], len(space.doubt)
    for b in range(len(space.work)):
        lasting, work = memory.lasting.lanes[b], space.work[b]
        for k in range(LANES):
            z = work.z[k] - lasting.creep[k]
            lasting.filled[k] = lasting.filled[k] if np.isnan(z) else _bounded(layout, lasting, k, z)
            _describe(layout, memory, space, b, k, rates)
    _describe_extras(layout, space)
    is_doubtful = missing + totals.flagged + totals.rounded > 0
    if is_doubtful:
        _reconstruct(layout, memory, space, missing)
    for b in range(len(space.work)):
        work = space.work[b]
        for k in range(min(LANES, count - b * LANES)):
            work.expected[k], work.squares[k] = _regress(layout, space, np.uint64(b * LANES + k))
    for b in range(len(space.work)):
        own, work, row, used = layout.traits[b], space.work[b], space.rows[b], np.int32(count - b * LANES)
        for k in range(LANES):
            work.expected[k] += own.intercept[k]
            row.residual[k] = work.z[k] - work.expected[k] if np.int32(k) < used else np.float32(np.nan)
            row.leverage[k], row.slack[k] = (layout.tuning.freedom + work.squares[k]) * own.leverage[k], ZERO
    for j in range(count if is_doubtful else 0):
        variance = _variance(layout, space, j) + _rounding(layout, memory, j)
        space.rows[j // LANES].slack[j % LANES] = layout.tuning.slack * np.sqrt(variance)


@leaf
def _rounding(layout: Layout, memory: Memory, j: int) -> Single:
    return np.float32((memory.lasting.readings[j].grid / layout.inputs.scale[j]) ** 2 / 12)


@inner
def _reconstruct(layout: Layout, memory: Memory, space: Workspace, missing: int) -> None:
    """Two sweeps of Gauss and Seidel.

    They start from the row's own readings, so that faults which only explain each other cannot outlast their cause.
    """
    rates, count, memories = rates_at(layout, memory), len(space.doubt), memory.lasting.charts.lanes
    for j in range(count):
        space.doubt[j] = ONE if np.isnan(space.work[j // LANES].z[j % LANES]) else _rounding(layout, memory, j)
    for sweep in range(2 if missing or memory.lasting.totals[0].flagged else 0):
        for j in range(count):
            b, k = j // LANES, j % LANES
            own, lasting, charts, z = layout.traits[b], memory.lasting.lanes[b], memories[b], space.work[b].z[k]
            if not np.isnan(z) and lasting.flag[k] != IN_ALARM:
                continue
            value = _regress(layout, space, j)[0] + own.intercept[k] + charts.old[k] - lasting.creep[k]
            # Corrections that feed each other run away. None may carry a reading far out of the history's range.
            stray = ZERO if np.isnan(z) else layout.tuning.stray * range_of(lasting, k)
            value = smaller(larger(value, smaller(z, lasting.low[k] - stray)), larger(z, lasting.high[k] + stray))
            lasting.filled[k] = _bounded(layout, lasting, k, value)
            _describe(layout, memory, space, b, k, rates)
            if sweep and np.isnan(z):
                space.doubt[j] = smaller(own.deviation[k] ** 2 + _variance(layout, space, j), ONE)
        _describe_extras(layout, space)


@leaf
def _time_cycles(t: Tuning, own: Block, recent: Block, k: int) -> None:
    """A loop hunts when its cycles are regular (Thornhill, Huang and Zhang, J. Process Control 13, 2003).

    One irregular cycle ends a streak, but a loop that is hunting only loses some of its count.
    """
    swing, before, cycles, period = recent.quick[k] - recent.slow[k], recent.side[k], recent.cycles[k], recent.period[k]
    side = ONE if swing > own.swing[k] else -ONE if -swing > own.swing[k] else before
    rows, rose, leeway = recent.rows[k] + ONE, side > before, t.regularity * period + ONE
    is_regular, is_hunting = (abs(rows - period) <= leeway) & (rows < own.longest[k]), cycles * own.cycles[k] > ONE
    is_broken = (rose & (not is_regular)) | (rows > period + leeway)
    added = rows / (rows + t.brevity) if rose & is_regular & (cycles * own.cycles[k] < t.most_cycles) else ZERO
    kept = ONE - (rows if rose else ONE) / (period + rows) if is_hunting else ZERO
    recent.side[k], recent.cycles[k] = side, cycles * kept if is_broken else cycles + added
    recent.rows[k] = ZERO if rose else rows
    recent.period[k] = rows if rose & (is_regular | (not is_hunting)) else period


@leaf
def remember(layout: Layout, memory: Memory, space: Workspace, limit: float) -> None:
    """Move the features' EWMAs on, and score what needs no residual: a level out of range, and hunting.

    Only a gross reading is an alarm at any limit.
    """
    rates, per_limit = rates_at(layout, memory), np.float32(1 / max(limit, 1))
    for b in range(len(space.work)):
        own, lasting, recent, work = layout.traits[b], memory.lasting.lanes[b], memory.recent[b], space.work[b]
        for k in range(LANES):
            quick = recent.quick[k] = recent.quick[k] + rates[0] * (lasting.filled[k] - recent.quick[k])
            slow = recent.slow[k] = recent.slow[k] + rates[1] * (lasting.filled[k] - recent.slow[k])
            _time_cycles(layout.tuning, own, recent, k)
            work.hunting[k] = per_limit * recent.cycles[k] * own.cycles[k] / (ONE + lasting.patience[k])
            # When all signals move as one, no residual need show it. Their levels do.
            z, residual, low, high = work.z[k], space.rows[b].residual[k], lasting.low[k], lasting.high[k]
            per_range = own.watched[k] / range_of(lasting, k)
            gross = larger(low - z, z - high) * per_range / layout.tuning.gross
            steady = larger(low - quick, quick - high) * per_range * own.reach[k] * per_limit
            other = larger(larger(gross, work.hunting[k]), steady)
            space.rows[b].other[k] = own.watched[k] * other if other > ONE else ZERO
            space.rows[b].astray[k] = larger(larger(low - slow, slow - high), ZERO) * per_range * own.margin[k]
            lasting.z[k], lasting.residual[k] = z, residual
