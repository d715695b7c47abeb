"""One subspace's two-class SVM. Its output is positive on the side of the negative class: higher is worse.

Far from its support vectors an RBF machine returns its bias, which may mean healthy. So it is trusted within a
ball that holds the history, and beyond that its output rises with the distance:

    D(z) = f(z min(1, R / ‖z‖)) + slope max(‖z‖ − R, 0)
"""

from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Singles
from faultbound.numerics.jit import kernel, leaf
from faultbound.numerics.lanes import LANES
from faultbound.sets.radial import Radial, radial_of, radial_of_svm, radial_value

# Blocks of centres are added until the error is this share of the outputs' deviation.
_TOLERANCE = 0.2
_MOST_BLOCKS = 4
_MOST_CANDIDATES = 400
# Keeps the weights small enough for their sum to survive single precision.
_RIDGE = 1e-7


def reduced(svm: Any, points: Floats) -> Radial:
    """Match the decision function at `points` by least squares, taking at each turn the centre that helps most
    (orthogonal least squares). The origin is a candidate too: it alone makes a sphere, in any dimension."""
    from sklearn.metrics.pairwise import rbf_kernel

    vectors = svm.support_vectors_
    if len(vectors) <= LANES:
        return radial_of_svm(svm)
    bumps = rbf_kernel(points, np.vstack([np.zeros(points.shape[1]), vectors]), gamma=svm.gamma)
    target = bumps[:, 1:] @ svm.dual_coef_[0] + svm.intercept_[0]
    thinned = np.unique(np.linspace(0, len(vectors), _MOST_CANDIDATES).astype(np.int64))
    candidates, means = np.vstack([np.zeros(points.shape[1]), vectors])[thinned], bumps[:, thinned].mean(axis=0)
    design = (bumps[:, thinned] - means) / np.sqrt(len(points))
    gram = design.T @ design + _RIDGE * np.eye(len(thinned))
    moments = design.T @ target / np.sqrt(len(points))

    chosen = _chosen(gram, moments, float(target.var()))
    weights = np.linalg.solve(gram[np.ix_(chosen, chosen)], moments[chosen])
    return radial_of(candidates[chosen], weights, svm.gamma, target.mean() - means[chosen] @ weights)


def _chosen(gram: Floats, moments: Floats, variance: float) -> list[int]:
    """A Cholesky factorisation whose pivots are the columns that explain most of what is left."""
    most = min(_MOST_BLOCKS * LANES, len(gram))
    factor, norms, pulls, error = np.zeros((most, len(gram))), np.diag(gram).copy(), moments.copy(), variance
    chosen: list[int] = []
    for turn in range(most):
        gains = pulls**2 / np.maximum(norms, _RIDGE)
        gains[chosen] = -1.0
        chosen.append(best := int(np.argmax(gains)))
        length = np.sqrt(max(norms[best], _RIDGE))
        factor[turn] = column = (gram[best] - factor[:turn, best] @ factor[:turn]) / length
        pulls, norms, error = pulls - column * pulls[best] / length, norms - column**2, error - gains[best]
        if len(chosen) % LANES == 0 and error <= _TOLERANCE**2 * variance:
            break
    return chosen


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


# The slope stays positive, so that the score rises with the output even where the classes overlap throughout.
_LEAST_SLOPE = 0.1


def fit_sigmoid(outputs: Floats, negative: Flags) -> Floats:
    """a and b of greatest likelihood. The targets stop short of 0 and 1, which keeps a finite for classes apart."""
    from scipy.optimize import minimize
    from scipy.special import expit

    negatives, positives = negative.sum(), np.sum(~negative)
    targets = np.where(negative, (negatives + 1) / (negatives + 2), 1 / (positives + 2))
    design = np.column_stack([outputs, np.ones(len(outputs))])

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        odds = design @ coefficients
        return np.sum(np.logaddexp(0, odds) - targets * odds), design.T @ (expit(odds) - targets)

    start = [1.0, np.log((negatives + 1) / (positives + 1))]
    return np.asarray(minimize(loss, start, jac=True, bounds=[(_LEAST_SLOPE, None), (None, None)]).x)
