"""Draw noise as a plant file describes it."""

from collections.abc import Sequence

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.plant.entries import Noise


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


def draw_series(noises: Sequence[Noise | None], count: int, dt: float, rng: np.random.Generator) -> Floats:
    """As `draw`, for successive rows: with a memory, w ← a w + √(1 − a²) n."""
    values = draw(noises, count, rng)
    for index, noise in enumerate(noises):
        if noise and noise.memory:
            from scipy.signal import lfilter

            values[1:, index] *= np.sqrt(1 - noise.pole(dt) ** 2)
            values[:, index] = lfilter([1], [1, -noise.pole(dt)], values[:, index])
    return values
