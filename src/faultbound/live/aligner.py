"""Make evenly spaced rows of tags that arrive separately.

Rows fall on ticks, one period apart. A tag gives a row its first value near the tick, or else its latest one
before that, for as long as it may be held. A row is ready when every tag has reached the tick, or after a wait.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter
from statistics import median
from typing import Any

import numpy as np

from faultbound.io.timeline import PERIOD_TOLERANCE, SHORT_GAP
from faultbound.live.samples import Sample, restored
from faultbound.live.skews import ROUND, Shift, Skews
from faultbound.live.tally import Tally
from faultbound.runtime.intake import Row

# A value within this share of a period of a tick is on it.
_NEAR = 0.25
# A hold of this share of a period lets a value serve one row, and not the next.
ONE_ROW = 0.9
# Beyond this many waiting values, rows wait for no one.
_MOST_WAITING = 200_000
# So many of a tag's late values are kept, in case a clock was wrong. Two from most tags show that it was set back.
_MOST_BEHIND, _TO_FOLLOW = 16, 2

_seconds = attrgetter("seconds")


class Aligner:
    """`holds` says for how many seconds each tag's value stands."""

    def __init__(self, names: Sequence[str], holds: Sequence[float], period: float, wait: float, tally: Tally) -> None:
        self.names, self.holds, self.period, self._wait, self._tally = names, list(holds), period, wait, tally
        self._near, self._far = _NEAR * period, SHORT_GAP * period
        self._skews = Skews(names, period, wait + self._near, tally.tell)
        self._waiting: list[list[Sample]] = [[] for _ in names]
        self._behind: list[list[Sample]] = [[] for _ in names]
        self._held: list[Sample | None] = [None] * len(names)
        self._ready: list[Row] = []
        self._tick = self._since = self._heard = -math.inf  # of the last row; no wait starts earlier; its last value
        self._voices = 0  # the tags that sent a value for the last row

    def add(self, sample: Sample) -> None:
        if sample.is_old:
            self._held[sample.column] = sample
            return
        for shift in self._skews.note(sample):
            self._shift(shift)
        sample, waiting = self._skews.corrected(sample), self._waiting[sample.column]
        if waiting and sample.seconds < waiting[-1].seconds - self._far:
            self._ready = self.rows(sample.arrived)
            if 0 < len(strays := [s for s in waiting[-3:] if s.seconds > sample.seconds + self._far]) < 3:
                self._tally.skip(
                    "late", f"{self.names[sample.column]!r} had a stray time, {strays[0].stamp}.", len(strays)
                )
                del waiting[-len(strays) :]
        self._place(sample)
        if len(self._behind[sample.column]) >= _TO_FOLLOW and self._is_set_back():
            self._follow()

    def _place(self, sample: Sample) -> None:
        waiting, held, behind = self._waiting[sample.column], self._held[sample.column], self._behind[sample.column]
        latest = -math.inf if held is None or held.is_old else held.seconds
        place = bisect_left(waiting, sample.seconds, key=_seconds)
        is_waiting = place < len(waiting) and waiting[place].seconds == sample.seconds
        if is_waiting or sample.seconds == latest:
            twin = waiting[place] if is_waiting else held
            if twin and np.array_equal(twin.value, sample.value, equal_nan=True):
                self._tally.skip("repeated", f"{self.names[sample.column]!r} came twice for {sample.stamp}.")
            elif is_waiting:  # a correction, such as a quality that has turned bad
                waiting[place] = sample
            else:
                self._held[sample.column] = sample
        elif sample.seconds > self._tick + self._near:
            waiting.insert(place, sample)
            behind.clear()
        else:
            if sample.seconds < latest or latest < self._tick - self._near:
                self._tally.skip("late", f"{self.names[sample.column]!r} for {sample.stamp} came after its row.")
                behind[:] = [*behind[1 - _MOST_BEHIND :], sample]
            if sample.seconds > latest:
                self._held[sample.column] = sample

    def rows(self, now: float) -> list[Row]:
        rows, self._ready = self._ready, []
        while heads := [waiting[0] for waiting in self._waiting if waiting]:
            first, tick, start = min(heads, key=_seconds), self._tick + self.period, self._since
            if first.seconds > tick + self._near and 2 * len(heads) <= self._voices:
                start = max(start, self._heard + 2 * self.period)  # a few tags do not move time on without the others
            if first.seconds > tick + self._far:
                tick = first.seconds
                if 2 * sum(head.seconds <= tick + self._far for head in heads) <= len(heads):
                    start = max(start, first.arrived + 3 * ROUND * self.period)  # time to find a wrong clock
            due = max(start, min(self._arrival(head, tick) for head in heads)) + self._wait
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

    def postpone(self, now: float) -> None:
        """Start every wait anew, as the tags have had no chance to come."""
        self._since = now

    def memory(self) -> dict[str, Any]:
        lists = {"waiting": self._waiting, "behind": self._behind, "held": [[h] if h else [] for h in self._held]}
        stored = {name: [s.stored() for samples in tags for s in samples] for name, tags in lists.items()}
        return stored | {"tick": self._tick, "offsets": self._skews.offsets}

    def recall(self, memory: dict[str, Any]) -> None:
        self._tick, self._skews.offsets = memory["tick"], memory["offsets"]
        for sample in map(restored, memory["held"]):
            self._held[sample.column] = sample
        for name, tags in [("waiting", self._waiting), ("behind", self._behind)]:
            for sample in map(restored, memory[name]):
                tags[sample.column].append(sample)

    def _is_set_back(self) -> bool:
        """Whether most of the tags that are being sent have gone back in time."""
        limit, back, others = self._tick - self._far, 0, 0
        for behind, held in zip(self._behind, self._held, strict=True):
            is_back = len(behind) >= _TO_FOLLOW and behind[-1].seconds < limit
            back, others = back + is_back, others + (not is_back and held is not None and held.seconds >= limit)
        return back > others

    def _follow(self) -> None:
        self._ready = self.rows(math.inf)
        samples = [sample for behind in self._behind for sample in behind if sample.seconds < self._tick - self._far]
        self._tally.withdraw("late", len(samples))
        self._tick, self._behind = -math.inf, [[] for _ in self.names]
        self._held = [held and held._replace(is_old=True) for held in self._held]
        for sample in samples:
            self._place(sample)

    def _shift(self, shift: Shift) -> None:
        waiting, behind, held = self._waiting[shift.column], self._behind[shift.column], self._held[shift.column]
        self._tally.withdraw("late", sum(sample.arrived >= shift.since for sample in behind))
        wrong = [sample for sample in behind + waiting if sample.arrived >= shift.since]
        waiting[:], behind[:] = [sample for sample in waiting if sample.arrived < shift.since], []
        self._held[shift.column] = None if held and held.arrived >= shift.since else held
        for sample in wrong:
            self._place(sample._replace(seconds=sample.seconds - shift.seconds))

    def _arrival(self, head: Sample, tick: float) -> float:
        """When a row could first be expected, going by one value. One that came before the last row's says nothing."""
        if head.arrived < self._heard - self._near:
            return self._heard + self.period
        return head.arrived + max(tick - head.seconds, 0)

    def _has_reached(self, waiting: list[Sample], tick: float) -> bool:
        place = bisect_left(waiting, tick - self._near, key=_seconds)
        return place < len(waiting) and waiting[place].seconds <= tick + self._far

    def _close(self, tick: float) -> tuple[list[float], float]:
        cells, offsets, voices = [], [], 0
        for column, (waiting, hold) in enumerate(zip(self._waiting, self.holds, strict=True)):
            taken = waiting[: bisect_left(waiting, math.nextafter(tick + self._near, math.inf), key=_seconds)]
            del waiting[: len(taken)]
            if taken:
                self._held[column], self._heard, voices = taken[-1], max(self._heard, taken[-1].arrived), voices + 1
            on_tick = [sample for sample in taken if sample.seconds >= tick - self._near]
            if on_tick and len(taken) == 1:
                offsets.append(on_tick[0].seconds - tick)
            chosen = on_tick[0] if on_tick else self._held[column]
            cells.append(chosen.value if chosen and abs(tick - chosen.seconds) <= hold else math.nan)
        # The ticks follow a sender that keeps the model's period, so that no drift of its clock builds up.
        most = PERIOD_TOLERANCE * self.period
        self._tick = tick + min(max(median(offsets or [0.0]), -most), most)
        self._voices = voices or self._voices
        return cells, self._tick
