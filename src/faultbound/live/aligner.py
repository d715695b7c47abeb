"""Make evenly spaced rows of tags that arrive separately.

Rows fall on ticks, one period apart. A tag gives a row its first value near the tick, or else its latest one
before that, for as long as it may be held. A row is ready when every tag has reached the tick, or after a wait.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter
from statistics import median
from typing import NamedTuple

import numpy as np

from faultbound.io.timeline import PERIOD_TOLERANCE, SHORT_GAP
from faultbound.live.tally import Tally
from faultbound.runtime.intake import Row

# A value within this share of a period of a tick is on it.
_NEAR = 0.25
# A hold of this share of a period lets a value serve one row, and not the next.
ONE_ROW = 0.9
# Beyond this many waiting values, rows wait for no one.
_MOST_WAITING = 200_000

_seconds = attrgetter("seconds")


class Sample(NamedTuple):
    column: int
    value: float
    seconds: float
    stamp: object  # the time as it was sent
    arrived: float  # by the monotonic clock
    is_old: bool = False  # it was there before the watch connected, so it makes no row by itself


class Aligner:
    """`holds` says for how many seconds each tag's value stands."""

    def __init__(self, names: Sequence[str], holds: Sequence[float], period: float, wait: float, tally: Tally) -> None:
        self._names, self._holds, self._period, self._wait, self._tally = names, holds, period, wait, tally
        self._near = _NEAR * period
        self._waiting: list[list[Sample]] = [[] for _ in names]
        self._held: list[Sample | None] = [None] * len(names)
        self._tick = -math.inf  # of the last row

    def add(self, sample: Sample) -> None:
        waiting, held = self._waiting[sample.column], self._held[sample.column]
        if sample.is_old:
            self._held[sample.column] = sample
            return
        latest = -math.inf if held is None or held.is_old else held.seconds
        place = bisect_left(waiting, sample.seconds, key=_seconds)
        is_waiting = place < len(waiting) and waiting[place].seconds == sample.seconds
        if is_waiting or sample.seconds == latest:
            twin = waiting[place] if is_waiting else held
            if twin and np.array_equal(twin.value, sample.value, equal_nan=True):
                self._tally.skip("repeated", f"{self._names[sample.column]!r} came twice for {sample.stamp}.")
            elif is_waiting:  # a correction, such as a quality that has turned bad
                waiting[place] = sample
            else:
                self._held[sample.column] = sample
        elif sample.seconds > self._tick + self._near:
            waiting.insert(place, sample)
        else:
            if sample.seconds < latest or latest < self._tick - self._near:
                self._tally.skip("late", f"{self._names[sample.column]!r} for {sample.stamp} came after its row.")
            if sample.seconds > latest:
                self._held[sample.column] = sample

    def rows(self, now: float) -> list[Row]:
        rows = []
        while heads := [waiting[0] for waiting in self._waiting if waiting]:
            first, tick = min(heads, key=_seconds), self._tick + self._period
            if first.seconds > tick + SHORT_GAP * self._period:
                tick = first.seconds
            due = min(head.arrived + max(tick - head.seconds, 0) for head in heads) + self._wait
            is_whole = all(self._has_reached(waiting, tick) for waiting in self._waiting)
            if not is_whole and now < due and sum(map(len, self._waiting)) <= _MOST_WAITING:
                break
            rows.append(Row(*self._close(tick), first.stamp))
        return rows

    def finish(self) -> list[Row]:
        """The rows that are still waiting. No value outlasts them."""
        rows = self.rows(math.inf)
        self._held = [None] * len(self._held)
        return rows

    def forget_times(self) -> None:
        """Take the next value whatever its time, in case the last tick came from a clock that was wrong."""
        self._tick = -math.inf
        self._held = [held and held._replace(is_old=True) for held in self._held]

    def _has_reached(self, waiting: list[Sample], tick: float) -> bool:
        place = bisect_left(waiting, tick - self._near, key=_seconds)
        return place < len(waiting) and waiting[place].seconds <= tick + SHORT_GAP * self._period

    def _close(self, tick: float) -> tuple[list[float], float]:
        cells, offsets = [], []
        for column, (waiting, hold) in enumerate(zip(self._waiting, self._holds, strict=True)):
            taken = waiting[: bisect_left(waiting, math.nextafter(tick + self._near, math.inf), key=_seconds)]
            del waiting[: len(taken)]
            if taken:
                self._held[column] = taken[-1]
            on_tick = [sample for sample in taken if sample.seconds >= tick - self._near]
            if on_tick and len(taken) == 1:
                offsets.append(on_tick[0].seconds - tick)
            chosen = on_tick[0] if on_tick else self._held[column]
            cells.append(chosen.value if chosen and abs(tick - chosen.seconds) <= hold else math.nan)
        # The ticks follow a sender that keeps the model's period, so that no drift of its clock builds up.
        most = PERIOD_TOLERANCE * self._period
        self._tick = tick + min(max(median(offsets or [0.0]), -most), most)
        return cells, self._tick
