"""Weigh every path that the score's margin to the limit may be on, by how well it explains the blocks.

    margin(t) = A (1 − h(t)) + wander(t) + scatter(t)

h is 0 on a steady path, and a step on one that has settled at a new level. On a declining path it is
shape((t − onset) / (crossing − onset)), which rises from 0 to 1. The wander is an Ornstein-Uhlenbeck process
averaged over each block, and the scatter is white. A and the size of the noise are integrated out in closed form
(flat and Jeffreys priors), and all else over a grid.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from faultbound.base.arrays import Floats, Ints
from faultbound.trend.levels import FEWEST_SCORES, Levels, levels_of, margins, since_repair, without_spikes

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


State: TypeAlias = Literal["steady", "declining", "over-limit", "unknown"]

COVERAGE = 0.9
# A decline must explain the scores this many times better than a steady level does. A step has the burden of proof.
_LEAST_ODDS = 20.0
_STEP_ODDS = 3.0
# Nor is it one before it has come this share of the way to the limit. Healthy plants have daily cycles that go as far.
LEAST_RISE = 0.25
# A method names parts of its score because the whole wanders. So the whole counts only when it is very clear.
_ODDS_BESIDE_PARTS = 200.0
# A crossing more than this many spans ahead is too far to tell from none.
_HORIZON = 10.0
# The future need not keep to any of the shapes. This is the deviation that it adds to the wait's logarithm.
_SURPRISE = 0.15
# Scores are cut to this, so that sums of them stay finite.
_LARGEST = 1e100


class Forecast(NamedTuple):
    """`crossing` holds the earliest, the likeliest and the latest time, if the state is "declining"."""

    state: State
    levels: Levels | None = None
    crossing: Floats | None = None


def first_forecast(times: Floats, columns: Floats, limit: float, least_rise: float = LEAST_RISE) -> Forecast:
    """From the score, in the first column, and any parts of it that are followed too: the soonest crossing."""
    scores, *parts = columns.T
    whole = forecast(times, scores, limit, _ODDS_BESIDE_PARTS if parts else _LEAST_ODDS, least_rise)
    if whole.state in ("over-limit", "unknown"):
        return whole
    known = ((part, ~np.isnan(part)) for part in parts)
    found = [whole, *(forecast(times[rows], part[rows], limit) for part, rows in known)]
    if over := [each for each in found if each.state == "over-limit"]:
        return over[0]
    crossings = [(each.crossing, each.levels) for each in found if each.crossing is not None]
    if not crossings:
        return whole
    soonest = np.min([crossing for crossing, _ in crossings], axis=0)
    # The score is never below a part, so it may cross before any of them does.
    if (own := forecast(times, scores, limit, least_odds=None, least_rise=-np.inf).crossing) is not None:
        soonest[:2] = np.minimum(soonest[:2], own[:2])
    return Forecast("declining", min(crossings, key=lambda each: each[0][1])[1], soonest)


def forecast(
    times: Floats, scores: Floats, limit: float, least_odds: float | None = _LEAST_ODDS, least_rise: float = LEAST_RISE
) -> Forecast:
    """When the median score will reach the limit. `times` are in rising order. Without `least_odds`, a decline is
    taken as given."""
    if len(scores) < FEWEST_SCORES or times[0] == times[-1]:
        return Forecast("unknown")
    scores = np.clip(scores, -_LARGEST, _LARGEST)
    levels = levels_of(times, scores)
    if levels.medians[-2:].min() > limit:
        return Forecast("over-limit", levels)
    medians = without_spikes(levels.medians, limit)
    if start := levels.edges[since_repair(medians, limit)]:
        return forecast(times[start:], scores[start:], limit, least_odds, least_rise)

    left = margins(medians, scores, limit)
    now, span = times[-1], times[-1] - times[0]
    ages = (levels.times - now) / span
    first = np.median(scores[: len(scores) // 4])
    is_slight = np.median(medians[-3:]) - first <= least_rise * (limit - first)
    if is_slight or left[-len(left) // 8 :].mean() >= np.median(left) or ages[-3] >= 0:
        return Forecast("steady", levels)
    odds = weigh_paths(levels.edges, ages, left)
    waits = _wait_quantiles(odds.waits)
    needed = max(odds.steady + np.log(least_odds), odds.settled - np.log(_STEP_ODDS)) if least_odds else -np.inf
    if odds.declining < needed or waits[1] > _HORIZON:
        return Forecast("steady", levels)
    return Forecast("declining", levels, now + span * waits)


def _wait_quantiles(probabilities: Floats) -> Floats:
    logs = np.log(WAITS)
    blurred = np.exp(-0.5 * ((logs[:, None] - logs) / _SURPRISE) ** 2) @ probabilities
    below = (np.cumsum(blurred) - blurred / 2) / blurred.sum()
    return np.asarray(np.exp(np.interp([(1 - COVERAGE) / 2, 0.5, (1 + COVERAGE) / 2], below, logs)))
