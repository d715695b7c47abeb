"""One row's residuals: each signal less its regression on the others.

A reading that is missing is reconstructed from the others, and a faulty one is corrected by its own residual (Dunia,
Qin, Edgar and McAvoy, AIChE J. 42, 1996). So the others stay watched, and a second fault shows by itself.
"""

from typing import Any

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.methods.control_charts.kernel import ONE, ZERO, Single, larger, smaller, within
from faultbound.methods.control_charts.model import LANES
from faultbound.methods.regression.model import Layout, Memory, Workspace
from faultbound.numerics.jit import inline, inner
from faultbound.preprocess.quantisation import on_grid
from faultbound.scoring.method import IN_ALARM

# Standard scores are cut to this, so that their squares fit single precision.
_LARGEST = 1e7
# Rounding is tried in the first rows of each cycle of so many, and believed after so many changes.
_TRIAL_CYCLE, _TRIAL_ROWS, _TRIAL_CHANGES = 256, 24, 8


@inline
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


@inline
def _describe(
    layout: Layout, memory: Memory, space: Workspace, b: int, k: int, rates: tuple[np.float32, np.float32]
) -> None:
    own, recent, features = layout.traits[b], memory.recent[b], space.blocks[b]
    x = features.f0[k] = memory.lasting.lanes[b].filled[k]
    features.f1[k] = ((ONE - rates[0]) * (x - recent.quick[k]) - own.mean1[k]) * own.gain1[k]
    features.f2[k] = ((ONE - rates[1]) * (x - recent.slow[k]) - own.mean2[k]) * own.gain2[k]
    features.f3[k] = (abs(x - own.knot0[k]) - own.mean3[k]) * own.gain3[k]
    features.f4[k] = (abs(x - own.knot1[k]) - own.mean4[k]) * own.gain4[k]


@inline
def _describe_extras(layout: Layout, space: Workspace) -> None:
    features, ramps, products = space.features, layout.ramps, layout.products
    first = len(features) - len(ramps) - len(products)
    for r in range(len(ramps)):
        ramp = smaller(larger((features[int(ramps[r, 0])] - ramps[r, 1]) * ramps[r, 2], ZERO), ONE)
        features[first + r] = (ramp - ramps[r, 3]) * ramps[r, 4]
    for p in range(len(products)):
        product = features[int(products[p, 0])] * features[int(products[p, 1])]
        features[first + len(ramps) + p] = (product - products[p, 2]) * products[p, 3]


@inline
def _regress(layout: Layout, space: Workspace, j: int) -> tuple[np.float32, np.float32]:
    total = squares = ZERO
    for term in range(layout.starts[j], layout.starts[j + 1]):
        feature = space.features[layout.place[term]]
        total, squares = total + layout.weight[term] * feature, squares + feature * feature
    return total, squares


@inline
def _variance(layout: Layout, space: Workspace, j: int) -> Single:
    """What the doubt about other readings adds to signal j's regression."""
    total = ZERO
    for term in range(layout.starts[j], layout.starts[j + 1]):
        place = layout.place[term]
        doubt = larger(space.doubt[layout.sources[place, 0]], space.doubt[layout.sources[place, 1]])
        total += layout.weight[term] ** 2 * layout.gains[place] * doubt
    return total


@inline
def rates_at(layout: Layout, memory: Memory) -> tuple[np.float32, np.float32]:
    """The features' EWMAs start as running means."""
    gain = ONE / np.float32(memory.age[0])
    return larger(layout.tuning.quick, gain), larger(layout.tuning.slow, gain)


@inline
def range_of(lasting: Any, k: int) -> Single:
    return larger(lasting.high[k] - lasting.low[k], ONE)


@inline
def _bounded(layout: Layout, lasting: Any, k: int, value: Single) -> Single:
    reach = layout.tuning.gross * range_of(lasting, k)
    return smaller(larger(value, lasting.low[k] - reach), lasting.high[k] + reach)


@inline
def find_residuals(layout: Layout, memory: Memory, space: Workspace, missing: int) -> None:
    """Fill the features, what each signal should read, and the charts' residuals, leverage and slack."""
    rates, totals, count = rates_at(layout, memory), memory.lasting.totals[0], len(space.doubt)
    for b in range(len(space.work)):
        lasting, work = memory.lasting.lanes[b], space.work[b]
        for k in range(LANES):
            z = work.z[k] - lasting.fault[k] - lasting.creep[k]
            lasting.filled[k] = lasting.filled[k] if np.isnan(z) else _bounded(layout, lasting, k, z)
            _describe(layout, memory, space, b, k, rates)
    _describe_extras(layout, space)
    is_doubtful = missing + totals.flagged + totals.rounded > 0
    if is_doubtful:
        _reconstruct(layout, memory, space, missing)
    for b in range(len(space.work)):
        own, work, row = layout.traits[b], space.work[b], space.rows[b]
        for k in range(min(LANES, count - b * LANES)):
            total, squares = _regress(layout, space, b * LANES + k)
            work.expected[k] = total + own.intercept[k]
            row.residual[k], row.leverage[k] = (
                work.z[k] - work.expected[k],
                squares * own.leverage[k] if squares else ONE,
            )
            row.slack[k] = ZERO
            if is_doubtful:
                variance = _variance(layout, space, b * LANES + k) + _rounding(layout, memory, b * LANES + k)
                row.slack[k] = layout.tuning.slack * np.sqrt(variance)


@inline
def _rounding(layout: Layout, memory: Memory, j: int) -> Single:
    return np.float32((memory.lasting.readings[j].grid / layout.inputs.scale[j]) ** 2 / 12)


@inner
def _reconstruct(layout: Layout, memory: Memory, space: Workspace, missing: int) -> None:
    """Two sweeps of Gauss and Seidel, from the last row's solution."""
    rates, count, memories = rates_at(layout, memory), len(space.doubt), memory.lasting.charts.lanes
    for j in range(count):
        space.doubt[j] = ONE if np.isnan(space.work[j // LANES].z[j % LANES]) else _rounding(layout, memory, j)
    for sweep in range(2 if missing or memory.lasting.totals[0].flagged else 0):
        for j in range(count):
            b, k = j // LANES, j % LANES
            own, lasting, charts, z = layout.traits[b], memory.lasting.lanes[b], memories[b], space.work[b].z[k]
            if not np.isnan(z) and lasting.flag[k] != IN_ALARM:
                continue
            healthy = _regress(layout, space, j)[0] + own.intercept[k] + charts.old[k]
            if np.isnan(z):
                value = smaller(larger(healthy - lasting.creep[k], lasting.low[k]), lasting.high[k])
            else:
                # The leak drains faults that only explain each other, which would otherwise stand for ever.
                lasting.fault[k] = z - healthy - within(z - healthy, layout.tuning.leak * own.deviation[k])
                # Corrections that feed each other run away. None may carry a reading out of the history's range.
                value, reach = z - lasting.fault[k] - lasting.creep[k], layout.tuning.stray * range_of(lasting, k)
                if value < smaller(lasting.low[k], z) - reach or value > larger(lasting.high[k], z) + reach:
                    lasting.fault[k], value = 0, z - lasting.creep[k]
            lasting.filled[k] = _bounded(layout, lasting, k, value)
            _describe(layout, memory, space, b, k, rates)
            if sweep and np.isnan(z):
                space.doubt[j] = smaller(own.deviation[k] ** 2 + _variance(layout, space, j), ONE)
        _describe_extras(layout, space)


@inline
def remember(layout: Layout, memory: Memory, space: Workspace) -> None:
    """Move the features' EWMAs on, and score what needs no residual: a gross reading, and hunting.

    A loop hunts when its cycles are regular (Thornhill, Huang and Zhang, J. Process Control 13, 2003).
    """
    rates, regularity = rates_at(layout, memory), layout.tuning.regularity
    for b in range(len(space.work)):
        own, lasting, recent, work = layout.traits[b], memory.lasting.lanes[b], memory.recent[b], space.work[b]
        for k in range(LANES):
            quick = recent.quick[k] = recent.quick[k] + rates[0] * (lasting.filled[k] - recent.quick[k])
            slow = recent.slow[k] = recent.slow[k] + rates[1] * (lasting.filled[k] - recent.slow[k])
            side = ONE if quick - slow > own.swing[k] else -ONE if slow - quick > own.swing[k] else recent.side[k]
            rows, period, rose = recent.rows[k] + ONE, recent.period[k], side > recent.side[k]
            leeway = regularity * period + ONE
            is_regular = (abs(rows - period) <= leeway) & (rows < own.longest[k])
            cycles = recent.cycles[k] + rows / (rows + layout.tuning.brevity) if rose & is_regular else recent.cycles[k]
            cycles = ZERO if (rose & (not is_regular)) | (rows > period + leeway) else cycles
            recent.side[k], recent.cycles[k] = side, cycles
            recent.rows[k], recent.period[k] = ZERO if rose else rows, rows if rose else period
            work.hunting[k] = cycles * own.cycles[k] / (ONE + lasting.patience[k])
            # When all signals move as one, no residual need show it. Their levels do.
            z, residual, low, high = work.z[k], space.rows[b].residual[k], lasting.low[k], lasting.high[k]
            per_range = own.watched[k] / range_of(lasting, k)
            gross = larger(low - z, z - high) * per_range / layout.tuning.gross
            other = larger(larger(gross, work.hunting[k]), larger(low - quick, quick - high) * per_range * own.reach[k])
            space.rows[b].other[k] = own.watched[k] * other if other > ONE else ZERO
            space.rows[b].astray[k] = larger(larger(low - slow, slow - high), ZERO) * per_range * own.margin[k]
            lasting.z[k], lasting.residual[k] = z, residual
