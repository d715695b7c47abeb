"""The set of points that have k stored points nearby."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.numerics.jit import kernel, leaf
from faultbound.numerics.lanes import LANES, TILE
from faultbound.sets.radial import squared_distances
from faultbound.sets.shapes.least import KEPT, kth_distance, kth_value
from faultbound.sets.shapes.leaves import (
    Leaves,
    count_within,
    find_nearest,
    home_of,
    is_wide,
    leaves_of,
    measure_all,
    measure_gaps,
    nearest_in,
    table_for,
)
from faultbound.sets.shapes.shape import EXACT, scores_of

MOST_NEIGHBOURS = KEPT


class Neighbours(NamedTuple):
    """f(z) = the distance to the k-th nearest stored point (Ritsma 2019, 5-17). The `local` score divides that
    by the same distance of that neighbour, which is its value in the leaves (5-16)."""

    leaves: Leaves
    k: Annotated[int, f"1<{MOST_NEIGHBOURS + 1}"]
    local: bool

    @property
    def measure(self) -> Callable[..., None]:
        return _measure

    def extent(self, limit: float, dimensions: int) -> tuple[Floats, Floats]:
        return self.leaves.around(limit * float(self.leaves.values.max()))


def neighbours_of(points: Floats, k: int, local: bool = False) -> Neighbours:
    leaves, k = leaves_of(points, np.ones(len(points))), min(k, len(points))
    if local:
        spacings = scores_of(Neighbours(leaves, min(k + 1, len(points), MOST_NEIGHBOURS), False), points)
        usual = np.median(spacings[spacings > 0]) if spacings.any() else 1.0
        leaves = leaves_of(points, np.where(spacings > 0, spacings, usual))  # repeated points have none
    return Neighbours(leaves, k, local)


@kernel
def _measure(shape: Neighbours, points: Singles, scores: Floats, limit: float, count: int) -> None:
    leaves, keys = shape.leaves, np.empty(KEPT, np.int64)
    if is_wide(leaves):
        _measure_tiles(shape, points[:count], scores, table_for(leaves, count), keys)
    else:
        gaps, distances = np.empty(len(leaves.cuts), np.float32), np.empty(LANES, np.float32)
        _measure_each(shape, points, scores, limit, count, gaps, distances, keys)


@leaf
def _score(keys: Ints, k: int) -> float:
    return float(np.sqrt(np.float64(kth_distance(keys, k))) / kth_value(keys, k))


@leaf
def _measure_tiles(shape: Neighbours, points: Singles, scores: Floats, table: Singles, keys: Ints) -> None:
    for i in range(len(points)):
        if i % TILE == 0:
            measure_all(shape.leaves, points[i : i + TILE], table)
        nearest_in(shape.leaves, table, i % TILE, shape.k, keys)
        scores[i] = _score(keys, shape.k)


@leaf
def _measure_each(
    shape: Neighbours,
    points: Singles,
    scores: Floats,
    limit: float,
    count: int,
    gaps: Singles,
    distances: Singles,
    keys: Ints,
) -> None:
    leaves, radius = shape.leaves, np.float32(limit * limit)
    for i in range(count):
        point = points[i]
        if limit == EXACT or shape.local:
            find_nearest(leaves, point, shape.k, gaps, distances, keys)
            scores[i] = _score(keys, shape.k)
            continue
        home, found = home_of(leaves, point), 0
        for step in range(len(gaps)):
            if step == 1:
                measure_gaps(leaves, point, gaps)
            if step == 0 or gaps[home ^ step] <= radius:
                squared_distances(leaves.points, home ^ step, point, distances)
                found += count_within(distances, radius)
                if found >= shape.k:
                    break
        scores[i] = 0.0 if found >= shape.k else np.inf
