"""How far out a point lies from one step's cloud, for the sets that need no library to fit."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.methods.per_step.cloud import Simulator
from faultbound.methods.per_step.nearest import Hearing
from faultbound.numerics.jit import is_finite, leaf
from faultbound.plant.secants import counts
from faultbound.sets.shapes.bumps import KERNELS, density_score, distant_score, has_vanished, weighted_sum

# A Parzen window's form is its index in KERNELS.
KNN, BOX, BALL, ELLIPSOID = range(len(KERNELS), len(KERNELS) + 4)
# The least extent of a standardised cloud along any axis: that of a missing output is zero.
_THINNEST = 1e-4


class Workspace(NamedTuple):
    simulator: Simulator
    hearing: Hearing
    form: int
    width: float  # of a Parzen window
    cloud: Floats  # (m, samples) training, and later calibration, outputs less the reading
    frame: Floats  # (2, m) the cloud's centre and its inverse spread; zero for a missing output
    points: Singles  # (m + 2, samples) the standardised training cloud, squared distances to it, and its weights
    nearest: Singles  # (k,) the smallest of those distances, in order
    query: Singles  # (m,)
    figure: Floats  # (m + 1, m) a box's middle and half width, or an ellipsoid's Cholesky factor and scratch


@leaf
def standardise(space: Workspace, steps: Floats, i: int) -> bool:
    """Centre in double precision, as the cloud may be tiny beside its distance. False if a sample failed."""
    _, _, u, m = counts(space.simulator.observer.linear)
    cloud, points, total = space.cloud, space.points, space.cloud.shape[1]
    for k in range(m):
        origin, first, second = cloud[k, 0], 0.0, 0.0
        for s in range(total):
            first += cloud[k, s] - origin
            second += (cloud[k, s] - origin) ** 2
        centre, scale = origin + first / total, 1 / np.sqrt(max(second / total - (first / total) ** 2, 1e-60))
        missing = np.isnan(steps[i, u + k])
        if not missing and not is_finite(centre):
            return False
        space.frame[0, k], space.frame[1, k] = (0.0, 0.0) if missing else (centre, scale)
        for s in range(total):
            points[k, s] = 0.0 if missing else (cloud[k, s] - centre) * scale
    return True


@leaf
def measure_reading(space: Workspace) -> float:
    """Fit the set to the standardised cloud, and score the reading, which stands at the cloud's origin."""
    for k in range(len(space.query)):
        space.query[k] = min(max(-space.frame[0, k] * space.frame[1, k], -1e15), 1e15)
    if space.form == KNN:
        return float(np.sqrt(np.float64(_kth_squared_distance(space))))
    if space.form == BOX:
        _fit_box(space)
    elif space.form == ELLIPSOID:
        _fit_ellipsoid(space)
    return _score(space)


@leaf
def lies_farther(space: Workspace, sample: int, score: float) -> bool:
    """Whether a calibration sample scores at least as high as the reading did."""
    for k in range(len(space.query)):
        scale = space.frame[1, k]
        space.query[k] = (space.cloud[k, sample] - space.frame[0, k]) * scale if scale else 0.0
    if space.form != KNN:
        return _score(space) >= score
    radius, inside = space.nearest[-1], np.int32(0)
    for s in range(space.points.shape[1]):
        inside = np.int32(inside + np.int32(_squared_distance(space, s) < radius))
    return bool(inside < len(space.nearest))


@leaf
def _fit_box(space: Workspace) -> None:
    for k in range(len(space.query)):
        low = high = space.points[k, 0]
        for s in range(space.points.shape[1]):
            low, high = min(low, space.points[k, s]), max(high, space.points[k, s])
        space.figure[0, k], space.figure[1, k] = (low + high) / 2, max((high - low) / 2, _THINNEST)


@leaf
def _fit_ellipsoid(space: Workspace) -> None:
    points, root = space.points, space.figure
    for j in range(len(space.query)):
        for k in range(j + 1):
            rest = 0.0
            for s in range(points.shape[1]):
                rest += np.float64(points[j, s]) * points[k, s]
            rest /= points.shape[1]
            for earlier in range(k):
                rest -= root[j, earlier] * root[k, earlier]
            root[j, k] = np.sqrt(max(rest, _THINNEST**2)) if j == k else rest / root[k, k]


@leaf
def _score(space: Workspace) -> float:
    """The query's score, as the shapes of `faultbound.sets` give it."""
    m, figure, points, total = len(space.query), space.figure, space.points, 0.0
    if space.form < KNN:
        count = points.shape[1]
        for s in range(count):
            points[m, s] = _squared_distance(space, s)
        total = weighted_sum(space.form, np.float32(1 / space.width**2), points[m], points[m + 1], count)
        if not has_vanished(space.form, total):
            return density_score(space.form, total, count)
        least = points[m, 0]
        for s in range(count):
            least = min(least, points[m, s])
        return distant_score(space.form, np.sqrt(np.float64(least)) / space.width, count)
    for j in range(m):
        value = np.float64(space.query[j])
        if space.form == BOX:
            total = max(total, ((value - figure[0, j]) / figure[1, j]) ** 2)
            continue
        if space.form == ELLIPSOID:
            for k in range(j):
                value -= figure[j, k] * figure[m, k]
            figure[m, j] = value = value / figure[j, j]
        total += value * value
    return float(np.sqrt(total))


@leaf
def _squared_distance(space: Workspace, s: int) -> np.float32:
    total = np.float32(0.0)
    for k in range(counts(space.simulator.observer.linear)[3]):
        gap = space.points[k, s] - space.query[k]
        total += gap * gap
    return total


@leaf
def _kth_squared_distance(space: Workspace) -> np.float32:
    m, nearest, points = len(space.query), space.nearest, space.points
    for s in range(points.shape[1]):
        points[m, s] = _squared_distance(space, s)
    for place in range(len(nearest)):
        nearest[place] = np.inf
    radius = nearest[-1]
    for s in range(points.shape[1]):
        if points[m, s] < radius:
            value = points[m, s]
            for place in range(len(nearest)):
                nearest[place], value = min(nearest[place], value), max(nearest[place], value)
            radius = nearest[-1]
    return np.float32(radius)
