"""Choose the negative class, and the kernel's width, whose boundary has the least volume.

Left to itself the volume would shrink to nothing as the negative class grew. So each machine's boundary is first
moved until it holds the same share of held-out healthy points.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.methods.psvc.machine import ball_radius, outputs
from faultbound.methods.psvc.negatives import Recipe, Rule, train_subspace
from faultbound.sets.volume import probes

_SHARES = (0.05, 0.1, 0.2, 0.35)
_GENERATED_SHARES = (0.25, 0.5, 1.0)
# Wide kernels suit one smooth cloud, and narrow ones follow modes and curves.
_SHARPNESSES = (0.25, 2.0, 16.0)
# A later recipe must take this share off the radius of a ball of the same volume. Less is mostly chance.
_LEAST_GAIN = 0.02
_HELD = 0.98
_MOST_POINTS = 1200
# Alternate blocks of time train and test, so that both see each way in which the plant was run.
_BLOCKS = 10
_PROBES = 4000


class Sized(NamedTuple):
    recipe: Recipe
    trials: Floats  # (shares, 2) each size that was tried with this rule and kernel, and the volume


def least_volume(healthy: Floats, rules: Sequence[Rule], share: float | None, seed: int) -> Sized:
    healthy = healthy[:: 1 + (len(healthy) - 1) // _MOST_POINTS]
    dimensions = healthy.shape[1]
    even = np.arange(len(healthy)) * _BLOCKS // len(healthy) % 2 == 0
    reach = np.full(dimensions, 2 * ball_radius(healthy))
    places, weights = probes(-reach, reach, _PROBES, np.random.default_rng(seed), centred=True)
    volumes: dict[Recipe, float] = {}

    def volume(recipe: Recipe) -> float:
        if recipe not in volumes:
            halves = []
            for part in (even, ~even):
                machine = train_subspace(recipe, healthy[part], healthy[:0], seed).machine
                level = np.quantile(outputs(machine, healthy[~part]), _HELD)
                halves.append(np.mean(weights * (outputs(machine, places) <= level)))
            volumes[recipe] = float(np.mean(halves))
        return volumes[recipe]

    def least(recipes: Sequence[Recipe]) -> Recipe:
        enough = min(map(volume, recipes)) ** (1 / dimensions) * (1 + _LEAST_GAIN)
        return next(recipe for recipe in recipes if volume(recipe) ** (1 / dimensions) <= enough)

    def shares(rule: Rule) -> Sequence[float]:
        return [share] if share else _GENERATED_SHARES if rule == "generated" else _SHARES

    middling = [Recipe(rule, shares(rule)[len(shares(rule)) // 2], s) for s in _SHARPNESSES for rule in rules]
    kind = least(middling)
    sizes = [kind._replace(share=size) for size in shares(kind.rule)]
    return Sized(least(sizes), np.array([(recipe.share, volume(recipe)) for recipe in sizes]))
