"""Keep the blamed signals around the most serious events while a log streams by, in bounded memory."""

from collections import deque
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Records
from faultbound.charts.bins import Binner, Bins
from faultbound.preprocess.steps import LATE, NO_CLOCK
from faultbound.runtime.events import LOST
from faultbound.runtime.expected import ExpectingStream
from faultbound.storage.model import Model

MOST_TRACED = 20
MOST_PANELS = 3
# An event is shown with half of its length on either side, within these counts of rows.
_CONTEXT = 60, 1000
_HELD_BINS, _SHOWN_BINS = 1200, 400
_FEWEST_QUIET = 20


class Traced(NamedTuple):
    """For each cause that is shown, bins of its `traced_values`."""

    priority: float
    causes: dict[int, Bins]


class _Rows(NamedTuple):
    """Consecutive rows from number `start` on, with their `traced_values`."""

    start: int
    places: Floats
    values: Floats


def seriousness(events: Records, limit: float) -> Floats:
    """It grows with an event's length and height, but a brief, gross one beats a long brush with the limit."""
    excess = np.clip(np.nan_to_num(events["peak"] - limit), 0, 1e100) / max(abs(limit), 1.0)
    return np.asarray(np.sqrt(events["last"] - events["first"] + 1) * np.log(1.1 + excess) * (events["kind"] != LOST))


def priority(events: Records, limit: float) -> Floats:
    """For a picture. What is still open comes first, and a loss has nothing to show."""
    return np.where(events["kind"] == LOST, -np.inf, seriousness(events, limit) + 1e9 * events["open"])


def traced_values(values: Floats) -> Floats:
    """From an `ExpectingStream`'s: a block of columns for actual, expected, band, and actual less expected."""
    return np.hstack([values[:, 0], values[:, 1], values[:, 2], values[:, 0] - values[:, 1]])


def with_band(bins: Bins, events: Floats) -> Bins:
    """For a method that gives no band: how far the signal lay from its expected value outside these spans."""
    is_quiet = np.ones(len(bins.first), np.bool_)
    for start, end in events:
        is_quiet &= (bins.last < start) | (bins.first > end)
    reach = np.fmax(-bins.low[:, 3], bins.high[:, 3])[is_quiet & (bins.known[:, 3] > 0)]
    if bins.known[:, 2].any() or len(reach) < _FEWEST_QUIET:
        return bins
    total, known = bins.total.copy(), bins.known.copy()
    total[:, 2], known[:, 2] = np.quantile(reach, 0.99), 1
    return bins._replace(total=total, known=known)


def most_serious(weights: Floats, count: int) -> list[int]:
    return list(np.argsort(-weights, kind="stable")[:count].tolist())


class TracingStream(ExpectingStream):
    """After `finish`, `traced` holds the most serious events, or those `wanted`, by their number."""

    def __init__(self, model: Model, wanted: Collection[int] | None = None, keeps: bool = False) -> None:
        super().__init__(model, keeps)
        self.traced: dict[int, Traced] = {}
        self._wanted = wanted
        self._recent: deque[_Rows] = deque()
        self._rows = self._binned = 0
        self._new_events: list[Records] = []
        self._waiting = self._events[:0]  # closed, but the rows after them have yet to come
        self._binners: dict[int, Binner] = {}

    def push_part(self, first: int, count: int) -> int:
        closed, self._rows = len(self.closed), self.rows_taken
        stop = super().push_part(first, count)
        self._new_events += self.closed[closed:]
        rows = self.stepper.rows[first:stop]
        is_counted = (rows["step"] != LATE) & ~np.isnan(rows["time"])  # as events count rows
        rows = rows[is_counted]
        places = np.where(rows["time"] == NO_CLOCK, self._rows + np.arange(len(rows)), rows["time"])
        self._recent.append(_Rows(self._rows, places, traced_values(self.values[first:stop][is_counted])))
        self._rows += len(rows)
        return stop

    def push(self, count: int) -> None:
        super().push(count)
        self._catch_up(is_over=False)

    def finish(self) -> dict[int, Traced]:
        self._new_events.append(self.open_events())
        self._catch_up(is_over=True)
        return self.traced

    def _catch_up(self, is_over: bool) -> None:
        events, self._new_events = np.concatenate([self._waiting, *self._new_events]), []
        events = events[events["kind"] != LOST]
        weights = priority(events, self.model.card.limit)
        if self._wanted is None:
            held = [traced.priority for traced in self.traced.values()]
            best = np.array(most_serious(np.r_[held, weights], MOST_TRACED), np.int64)
            self.traced = {number: traced for k, (number, traced) in enumerate(self.traced.items()) if k in best}
            kept = np.sort(best[best >= len(held)]) - len(held)
        else:
            kept = np.flatnonzero(np.isin(events["number"], list(self._wanted)))
        events, weights = events[kept], weights[kept]
        context = np.clip((events["last"] - events["first"]) // 2, *_CONTEXT)
        spans = {int(e["number"]): (e["first"] - c, e["last"] + c + 1) for e, c in zip(events, context, strict=True)}
        for event in () if is_over else self.open_events(pending=True):
            spans[int(event["number"])] = event["first"] - _CONTEXT[1], self._rows
        self._binners = {number: self._binner_for(number, *span) for number, span in spans.items()}
        is_whole = is_over | (events["last"] + context < self._rows)
        for event, weight, rows in zip(events[is_whole], weights[is_whole], context[is_whole], strict=True):
            self.traced[int(event["number"])] = Traced(weight, self._shown(event, rows))
        self._waiting, self._binned = events[~is_whole], self._rows
        while len(self._recent) > 1 and self._recent[1].start <= self._rows - _CONTEXT[1]:
            self._recent.popleft()

    def _binner_for(self, number: int, start: int, stop: int) -> Binner:
        if binner := self._binners.get(number):
            start = self._binned
        else:
            binner = Binner(4 * len(self.model.causes), _HELD_BINS)
        for rows in self._recent:
            part = slice(max(start - rows.start, 0), max(stop - rows.start, 0))
            binner.add(rows.places[part], rows.values[part])
        return binner

    def _shown(self, event: Records, context: int) -> dict[int, Bins]:
        bins, count = self._binners.pop(int(event["number"])).bins(), len(self.model.causes)
        start, end, period = event["first"], event["last"], 1.0
        if event["start"] != NO_CLOCK:
            start, end = event["start"], event["end"]
            period = self.model.card.job.log.period or abs(end - start) / max(event["last"] - event["first"], 1)
        if period:
            bins = bins.where(
                (bins.last >= min(start, end) - context * period) & (bins.first <= max(start, end) + context * period)
            )
        causes = [int(cause) for cause in (event["blame"], *event["also"]) if cause >= 0][:MOST_PANELS]
        if (plant := self.model.card.job.plant) and causes and min(causes) >= len(self.model.card.job.log.signals):
            # A parameter is not logged, so show the reading that gave it away.
            outputs = len(plant.inputs) + np.arange(len(plant.outputs))
            during = bins.mean[(bins.last >= start) & (bins.first <= end)]
            gaps = abs(np.nansum(during[:, outputs] - during[:, count + outputs], axis=0))
            noise = [output.noise.spread for output in plant.outputs.values()]
            causes = [*causes[: MOST_PANELS - 1], int(outputs[np.argmax(gaps / noise)])]
        if not len(bins.first):  # it ended before a state's last row
            return {}
        return {cause: bins.columns([cause + k * count for k in range(4)]).at_most(_SHOWN_BINS) for cause in causes}
