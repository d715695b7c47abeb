"""Whether logs stray from their equations by more than the sensors' noise, however damped, can explain."""

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.plant.definition import Definition
from faultbound.plant.identification.replay import replay, windows
from faultbound.preprocess.history import History

_MOST_ROWS, _WINDOW = 30_000, 32
# Three windows in four have a mean of under this many deviations, even if the noise is one value throughout each.
_SHARE, _LARGEST_MEAN = 0.75, 1.5


def strays(plant: Definition, history: History) -> bool:
    return bool(np.any(misfit_of(plant, history) > _LARGEST_MEAN))


def misfit_of(plant: Definition, history: History) -> Floats:
    """The innovations that no parameters within the tolerances explain, stretch by stretch: the size of their means
    over short windows, in deviations of each sensor's noise."""
    from scipy.optimize import lsq_linear

    (rows, restarts), means = history.sample(_MOST_ROWS), [np.zeros((1, len(plant.outputs)))]
    for piece in np.split(history.values[rows], np.flatnonzero(restarts)[1:]):
        trace, readings = replay(plant, [piece], whole=True), piece[:, len(plant.inputs) :]
        rests = np.clip(trace.innovations, -1e6, 1e6)
        if trace.effects.size:
            effects = trace.effects.reshape(rests.size, -1)
            rests = rests - trace.effects @ lsq_linear(effects, rests.ravel(), (-1, 1), "bvls").x
        levels = np.where([output.noise.relative for output in plant.outputs.values()], abs(readings), 1)
        scales = trace.scales * levels * [output.noise.spread for output in plant.outputs.values()]
        rests = np.divide(rests, scales, out=np.zeros(rests.shape), where=scales > 0)
        means.append(windows(rests, _WINDOW).sum(axis=1) / np.maximum(windows(np.sign(scales), _WINDOW).sum(axis=1), 1))
    return np.asarray(np.quantile(abs(np.concatenate(means)), _SHARE, axis=0))
