"""All that a report needs of some logs, gathered piece by piece in bounded memory."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath

import numpy as np
import polars as pl

from faultbound.base.arrays import Flags, Floats, Ints, Records
from faultbound.charts.bins import Binner, Bins
from faultbound.charts.words import GAP, Clock, counted
from faultbound.evaluation.batches import Batches
from faultbound.evaluation.sensitivity import stated_sensitivity
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Table
from faultbound.io.timeline import StepCounts
from faultbound.report.traces import MOST_TRACED, Traced, TracingStream, most_serious, priority, seriousness
from faultbound.runtime.events import EVENT, LOST
from faultbound.runtime.frames import time_kind
from faultbound.runtime.run import Run, check_same_clock, status_counts
from faultbound.runtime.verdicts import OK, SCORE, STATUS, STATUSES
from faultbound.scoring.method import Sensitivity
from faultbound.storage.model import Model

_SHOWN_STATUSES = [status for status in range(len(STATUSES)) if status != OK]
LANES = (*(STATUSES[status] for status in _SHOWN_STATUSES), "labelled faulty", "no rows")
# About one for each pixel of a laptop's page.
_BINS = 1500
# Logs that each start their own clock need a timeline each. Those with the most alarms get one.
MOST_TIMELINES = 8


@dataclass
class Log:
    name: str
    binner: Binner | None
    rows: int = 0
    alarms: int = 0
    start: float = np.inf
    end: float = -np.inf
    events: Records = field(default_factory=lambda: np.empty(0, EVENT))


class Digest:
    """Call `add_rows` for each piece of a log, then `end_log`. Dated logs share one timeline."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.logs: list[Log] = []
        self.statuses: Counter[str] = Counter()
        self.missing: Counter[str] = Counter()
        self.traced: dict[tuple[int, int], Traced] = {}
        self.batches = Batches(model)
        self._kind: pl.DataType | None = None
        self._log: Log | None = None
        self._steps, self._lost = StepCounts(), 0.0

    def add_rows(self, table: Table, verdicts: Floats, faulty: Flags | None = None, first_row: int = 0) -> None:
        """`first_row` is the number of the piece's first row."""
        self._kind = time_kind(table)
        self.batches.add_rows(table, verdicts, faulty)
        if self._log is None:
            shared = self.logs[0].binner if self.logs and isinstance(self._kind, pl.Datetime) else None
            self._log = Log(table.source, shared or Binner(1 + len(LANES), _BINS))
        log, status = self._log, verdicts[:, STATUS]
        places = first_row + np.arange(len(status), dtype=np.float64)
        if table.time:
            places = seconds_of(table.frame[table.time])
            self._steps.add(places)
        truth = np.zeros(len(status)) if faulty is None else faulty
        values = np.column_stack(
            [verdicts[:, SCORE], *(status == shown for shown in _SHOWN_STATUSES), truth, 0 * truth]
        )
        if not (np.diff(places) >= 0).all() or not np.isfinite(places).all():
            order = np.argsort(places, kind="stable")
            order = order[np.isfinite(places[order])]
            places, values = places[order], values[order]
        if log.binner and len(places):
            if period := table.time and (self.model.card.job.log.period or self._steps.period()):
                steps = np.diff(places, prepend=places[0] if log.end == -np.inf else log.end)
                values[:, -1] = after_gap = steps > GAP * period
                if not self.model.card.job.log.batch:  # between batches there is nothing to monitor
                    self._lost += float(np.sum(steps[after_gap] - period))
            log.binner.add(places, values)
            log.start, log.end = min(log.start, places[0]), max(log.end, places[-1])
        counts = status_counts(status)
        self.statuses += counts
        log.rows, log.alarms = log.rows + len(status), log.alarms + counts["alarm"]
        if counts["degraded"] or counts["no-data"] or counts["alarm"] or counts["drifting"]:
            schema = self.model.card.job.log
            for signal, cells in zip(schema.logged, schema.numbers(table), strict=False):
                self.missing[signal.name] += int(np.isnan(cells).sum())

    def end_log(self, events: Records, traced: Mapping[int, Traced] | None = None) -> None:
        assert self._log is not None
        self._log.events = events
        self.batches.end_log()
        self.traced |= {(len(self.logs), number): each for number, each in (traced or {}).items()}
        ranked = sorted(self.traced.items(), key=lambda item: (-item[1].priority, item[0]))
        self.traced = dict(ranked[:MOST_TRACED])
        self.logs.append(self._log)
        self._log = None
        if not isinstance(self._kind, pl.Datetime):
            for log in sorted((log for log in self.logs if log.binner), key=lambda log: -log.alarms)[MOST_TIMELINES:]:
                log.binner = None

    @cached_property
    def clock(self) -> Clock:
        if self._kind is None:
            return Clock("rows")
        period = self.model.card.job.log.period or self._steps.period() or 1.0
        return (
            Clock("dates", period, self._kind.time_zone)
            if isinstance(self._kind, pl.Datetime)
            else Clock("seconds", period)
        )

    @property
    def lost(self) -> float:
        """The time for which the logs have no rows, within them and between them."""
        spans = sorted((log.start, log.end) for log in self.logs if log.start <= log.end)
        if self.clock.kind != "dates" or not spans or self.model.card.job.log.batch:
            return self._lost
        starts, ends = np.transpose(spans)
        steps = starts[1:] - np.maximum.accumulate(ends)[:-1]
        return self._lost + float(np.sum(steps[steps > GAP * self.clock.period] - self.clock.period))

    @cached_property
    def events(self) -> Records:
        """In the order of `Result.events`. A report numbers them from 1."""
        return np.concatenate([log.events for log in self.logs])

    @cached_property
    def owners(self) -> Ints:
        """The log that each event is in."""
        return np.repeat(np.arange(len(self.logs)), [len(log.events) for log in self.logs])

    @cached_property
    def spans(self) -> Floats:
        """Each event's first and last place."""
        ends = ("first", "last") if self.clock.kind == "rows" else ("start", "end")
        return np.sort(np.column_stack([self.events[end] for end in ends]).astype(np.float64))

    @property
    def incidents(self) -> Flags:
        """Lost signals are no incidents of the plant, but time that was not monitored."""
        return np.asarray(self.events["kind"] != LOST)

    def ranked(self, count: int) -> list[int]:
        return most_serious(seriousness(self.events, self.model.card.limit), count)

    def lasting(self, cause: int, bins: Bins) -> float:
        """The smallest lasting gap that alarms. A method that gives a band knows it at once; others would search."""
        return float(self._sensitivity.smallest[cause]) if bins.known[:, 2].any() and self._sensitivity else np.nan

    @cached_property
    def _sensitivity(self) -> Sensitivity | None:
        return stated_sensitivity(self.model)

    def pictured(self) -> list[int]:
        """The events that deserve a picture, the first of them most."""
        weights = priority(self.events, self.model.card.limit)
        return [index for index in most_serious(weights, MOST_TRACED) if self.incidents[index]]

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The first and the last place of the rows."""
        return min(log.start for log in self.logs), max(log.end for log in self.logs)

    @cached_property
    def names(self) -> list[str]:
        """The logs without their folders, which a page that is passed around need not show, if they still differ."""
        names = [PurePath(log.name).name for log in self.logs]
        return names if len(set(names)) == len(names) else [log.name for log in self.logs]

    def subject(self) -> str:
        names = self.names[0] if len(self.logs) == 1 else counted(len(self.logs), "log")
        start, end = self.extent
        parts = [names, counted(self.statuses.total(), "row")]
        if start <= end and (self.clock.kind == "dates" or (self.clock.kind == "seconds" and len(self.logs) == 1)):
            parts.append(f"{self.clock.moment(start)} to {self.clock.moment(end)} {self.clock.zone or ''}".strip())
        return " · ".join(parts)


def digest_of(model: Model, runs: Sequence[Run], faulty: Sequence[Flags] | None = None) -> Digest:
    check_same_clock([run.table for run in runs])
    digest = Digest(model)
    for k, run in enumerate(runs):
        digest.add_rows(run.table, run.verdicts, faulty[k] if faulty else None, run.first_row)
        digest.end_log(run.events)
    return digest


def trace_events(digest: Digest, runs: Sequence[Run], events: Sequence[int]) -> None:
    """Verdicts do not keep the expected values, so the logs that hold these events are judged again."""
    for owner in {int(digest.owners[event]) for event in events}:
        numbers = [int(digest.events["number"][event]) for event in events if digest.owners[event] == owner]
        stream = runs[owner].resumed(TracingStream(digest.model, numbers))
        for _, count in stream.stepper.load(runs[owner].table):
            stream.push(count)
            if len(stream.traced) == len(numbers):
                break
        digest.traced |= {(owner, number): traced for number, traced in stream.finish().items()}
