"""The set where a sum of kernels is high: a Parzen window, or a one-class SVM."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.numerics.jit import kernel, leaf
from faultbound.numerics.lanes import LANES, TILE
from faultbound.sets.radial import exp_minus, squared_distances
from faultbound.sets.shapes.least import KEPT, kth_distance
from faultbound.sets.shapes.leaves import (
    Leaves,
    find_nearest,
    home_of,
    is_wide,
    leaves_of,
    measure_all,
    measure_gaps,
    nearest_in,
    table_for,
)
from faultbound.sets.shapes.shape import EXACT

KERNELS = ("gaussian", "epanechnikov", "triangular")
GAUSSIAN, EPANECHNIKOV, TRIANGULAR = range(len(KERNELS))
# A Gaussian sum below exp(−this) is near the floor of `exp_minus`.
_FAINTEST = 45.0
# A leaf that can add at most this share of the sum so far is left out.
_NEGLIGIBLE = 1e-6
# Bounds on a sum are widened by this factor, for rounding.
_SLACK = 1.001


class Bumps(NamedTuple):
    """p(z) = Σᵢ wᵢ K(‖z − cᵢ‖ / h), where K(r) is exp(−r²/2), 1 − r² or 1 − r, and the weights sum to 1
    (Ritsma 2019, 5-2, 5-3 and 5-13).

    The score is −log p for the Gaussian, and 1 / (1 + n p) for the others. Where p vanishes, it goes on rising
    with the distance to the nearest centre, so that a narrow kernel never gives an endless set.
    """

    leaves: Leaves
    masses: Annotated[Singles, "masses"]  # each leaf's total weight,
    means: Annotated[Singles, "signals masses"]  # its weighted mean,
    scatters: Annotated[Singles, "masses"]  # and its mean squared distance from that
    kernel: Annotated[int, f"<{len(KERNELS)}"]
    width: float
    centres: float

    def is_sound(self) -> bool:
        return len(self.masses) == len(self.leaves.cuts)

    @property
    def measure(self) -> Callable[..., None]:
        return _measure

    def extent(self, limit: float, dimensions: int) -> tuple[Floats, Floats]:
        return self.leaves.around(self.width * (np.sqrt(2 * limit) if self.kernel == GAUSSIAN else max(limit, 1.0)))


def bumps_of(centres: Floats, weights: Floats, kernel: str, width: float) -> Bumps:
    leaves = leaves_of(centres, weights / weights.sum())
    masses = leaves.values.sum(axis=1)
    shares = (leaves.values / masses[:, None])[:, None].astype(np.float64)
    means = np.sum(shares * leaves.points, axis=2, keepdims=True)
    scatters = np.sum(shares * (leaves.points - means) ** 2, axis=(1, 2)).astype(np.float32)
    return Bumps(
        leaves,
        masses,
        np.ascontiguousarray(means[..., 0].T, np.float32),
        scatters,
        KERNELS.index(kernel),
        float(width),
        float(len(centres)),
    )


@leaf
def weighted_sum(kind: int, scale: np.float32, distances: Singles, weights: Singles, count: int) -> float:
    """Σ w K, from squared distances and the inverse squared width. Each loop vectorises by itself."""
    total, one, zero = np.float32(0.0), np.float32(1.0), np.float32(0.0)
    if kind == GAUSSIAN:
        for s in range(count):
            total += weights[s] * exp_minus(np.float32(0.5) * scale * distances[s])
    elif kind == EPANECHNIKOV:
        for s in range(count):
            total += weights[s] * max(one - scale * distances[s], zero)
    else:
        for s in range(count):
            total += weights[s] * max(one - np.sqrt(scale * distances[s]), zero)
    return float(total)


@leaf
def has_vanished(kind: int, density: float) -> bool:
    return not density > (np.exp(-_FAINTEST) if kind == GAUSSIAN else 0.0)


@leaf
def density_score(kind: int, density: float, centres: float) -> float:
    return float(max(-np.log(density), 0.0) if kind == GAUSSIAN else 1 / (1 + centres * density))


@leaf
def distant_score(kind: int, widths: float, centres: float) -> float:
    """Where the density has vanished, so many `widths` from the nearest centre."""
    return float(max(widths**2 / 2 + np.log(centres), _FAINTEST) if kind == GAUSSIAN else max(widths, 1.0))


@kernel
def _measure(shape: Bumps, points: Singles, scores: Floats, limit: float, count: int) -> None:
    leaves, keys = shape.leaves, np.empty(KEPT, np.int64)
    if limit == EXACT and is_wide(leaves):
        _measure_tiles(shape, points[:count], scores, table_for(leaves, count), keys)
    else:
        gaps, distances = np.empty(len(shape.masses), np.float32), np.empty(LANES, np.float32)
        _measure_each(shape, points, scores, limit, count, gaps, distances, keys)


@leaf
def _score_by_nearest(shape: Bumps, keys: Ints) -> float:
    return distant_score(shape.kernel, np.sqrt(np.float64(kth_distance(keys, 1))) / shape.width, shape.centres)


@leaf
def _measure_tiles(shape: Bumps, points: Singles, scores: Floats, table: Singles, keys: Ints) -> None:
    leaves, scale = shape.leaves, np.float32(1 / shape.width**2)
    for i in range(len(points)):
        if i % TILE == 0:
            measure_all(leaves, points[i : i + TILE], table)
        total = 0.0
        for index in range(len(table)):
            total += weighted_sum(shape.kernel, scale, table[index, i % TILE], leaves.values[index], LANES)
        if has_vanished(shape.kernel, total):
            nearest_in(leaves, table, i % TILE, 1, keys)
            scores[i] = _score_by_nearest(shape, keys)
        else:
            scores[i] = density_score(shape.kernel, total, shape.centres)


@leaf
def _measure_each(
    shape: Bumps,
    points: Singles,
    scores: Floats,
    limit: float,
    count: int,
    gaps: Singles,
    distances: Singles,
    keys: Ints,
) -> None:
    gaussian = shape.kernel == GAUSSIAN
    early = limit != EXACT and limit < (_FAINTEST if gaussian else 1.0)
    enough = np.inf if not early else np.exp(-limit) if gaussian else (1 / limit - 1) / shape.centres
    for i in range(count):
        if early and _least_sum(shape, points[i], gaps) >= _SLACK * enough:
            scores[i] = 0.0
            continue
        total = _sum(shape, points[i], enough, gaps, distances)
        if early:
            scores[i] = 0.0 if total >= enough else np.inf
        elif has_vanished(shape.kernel, total):
            find_nearest(shape.leaves, points[i], 1, gaps, distances, keys)
            scores[i] = _score_by_nearest(shape, keys)
        else:
            scores[i] = density_score(shape.kernel, total, shape.centres)


@leaf
def _least_sum(shape: Bumps, point: Singles, gaps: Singles) -> float:
    """Each kernel is convex in the squared distance, so a leaf adds at least its mass times the kernel of its
    mean squared distance (Jensen's inequality). For a wide kernel that settles most healthy points."""
    for index in range(len(gaps)):
        gaps[index] = shape.scatters[index]
    for k in range(len(point)):
        coordinate = point[k]
        for index in range(len(gaps)):
            gap = shape.means[k, index] - coordinate
            gaps[index] += gap * gap
    return weighted_sum(shape.kernel, np.float32(1 / shape.width**2), gaps, shape.masses, len(gaps))


@leaf
def _sum(shape: Bumps, point: Singles, enough: float, gaps: Singles, distances: Singles) -> float:
    """p, or any part of it that shows on which side of a finite `enough` it lies."""
    leaves, scale = shape.leaves, np.float32(1 / shape.width**2)
    home, total = home_of(leaves, point), 0.0
    for step in range(len(gaps)):
        index = home ^ step
        if step == 1:
            measure_gaps(leaves, point, gaps)
            _bound_leaves(shape, scale, gaps)
            most = np.float32(0.0)
            for other in range(len(gaps)):
                most += gaps[other]
            if enough < np.inf and total + _SLACK * (most - gaps[home]) + _NEGLIGIBLE * most < enough:
                break
        if step == 0 or gaps[index] > _NEGLIGIBLE * total:
            squared_distances(leaves.points, index, point, distances)
            total += weighted_sum(shape.kernel, scale, distances, leaves.values[index], LANES)
            if total >= enough:
                break
    return total


@leaf
def _bound_leaves(shape: Bumps, scale: np.float32, gaps: Singles) -> None:
    """Turn the squared distances to the leaves into the most that each can add. 1 − r is at most 1 − r²."""
    if shape.kernel == GAUSSIAN:
        for index in range(len(gaps)):
            gaps[index] = shape.masses[index] * exp_minus(np.float32(0.5) * scale * gaps[index])
    else:
        for index in range(len(gaps)):
            gaps[index] = shape.masses[index] * max(np.float32(1.0) - scale * gaps[index], np.float32(0.0))
