"""What each signal's own history shows, and the features that a regression may choose from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultbound.base.arrays import Flags, Floats
from faultbound.methods.control_charts.fit import slow_share, widening
from faultbound.methods.regression.model import FAMILIES, Extras, Inputs, Tuning
from faultbound.numerics.jit import kernel
from faultbound.numerics.spans import spans_of
from faultbound.preprocess.conditions import MOST_PHASES
from faultbound.preprocess.quantisation import coarser_steps
from faultbound.preprocess.schema import Signal

# The history's range leaves out this share at each end.
_OUTER = 0.001
# The scale of a constant, relative to its value.
_CONSTANT_SCALE = 1e-6
# Two modes each hold this share of the rows, and the gap between them this share of the range.
_LEAST_MODE, _LEAST_GAP = 0.05, 0.1
# A continuous condition gets so many ramps.
_RAMPS = 12
_DAY, _HOUR = 86_400.0, 3600.0
_MOST_PRODUCTS = 600
# So many ranges outside its history, a steady level is in alarm, and adrift.
_REACH = 1.0, 0.25
# A cycle swings by this many deviations either way. It takes so many to be hunting, and so many in a history show that
# the signal cycles in health. Cycles of over a third of a day may be the shifts' or the sun's.
_SWING, _FEWEST_CYCLES, _CYCLIC = 0.7, 4, 5


def survey(values: Floats, signals: Sequence[Signal]) -> tuple[Inputs, Floats]:
    """The inputs, with hunting switched off, and the standardised step of each signal that sticks."""
    count = values.shape[1]
    (centre, mean, steps), scale = np.zeros((3, count)), np.ones(count)
    knots, span, gap, grids = np.zeros((4, 2, count))
    for j, column in enumerate(np.ascontiguousarray(values.T)):
        if not len(column := column[~np.isnan(column)]):
            continue
        ordered, changes, mean[j] = np.sort(column), abs(np.diff(column)), column.mean()
        shares = np.array([0.5, 1 / 3, 2 / 3, _OUTER, 1 - _OUTER])
        centre[j], *marks = ordered[np.rint(shares * (len(column) - 1)).astype(np.int64)]
        moves = np.count_nonzero(changes) / max(len(changes), 1)
        if is_lively := moves > 0.3 and marks[3] > marks[2]:
            scale[j] = np.clip(column, *marks[2:]).std()
        else:
            marks[2:] = ordered[[0, -1]]
            scale[j] = column.std() if moves else _CONSTANT_SCALE * (abs(centre[j]) or _CONSTANT_SCALE)
        knots[:, j], span[:, j] = (np.reshape(marks, (2, 2)) - centre[j]) / scale[j]
        if 0 < moves < 1:
            steps[j] = np.quantile(changes[changes > 0], 0.1) * (1 - moves) / scale[j]
        inner = ordered[int(_LEAST_MODE * len(column)) : len(column) - int(_LEAST_MODE * len(column))]
        if is_lively and not signals[j].condition and len(np.unique(inner)) > 5 * MOST_PHASES:
            widest = np.argmax(np.diff(inner))
            if inner[widest + 1] - inner[widest] > _LEAST_GAP * (marks[3] - marks[2]):
                gap[:, j] = (inner[widest : widest + 2] - centre[j]) / scale[j]
        widest = 2 * scale[j] if moves else abs(centre[j]) / 10
        if widest and (unused := coarser_steps(column[:: 1 + len(column) // 500], widest, 1e-3 * scale[j])):
            grids[:, j] = unused[0], unused[-1]
    gap *= np.count_nonzero(gap[1] > gap[0]) > 1
    # A level that wanders has shown little of its range, and one that follows conditions may go wherever they lead.
    wander = widening(slow_share((values - mean) / scale))
    reach = np.outer(_REACH, wander * np.where(span[1] > span[0], 1, np.inf)) + np.where(
        any(s.condition for s in signals), np.inf, 0
    )
    return Inputs(centre, scale, knots, span, reach, gap, grids, np.full(count, np.inf), np.ones((2, count))), steps


def extras_for(z: Floats, inputs: Inputs, signals: Sequence[Signal], period: float | None) -> Extras:
    """Ramps let a condition act along any curve, and products let it change how others act."""
    count, ramp_of, ramps, gates = len(signals), list[int](), list[tuple[float, float]](), []
    for j in (j for j, signal in enumerate(signals) if signal.condition):
        column = z[~np.isnan(z[:, j]), j]
        edges = np.unique(column)
        is_discrete = len(edges) <= MOST_PHASES
        if signals[j].kind in ("time of day", "time of week"):
            whole = _DAY * (7 if signals[j].kind == "time of week" else 1)
            edges = (
                np.arange(0, whole + 1, max(period or 0, _HOUR if whole > _DAY else _HOUR / 2)) - inputs.centre[j]
            ) / inputs.scale[j]
        elif not is_discrete:
            edges = np.unique(np.quantile(column, np.linspace(0, 1, _RAMPS + 1)))
        first = FAMILIES * count + len(ramps)
        ramp_of, ramps = ramp_of + [j] * (len(edges) - 1), ramps + list(zip(edges[:-1], np.diff(edges), strict=True))
        gates += [(j, gate) for gate in (range(first, first + len(edges) - 1) if is_discrete else [j])]
    partners = [(j, j) for j in range(count) if signals[j].condition]
    partners += [(j, FAMILIES * count + r) for r, j in enumerate(ramp_of) if signals[j].kind != "time of week"]
    partners += [(j, j) for j in range(count) if not signals[j].condition]
    factors = [(gate, partner) for k, partner in partners for j, gate in gates if k != j or gate == partner == j]
    factors = list(dict.fromkeys((min(pair), max(pair)) for pair in factors))[:_MOST_PRODUCTS]
    return Extras(np.array(ramp_of, np.int64), np.reshape(ramps, (-1, 2)), np.array(factors, np.int64).reshape(-1, 2))


@kernel
def smoothed(values: NDArray[Any], restarts: Flags, rate: float) -> NDArray[Any]:
    """EWMAs that start, after each restart, as running means."""
    means, age = np.empty_like(values), 0
    for i in range(len(values)):
        age = 1 if restarts[i] else age + 1
        for j in range(values.shape[1]):
            before = means[i - 1, j] if age > 1 else 0.0
            means[i, j] = before + max(rate, 1 / age) * (values[i, j] - before)
    return means


def with_hunting(inputs: Inputs, z: Floats, restarts: Flags, tuning: Tuning, period: float | None) -> Inputs:
    """A signal hunts after more regular cycles than its history showed. One that cycles in health must do so faster."""
    swings = smoothed(z, restarts, tuning.quick) - smoothed(z, restarts, tuning.slow)
    swing = np.maximum(_SWING * swings.std(axis=0), 0.1)
    cycles = np.array(
        [_longest_streak(column, edge, tuning.regularity) for column, edge in zip(swings.T, swing, strict=True)]
    ).T
    is_cyclic, longest = cycles[0] >= _CYCLIC, _DAY / 3 / period if period else np.inf
    periods = np.minimum(np.where(is_cyclic, cycles[1] / 2, np.inf), min(longest, len(z) / _CYCLIC / 2))
    fewest = _FEWEST_CYCLES + max(np.log(len(swing) / 10), 0)  # among many signals, some are regular by chance
    return inputs._replace(swing=swing, cycles=np.array([np.maximum(2 * cycles[0], fewest) + 0.5, periods]))


def _longest_streak(swings: Floats, edge: float, regularity: float) -> tuple[float, float]:
    """The most regular cycles in a row, and their period."""
    beyond = np.flatnonzero(abs(swings) > edge)
    periods = np.diff(beyond[1:][np.diff(np.sign(swings[beyond])) > 0])
    streaks = spans_of(abs(np.diff(periods)) <= regularity * periods[:-1] + 1)
    if not len(streaks):
        return 0, np.inf
    first, stop = streaks[np.argmax(np.diff(streaks))]
    return stop - first, periods[first]
