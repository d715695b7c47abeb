"""Weigh every path that the score's margin to the limit may be on, by how well it explains the blocks.

    margin(t) = A (1 − h(t)) + wander(t) + scatter(t)

h is 0 on a steady path, and a step on one that has settled at a new level. On a declining path it is
shape((t − onset) / (crossing − onset)), which rises from 0 to 1. The wander is an Ornstein-Uhlenbeck process
averaged over each block, and the scatter is white. A and the size of the noise are integrated out in closed form
(flat and Jeffreys priors), and all else over a grid.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints

# How a score may grow with a fault. Which one holds is seldom clear before the crossing, so all are kept.
SHAPES: tuple[Callable[[Floats], Floats], ...] = (
    lambda u: u,
    lambda u: u * u,
    lambda u: np.expm1(3 * u) / np.expm1(3),  # wear that feeds itself
    lambda u: (np.sqrt(1 + 9 * u * u) - 1) / (np.sqrt(10) - 1),  # a distance, which noise hides at first
    lambda u: np.log1p(4 * u * u) / np.log(5),  # the logarithm of its square
    lambda u: np.log1p(25 * u * u) / np.log(26),
    lambda u: np.log1p(3 * u) / np.log(4),  # saturating
    lambda u: np.log1p(12 * u) / np.log(13),
)
# Times are in spans of the blocks: they start at −1, and now is 0.
WAITS = np.geomspace(0.002, 30, 72)
_EARLY_ONSETS = (-1.6, -1.2)
_BLOCKS_PER_ONSET = 3
# A prior on the logarithm of the wait over the decline's age: most declines show when about half way.
_WAIT_SPREAD = 1.5
_STEP_HEIGHTS = np.linspace(0.04, 0.96, 24)
# The wander's time constant in spans, and its variance over that of the scatter in a block of mean length.
_MEMORIES = np.geomspace(0.001, 0.3, 6)
_WANDERS = np.r_[0, np.geomspace(0.3, 3000, 7)]
# No shape is exact. Without this share of the margin as noise, smooth scores would single out one path.
_MISFIT = 0.01


class Odds(NamedTuple):
    """Natural logarithms of each kind of path's likelihood, and the declining ones' posterior."""

    steady: float
    settled: float
    declining: float
    waits: Floats  # the probability of each of WAITS


def weigh_paths(edges: Ints, times: Floats, margins: Floats) -> Odds:
    """`times` are those of the blocks' middles, from −1 to 0."""
    onsets = np.r_[_EARLY_ONSETS, times[:-2:_BLOCKS_PER_ONSET]]
    progress = np.maximum(times - onsets[:, None, None], 0) / (WAITS[:, None] - onsets[:, None, None])
    declines = np.array([shape(progress) for shape in SHAPES])
    steps = _STEP_HEIGHTS[:, None, None] * (times >= times[1:, None])
    paths = [np.zeros((1, len(times))), steps.reshape(-1, len(times)), declines.reshape(-1, len(times))]
    fits = _log_likelihoods(1 - np.concatenate(paths), margins / abs(margins).max(), edges / edges[-1])
    steady, settled, declining = np.split(fits, np.cumsum([len(paths[0]), len(paths[1])]))

    prior = np.exp(-0.5 * (np.log(WAITS / -onsets[:, None]) / _WAIT_SPREAD) ** 2)
    best = declining.max()
    posterior = np.exp(declining.reshape(declines.shape[:-1]) - best) * prior / (prior.sum() * len(SHAPES))
    total = posterior.sum()
    return Odds(steady[0], float(_log_mean(settled)), best + np.log(total), posterior.sum(axis=(0, 1)) / total)


def _log_likelihoods(paths: Floats, margins: Floats, edges: Floats) -> Floats:
    """Of each path, averaged over the kinds of noise. In the wander's eigenbasis each of them is diagonal."""
    blocks = len(margins)
    precision = np.sqrt(np.diff(edges) * blocks)
    fits = []
    for memory in _MEMORIES:
        variances, basis = np.linalg.eigh(_wander(edges, memory) * np.outer(precision, precision))
        basis *= precision[:, None]
        x, y = paths @ basis, margins @ basis
        weights = 1 / (1 + np.outer(variances, _WANDERS))
        xx, xy = x**2 @ weights, x @ (y[:, None] * weights)
        rest = (y**2 + _MISFIT**2 * np.sum(basis**2, axis=0)) @ weights - xy**2 / xx
        fits.append(_log_mean(0.5 * (np.log(weights).sum(axis=0) - np.log(xx) - (blocks - 1) * np.log(rest)).T))
    return _log_mean(np.array(fits))


def _wander(edges: Floats, memory: float) -> Floats:
    """The covariance of block means of a process whose correlation is exp(−|lag| / memory)."""
    lags = abs(edges[:, None] - edges) / memory
    twice_integrated = lags + np.expm1(-lags)
    widths = np.diff(edges) / memory
    return np.asarray(-np.diff(np.diff(twice_integrated, axis=0), axis=1) / np.outer(widths, widths))


def _log_mean(logs: Floats) -> Floats:
    top = logs.max(axis=0)
    return np.asarray(top + np.log(np.exp(logs - top).mean(axis=0)))
