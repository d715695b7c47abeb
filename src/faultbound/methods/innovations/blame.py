"""Blame the one parameter, input or sensor that best explains the innovations since the alarm began.

Each candidate c has a signature g꜀, which the observer traces as it does a parameter's. Its misfit is

    min Σ ‖e − gθ − g꜀ f‖²  over |θ| ≤ 1 and any size f,

a generalised likelihood ratio test (Willsky and Jones, IEEE Trans. Automatic Control 21, 1976) in which the
other parameters may stand anywhere within tolerance. A sensor has three candidates: a bias that has just
begun, one that the observer has already absorbed, and erratic readings of no fixed shape. An input has two: a bias
and a gain.
"""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import kernel, leaf
from faultbound.plant.observer import INPUTS, Belief, Observer, follow
from faultbound.plant.secants import counts
from faultbound.scoring.method import Scores

# An episode ends after this many rows without an alarm. Within one, old rows fade by this factor.
_QUIET_ROWS = 10
_MEMORY = 1 - 1 / 1024
_SWEEPS = 4
# Causes can look alike, as a worn pump and a low flow reading do. Near-ties go to the parameter.
_SIGNAL_PRIOR = 0.95
_ERRATIC_PRIOR = 0.6
# A parameter loses up to this share as its change outgrows its size: its value, or so many tolerances if that is more.
_FAR_FETCHED, _SIZE_IN_TOLERANCES = 0.1, 10.0
# Calling a sensor erratic explains anything, so it costs this much for each row.
_ERRATIC_COST = 3.0
# Weights are the relative gains to this power, so that only close rivals share the blame.
_SHARPNESS = 8


class Episode(NamedTuple):
    """Sums over the rows since the alarm began. Candidates are the observer's causes, with "no fault" for the last."""

    products: Floats  # (causes, p + 2) g꜀·g for each parameter, g꜀·g꜀ and g꜀·e
    positions: Floats  # (causes, p) the best θ under each candidate
    erratic: Floats  # (m + 1,) each sensor's squared innovations less their cost, then the rows left to run


def no_episode(p: int, causes: int, m: int) -> Episode:
    return Episode(np.zeros((causes, p + 2)), np.zeros((causes, p)), np.zeros(m + 1))


@kernel
def trace(observer: Observer, belief: Belief, episode: Episode, alarm: bool, scores: Scores, i: int) -> None:
    """Add row i to the episode, and write its blame if it is in alarm."""
    n, p, u, m = counts(observer.linear)
    products, effects = episode.products, observer.effects
    quantities, candidates = observer.linear.equations.quantities, p + 2 * u + 2 * m
    fade = _MEMORY if episode.erratic[m] > 0 else 0.0
    episode.erratic[m] = _QUIET_ROWS if alarm else episode.erratic[m] - 1
    if fade == 0:
        for c in range(p, candidates):
            for j in range(n):
                belief.error[c, j] = 0.0
        for k in range(m):
            sensor = quantities[3 * n + p + u + k]
            if sensor.twin >= 0:
                belief.error[p + u + m + k, sensor.twin] = -sensor.spread
    follow(observer, belief, p, candidates)
    for c in range(candidates):
        for j in range(p + 2):
            other, total = (1 + j if j < p else 1 + c if j == p else 0), 0.0
            for k in range(m):
                total += effects[1 + c, k] * effects[other, k]
            products[c, j] = total + (fade * products[c, j] if fade else 0.0)

    healthy, _ = _misfit(episode, candidates, p)
    for k in range(m):
        rest = effects[0, k]
        for j in range(p):
            rest -= effects[1 + j, k] * episode.positions[candidates, j]
        episode.erratic[k] = rest**2 - _ERRATIC_COST + (fade * episode.erratic[k] if fade else 0.0)
    if not alarm:
        return
    weights = scores.weights
    for k in range(m):
        weights[i, u + k] = _ERRATIC_PRIOR * episode.erratic[k]
    for c in range(candidates):
        misfit, size = _misfit(episode, c, p)
        if c < p:
            change = abs(size) / max(abs(quantities[n + c].centre) / quantities[n + c].spread, _SIZE_IN_TOLERANCES)
            weights[i, u + m + c] = (healthy - misfit) * (1 - _FAR_FETCHED * change / (1 + change))
            scores.expected[i, u + m + c] = quantities[n + c].centre
            scores.extras[i, c] = quantities[n + c].centre + size * quantities[n + c].spread
        elif c < p + u:
            weights[i, c - p] = _SIGNAL_PRIOR * (healthy - misfit)
            scores.expected[i, c - p] += size
        elif c >= p + u + 2 * m:
            signal = c - (p + u + 2 * m)
            if _SIGNAL_PRIOR * (healthy - misfit) > weights[i, signal]:
                weights[i, signal] = _SIGNAL_PRIOR * (healthy - misfit)
                scores.expected[i, signal] = belief.vectors[INPUTS, signal] * (1 + size)
        else:
            signal = u + (c - p - u) % m
            weights[i, signal] = max(weights[i, signal], _SIGNAL_PRIOR * (healthy - misfit))
    most = 1e-300
    for c in range(u + m + p):
        most = max(most, weights[i, c])
    for c in range(u + m + p):
        weights[i, c] = (max(weights[i, c], 0.0) / most) ** _SHARPNESS


@leaf
def _misfit(episode: Episode, c: int, p: int) -> tuple[float, float]:
    """Candidate c's least misfit, less Σe², and its size. The size is eliminated, and θ found by descent."""
    products, theta = episode.products, episode.positions
    inverse = 1 / products[c, p] if products[c, p] > 0 else 0.0
    misfit, size = -inverse * products[c, p + 1] ** 2, inverse * products[c, p + 1]
    for sweep in range(_SWEEPS + 1):
        for j in range(p):
            target = products[j, p + 1] - products[c, j] * inverse * products[c, p + 1]
            fitted = 0.0
            for k in range(p):
                fitted += (products[j, k] - products[c, j] * inverse * products[c, k]) * theta[c, k]
            curvature = products[j, j] - inverse * products[c, j] ** 2
            if sweep == _SWEEPS:
                misfit += theta[c, j] * (fitted - 2 * target)
                size -= inverse * products[c, j] * theta[c, j]
            elif curvature > 1e-9 * products[j, j]:
                theta[c, j] = min(max(theta[c, j] + (target - fitted) / curvature, -1.0), 1.0)
            else:
                theta[c, j] = 0.0
    return misfit, size
