"""Stored points in the leaves of a balanced k-d tree, each leaf one block of vector lanes.

A search descends once, to its `home` leaf. Leaves `home ^ 1`, `home ^ 2`, ... are then its sibling, its cousins
and so on, so nearer points tend to come first and no stack is needed.
"""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.numerics.jit import kernel, leaf
from faultbound.numerics.lanes import LANES, TILE, four, in_lanes, lane_mask, out_of_lanes, sum_squared_gaps
from faultbound.sets.radial import squared_distances
from faultbound.sets.shapes.least import forget, keep_least, kth_distance

# Spare lanes stand here, farther than any placed point.
_NOWHERE = 1e18
# In more dimensions a leaf's box rules out next to nothing, and it is quicker to measure every distance.
_MOST_PRUNED = 12


class Leaves(NamedTuple):
    points: Annotated[Singles, f"leaves signals {LANES}"]
    values: Annotated[Singles, f"leaves {LANES}"]  # a positive number for each point; zero in spare lanes
    low: Annotated[Singles, "signals leaves"]  # each leaf's box
    high: Annotated[Singles, "signals leaves"]
    axes: Annotated[Ints, "leaves", "<signals"]  # node n, from 1, has children 2n and 2n + 1
    cuts: Annotated[Singles, "leaves"]

    def is_sound(self) -> bool:
        return len(self.cuts).bit_count() == 1

    def stored(self) -> Floats:
        return np.asarray(self.points.transpose(0, 2, 1)[self.values > 0], np.float64)

    def statistics(self) -> "Tree":
        sizes = np.count_nonzero(self.values, axis=1)
        return Tree(out_of_lanes(self.points, sizes), out_of_lanes(self.values, sizes), sizes, self.axes, self.cuts)

    def around(self, reach: float) -> tuple[Floats, Floats]:
        return self.low.min(axis=1).astype(np.float64) - reach, self.high.max(axis=1).astype(np.float64) + reach


class Tree(NamedTuple):
    """The points, leaf by leaf."""

    points: Annotated[Singles, "points signals"]
    values: Annotated[Singles, "points"]
    sizes: Annotated[Ints, "leaves", f"1<{LANES + 1}"]
    axes: Annotated[Ints, "leaves"]
    cuts: Annotated[Singles, "leaves"]

    def is_sound(self) -> bool:
        return bool(0 < self.sizes.sum() == len(self.values))

    def laid_out(self) -> Leaves:
        blocks, firsts = in_lanes(self.points, self.sizes), np.cumsum(self.sizes) - self.sizes
        blocks[:, 0][~lane_mask(self.sizes)] = _NOWHERE
        low, high = (np.ascontiguousarray(end.reduceat(self.points, firsts).T) for end in (np.minimum, np.maximum))
        return Leaves(blocks, in_lanes(self.values, self.sizes), low, high, self.axes, self.cuts)


def leaves_of(points: Floats, values: Floats) -> Leaves:
    groups, axes, cuts = [np.arange(len(points))], [0], [0.0]
    while len(groups[-1]) > LANES:
        halves = []
        for group in groups:
            axes.append(int(np.argmax(points[group].var(axis=0))))
            ordered = group[np.argsort(points[group, axes[-1]])]
            cuts.append(points[ordered[len(group) // 2], axes[-1]])
            halves += np.split(ordered, [len(group) // 2])
        groups = halves
    order, sizes = np.concatenate(groups), np.array(list(map(len, groups)))
    points32, values32, cuts32 = (np.array(part, np.float32) for part in (points[order], values[order], cuts))
    return Tree(points32, values32, sizes, np.array(axes, np.int64), cuts32).laid_out()


@leaf
def home_of(leaves: Leaves, point: Singles) -> int:
    node = 1
    while node < len(leaves.cuts):
        node = 2 * node + int(point[leaves.axes[node]] >= leaves.cuts[node])
    return node - len(leaves.cuts)


@leaf
def measure_gaps(leaves: Leaves, point: Singles, gaps: Singles) -> None:
    """The squared distance to each leaf's box."""
    for index in range(len(gaps)):
        gaps[index] = 0.0
    for k in range(len(point)):
        coordinate = point[k]
        for index in range(len(gaps)):
            gap = max(leaves.low[k, index] - coordinate, coordinate - leaves.high[k, index], np.float32(0.0))
            gaps[index] += gap * gap


@leaf
def count_within(distances: Singles, radius: np.float32) -> int:
    within = np.int32(0)
    for lane in range(LANES):
        within = np.int32(within + np.int32(distances[lane] <= radius))
    return int(within)


@leaf
def find_nearest(leaves: Leaves, point: Singles, k: int, gaps: Singles, distances: Singles, keys: Ints) -> None:
    """Fill the `keys` of the k nearest points."""
    home = home_of(leaves, point)
    measure_gaps(leaves, point, gaps)
    forget(keys)
    for step in range(len(gaps)):
        index = home ^ step
        if gaps[index] < kth_distance(keys, k):
            squared_distances(leaves.points, index, point, distances)
            keep_least(keys, k, distances, leaves.values[index])


@leaf
def is_wide(leaves: Leaves) -> bool:
    return bool(leaves.points.shape[1] > _MOST_PRUNED)


@kernel
def table_for(leaves: Leaves, count: int) -> Singles:
    return np.empty((len(leaves.cuts), min(count, TILE), LANES), np.float32)


@leaf
def measure_all(leaves: Leaves, points: Singles, table: Singles) -> None:
    """Fill the (leaves, points, LANES) table of squared distances, for at most a TILE of points."""
    count = len(points)
    for index in range(len(table)):
        for i in range(0, count - 3, 4):
            sum_squared_gaps(leaves.points[index], four(points, i), four(table[index], i))
        for i in range(count - count % 4, count):
            squared_distances(leaves.points, index, points[i], table[index, i])


@leaf
def nearest_in(leaves: Leaves, table: Singles, i: int, k: int, keys: Ints) -> None:
    """As `find_nearest`, for the table's point i."""
    forget(keys)
    for index in range(len(table)):
        keep_least(keys, k, table[index, i], leaves.values[index])
