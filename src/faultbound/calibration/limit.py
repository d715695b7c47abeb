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


class Limit(NamedTuple):
    """`promised` is the rate that the scores prove. It exceeds the one asked for if the limit is extrapolated."""

    value: float
    promised: float
    extrapolated: bool


def independent_rows(scores: Floats, far: float) -> float:
    """How many independent rows would tell as much about the rate of scores in their top `far`."""
    ranks = np.empty(len(scores))
    ranks[np.argsort(scores, kind="stable")] = np.linspace(0, 1, len(scores))
    # The few most extreme scores may all be lone ones by chance, so a wider share is looked at too.
    clustering = max(correlation_time(scores > np.quantile(scores, 1 - share)) for share in (far, min(2 * far, 0.5)))
    tied = np.ptp(scores) == 0
    return len(scores) / max(clustering, 1.0 if tied else correlation_time(ranks) / _EXTREMES_DECORRELATE)


def limit_for(scores: Floats, target: Target, delays: Delays) -> Limit:
    """`scores` are finite and in time order."""
    if target.events_per_row:
        return _budget_limit(scores, target.events_per_row, target.confidence, delays)
    return share_limit(scores, target.far, target.confidence, independent_rows(scores, target.far))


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
