"""Which of a live stream's events have started or ended since it was last asked. Silence is an event too."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from faultbound.base.arrays import Records
from faultbound.runtime.events import EVENT, LOST, MOST_ALSO
from faultbound.runtime.stream import Stream


class Episodes:
    """Gives each event's start once, and its end once."""

    def __init__(self, stream: Stream, period: float) -> None:
        self._stream, self._period = stream, period
        self._is_open = stream.state.verdicts.events.slots["open"]
        self._started: set[int] = set()
        self._open = b""
        # The number, first row and start of the feed's silence. The stream itself knows only of rows.
        self.silence: list[Any] = []

    def resume(self, started: list[int], silence: list[Any]) -> None:
        self._started, self.silence = set(started), silence

    @property
    def started(self) -> list[int]:
        return sorted(self._started)

    def fall_silent(self) -> Iterator[tuple[str, Records]]:
        if not self.silence:
            clock = self._stream.state.verdicts.events.clock
            clock["begun"] += 1
            self.silence = [int(clock["begun"][0]), self._stream.rows_taken, self._stream.latest_time + self._period]
            yield "start", self.silent_event(np.nan)

    def silent_event(self, end: float) -> Records:
        event, signals = np.zeros(1, EVENT), len(self._stream.model.card.job.log.logged)
        number, first, start = self.silence
        event["number"], event["kind"], event["first"], event["last"] = number, LOST, first, first - 1
        event["start"], event["end"] = (start, max(end, start)) if np.isfinite(start) else (end, end)
        event["fault"] = event["seen_by"] = -1
        event["peak"] = event["expected"] = event["actual"] = np.nan
        event["also"] = [cause if cause < signals else -1 for cause in range(1, 1 + MOST_ALSO)]
        event["others"] = max(signals - 1 - MOST_ALSO, 0)
        return event

    @property
    def has_changes(self) -> bool:
        return bool(self._stream.closed or self.silence or self._is_open.tobytes() != self._open)

    def changes(self, first_time: float) -> Iterator[tuple[str, Records]]:
        """`first_time` is that of the first row that was pushed since the last call."""
        if not self.has_changes:
            return
        stream = self._stream
        is_back = bool(self.silence) and stream.rows_taken > self.silence[1]
        self._open, events = self._is_open.tobytes(), np.concatenate([stream.take_events(), stream.open_events()])
        if is_back:  # the gap that the rows now show is the same outage
            is_gap = (
                (events["kind"] == LOST) & (events["first"] == self.silence[1]) & (events["last"] < events["first"])
            )
            yield "end", self.silent_event(first_time - self._period)
            events, self.silence = events[~is_gap], []
        for event in events[:, None]:
            if (number := int(event["number"][0])) not in self._started:
                self._started.add(number)
                yield "start", event
            if not event["open"][0]:
                self._started.remove(number)
                yield "end", event
