"""One subspace's two-class SVM. Its output is positive on the side of the negative class: higher is worse.

Far from its support vectors an RBF machine returns its bias, which may mean healthy. So it is trusted within a
ball that holds the history, and beyond that its output rises with the distance:

    D(z) = f(z min(1, R / ‖z‖)) + slope max(‖z‖ − R, 0)
"""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.base.compiling import kernel, leaf
from faultbound.base.lanes import LANES
from faultbound.methods.psvc.reducing import reduced
from faultbound.sets.radial import Radial, radial_value

# C times the number of points, so that a machine trained on part of the history is as smooth as the final one.
_TOTAL_PENALTY = 8000.0
# The ball holds this share of the healthy points, so that a few wild ones cannot widen it.
_WITHIN_BALL = 0.995
# Outside the ball, the output rises by the margin's width over the distance from the median point to the ball,
# or over this many deviations if that is more.
_MARGIN, _LEAST_DEPTH = 2.0, 0.5

# A machine is gauged on these quantiles of its healthy outputs, taken to be at least so far apart.
_GAUGE_QUANTILES, _LEAST_GAUGE = (0.5, 0.99), 0.5


class Machine(NamedTuple):
    radial: Radial
    radius: float
    slope: float


def ball_radius(healthy: Floats) -> float:
    return max(float(np.quantile(np.linalg.norm(healthy, axis=1), _WITHIN_BALL)), _LEAST_DEPTH)


def pulled_in(points: Floats, radius: float) -> Floats:
    return np.asarray(points * radius / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), radius))


def train_machine(positives: Floats, negatives: Floats, gamma: float, radius: float) -> Machine:
    from sklearn.svm import SVC

    points = pulled_in(np.vstack([positives, negatives]), radius)
    svm = SVC(C=_TOTAL_PENALTY / len(points), gamma=gamma, tol=0.01).fit(
        points, np.arange(len(points)) >= len(positives)
    )
    depth = max(radius - float(np.median(np.linalg.norm(positives, axis=1))), _LEAST_DEPTH)
    return Machine(reduced(svm, points), radius, _MARGIN / depth)


def gauged(machine: Machine, healthy: Floats) -> Machine:
    """Shift and scale the output so that the median healthy point gives −1, and all but 1% give less than 0.

    An SVM's scale turns on a few points. The sigmoid and the limit come from the folds' machines, and fit the
    final one only if all have the same scale.
    """
    median, high = np.quantile(outputs(machine, healthy), _GAUGE_QUANTILES)
    radial, scale = machine.radial, float(max(high - median, _LEAST_GAUGE))
    radial = radial._replace(weights=radial.weights / np.float32(scale), bias=float((radial.bias - high) / scale))
    return Machine(radial, machine.radius, machine.slope / min(scale, _MARGIN))


@leaf
def output(machine: Machine, coordinates: Floats, first: int, point: Singles, scratch: Singles) -> float:
    """D of the coordinates from `first` on. `point` and `scratch` are overwritten."""
    dimensions, squares = machine.radial.centres.shape[1], 0.0
    for k in range(dimensions):
        squares += coordinates[first + k] ** 2
    distance = max(np.sqrt(squares), machine.radius)
    for k in range(dimensions):
        point[k] = coordinates[first + k] * (machine.radius / distance)
    return float(radial_value(machine.radial, point, scratch) + machine.slope * (distance - machine.radius))


def outputs(machine: Machine, points: Floats) -> Floats:
    return _outputs(machine, np.ascontiguousarray(points))


@kernel
def _outputs(machine: Machine, points: Floats) -> Floats:
    values, point, scratch = np.empty(len(points)), np.empty(points.shape[1], np.float32), np.empty(LANES, np.float32)
    for i in range(len(points)):
        values[i] = output(machine, points[i], 0, point, scratch)
    return values
