"""Draw healthy points of residual space as they are needed: the set ℳ_H of Ritsma 2019, 9-2."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints
from faultbound.methods.per_step.cloud import Simulator, simulate_cloud
from faultbound.methods.per_step.samples import standardised
from faultbound.methods.residual_space.classifier import ResidualSpaceOptions
from faultbound.methods.residual_space.coordinates import Locator
from faultbound.methods.residual_space.projection import Projection, fit_projection, projected
from faultbound.methods.residual_space.survey import Points, spread_out, survey
from faultbound.numerics.jit import kernel
from faultbound.plant.definition import Definition

# Draws of the noise that are made once. Each cloud takes a run of them from a random place.
NOISE_DRAWS = 2**17
# Training samples come in clouds of this many, each at one operating point.
_CLOUD = 8
# A plant may stay at a corner of its tolerances, so this share of the parameters stands at an end.
_AT_AN_END = 0.9
# A plant may also be quieter than its file says. This share of the samples is drawn inwards, which fills any hole.
_QUIET_SHARE = 0.1
# A third of the operating points is kept for checking the limit. Of each part, one in so many is measured for it.
_CHECKING_SHARE = 1 / 3
_MEASURED_ONE_IN = 15
# Operating points are sharp when the bends' share of their spread is over this, unless that makes too many so.
_MILD_CURVATURE = 0.25
_MOST_SHARP_SHARE = 0.6
_SHARP_SAMPLES = 1000


class Sharp(NamedTuple):
    """Where the equations bend sharply, clouds have long tails that would widen the set everywhere. The classifier
    is not trained there, and a ball bounds the residual instead."""

    curvature: float  # above which a step is sharp
    radius: float


def draw_noise(plant: Definition, model_error: Floats, stretch: float, rng: np.random.Generator) -> Floats:
    """Rows as in `Samples`, times `stretch`. The equations' own error is added to the sensors' noise."""
    noise = standardised(plant, NOISE_DRAWS, rng)
    sensors = np.array([output.noise.spread for output in plant.outputs.values()])
    noise[-len(sensors) :] += (model_error / sensors)[:, None] * rng.standard_normal((len(sensors), NOISE_DRAWS))
    return stretch * noise


@kernel
def _simulate(
    simulator: Simulator, points: Points, which: Ints, noise: Floats, offsets: Ints, thetas: Floats, residuals: Floats
) -> None:
    n, (_, size, m) = simulator.equations.at.parameters, residuals.shape
    samples, cloud = np.empty((len(noise), size)), np.empty((m, size))
    for case, point in enumerate(which):
        for row in range(len(noise)):
            for s in range(size):
                is_parameter = n <= row < n + thetas.shape[2]
                samples[row, s] = (
                    thetas[case, s % thetas.shape[1], row - n] if is_parameter else noise[row, offsets[case] + s]
                )
        for j in range(len(simulator.start)):
            for k in range(simulator.start.shape[1]):
                simulator.start[j, k] = points.starts[point, j, k]
        simulate_cloud(simulator, samples, 0, size, points.rows, point, cloud)
        for s in range(size):
            for k in range(m):
                total = 0.0
                for j in range(k + 1):
                    total += points.whitening[point, k, j] * cloud[j, s]
                residuals[case, s, k] = total


@dataclass(frozen=True)
class Healthy:
    simulator: Simulator
    points: Points
    usual: Ints  # the operating points that `draw` picks from, with repeats
    fitting: Ints  # those that the limit is fitted at
    checking: Ints  # those that it is checked at, which training never sees
    noise: Floats
    projection: Projection
    rng: np.random.Generator

    def clouds(self, which: Ints, thetas: Floats, size: int) -> Floats:
        """(cases, size, dimensions) points. Each case has an operating point, and (k, p) parameters to take in turn.

        A sample for which the equations fail stands at an impossible state. It is put at the centre.
        """
        residuals = np.empty((len(which), size, self.points.whitening.shape[1]))
        offsets = self.rng.integers(NOISE_DRAWS - size + 1, size=len(which))
        _simulate(self.simulator, self.points, which, self.noise, offsets, np.ascontiguousarray(thetas), residuals)
        residuals[~np.isfinite(residuals.sum(axis=2))] = 0.0
        contexts = np.repeat(self.points.contexts[which], size, axis=0)
        return projected(self.projection, contexts, residuals.reshape(len(contexts), -1)).reshape(len(which), size, -1)

    def draw(self, count: int) -> Floats:
        which = self.rng.choice(self.usual, -(-count // _CLOUD))
        points = self.clouds(which, self._thetas(len(which), _CLOUD), _CLOUD).reshape(len(which) * _CLOUD, -1)[:count]
        inwards = np.minimum(self.rng.random((count, 1)) / _QUIET_SHARE, 1)
        points[:, len(self.projection.context_axes) :] *= inwards
        return points

    def propose(self, count: int, radius: float, nearest: float = 0.0) -> Floats:
        """Real contexts, with residuals in any direction and of any length from `nearest` to `radius`."""
        directions = self.rng.standard_normal((count, self.points.whitening.shape[1]))
        directions *= self.rng.uniform(nearest, radius, (count, 1)) / np.linalg.norm(directions, axis=1, keepdims=True)
        return projected(self.projection, self.points.contexts[self.rng.choice(self.usual, count)], directions)

    def example(self, size: int) -> Floats:
        """A cloud at the most ordinary operating point."""
        which = np.argsort(np.sum((self.points.contexts - np.median(self.points.contexts, axis=0)) ** 2, axis=1))[:1]
        return np.asarray(self.clouds(which, self._thetas(1, size), size)[0])

    def longest(self, which: Ints) -> float:
        """‖z‖ of any of many samples at these operating points."""
        clouds = (self.clouds(point, self._thetas(1, _SHARP_SAMPLES), _SHARP_SAMPLES) for point in which[:, None])
        return max((float(self.lengths(cloud).max()) for cloud in clouds), default=0.0)

    def contexts(self) -> Floats:
        """Of every operating point, projected."""
        return (self.points.contexts - self.projection.centre) @ self.projection.context_axes.T

    def lengths(self, points: Floats) -> Floats:
        """‖z‖ of each point."""
        return np.asarray(np.linalg.norm(points[..., len(self.projection.context_axes) :], axis=-1))

    def _thetas(self, cases: int, size: int) -> Floats:
        return np.clip(self.rng.uniform(-1, 1, (cases, size, self.points.effects.shape[2])) / (1 - _AT_AN_END), -1, 1)


def healthy_plant(
    plant: Definition,
    locator: Locator,
    model_error: Floats,
    stretch: float,
    options: ResidualSpaceOptions,
    rng: np.random.Generator,
) -> tuple[Healthy, Sharp]:
    """Half of the draws follow the survey, and half are spread evenly over the contexts."""
    surveyed = survey(plant, locator, options.operating_points, rng)
    curvatures = surveyed.contexts[:, -1]
    most_curvature = max(_MILD_CURVATURE, float(np.quantile(curvatures, 1 - _MOST_SHARP_SHARE)))
    points = Points(*(part[curvatures <= most_curvature] for part in surveyed))
    split = round((1 - _CHECKING_SHARE) * len(points.rows))
    fitting, checking = (spread_out(part, len(part) // _MEASURED_ONE_IN) for part in np.split(points.contexts, [split]))
    usual = np.r_[:split, np.repeat(fitting, _MEASURED_ONE_IN)]
    projection = fit_projection(points.contexts[usual], points.effects[usual], options.components)
    noise = draw_noise(plant, model_error, stretch, rng)
    healthy = Healthy(locator.simulator, points, usual, fitting, split + checking, noise, projection, rng)
    longest = replace(healthy, points=surveyed).longest(np.flatnonzero(curvatures > most_curvature))
    return healthy, Sharp(most_curvature, longest)
