"""Fit a set of `faultbound.sets` afresh to each step's cloud. It serves any set and any option, and is slow."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.methods.per_step.cloud import Simulator, begin_step
from faultbound.methods.per_step.nearest import Hearing, simulate, simulate_nearest
from faultbound.methods.per_step.samples import Samples
from faultbound.numerics.jit import kernel
from faultbound.plant.belief import Belief
from faultbound.scoring.method import CANNOT_JUDGE, JUDGED, Scores, Setting
from faultbound.sets.bound import Bound, bound_of, tuned
from faultbound.sets.frame import spread_of
from faultbound.sets.recipes import Recipe
from faultbound.sets.shapes.polynomial import Polynomial

# A cloud that a wild reading has collapsed to one point has a limit of zero.
_LEAST_LIMIT = 1e-9
# A polynomial is about 1 all over its cloud, with shallow dips where no calibration sample need lie. So its set
# takes in at least the points where it is 1, less this much for each degree.
_DIP_PER_DEGREE = 0.035


class StepSet(NamedTuple):
    """One step's (samples, outputs) clouds and their set, over the outputs that were `read`, less the reading."""

    read: Flags
    training: Floats
    calibration: Floats
    bound: Bound


class Refitter(NamedTuple):
    simulator: Simulator
    hearing: Hearing
    recipe: Recipe
    setting: Setting

    def step(self, samples: Samples, belief: Belief, steps: Floats, i: int) -> StepSet | int:
        """Move on to row i. Gives its set, or the status that says why there is none."""
        assert self.setting.plant is not None
        read = ~np.isnan(steps[i, len(self.setting.plant.inputs) :])
        both = np.empty((2, len(read), samples.training.shape[1]))
        if (status := _begin_step(self.simulator, belief, steps, i)) != JUDGED:
            return status
        for draws, cloud in zip((samples.training, samples.calibration), both, strict=True):
            simulate(self.simulator, draws, cloud.shape[1], steps, i, cloud)
        training, calibration = both[0, read].T, both[1, read].T
        if not np.all(abs(training) < 1e100):
            return CANNOT_JUDGE
        spread = spread_of(training)
        recipe = tuned(self.recipe, training[::2], training[1::2], spread, self.setting.far, self.setting.seed)
        bound = bound_of(recipe, training, spread)
        limit = float(np.sort(bound.scores(calibration))[-samples.outliers])
        least = _LEAST_LIMIT
        if isinstance(bound.shape, Polynomial):
            least = 1 / (2 - _DIP_PER_DEGREE * float(bound.shape.exponents.max()))
        return StepSet(read, training, calibration, bound._replace(limit=max(limit, least)))

    def nearest_limit(self, found: StepSet, steps: Floats, i: int) -> float:
        """The limit of the healthy plant that best explains the reading."""
        scales, cloud = np.zeros(len(found.read)), np.empty((len(found.read), self.hearing.noisiest.shape[1]))
        scales[found.read] = 1 / np.maximum(found.training.std(axis=0), 1e-30)
        simulate_nearest(self.simulator, self.hearing, scales, steps, i, cloud)
        return float(np.sort(found.bound.scores(cloud[found.read].T))[-self.hearing.outliers])


@kernel
def _begin_step(simulator: Simulator, belief: Belief, steps: Floats, i: int) -> int:
    return begin_step(simulator, belief, steps, i)


def refit_steps(
    samples: Samples, belief: Belief, refitter: Refitter, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    """The score is the set's own, over that step's limit."""
    for i in range(count):
        found, mark = refitter.step(samples, belief, steps, i), scores.marks[i]
        if not isinstance(found, StepSet):
            mark["score"], mark["status"] = np.nan, found
            continue
        score, edge = found.bound.scores(np.zeros((1, found.training.shape[1])))[0], found.bound.limit
        if score > edge:
            edge = max(edge, refitter.nearest_limit(found, steps, i))
        mark["score"], mark["status"] = score / edge, JUDGED
        outputs = steps.shape[1] - len(found.read) + np.flatnonzero(found.read)
        centre = found.training.mean(axis=0)
        scores.weights[i], scores.expected[i] = 0.0, np.nan
        scores.weights[i, outputs] = centre**2 / np.maximum(found.training.var(axis=0), 1e-60)
        scores.expected[i, outputs] = steps[i, outputs] + centre
