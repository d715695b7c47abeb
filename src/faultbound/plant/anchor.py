"""Where an output is far from linear across the state's uncertainty, linearise it at the state that the reading
points to: an iterated Kalman filter (Bell and Cathey, IEEE Trans. Automatic Control 38, 1993).

Gauss and Newton's steps overshoot on a curve such as a titration's. So the cost t² + (y − h(x + t d))² / R is searched
along d = P Cᵀ / √(C P Cᵀ), on a grid that closes in on its best point.
"""

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import inner, is_finite, leaf
from faultbound.plant.compiled import observe
from faultbound.plant.secants import Linear, counts, state_bends

# The grid has this many points, in lanes that the secants give nominal parameters and inputs.
# They are even, or the last grid's best would be a point of the next, and rounding would choose the side of its slope.
_POINTS, _MOST_GRIDS = 16, 12
_LEAST_SPAN, _MOST_SPAN = 4.0, 1e4
# The bends were measured this many variances out.
_MEASURED_AT = 12.0


@leaf
def white_noise(linear: Linear, k: int, reading: float) -> float:
    """The variance of output k's white noise."""
    n, p, u, _ = counts(linear)
    sensor = linear.equations.quantities[3 * n + p + u + k]
    level = max(abs(linear.values[n + k]), 0.0 if np.isnan(reading) else abs(reading), 1e-100)
    return float((sensor.spread * level if sensor.relative else sensor.spread) ** 2)


@leaf
def anchor(
    linear: Linear, covariance: Floats, k: int, reading: float, point: Floats, reach: Floats, way: Floats
) -> bool:
    """If output k needs it, move `point` and shorten `reach` to suit its reading. `way` is scratch."""
    n = counts(linear)[0]
    noise, bends, variance = white_noise(linear, k, reading), state_bends(linear, n + k), 0.0
    for i in range(n):
        way[i] = 0.0
        for j in range(n):
            way[i] += covariance[i, j] * linear.slopes[n + k, j]
        variance += linear.slopes[n + k, i] * way[i]
    far = (reading - linear.values[n + k]) ** 2 / (variance + noise + bends)
    if not (variance > 0 and is_finite(far) and bends * max(1.0, far / _MEASURED_AT) ** 2 > noise):
        return False
    for i in range(n):
        way[i] /= np.sqrt(variance)
    slope = _search(linear, k, reading, noise, min(max(_LEAST_SPAN, 2 * np.sqrt(far)), _MOST_SPAN), point, way)
    for i in range(n):
        told = min(way[i] ** 2 / covariance[i, i], 1.0) if covariance[i, i] > 0 else 0.0
        reach[i] *= np.sqrt(1 - told + told / (1 + slope**2 / noise))
    return True


@inner
def _search(linear: Linear, k: int, reading: float, noise: float, span: float, point: Floats, way: Floats) -> float:
    """Move `point` to the least cost, and give the output's slope by t there."""
    n, p, u, _ = counts(linear)
    best, slope = 0.0, 0.0
    for _ in range(_MOST_GRIDS):
        step, least, centre, before = 2 * span / (_POINTS - 1), np.inf, best, np.nan
        for first in range(0, _POINTS, 1 + 4 * n):
            count = min(1 + 4 * n, _POINTS - first)
            for j in range(n):
                for lane in range(count):
                    linear.equations.work[j, lane] = _inside(
                        linear, j, point[j], (centre - span + (first + lane) * step) * way[j]
                    )
            observe(linear.equations, count)
            for lane in range(count):
                t, miss = (
                    centre - span + (first + lane) * step,
                    linear.equations.work[3 * n + p + u + k, lane] - reading,
                )
                cost = t**2 + miss**2 / noise
                if miss * before < 0:  # the reading is met between two points
                    t -= step * miss / (miss - before)
                    cost = t**2
                if cost < least:
                    least, best, slope = cost, t, (miss - before) / step if is_finite(before) else 0.0
                before = miss
        if (slope * step) ** 2 < noise:
            break
        span = step
    for j in range(n):
        point[j] = _inside(linear, j, point[j], best * way[j])
    return slope


@leaf
def _inside(linear: Linear, j: int, x: float, move: float) -> float:
    span = linear.equations.quantities[j]
    return float(min(max(x + move, min(span.low, x)), max(span.high, x)))
