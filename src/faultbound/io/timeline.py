"""The order of a log's rows in time, and its period."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.base.durations import spoken
from faultbound.base.errors import InputError
from faultbound.numerics.jit import kernel, leaf

PERIOD_TOLERANCE = 0.05
HOUR = 3600.0
# The most missing rows that a method is asked to bridge.
SHORT_GAP = 10
# Seconds since 1970 are larger than this, and elapsed seconds are smaller.
_EARLIEST_DATE = 1e8
# The median of fewer steps may be a gap.
_FEWEST_STEPS = 3


@leaf
def is_clock_change(before: float, now: float, period: float) -> bool:
    """Whether the clock went back an hour between two rows, on the hour and at night.

    A few rows may be lost around the change, and up to half an hour of them on a Sunday, when most clocks change.
    """
    step, night = now + HOUR - before, now + HOUR
    is_sunday = night // (24 * HOUR) % 7 == 3
    most = max(2.5 * period, HOUR / 2 if is_sunday else min((SHORT_GAP + 1.5) * period, HOUR / 2))
    on_the_hour = now % HOUR < step + period / 2
    return now > _EARLIEST_DATE and on_the_hour and night % (24 * HOUR) < 5 * HOUR and period / 2 <= step <= most


def may_repeat(seconds: Floats) -> Flags:
    """Which times lie in the hours of the night that a clock change may repeat."""
    return (seconds > _EARLIEST_DATE) & ((seconds + HOUR) % (24 * HOUR) < 5 * HOUR)


def no_clock_changes() -> Floats:
    """The memory of `without_clock_changes`: the hours put back, since when, the last time and its step."""
    return np.array([0.0, -np.inf, -np.inf, np.inf])


@kernel
def without_clock_changes(seconds: Floats, period: float, memory: Floats) -> Floats:
    """Put back the hour that each clock change took away, for the rows that follow it in order."""
    steady = seconds.copy()
    shift, since, before, step = memory[0], memory[1], memory[2], memory[3]
    for i in range(len(seconds)):
        is_in_order = 0 <= step < HOUR  # in a shuffled log, any step may happen
        if seconds[i] < before and is_in_order and is_clock_change(before, seconds[i], period):
            shift, since = shift + HOUR, seconds[i]
        if seconds[i] >= since:
            steady[i] += shift
        if not np.isnan(seconds[i]):
            before, step = seconds[i], seconds[i] - before if before > -np.inf else 0.0
    memory[0], memory[1], memory[2], memory[3] = shift, since, before, step
    return steady


def net_rises(seconds: Floats) -> int:
    """How many more steps go forward than back. It is negative where the newest row is first."""
    steps = np.diff(seconds)
    return int(np.nansum(np.sign(steps)))


def time_order(seconds: Floats) -> Ints | None:
    """The rows' indices from earliest to latest, or None where they stand so already."""
    if (np.diff(seconds) >= 0).all():
        return None
    order = np.flatnonzero(np.isfinite(seconds))
    if net_rises(seconds) < 0:
        order = order[::-1]
    steady = without_clock_changes(seconds[order], median_period([seconds]) or np.nan, no_clock_changes())
    return np.concatenate([order[np.argsort(steady, kind="stable")], np.flatnonzero(~np.isfinite(seconds))])


def forward_steps(seconds: Floats) -> Floats:
    steps = np.diff(np.sort(seconds[np.isfinite(seconds)]))
    return steps[steps > 0]


def is_even(runs: Sequence[Floats]) -> bool:
    """Whether most steps are within a quarter of the usual one, as those of a logger with a period are."""
    steps = np.concatenate([forward_steps(seconds) for seconds in runs])
    return len(steps) > 0 and bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.25) >= 0.8)


def median_period(runs: Sequence[Floats]) -> float | None:
    steps = np.concatenate([forward_steps(seconds) for seconds in runs])
    # Seconds since 1970 carry a rounding error, which six digits leave behind.
    return float(f"{np.median(steps):.6g}") if len(steps) >= _FEWEST_STEPS else None


class StepCounts:
    """Finds the period of a log that comes in pieces, without keeping its times."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()
        self._last = np.empty(0)

    def add(self, seconds: Floats) -> None:
        seconds = np.concatenate([self._last, seconds[np.isfinite(seconds)]])
        self._last = seconds[-1:].copy()
        # Steps are counted in classes a thousandth wide, so there are few of them.
        classes, counts = np.unique(np.log(forward_steps(seconds)).round(3), return_counts=True)
        self._counts.update(dict(zip(classes.tolist(), counts.tolist(), strict=True)))

    def period(self) -> float | None:
        if self._counts.total() < _FEWEST_STEPS:
            return None
        classes, counts = np.array(sorted(self._counts.items())).T
        return float(f"{np.exp(classes[np.searchsorted(counts.cumsum(), counts.sum() / 2)]):.3g}")


def check_period(seconds: Floats, period: float | None, source: str) -> None:
    check_same_period(median_period([seconds]), period, source)


def check_same_period(found: float | None, period: float | None, source: str) -> None:
    if period and found and abs(found / period - 1) > PERIOD_TOLERANCE:
        raise InputError(
            f"{source} has a row every {spoken(found)}, but the model's sample period (dt) is "
            f"{spoken(period)}. Resample the log (--resample), or fit a model at the log's period."
        )
