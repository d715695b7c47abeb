"""From a sample of scores to a verdict on their trend."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from faultbound.alarms.trend.levels import FEWEST_SCORES, Levels, levels_of, margins, since_repair, without_spikes
from faultbound.alarms.trend.paths import WAITS, weigh_paths
from faultbound.base.arrays import Floats

State: TypeAlias = Literal["steady", "declining", "over-limit", "unknown"]

COVERAGE = 0.9
# A decline must explain the scores this many times better than a steady level does. A step has the burden of proof.
_LEAST_ODDS = 5.0
_STEP_ODDS = 3.0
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


def first_forecast(times: Floats, columns: Floats, limit: float) -> Forecast:
    """From the score, in the first column, and any parts of it that are followed too: the soonest crossing."""
    scores, *parts = columns.T
    whole = forecast(times, scores, limit, _ODDS_BESIDE_PARTS if parts else _LEAST_ODDS)
    if whole.state in ("over-limit", "unknown"):
        return whole
    known = ((part, ~np.isnan(part)) for part in parts)
    found = [whole, *(forecast(times[rows], part[rows], limit) for part, rows in known)]
    crossings = [each.crossing for each in found if each.crossing is not None]
    if not crossings:
        return whole
    soonest = np.min(crossings, axis=0)
    # The score is never below a part, so it may cross before any of them does.
    if (own := forecast(times, scores, limit, least_odds=None).crossing) is not None:
        soonest[:2] = np.minimum(soonest[:2], own[:2])
    return Forecast("declining", whole.levels, soonest)


def forecast(times: Floats, scores: Floats, limit: float, least_odds: float | None = _LEAST_ODDS) -> Forecast:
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
        return forecast(times[start:], scores[start:], limit, least_odds)

    left = margins(medians, scores, limit)
    now, span = times[-1], times[-1] - times[0]
    ages = (levels.times - now) / span
    if left[-len(left) // 8 :].mean() >= np.median(left) or ages[-3] >= 0:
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
