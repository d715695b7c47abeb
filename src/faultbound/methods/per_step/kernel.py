"""Judge each step by the reading's rank among the calibration samples.

The limit of 7-2 is never computed: a reading is inside once enough calibration samples are found to lie farther
out. Inside, the score below 1 blends how long that took with the set's own score f. Outside it is 1 + f.
"""

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.methods.per_step.cloud import begin_step, simulate_cloud
from faultbound.methods.per_step.measures import Workspace, lies_farther, measure_reading, standardise
from faultbound.methods.per_step.nearest import simulate_nearest
from faultbound.methods.per_step.samples import Samples
from faultbound.numerics.jit import kernel
from faultbound.plant.belief import Belief
from faultbound.plant.secants import counts
from faultbound.scoring.method import CANNOT_JUDGE, JUDGED, Scores

# Calibration samples are simulated as they are needed, this many at a time.
_BATCH = 32


@kernel
def rank_steps(
    samples: Samples, belief: Belief, space: Workspace, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    simulator, cloud, frame = space.simulator, space.cloud, space.frame
    _, _, u, m = counts(simulator.observer.linear)
    total, noisiest = cloud.shape[1], space.hearing.noisiest.shape[1]
    for i in range(count):
        mark = scores.marks[i]
        mark.score, mark.status = np.nan, begin_step(simulator, belief, steps, i)
        if mark.status != JUDGED:
            continue
        # The training cloud comes first. Then calibration samples are tried, until enough lie farther out.
        distance, farther, tried = 0.0, 0, 0
        for first in range(-_BATCH, total, _BATCH):
            training, stop = first < 0, total if first < 0 else min(first + _BATCH, total)
            draws = samples.training if training else samples.calibration
            simulate_cloud(simulator, draws, max(first, 0), stop, steps, i, cloud)
            if training:
                if not standardise(space, steps, i):
                    mark.status = CANNOT_JUDGE
                    break
                distance = measure_reading(space)
                continue
            while tried < stop and farther < samples.outliers:
                farther += lies_farther(space, tried, distance)
                tried += 1
            # Where none of the noisiest lies farther out, the quieter ones are not worth trying.
            if farther == samples.outliers or (farther == 0 and tried >= noisiest):
                break
        if farther == samples.outliers:
            rank = np.log(tried / samples.outliers) / np.log((total + 1) / samples.outliers)
            mark.score = (rank + distance / (1 + distance)) / 2
        elif mark.status == JUDGED:
            explained = _is_explained(space, distance, steps, i)
            mark.score = (1 + distance / (1 + distance)) / 2 if explained else 1 + max(distance, 1e-6)
        for k in range(m):
            scores.expected[i, u + k] = steps[i, u + k] + frame[0, k]
            scores.weights[i, u + k] = (frame[0, k] * frame[1, k]) ** 2


@kernel
def _is_explained(space: Workspace, distance: float, steps: Floats, i: int) -> bool:
    simulate_nearest(space.simulator, space.hearing, space.frame[1], steps, i, space.cloud)
    farther = 0
    for sample in range(space.hearing.noisiest.shape[1]):
        farther += lies_farther(space, sample, distance)
        if farther == space.hearing.outliers:
            return True
    return False
