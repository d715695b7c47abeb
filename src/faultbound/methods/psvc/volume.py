"""Choose the kernels' widths, and the sizes of the negative classes, whose boundary has the least volume.

Left to itself the volume would shrink to nothing as the negative class grew. So each boundary is first moved
until it holds the same share of held-out healthy points. The sizes are chosen together, by the volume of the
joint boundary: a size also sets how steep a sigmoid is, and a steep one would drown out the other subspace.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.methods.psvc.machine import ball_radius, fit_sigmoid, gauged, outputs
from faultbound.methods.psvc.negatives import Recipe, Rule, train_subspace
from faultbound.sets.volume import probes

T = TypeVar("T")

_SHARES = (0.02, 0.05, 0.1, 0.2, 0.35)
_GENERATED_SHARES = (0.5, 0.25, 0.125)
# A wide kernel suits one smooth cloud. Narrow ones follow modes and curves, but only in so many dimensions:
# in more, the points are too sparse for them.
_SHARPNESSES = {0.25: np.inf, 2.0: 12, 16.0: 4}
# A later choice must take this share off the radius of a ball of the same volume. Less is mostly chance.
_SIZE_GAIN, _KERNEL_GAIN = 0.02, 0.08
_HELD = 0.99
# Alternate blocks of time train and test, so that both see each way in which the plant was run.
_BLOCKS = 10
_PROBES = 8000


class Sized(NamedTuple):
    recipe: Recipe
    trials: Floats  # (shares, 2) each size that was tried, and the joint volume over the chosen size's


class _Trial(NamedTuple):
    """For each half of the points, the log-odds against health by the machine that was trained on the other."""

    held_out: list[Floats]
    probed: list[Floats]
    weights: Floats


def least_volume(subspaces: Sequence[Floats], rule: Rule, share: float | None, seed: int) -> list[Sized]:
    """From the same healthy rows' points in the model and in the residual subspace."""
    shares = (share,) if share else _GENERATED_SHARES if rule == "generated" else _SHARES
    rng = np.random.default_rng(seed)
    model, residual = (_trials(points, rule, shares, rng, seed) for points in subspaces)
    volumes = {pair: _volume(model[pair[0]], residual[pair[1]]) for pair in product(model, residual)}
    alike_first = sorted(volumes, key=lambda pair: pair[0].share != pair[1].share)
    first, second = best = _least(
        alike_first, volumes.__getitem__, sum(points.shape[1] for points in subspaces), _SIZE_GAIN
    )
    unit = volumes[best] or 1.0
    return [
        Sized(first, np.array([(recipe.share, volumes[recipe, second] / unit) for recipe in model])),
        Sized(second, np.array([(recipe.share, volumes[first, recipe] / unit) for recipe in residual])),
    ]


def _trials(
    healthy: Floats, rule: Rule, shares: Sequence[float], rng: np.random.Generator, seed: int
) -> dict[Recipe, _Trial]:
    """One for each share, with the kernel that gives this subspace the least volume at the middle one."""
    dimensions = healthy.shape[1]
    even = np.arange(len(healthy)) * _BLOCKS // len(healthy) % 2 == 0
    halves = healthy[even], healthy[~even]
    reach = np.full(dimensions, 2 * ball_radius(healthy))
    places, weights = probes(-reach, reach, _PROBES, rng, centred=True)
    # The probes come in two kinds, one after the other. Shuffled, they pair off freely with another subspace's.
    order = rng.permutation(_PROBES)
    places, weights = places[order], weights[order]

    def trial(recipe: Recipe) -> _Trial:
        trained = [train_subspace(recipe, half, half[:0], seed) for half in halves]
        machines = [gauged(classes.machine, half) for classes, half in zip(trained, halves, strict=True)]
        crossed = list(zip(machines[::-1], trained, halves, strict=True))
        positives = np.concatenate([outputs(machine, classes.positives) for machine, classes, _ in crossed])
        negatives = np.concatenate([outputs(machine, classes.negatives) for machine, classes, _ in crossed])
        values = np.r_[positives, negatives]
        a, b = fit_sigmoid(values, np.arange(len(values)) >= len(positives))
        held_out = [a * outputs(machine, half) + b for machine, _, half in crossed]
        return _Trial(held_out, [a * outputs(machine, places) + b for machine, _, _ in crossed], weights)

    middle = shares[len(shares) // 2]
    kernels = [Recipe(rule, middle, sharpness) for sharpness, most in _SHARPNESSES.items() if dimensions <= most]
    tried = {recipe: trial(recipe) for recipe in kernels}
    best = _least(kernels, lambda recipe: _volume(tried[recipe]), dimensions, _KERNEL_GAIN)
    sizes = (best._replace(share=share) for share in shares)
    return {recipe: tried.get(recipe) or trial(recipe) for recipe in sizes}


def _volume(*trials: _Trial) -> float:
    """Where the product of these subspaces' probabilities is as high as it is for most held-out points."""
    weights, total = np.prod([trial.weights for trial in trials], axis=0), 0.0
    for half in range(2):
        held_out = sum(np.logaddexp(0, trial.held_out[half]) for trial in trials)
        probed = sum(np.logaddexp(0, trial.probed[half]) for trial in trials)
        total += np.mean(weights * (probed <= np.quantile(held_out, _HELD)))
    return total / 2


def _least(choices: Sequence[T], volume: Callable[[T], float], dimensions: int, gain: float) -> T:
    radii = np.array([volume(choice) for choice in choices]) ** (1 / dimensions)
    return choices[int(np.argmax(radii <= radii.min() * (1 + gain)))]
