"""Find intermittent faults: short events with one blame that come back more often than false ones could.

False events may all blame one noisy signal, so each blame is allowed the whole of their rate. They seldom go
far beyond the limit, so events count for more the higher they peak. A peak's height is its distance from the
typical score, in units of the limit's.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Ints, Records
from faultbound.calibration.delays import Delays
from faultbound.calibration.promise import Promise
from faultbound.runtime.events import FROZEN

FEWEST_EVENTS = 3
# Events that are each longer than this share of the time between them are one fault that flickers.
_LONGEST_SHARE = 0.5
# Each test is strict, since there is one for every height and every length of a burst.
_CHANCE = 5e-4
_HEIGHTS = np.sqrt(2) ** np.arange(13)
# The share of false events that reach a height falls with this power of it. That is a heavy tail.
_TAIL_POWER = 3.0
# False events bunch where the score wanders near the limit, so only those this high can make a burst.
_BURST_HEIGHT = 2.0
# A later log may have this many times the false events of the back-test.
_BACKTEST_SLACK = 2.0


class Watch(NamedTuple):
    """What the events are weighed against."""

    promise: Promise
    delays: Delays
    limit: float
    typical_score: float
    judged_rows: float


def recurring_faults(events: Records, watch: Watch) -> Iterator[Ints]:
    """The events of each recurring fault. `first` and `last` of the `events` count rows through all the logs."""
    lengths = events["last"] - events["first"] + 1
    gap = max(watch.limit - watch.typical_score, 0.1 * abs(watch.limit), 1e-12)
    heights = 1 + (events["peak"] - watch.limit) / gap
    keys = 2 * events["blame"] + events["kind"]
    for key in np.unique(keys):
        alike = np.flatnonzero(keys == key)
        short = alike[lengths[alike] <= _LONGEST_SHARE * watch.judged_rows / max(len(alike), FEWEST_EVENTS)]
        if len(short) >= FEWEST_EVENTS and events["kind"][short[0]] == FROZEN:
            yield short  # no healthy signal stood still for so long
            continue
        for height in _HEIGHTS:
            high = short[heights[short] >= height]
            if len(high) < FEWEST_EVENTS:
                break
            rate = _false_events_per_row(watch, float(np.median(lengths[high]))) / height**_TAIL_POWER
            if _tail(len(high), rate * watch.judged_rows) < _CHANCE or (
                height >= _BURST_HEIGHT and _has_burst(events["first"][high], rate, watch.judged_rows)
            ):
                yield high
                break


def _false_events_per_row(watch: Watch, length: float) -> float:
    """The most that the promise and the back-test allow, for events of this length."""
    promise, on = watch.promise, watch.delays.on
    # An event's length includes its pauses. Take half of the rows after the on-delay to be in alarm.
    rate = promise.target.events_per_row or promise.target.far / ((length + on) / 2)
    if promise.basis == "extrapolated":
        rate *= promise.promised / (promise.target.events_per_row or promise.target.far)
    return min(rate, _BACKTEST_SLACK * (promise.events + 1) / promise.rows) if promise.rows else rate


def _has_burst(firsts: Ints, rate: float, rows: float) -> bool:
    """Whether some 4, 8, 16... events in a row lie closer together than chance would put them anywhere in the log."""
    counts = (2**power for power in range(2, len(firsts).bit_length()))
    spans = ((count, int(np.min(firsts[count - 1 :] - firsts[: 1 - count]))) for count in counts)
    return any(rate * rows * _tail(count - 1, rate * span) < _CHANCE / 10 for count, span in spans)


def _tail(count: int, mean: float) -> float:
    """A close upper bound on the chance that a Poisson number reaches `count`: its terms fall geometrically."""
    if count <= mean:
        return 1.0
    return math.exp(count * math.log(max(mean, 1e-300)) - mean - math.lgamma(count + 1)) / (1 - mean / (count + 1))
