"""Simulate the noise around the healthy plant that best explains a reading.

The calibration samples are spread over all the corners of the tolerances. Where the corners are many, or the
noise is small beside them, the worst corner has too few samples to set the limit, and a plant that stays there
would alarm often. So a reading that they put outside gets a second hearing: it is ranked among the noisiest
samples again, all with the parameters that come nearest to it.
"""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.methods.per_step.cloud import Simulator, simulate_cloud
from faultbound.methods.per_step.samples import Samples
from faultbound.numerics.jit import is_finite, kernel, leaf
from faultbound.plant.secants import counts

# This share of the calibration samples is about the noisiest `far` of their pool. A reading is inside if this
# share of those lie farther out.
_NOISIEST, _FARTHER = 0.25, 0.1
_FEWEST = 32
# The parameters are fitted to the secants, then again from where the equations really lead.
_ROUNDS, _MOST_SWEEPS, _SETTLED = 2, 100, 1e-4


class Hearing(NamedTuple):
    noisiest: Floats  # samples, whose parameters are overwritten
    outliers: int
    probes: Floats  # samples without noise: the fitted parameters, then each one low and high
    outputs: Floats  # (m, 1 + 2p) the probes' outputs less the reading


def hearing_of(samples: Samples, states: int, parameters: int, outputs: int) -> Hearing:
    noisiest = samples.calibration[:, : max(int(_NOISIEST * samples.calibration.shape[1]), _FEWEST)].copy()
    probes = np.zeros((len(samples.calibration), 1 + 2 * parameters))
    probes[states : states + parameters, 1:] = np.kron(np.eye(parameters), [-1.0, 1.0])
    return Hearing(noisiest, max(int(_FARTHER * noisiest.shape[1]), 1), probes, np.zeros((outputs, probes.shape[1])))


@kernel
def simulate(simulator: Simulator, samples: Floats, count: int, steps: Floats, i: int, cloud: Floats) -> None:
    """`simulate_cloud`, compiled once for all the paths that are seldom taken."""
    simulate_cloud(simulator, samples, 0, count, steps, i, cloud)


@kernel
def simulate_nearest(
    simulator: Simulator, hearing: Hearing, scales: Floats, steps: Floats, i: int, cloud: Floats
) -> None:
    """Fill the first columns of the cloud. `scales` weigh the outputs, and are zero for a missing one."""
    n, p, _, _ = counts(simulator.observer.linear)
    probes, outputs = hearing.probes, hearing.outputs
    for j in range(n, n + p):
        probes[j, 0] = 0.0
    for attempt in range(_ROUNDS):
        count = 1 if attempt else probes.shape[1]
        simulate(simulator, probes, count, steps, i, outputs)
        for k in range(len(outputs)):
            for column in range(count):
                value = outputs[k, column] * scales[k]
                outputs[k, column] = value if is_finite(value) else 0.0
        _descend(probes, outputs, n, p)
    for j in range(n, n + p):
        for s in range(hearing.noisiest.shape[1]):
            hearing.noisiest[j, s] = probes[j, 0]
    simulate(simulator, hearing.noisiest, hearing.noisiest.shape[1], steps, i, cloud)


@leaf
def _descend(probes: Floats, outputs: Floats, n: int, p: int) -> None:
    """Minimise the first column of `outputs` over the tolerances, one parameter at a time."""
    for _ in range(_MOST_SWEEPS):
        moved = 0.0
        for j in range(p):
            along, length = 0.0, 1e-300
            for k in range(len(outputs)):
                slope = (outputs[k, 2 + 2 * j] - outputs[k, 1 + 2 * j]) / 2
                along, length = along + slope * outputs[k, 0], length + slope * slope
            change = min(max(probes[n + j, 0] - along / length, -1.0), 1.0) - probes[n + j, 0]
            probes[n + j, 0] += change
            moved = max(moved, abs(change))
            for k in range(len(outputs)):
                outputs[k, 0] += change * (outputs[k, 2 + 2 * j] - outputs[k, 1 + 2 * j]) / 2
        if moved < _SETTLED:
            break
