"""The set of points that have k stored points nearby."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.base.compiling import kernel, leaf
from faultbound.sets.radial import LANES, squared_distances
from faultbound.sets.shapes.leaves import Leaves, count_within, find_nearest, home_of, leaves_of, measure_gaps
from faultbound.sets.shapes.shape import EXACT, scores_of

MOST_NEIGHBOURS = 32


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
        spacings = scores_of(Neighbours(leaves, min(k + 1, len(points)), False), points)
        usual = np.median(spacings[spacings > 0]) if spacings.any() else 1.0
        leaves = leaves_of(points, np.where(spacings > 0, spacings, usual))  # repeated points have none
    return Neighbours(leaves, k, local)


@kernel
def _measure(shape: Neighbours, points: Singles, scores: Floats, limit: float, count: int) -> None:
    gaps, distances = np.empty(len(shape.leaves.cuts), np.float32), np.empty(LANES, np.float32)
    _measure_each(shape, points, scores, limit, count, gaps, distances, np.empty((2, shape.k), np.float32))


@leaf
def _measure_each(
    shape: Neighbours,
    points: Singles,
    scores: Floats,
    limit: float,
    count: int,
    gaps: Singles,
    distances: Singles,
    nearest: Singles,
) -> None:
    leaves, radius = shape.leaves, np.float32(limit * limit)
    for i in range(count):
        point = points[i]
        if limit == EXACT or shape.local:
            find_nearest(leaves, point, gaps, distances, nearest)
            scores[i] = np.sqrt(np.float64(nearest[0, shape.k - 1])) / nearest[1, shape.k - 1]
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
