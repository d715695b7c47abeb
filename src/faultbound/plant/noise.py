"""Draw a plant's noise and disturbances."""

from collections.abc import Sequence

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.plant.definition import Noise


def draw(noises: Sequence[Noise | None], count: int, rng: np.random.Generator) -> Floats:
    """(count, len(noises)) independent draws; zero where there is no noise."""
    values = np.zeros((count, len(noises)))
    for index, noise in enumerate(noises):
        if noise is not None:
            values[:, index] = _draw_one(noise, count, rng)
    return values


def _draw_one(noise: Noise, count: int, rng: np.random.Generator) -> Floats:
    if noise.sd is None:
        return (noise.bound or 0.0) * rng.uniform(-1, 1, count)
    from scipy.special import ndtr, ndtri

    tail = max(float(ndtr(-(noise.bound or np.inf) / noise.sd)), 1e-16)
    return np.asarray(noise.sd * ndtri(rng.uniform(tail, 1 - tail, count)))
