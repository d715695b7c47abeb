"""The thesis's detector: bound each step's cloud by the distance to the k-th nearest sample."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from faultbound.base.arrays import Floats, Singles
from faultbound.base.compiling import is_finite, kernel, leaf
from faultbound.methods.method import CANNOT_JUDGE, JUDGED, Scores
from faultbound.methods.per_step.cloud import Simulator, begin_step, simulate_cloud, simulator_of
from faultbound.methods.per_step.method import PerStep, PerStepOptions
from faultbound.methods.per_step.samples import Samples
from faultbound.plant.observer import Belief
from faultbound.plant.secants import counts

# Calibration samples are simulated as they are needed, this many at a time.
_BATCH = 32


class KNNOptions(PerStepOptions):
    k: int = Field(default=4, ge=1, le=32)


class Workspace(NamedTuple):
    simulator: Simulator
    cloud: Floats  # (m, samples) training, and later calibration, outputs less the reading
    frame: Floats  # (2, m) the cloud's centre and its inverse spread; zero for a missing output
    points: Singles  # (m + 1, samples) the standardised training cloud, then its squared distances to the reading
    nearest: Singles  # (k,) the smallest of those, in order
    query: Singles  # (m,)


@kernel
def _score(
    samples: Samples, belief: Belief, space: Workspace, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    simulator, cloud, frame = space.simulator, space.cloud, space.frame
    _, _, u, m = counts(simulator.observer.linear)
    total = cloud.shape[1]
    for i in range(count):
        mark = scores.marks[i]
        mark.score, mark.status = np.nan, begin_step(simulator, belief, steps, i)
        if mark.status != JUDGED:
            continue
        # The training cloud comes first. Then calibration samples are tried, until enough lie farther out.
        radius, farther, tried = np.float32(0.0), 0, 0
        for first in range(-_BATCH, total, _BATCH):
            training, stop = first < 0, total if first < 0 else min(first + _BATCH, total)
            draws = samples.training if training else samples.calibration
            simulate_cloud(simulator, draws, max(first, 0), stop, steps, i, cloud)
            if training:
                if not _standardise(space, steps, i):
                    mark.status = CANNOT_JUDGE
                    break
                radius = _kth_squared_distance(space)
                continue
            while tried < stop and farther < samples.outliers:
                farther += _neighbours(space, tried, radius) < len(space.nearest)
                tried += 1
            if farther == samples.outliers:
                break
        distance = np.sqrt(np.float64(radius))
        if farther < samples.outliers:
            mark.score = 1 + max(distance, 1e-6)
        else:
            rank = np.log(tried / samples.outliers) / np.log((total + 1) / samples.outliers)
            mark.score = (rank + distance / (1 + distance)) / 2
        for k in range(m):
            scores.expected[i, u + k] = steps[i, u + k] + frame[0, k]
            scores.weights[i, u + k] = (frame[0, k] * frame[1, k]) ** 2


@leaf
def _standardise(space: Workspace, steps: Floats, i: int) -> bool:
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
def _squared_distance(space: Workspace, s: int) -> np.float32:
    total = np.float32(0.0)
    for k in range(counts(space.simulator.observer.linear)[3]):
        gap = space.points[k, s] - space.query[k]
        total += gap * gap
    return total


@leaf
def _kth_squared_distance(space: Workspace) -> np.float32:
    """From the reading, which stands at the cloud's origin, to the k-th nearest training sample."""
    m, nearest, points = len(space.query), space.nearest, space.points
    for k in range(m):
        space.query[k] = min(max(-space.frame[0, k] * space.frame[1, k], -1e15), 1e15)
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


@leaf
def _neighbours(space: Workspace, sample: int, radius: np.float32) -> int:
    """How many training samples lie nearer to a calibration sample than the reading's k-th does to the reading."""
    for k in range(len(space.query)):
        scale = space.frame[1, k]
        space.query[k] = (space.cloud[k, sample] - space.frame[0, k]) * scale if scale else 0.0
    inside = np.int32(0)
    for s in range(space.points.shape[1]):
        inside = np.int32(inside + np.int32(_squared_distance(space, s) < radius))
    return int(inside)


class PerStepKNN(PerStep):
    """f(r) = the distance from r to its k-th nearest training sample (Ritsma 2019, 5-17).

    The limit of 7-2 is never computed: a reading is inside once enough calibration samples are found to lie
    farther out. Inside, the score below 1 blends how long that took with f(r). Outside it is 1 + f(r).
    """

    Options = KNNOptions
    score = _score

    def workspace(self, parameters: Samples) -> Workspace:
        m, total = len(self.plant.outputs), parameters.training.shape[1]
        singles = (np.zeros(shape, np.float32) for shape in [(m + 1, total), self.options.k, m])
        return Workspace(simulator_of(self.plant, self.warm_up), np.zeros((m, total)), np.zeros((2, m)), *singles)
