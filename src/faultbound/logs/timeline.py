"""The order of a log's rows in time, and its period."""

from collections.abc import Sequence

import numpy as np

from faultbound.base.arrays import Floats, Ints
from faultbound.base.compiling import kernel, leaf
from faultbound.base.durations import spoken
from faultbound.base.errors import InputError

PERIOD_TOLERANCE = 0.05
_HOUR = 3600.0
# Seconds since 1970 are larger than this, and elapsed seconds are smaller.
_EARLIEST_DATE = 1e8
# The median of fewer steps may be a gap.
_FEWEST_STEPS = 3


@leaf
def is_clock_change(before: float, now: float, period: float) -> bool:
    """Whether the clock went back an hour between two rows: on the hour, at night, with no row lost."""
    on_the_hour = now % _HOUR < 1.5 * period
    at_night = (now + _HOUR) % (24 * _HOUR) < 5 * _HOUR
    return now > _EARLIEST_DATE and on_the_hour and at_night and abs(now + _HOUR - before - period) <= period / 2


@kernel
def _without_clock_changes(seconds: Floats, period: float) -> Floats:
    """Put back the hour that each clock change took away, for the rows that follow it in order."""
    steady = seconds.copy()
    shift, since = 0.0, -np.inf
    for i in range(1, len(seconds)):
        if seconds[i] < seconds[i - 1] and is_clock_change(seconds[i - 1], seconds[i], period):
            shift, since = shift + _HOUR, seconds[i]
        if seconds[i] >= since:
            steady[i] += shift
    return steady


def time_order(seconds: Floats) -> Ints | None:
    """The rows' indices from earliest to latest, or None where they stand so already."""
    steps = np.diff(seconds)
    if (steps >= 0).all():
        return None
    order = np.flatnonzero(np.isfinite(seconds))
    if np.sum(steps < 0) > np.sum(steps > 0):
        order = order[::-1]
    steady = _without_clock_changes(seconds[order], median_period([seconds]) or np.nan)
    return np.concatenate([order[np.argsort(steady, kind="stable")], np.flatnonzero(~np.isfinite(seconds))])


def median_period(runs: Sequence[Floats]) -> float | None:
    steps = np.concatenate([np.diff(np.sort(seconds[np.isfinite(seconds)])) for seconds in runs])
    steps = steps[steps > 0]
    # Seconds since 1970 carry a rounding error, which six digits leave behind.
    return float(f"{np.median(steps):.6g}") if len(steps) >= _FEWEST_STEPS else None


def check_period(seconds: Floats, period: float | None, source: str) -> None:
    found = median_period([seconds])
    if period and found and abs(found / period - 1) > PERIOD_TOLERANCE:
        raise InputError(
            f"{source} has a row every {spoken(found)}, but the model's sample period (dt) is "
            f"{spoken(period)}. Resample the log, or fit a model at the log's period."
        )
