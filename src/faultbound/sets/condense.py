"""Drop the stored points that a k-nearest-neighbour set can do without (Ritsma 2019, appendix A).

The thesis asks only that the held-out points stay inside. The set then shrinks onto them, and fresh points fall
out. Here points scattered around the stored ones must stay inside too, and all these witnesses keep a margin.
"""

import numpy as np

from faultbound.base.arrays import Flags, Floats, Singles
from faultbound.numerics.jit import kernel, leaf
from faultbound.sets.shapes.neighbours import Neighbours, neighbours_of
from faultbound.sets.shapes.shape import scores_of

# So many witnesses are scattered around each stored point, by about this share of the limit.
_WITNESSES_EACH, _SCATTER = 16, 0.7
# A witness's score may rise to this share of the limit. One that is already higher may not rise at all.
_MARGIN = 0.9
# Above the rounding of a squared distance, and below a limit's clearance from the scores.
_ROUNDING = 4e-6


def condensed(shape: Neighbours, limit: float, held_out: Floats, seed: int) -> Neighbours:
    """A subset from which no further point can go. Held-out points keep their verdicts under the same limit."""
    points, rng = shape.leaves.stored(), np.random.default_rng(seed)
    scattered = np.repeat(points, _WITNESSES_EACH, axis=0)
    scattered += rng.normal(size=scattered.shape) * (_SCATTER * limit / np.sqrt(points.shape[1]))
    witnesses = np.vstack([held_out, points, scattered])
    scores = scores_of(shape, witnesses)
    inside = scores <= limit
    radii = np.maximum(scores[inside], _MARGIN * limit) ** 2 * (1 + _ROUNDING)
    columns = np.ascontiguousarray(witnesses[inside].T, np.float32)
    kept = _needed(points.astype(np.float32), columns, radii.astype(np.float32), shape.k)
    return neighbours_of(points[kept], shape.k) if kept.sum() >= shape.k else shape


@kernel
def _needed(points: Singles, witnesses: Singles, radii: Singles, k: int) -> Flags:
    """A point goes if each witness that it serves has k others. Those that serve the fewest are tried first."""
    room, served = np.empty_like(radii), np.zeros(len(points))
    neighbours, kept = np.zeros(len(radii), np.int32), np.ones(len(points), np.bool_)
    for i in range(len(points)):
        _measure_room(points[i], witnesses, radii, room)
        count = 0
        for w in range(len(room)):
            neighbours[w] += room[w] >= 0
            count += room[w] >= 0
        served[i] = count
    for _ in range(len(points)):
        i = int(np.argmin(served))
        served[i], depending = np.inf, 0
        _measure_room(points[i], witnesses, radii, room)
        for w in range(len(room)):
            depending += (room[w] >= 0) & (neighbours[w] <= k)
        if not depending:
            kept[i] = False
            for w in range(len(room)):
                neighbours[w] -= room[w] >= 0
    return kept


@leaf
def _measure_room(point: Singles, witnesses: Singles, radii: Singles, room: Singles) -> None:
    """Each witness's squared radius, less its squared distance to the point."""
    for w in range(len(room)):
        room[w] = radii[w]
    for k in range(len(point)):
        coordinate = point[k]
        for w in range(len(room)):
            gap = witnesses[k, w] - coordinate
            room[w] -= gap * gap
