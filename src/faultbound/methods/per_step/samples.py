"""Draw, once at fit, the uncertainties from which every step's cloud is simulated (Ritsma 2019, 2-7 and 2-11)."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, NamedTuple, TypeAlias

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError
from faultbound.methods.per_step.supports import ball_support, box_supports
from faultbound.plant.compiled import advance, compile_plant, observe
from faultbound.plant.definition import Definition
from faultbound.plant.entries import Noise
from faultbound.plant.noise import draw
from faultbound.scoring.method import Setting

# The noise's own law, or uniform noise on a box (Ritsma 2019, chapter 6) or on a ball.
Sampling: TypeAlias = Literal["noise", "robust", "robust-ball"]

# Calibration samples for each that may lie beyond the limit. Only some of the noisiest point outwards.
_SAMPLES_PER_OUTLIER = 40
# The worst corner of the tolerances has at most about this many times the mean rate over the corners.
_WORST_CORNER = 8.0
_LARGEST_POOL = 2_000_000
_PROBE_STATES = 4
# The error of a state that no sensor reads directly, in units of the observer's deviation.
_OBSERVER_ERROR = Noise(sd=1.0, bound=3.0)


class Samples(NamedTuple):
    """One column for each sample. The rows are, in units of each one's spread: the error of the state that
    the step starts from, the parameters' offsets, the disturbances, and the noise on the outputs.

    A residual is in alarm when fewer than `outliers` of the calibration samples lie farther out than it does.
    """

    training: Annotated[Floats, "2*states+parameters+outputs samples"]
    calibration: Annotated[Floats, "2*states+parameters+outputs samples"]
    outliers: Annotated[int, "1<samples+1"]


def draw_samples(setting: Setting, plant: Definition, count: int, sampling: Sampling, edged: bool = False) -> Samples:
    """Training samples fill the tolerances. Calibration samples stand at their corners, where a real plant may
    stay, and are the noisiest of a pool so large that `outliers` of it is a safe share.

    Robust sampling bounds every calibration sample, as the thesis does. If the training samples are `edged`,
    half of them are drawn as the calibration samples are.
    """
    from scipy.special import gammaincinv

    rng = np.random.default_rng(setting.seed)
    outliers = max(count // _SAMPLES_PER_OUTLIER, 1) if sampling == "noise" else 1
    pool = max(int(gammaincinv(outliers, setting.confidence) * _WORST_CORNER / setting.far), count)
    if pool > _LARGEST_POOL:
        raise InputError(
            f"A rate of {setting.far:.3g} of the rows is too small to calibrate by sampling. Use fewer samples, "
            "or method 'auto'."
        )
    n, p = len(plant.states), len(plant.parameters)
    sample = (
        partial(standardised, plant) if sampling == "noise" else robust_sampler(plant, count, setting.far, sampling)
    )

    def noisiest() -> Floats:
        corners = sample(pool, rng)
        corners[n : n + p] = np.sign(corners[n : n + p])
        return np.ascontiguousarray(corners[:, np.argsort(-_noisiness(plant, corners, rng))[:count]])

    training, calibration = sample(count, rng), noisiest()
    if edged:
        training[:, ::2] = noisiest()[:, ::2]
    return Samples(training, calibration, outliers)


def _noises(plant: Definition) -> tuple[list[Noise | None], Floats]:
    """The law of each row of a sample, and its unit."""
    sensors = [output.noise for output in plant.outputs.values()]
    twins = compile_plant(plant).quantities["twin"][: len(plant.states)]
    noises = [
        *(sensors[twin] if twin >= 0 else _OBSERVER_ERROR for twin in twins),
        *(Noise(bound=1.0) for _ in plant.parameters),
        *(state.disturbance for state in plant.states.values()),
        *sensors,
    ]
    spreads = np.array([noise.spread if noise else 1.0 for noise in noises])
    spreads[len(twins) : len(twins) + len(plant.parameters)] = 1.0
    return noises, spreads


def standardised(plant: Definition, count: int, rng: np.random.Generator) -> Floats:
    noises, spreads = _noises(plant)
    return np.ascontiguousarray((draw(noises, count, rng) / spreads).T)


def robust_sampler(
    plant: Definition, samples: int, alpha: float, sampling: Sampling
) -> Callable[[int, np.random.Generator], Floats]:
    """Draws that are uniform on the least box, or ball, whose `samples` leave the noise unbounded with chance
    `alpha`. The parameters keep their tolerances, whose corners the calibration samples stand on."""
    noises, n, p = _noises(plant)[0], len(plant.states), len(plant.parameters)
    noisy = {row: noise for row, noise in enumerate(noises) if noise and not n <= row < n + p}
    support = (box_supports if sampling == "robust" else ball_support)(list(noisy.values()), samples, alpha)

    def sample(count: int, rng: np.random.Generator) -> Floats:
        if sampling == "robust":
            points = rng.uniform(-1, 1, (count, len(noisy)))
        else:
            points = rng.normal(size=(count, len(noisy)))
            points *= rng.random((count, 1)) ** (1 / len(noisy)) / np.linalg.norm(points, axis=1, keepdims=True)
        drawn = np.zeros((len(noises), count))
        drawn[list(noisy)], drawn[n : n + p] = (support * points).T, rng.uniform(-1, 1, (p, count))
        return drawn

    return sample


def _noisiness(plant: Definition, samples: Floats, rng: np.random.Generator) -> Floats:
    """The squared size of each sample's effect on the outputs, parameters aside, at a few typical states."""
    equations = compile_plant(plant)
    work, at, quantities = equations.work, equations.at, equations.quantities
    n, spread = len(plant.states), quantities["spread"]
    sensors = spread[at.outputs :]
    errors = np.where(quantities["twin"][:n] >= 0, sensors[quantities["twin"][:n]], 1e-4 * spread[:n])
    moved = np.r_[:n, at.disturbances : at.following]
    noise, size = samples[np.r_[:n, at.inputs : at.inputs + n]], np.zeros(samples.shape[1])
    for _ in range(_PROBE_STATES):
        work[:] = quantities["centre"][:, None]
        work[:n] += np.where(np.isfinite(quantities["low"][:n]), spread[:n], errors)[:, None] * rng.uniform(
            -1, 1, (n, 1)
        )
        work[moved, 1 + np.arange(2 * n)] += np.r_[errors, spread[at.disturbances : at.following]]
        advance(equations, 1 + 2 * n)
        work[:n] = work[at.following : at.outputs]
        observe(equations, 1 + 2 * n)
        slopes = np.nan_to_num(work[at.outputs :, 1 : 1 + 2 * n] - work[at.outputs :, :1], posinf=0, neginf=0)
        effect = slopes @ noise + sensors[:, None] * samples[-len(sensors) :]
        size += np.sum((effect / effect.std(axis=1, keepdims=True)) ** 2, axis=0)
    return size
