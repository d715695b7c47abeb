"""Maximum likelihood from the observer's prediction errors, by damped Fisher scoring.

With v an output's prediction error, S its variance and e = v / √S, the cost is ½ Σ (e² + log S), and

    gradient = Σ e v′/√S + ½ (1 − e²) (log S)′,    information = Σ v′v′ᵀ / S + ½ (log S)′(log S)′ᵀ.

This is the prediction-error method (Ljung, System Identification, 1999). The derivatives are differences of whole
runs of the observer, as its gains change with the unknowns too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.base.progress import track
from faultbound.plant.identification.replay import Trace, replay, windows
from faultbound.plant.identification.unknowns import PROBE, Unknowns

_MOST_ROUNDS = 150
# Beyond this many deviations an error costs only its logarithm, so that a few spikes do not steer the fit.
_OUTLIER = 5.0
# A weak pull towards the start holds what the logs leave open: the deviation of a parameter, then of a noise.
_PARAMETER_PRIOR, _NOISE_PRIOR = 1.0, 10.0
_DIFFERENCE = 1e-6
# If one cell in so many holds this share of a derivative, the difference may have crossed a jump in the equations or in
# the integrator's steps. It is then taken the other way too, and the smaller counts.
_FEW, _MOST = 100, 0.9
_LONGEST_STEP = 1.0
_DAMPINGS = (0.0, *np.geomspace(1e-6, 1e3, 10))
# The search ends when a round gains less than this in all, plus this for each reading.
_SETTLED, _SETTLED_PER_READING = 0.02, 1e-5
# It is stuck, not settled, if its slope still promises this much for each reading.
_STUCK = 0.05
# Where parameters may drift, they are fitted afresh in windows of this many rows for each of them.
_DRIFT_ROWS = 64


class Errors(NamedTuple):
    """One entry for each cell of the outputs, in the order of time."""

    innovations: Floats
    scales: Floats


class Slope(NamedTuple):
    gradients: Floats  # (cells, free) each cell's part
    information: Floats  # (free, free), with the prior's


@dataclass(frozen=True)
class Likelihood:
    """With `drifting`, what a lasting change of the parameters can explain is not counted as noise."""

    unknowns: Unknowns
    pieces: Sequence[Floats]
    drifting: bool = False

    @property
    def prior(self) -> Floats:
        return np.where(self.unknowns.is_noise, _NOISE_PRIOR, _PARAMETER_PRIOR) ** -2.0

    def errors(self, point: Floats) -> Errors:
        plant = self.unknowns.plant_at(point)
        if not self.drifting:
            trace = replay(plant, self.pieces, self.unknowns.warm_up)
            return Errors(trace.innovations.ravel(), trace.scales.ravel())
        traces = [replay(plant, [piece], self.unknowns.warm_up) for piece in self.pieces]
        rests = np.concatenate([_without_drift(trace) for trace in traces])
        return Errors(rests.ravel(), np.concatenate([trace.scales for trace in traces]).ravel())

    def slope(self, point: Floats, errors: Errors, free: Flags) -> Slope:
        e = errors.innovations
        weights = _OUTLIER**2 / np.maximum(e**2, _OUTLIER**2)
        of_error, of_variance = np.zeros((2, int(free.sum()), len(e)))
        for row, index in enumerate(np.flatnonzero(free).tolist()):
            slopes = self._differences(point, errors, index, _DIFFERENCE)
            sizes = np.sort(np.sum(slopes**2, axis=0))
            if sizes[-1 - len(e) // _FEW :].sum() > _MOST * sizes.sum():
                others = self._differences(point, errors, index, -_DIFFERENCE)
                slopes = np.where(abs(others) < abs(slopes), others, slopes)
            of_error[row], of_variance[row] = slopes
        gradients = of_error * (weights * e) + of_variance * (1 - weights * e**2) / 2
        information = (of_error * weights) @ of_error.T + of_variance @ of_variance.T / 2
        return Slope(gradients.T, information + np.diag(self.prior[free]))

    def _differences(self, point: Floats, errors: Errors, index: int, step: float) -> Floats:
        """v′/√S and (log S)′ for each cell."""
        moved = self.errors(point + step * (np.arange(len(point)) == index))
        both = (errors.scales > 0) & (moved.scales > 0)
        ratio = np.divide(errors.scales, moved.scales, out=np.ones(len(both)), where=both)
        return np.array([both * (moved.innovations * ratio - errors.innovations) / step, 2 * np.log(ratio) / step])

    def maximised(self, point: Floats, free: Flags, doing: str, rounds: int = _MOST_ROUNDS) -> tuple[Floats, bool]:
        """The best point, moving only the `free` entries, and whether the search settled there."""
        start, prior, lowest = self.unknowns.start[free], self.prior[free], self.unknowns.lowest[free]
        errors, level = self.errors(point), 0
        for _ in track(range(rounds), doing):
            readings, here = np.count_nonzero(errors.scales), point[free]
            slope = self.slope(point, errors, free)
            gradient = slope.gradients.sum(axis=0) + prior * (here - start)
            movable = (here > lowest) | (gradient < 0)
            for level in range(max(level - 2, 0), len(_DAMPINGS)):  # noqa: B020
                step = _step(slope.information, gradient, movable, _DAMPINGS[level])
                trial = point.copy()
                trial[free] = there = np.maximum(here + step, lowest)
                tried = self.errors(trial)
                if (gained := gain(errors, tried) + prior @ ((here - start) ** 2 - (there - start) ** 2) / 2) > 0:
                    point, errors = trial, tried
                    break
            if not gained > _SETTLED + _SETTLED_PER_READING * readings:
                promised = -gradient @ _step(slope.information, gradient, movable, 0.0) / 2
                return point, bool(promised < _STUCK * readings)
        return point, False


def gain(before: Errors, after: Errors) -> float:
    """The fall in cost. A cell that is no longer predicted costs as an outlier does, or losing rows would pay."""
    both = (before.scales > 0) & (after.scales > 0)
    with np.errstate(all="ignore"):
        squares = np.stack([before.innovations[both], after.innovations[both]]) ** 2
        costs = np.minimum(squares, _OUTLIER**2) + _OUTLIER**2 * np.log(np.maximum(squares / _OUTLIER**2, 1))
        fall = np.sum(costs[0] - costs[1]) / 2 + np.sum(np.log(after.scales[both] / before.scales[both]))
    lost = np.count_nonzero(before.scales) - np.count_nonzero(after.scales)
    return float(np.nan_to_num(fall, nan=-np.inf) - lost * _OUTLIER**2 / 2)


def _step(information: Floats, gradient: Floats, movable: Flags, damping: float) -> Floats:
    """Levenberg and Marquardt's step. An entry that would go too far is damped further, until none does."""
    step, matrix = np.zeros(len(gradient)), information[np.ix_(movable, movable)]
    extra = (damping + 1e-13) * np.diag(matrix)
    while True:
        step[movable] = moves = -np.linalg.solve(matrix + np.diag(extra), gradient[movable])
        if not np.any(far := abs(moves) > _LONGEST_STEP / (1 + damping)):
            return step
        extra[far] = 2 * extra[far] + 1e-3


def _without_drift(trace: Trace) -> Floats:
    """The innovations less their regression on the parameters' effects, window by window."""
    rows, m, p = trace.effects.shape
    if p == 0:
        return trace.innovations
    length = _DRIFT_ROWS * -(-p // m)
    e, g = windows(trace.innovations, length), windows(trace.effects, length)
    e, g = e.reshape(len(e), -1, 1), g.reshape(len(g), -1, p)
    normal = g.mT @ g + np.eye(p) * PROBE**2  # no parameter drifts by much more than its size
    normal *= 1 + 1e-10 * np.eye(p)
    rest = (e - g @ np.linalg.solve(normal, g.mT @ e)).reshape(-1, m)[:rows]
    return np.asarray(rest / np.sqrt(1 - p / (length * m)))
