"""What a log's verdicts say as a whole: the trend of its scores, and the faults that keep coming back."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TypeAlias

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats, Records
from faultbound.base.durations import seconds_in, spoken
from faultbound.io.stamps import seconds_of, times_of
from faultbound.io.table import Table
from faultbound.preprocess.steps import NO_CLOCK
from faultbound.runtime.events import EVENT, alarms_among
from faultbound.runtime.frames import events_frame, time_kind
from faultbound.runtime.verdicts import DETAILS, DRIFTING, SCORE, STATUS
from faultbound.storage.model import Model
from faultbound.trend.forecast import COVERAGE, LEAST_RISE, State, first_forecast
from faultbound.trend.levels import FEWEST_SCORES, ScoreSample, peaks_of
from faultbound.trend.recurrence import Watch, recurring_faults

# A date-time, elapsed seconds or a row's number, as the log has.
Moment: TypeAlias = datetime | float | int

# A day before the end of the year 9999, which is as far as Python's date-times go.
_LAST_DATE = 253402214400.0
_MOST_SENTENCES = 10
_STATES = {
    "steady": "no significant decline",
    "over-limit": "the score, or its drift, has already reached the limit",
    "unknown": f"too few judged rows to tell. It takes {FEWEST_SCORES}, since the last fault or repair",
}


@dataclass(frozen=True, eq=False)
class Trend:
    """Whether health is declining, and if so from when most rows will be in alarm or drifting.

    `crossing` is that moment, with a 90% interval from `earliest` to `latest`. `remaining` is the wait for it
    from the last judged row, in seconds, or in rows for a log without times. All four are None unless `state`
    is "declining". `levels` holds the `time` and the median `score` of each block that was weighed, or
    the peaks of its drift if the forecast is of those.
    """

    state: State
    levels: pl.DataFrame = field(repr=False)
    crossing: Moment | None = None
    earliest: Moment | None = None
    latest: Moment | None = None
    remaining: float | None = None
    timed: bool = field(default=True, repr=False)

    @property
    def declining(self) -> bool:
        return self.state == "declining"

    def __str__(self) -> str:
        if self.remaining is None:
            return f"Trend: {_STATES[self.state]}."
        crossing, earliest, latest = map(self._written, (self.crossing, self.earliest, self.latest))
        return (
            f"Trend: health is declining. It should cross the limit in {_span(self.remaining, self.timed)}, "
            f"at {crossing} ({COVERAGE:.0%} interval: {earliest} to {latest})."
        )

    def _written(self, moment: Moment | None) -> str:
        if isinstance(moment, datetime):
            return f"{moment:%Y-%m-%d %H:%M}" + f":{moment:%S}" * ((self.remaining or 0) < seconds_in("h"))
        if not self.timed:
            return f"row {moment:,}"
        return f"{moment:,.{0 if (self.remaining or 0) >= 10 else 3}f} s"


class Outlook:
    """Call `add_rows` for each piece of a log, then `end_log`. It keeps a bounded sample of the scores.

    Dated logs are joined in time. Others each start their own clock, so the trend is that of the last one.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._clock: pl.DataType | None = None
        self._columns = [SCORE, *(DETAILS + model.method.details.index(name) for name in model.method.trended)]
        self._log, self._joined = ScoreSample(len(self._columns)), ScoreSample(len(self._columns))
        self._events: list[Records] = [np.empty(0, EVENT)]
        self._offsets: list[int] = [0]  # of each array of events: the rows of the logs before it
        self._rows, self._judged = 0, 0.0

    def add_rows(self, table: Table, verdicts: Floats) -> None:
        self._clock = time_kind(table)
        seconds = np.full(len(verdicts), NO_CLOCK) if table.time is None else seconds_of(table.frame[table.time])
        scores = verdicts[:, self._columns]
        # A drifting row has crossed, whatever its score.
        scores[verdicts[:, STATUS] == DRIFTING, 0] = np.nextafter(self._model.card.limit, np.inf)
        self._log.add(seconds, scores)

    def end_log(self, events: Records) -> None:
        self._events.append(alarms_among(events))
        self._offsets.append(self._rows)
        self._rows += self._log.rows
        self._judged += self._log.judged
        if not isinstance(self._clock, pl.Datetime):
            self._joined = ScoreSample(len(self._columns))
        self._joined.merge(self._log)
        self._log = ScoreSample(len(self._columns))

    @cached_property
    def trend(self) -> Trend:
        entries, limit = self._joined.entries, self._model.card.limit
        if self._model.method.trended == ("drift",):  # the status stays from the first peak that passes the limit
            entries["scores"][:, 1] = peaks_of(entries["time"], entries["scores"][:, 1], limit)
        # Equations explain a healthy plant's cycles, so there any rise counts.
        least_rise = 0.0 if self._model.card.promise.basis == "equations" else LEAST_RISE
        state, blocks, crossing = first_forecast(entries["time"], entries["scores"], limit, least_rise)
        times, medians = (blocks.times, blocks.medians) if blocks else (np.empty(0), np.empty(0))
        levels = pl.DataFrame({"time": self._moments(times), "score": medians})
        if crossing is None:
            return Trend(state, levels)
        earliest, likeliest, latest = self._moments(crossing)
        remaining = float(crossing[1] - entries["time"][-1])
        return Trend(state, levels, likeliest, earliest, latest, remaining, self._clock is not None)

    @cached_property
    def recurring(self) -> pl.DataFrame:
        """One row for each recurring fault, the most frequent first."""
        card, events = self._model.card, np.concatenate(self._events)
        through, offsets = events.copy(), np.repeat(self._offsets, list(map(len, self._events)))
        through["first"] += offsets
        through["last"] += offsets
        scores = self._joined.entries["scores"][:, 0]
        healthy = scores[scores <= card.limit]
        typical = float(np.median(healthy)) if len(healthy) else 0.0
        watch = Watch(card.promise, card.delays, card.limit, typical, self._judged)
        faults = sorted(recurring_faults(through, watch), key=len, reverse=True)

        dated, timed = isinstance(self._clock, pl.Datetime), self._clock is not None
        # Logs that each start their own clock are laid end to end.
        starts = events["start"] if timed else events["first"]
        starts = starts + offsets * (0.0 if dated else (card.job.log.period or 1.0) if timed else 1.0)
        faults = [members[np.argsort(starts[members], kind="stable")] for members in faults]
        spanning = events[[members[0] for members in faults]]
        for whole, members in zip(spanning, faults, strict=True):
            whole["last"], whole["end"] = events["last"][members[-1]], events["end"][members[-1]]
            whole["peak"] = events["peak"][members].max()
        every = np.array([np.ptp(starts[members]) / (len(members) - 1) for members in faults])
        rows = [np.sum(events["last"][members] - events["first"][members] + 1) for members in faults]
        return events_frame(self._model, spanning, self._clock).select(
            "blame",
            "kind",
            pl.Series("count", list(map(len, faults)), pl.Int64),
            pl.Series("every", every),
            pl.Series("per_day", [seconds_in("day") / gap if timed and gap else None for gap in every], pl.Float64),
            "start",
            "end",
            pl.Series("rows", rows, pl.Int64),
            "peak_score",
        )

    def sentences(self) -> list[str]:
        return [str(self.trend), *self.recurrences()]

    def recurrences(self) -> list[str]:
        lines = []
        for fault in self.recurring.head(_MOST_SENTENCES).iter_rows(named=True):
            cause = (fault["blame"] or "no clear cause") + " frozen" * (fault["kind"] == "frozen")
            every = _span(fault["every"], self._clock is not None)
            lines.append(f"Recurring fault: {cause}, {fault['count']:,} short events, about one every {every}.")
        if (more := self.recurring.height - _MOST_SENTENCES) > 0:
            lines.append(f"... and {more:,} more recurring faults")
        return lines

    def _moments(self, times: Floats) -> pl.Series:
        if isinstance(self._clock, pl.Datetime):
            return times_of(np.minimum(times, _LAST_DATE), self._clock)
        return pl.Series(np.rint(times).astype(np.int64) if self._clock is None else times)


def _span(length: float, timed: bool) -> str:
    return spoken(length) if timed else f"{length:,.0f} rows"
