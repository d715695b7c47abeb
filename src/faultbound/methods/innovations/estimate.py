"""The value of a faulty parameter. The tests give its size s by the slope B at the nominal value, which understates or
overstates a large change. The true value p moves the equations as far as that: f(x, p) − f(x, p₀) = B s."""

from typing import TypeAlias

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import inner, is_finite, leaf
from faultbound.plant.belief import INPUTS, STATE, Belief
from faultbound.plant.compiled import Equations, advance, observe
from faultbound.plant.observer import SCALE, Observer
from faultbound.plant.secants import counts

# A work array of its own, as the observer's lanes hold its secants.
Probe: TypeAlias = Equations
# Three lanes give B and f(x, p₀). The rest hold changes from one tolerance up to this many times the size, but no
# more than this factor on the value.
_FIRST, _LANES = 3, 32
_FARTHEST, _LARGEST_FACTOR = 16.0, 1000.0
_STRAIGHT = 0.02


@inner
def true_values(
    observer: Observer, belief: Belief, probe: Probe, errors: Floats, j: int, sizes: Floats, exactly: bool
) -> None:
    """Turn `sizes` of parameter j, from tolerances into values. The first is the estimate, which moves the states by
    its column of `errors`. If not `exactly`, the effect is taken to be linear."""
    n, p, u, _ = counts(observer.linear)
    work, span, size = probe.work, probe.quantities[n + j], sizes[0]
    exactly &= 1 < abs(size) < np.inf
    if exactly:
        for i in range(n):
            x, ends = belief.vectors[STATE, i], probe.quantities[i]
            true = min(max(x + size * errors[i, j], min(ends.low, x)), max(ends.high, x))
            for lane in range(_LANES):
                work[i, lane] = x if lane < 2 else true
        for i in range(p + u):
            for lane in range(_LANES):
                work[n + i, lane] = probe.quantities[n + i].centre if i < p else belief.vectors[INPUTS, i - p]
        _spread_out(work[n + j], span.centre, span.spread, size)
        advance(probe, _LANES)
        observe(probe, _LANES)
        exactly = _project(observer, belief, probe)
    changes = work[2 * n + p + u]
    if exactly:
        straight = (work[n + j, -1 + _LANES] - span.centre) / span.spread
        exactly = not abs(changes[_LANES - 1] - straight) < _STRAIGHT * abs(straight)
    for k in range(len(sizes)):
        wanted = sizes[k]
        sizes[k] = span.centre + wanted * span.spread
        for lane in range(_FIRST, _LANES if exactly and wanted * size > 0 else 0):
            if not (changes[lane] - changes[lane - 1]) * size > 0:  # the effect has run out, or the equations fail
                break
            share = min((wanted - changes[lane - 1]) / (changes[lane] - changes[lane - 1]), 1.0)
            sizes[k] = work[n + j, lane - 1] + share * (work[n + j, lane] - work[n + j, lane - 1])
            if share < 1:
                break


@leaf
def _spread_out(values: Floats, centre: float, spread: float, size: float) -> None:
    """A value that its tolerance keeps from zero changes by factors, so that it keeps its sign."""
    values[0], values[1] = centre + spread, centre - spread
    share, farthest = spread / abs(centre), _FARTHEST * abs(size)
    if share < 1:
        rising = size * centre > 0
        farthest = min(np.log1p(farthest * share) if rising else farthest * share, np.log(_LARGEST_FACTOR)) / share
    change, growth = np.sign(size) * spread, farthest ** (1 / (_LANES - _FIRST - 1))
    for lane in range(_FIRST, _LANES):
        values[lane] = centre * np.exp(change / centre) if share < 1 else centre + change
        change *= growth


@leaf
def _project(observer: Observer, belief: Belief, probe: Probe) -> bool:
    """Leave each lane's change along B, in tolerances, in the first row of results. False if there is no B."""
    n, p, u, m = counts(observer.linear)
    results, length = probe.work[2 * n + p + u :], 0.0
    for i in range(n + m):
        slope, centre = (results[i, 0] - results[i, 1]) / 2, results[i, 2]
        weight = slope / belief.covariance[i, i] if i < n else slope * observer.readings[SCALE, i - n] ** 2
        counted = is_finite(weight) and weight != 0
        length += weight * slope if counted else 0.0
        for lane in range(2, _LANES):
            part = weight * (results[i, lane] - centre) if counted else 0.0
            results[0, lane] = part + (results[0, lane] if i else 0.0)
    for lane in range(2, _LANES):
        results[0, lane] /= length
    return length > 0
