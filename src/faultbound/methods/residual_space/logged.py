"""Bring healthy logs into residual space."""

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.logs.history import History
from faultbound.methods.method import JUDGED
from faultbound.methods.residual_space.coordinates import (
    COMPLETE,
    NOISE_REACH,
    STATUS,
    Locator,
    Places,
    first_memory,
    locate,
    places_for,
)
from faultbound.plant.definition import Definition

# More rows than this teach nothing new, and are thinned evenly.
_MOST_ROWS = 20_000
_BLOCK = 4096


def logged_places(plant: Definition, locator: Locator, history: History) -> tuple[Places, Floats]:
    """The steps that could be judged in full, and their readings."""
    m, block = len(plant.outputs), places_for(plant, _BLOCK)
    share, rng = _MOST_ROWS / max(len(history), 1), np.random.default_rng(0)
    parts = [[part[:0] for part in (*block, block.expected)]]
    for steps in history.pieces():
        memory = first_memory(plant)
        for first in range(0, len(steps), _BLOCK):
            stop = min(first + _BLOCK, len(steps))
            locate(locator, memory, steps, first, stop, block)
            flags = block.flags[: stop - first]
            kept = np.flatnonzero((flags[:, STATUS] == JUDGED) & flags[:, COMPLETE] & (rng.random(len(flags)) < share))
            parts.append([part[kept] for part in (*block, steps[first:stop, -m:])])
    *places, readings = map(np.concatenate, zip(*parts, strict=True))
    return Places(*places), readings


def model_error(places: Places, readings: Floats, far: float) -> Floats:
    """The deviation to add to each sensor's noise, for noise and tolerances to cover all but `far` of the logs."""
    if not len(readings):
        return np.zeros(readings.shape[1])
    beyond = np.clip(abs(readings - places.expected) - places.reaches, 0, 1e100)
    return np.asarray(
        np.sqrt(np.maximum(np.quantile((beyond / NOISE_REACH) ** 2 - places.variances, 1 - far, axis=0), 0))
    )
