"""The limit that held-out healthy scores support, and intervals on rates, for rows that resemble their neighbours."""

from functools import partial
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.calibration.delays import Delays, count_events, sustained
from faultbound.calibration.promise import Rate, Target
from faultbound.numerics.tolerance import most_beyond, upper_bound


def correlation_time(series: Floats | Flags) -> float:
    """1 + 2 Σ ρₖ, up to the first lag whose autocorrelation is not positive: the rows that count as one."""
    from scipy.fft import irfft, next_fast_len, rfft

    centred = series - np.mean(series)
    if not centred.any():
        return 1.0
    size = next_fast_len(2 * len(centred), real=True)
    covariance = irfft(abs(rfft(centred, size)) ** 2, size)[: len(centred)]
    lags = int(np.argmax(covariance <= 1e-9 * covariance[0]))
    return float(1 + 2 * covariance[1:lags].sum() / covariance[0])


def rate_of(flags: Flags, confidence: float, independent_rows: float | None = None) -> Rate:
    """The share of true flags, with a two-sided interval that allows for their clustering."""
    share, rows = float(flags.mean()), independent_rows or len(flags) / correlation_time(flags)
    side = (1 + confidence) / 2
    return Rate(value=share, low=round(1 - upper_bound(1 - share, rows, side), 6), high=upper_bound(share, rows, side))


# The tail is the highest tenth of the scores.
_TAIL = 0.1
# Extremes are less alike than the scores around them, but few of them show by how much. So the scores' own
# correlation time, divided by this, is a floor.
_EXTREMES_DECORRELATE = 4.0
_BUDGET_CANDIDATES = 400
# A weak slow component is lost in the noise of single rows. It shows in the means of so many blocks.
_BLOCKS, _MOST_SAMPLED = 100, 5000
# A history promises nothing unless its slowest component has swung about so many times.
_FEWEST_SWINGS = 30


class Limit(NamedTuple):
    """`promised` is the rate that the scores prove. It exceeds the one asked for if the limit is extrapolated."""

    value: float
    promised: float
    extrapolated: bool


def _block_means(series: Floats) -> Floats:
    return np.array([block.mean(axis=0) for block in np.array_split(series, min(_BLOCKS, len(series)))])


def _ranks(scores: Floats) -> Floats:
    return np.searchsorted(np.sort(scores), scores) / len(scores)


def with_swings(limit: Limit, series: Floats, target: Target) -> Limit:
    """No longer promised, if the series is so slow that the history shows little of its range.

    Of several columns, each principal component counts.
    """
    columns = series.reshape(len(series), -1)
    sample = columns[:: 1 + len(columns) // _MOST_SAMPLED]
    centre, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-300
    variances, axes = np.linalg.eigh((standard := (sample - centre) / spread).T @ standard / len(sample))
    means = (_block_means(columns) - centre) / spread @ axes[:, variances > 1e-9]
    shortfall = _FEWEST_SWINGS * max(map(correlation_time, means.T), default=1.0) / len(means)
    asked = target.events_per_row or target.far
    return limit if shortfall <= 1 else Limit(limit.value, min(max(limit.promised, asked * shortfall), 1.0), True)


def independent_rows(scores: Floats, far: float) -> float:
    """How many independent rows would tell as much about the rate of scores in their top `far`."""
    ranks = _ranks(scores)
    means = _block_means(ranks)
    # The few most extreme scores may all be lone ones by chance, so a wider share is looked at too.
    clustering = max(correlation_time(scores > np.quantile(scores, 1 - share)) for share in (far, min(2 * far, 0.5)))
    slow = len(ranks) / len(means) * means.var() / max(ranks.var(), 1e-300) * correlation_time(means)
    return float(len(scores) / max(clustering, max(correlation_time(ranks), slow) / _EXTREMES_DECORRELATE))


def limit_for(scores: Floats, target: Target, delays: Delays) -> Limit:
    """`scores` are finite and in time order."""
    if target.events_per_row:
        limit = _budget_limit(scores, target.events_per_row, target.confidence, delays)
    else:
        limit = share_limit(scores, target.far, target.confidence, independent_rows(scores, target.far))
    return with_swings(limit, _ranks(scores), target)


def share_limit(scores: Floats, far: float, confidence: float, rows: float) -> Limit:
    """The lowest score whose exceedance rate is at most `far` with this confidence, given so many independent
    `rows` (Wilks's tolerance limit, Ann. Math. Statist. 12, 1941)."""
    count = len(scores)
    beyond = most_beyond(count, far, confidence, rows)
    if beyond >= 0:
        return Limit(float(np.partition(scores, count - 1 - beyond)[count - 1 - beyond]), far, False)
    return _extrapolated(scores, upper_bound(0, rows, confidence), far)


def events_bound(events: int, rows: int, confidence: float) -> float:
    """Poisson's upper bound on the events for each row."""
    from scipy.special import gammaincinv

    return float(gammaincinv(events + 1, confidence)) / rows


def _budget_limit(scores: Floats, events_per_row: float, confidence: float, delays: Delays) -> Limit:
    """Lower the limit while the bound on the events stays within the budget."""
    bound = partial(events_bound, rows=len(scores), confidence=confidence)
    heights = sustained(scores, delays.on)
    if bound(0) > events_per_row:
        return _extrapolated(heights, bound(0), events_per_row)
    # Far enough down, events merge into a few endless ones. So the search stays within the tail.
    limit = float(heights.max())
    for candidate in np.quantile(heights, 1 - np.geomspace(1 / len(scores), _TAIL, _BUDGET_CANDIDATES)):
        if bound(count_events(scores, candidate, delays.on, delays.off)) > events_per_row:
            break
        limit = float(candidate)
    return Limit(limit, events_per_row, False)


def _extrapolated(scores: Floats, proven: float, asked: float) -> Limit:
    """Go on from the highest score along an exponential tail, whose scale is trusted less the farther it goes."""
    start = np.quantile(scores, 1 - _TAIL)
    scale, reach = np.mean(scores[scores >= start] - start), np.log(proven / asked)
    return Limit(float(scores.max() + scale * reach * (1 + reach)), proven, True)
