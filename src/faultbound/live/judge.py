"""Judge rows, and word their verdicts or their events as JSON lines."""

import re
import time
from datetime import UTC, datetime

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats, Ints, Records
from faultbound.base.outputs import PathLike
from faultbound.io.stamps import times_of
from faultbound.io.table import Table
from faultbound.io.time_columns import EPOCH_RANGE
from faultbound.live.tally import Tally
from faultbound.preprocess.steps import LATE, NO_CLOCK, REPEATED, block_rows
from faultbound.runtime.frames import events_frame, rows_frame
from faultbound.runtime.intake import Intake, Row
from faultbound.runtime.stream import Stream
from faultbound.runtime.verdicts import BLAME, FAULT, NO_DATA, STATUS
from faultbound.storage.model import Model

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ZONE = re.compile(r"\d:\d\d.*(Z|UTC|[+-]\d\d(:?\d\d)?)\s*$")


class Judge:
    """Writes one verdict for each row. `period` is the model's, or a guess where it has none."""

    def __init__(self, model: Model, tally: Tally, period: float) -> None:
        self.model, self.tally = model, tally
        self.stream = Stream(model, block_rows(model.card.job.log))
        self.heard_at = time.monotonic()
        self._intake = Intake(self.stream, period)
        self._latest: Row | None = None
        self._resumed_at = np.nan

    def save(self, path: PathLike) -> None:
        self._intake.save(path)

    def restore(self, path: PathLike) -> None:
        self._intake.restore(path)
        if self.stream.latest_time != NO_CLOCK:
            self._resumed_at = self.stream.latest_time

    def judge(self, rows: list[Row]) -> str:
        rows = self._intake.resampled(rows, self.tally.skip) if self._intake.resamples else rows
        if not self.tally.judged and any(row.seconds == self._resumed_at for row in rows):
            # A feed that is replayed after a restart must not add a row to the open event.
            sent, rows = len(rows), [row for row in rows if row.seconds != self._resumed_at]
            self.tally.skip("repeated", "It was the last row before the restart.", sent - len(rows))
        parts, first = [], 0
        for index, (row, cells) in enumerate(zip(rows, np.array([row.cells for row in rows]), strict=True)):
            is_refuted = self._intake.admit(row.seconds, cells)
            if is_refuted or index - first == len(self.stream.verdicts):
                parts.append(self._block(rows[first:index]))
                first = index
            if is_refuted:
                self.tally.tell(f"The feed's clock was set back. Carrying on from {row.stamp}.")
                self.stream.start_afresh()
        return "".join([*parts, self._block(rows[first:])])

    def silence(self, is_new: bool) -> str:
        """What to say while no row comes."""
        return _lines(self._no_data())

    def last_word(self) -> str:
        """What a broker is to say for the watch if it dies."""
        return _lines(self._no_data().with_columns(time=None))

    def _no_data(self) -> pl.DataFrame:
        """A verdict for now: by the feed's clock as it would have run on, or else in UTC."""
        verdict = np.full((1, self.stream.verdicts.shape[1]), np.nan)
        verdict[0, [STATUS, BLAME, FAULT]] = NO_DATA, -1, -1
        if kind := self._time_kind():
            now = self.stream.latest_time + round(time.monotonic() - self.heard_at, 3)
        else:
            now, kind = round(time.time(), 3), pl.Datetime("us", "UTC")
        return self._verdicts(verdict, times_of(np.array([now]), kind))

    def _block(self, rows: list[Row]) -> str:
        if not rows:
            return ""
        stepper, count = self.stream.stepper, len(rows)
        stepper.cells[:count] = [row.cells for row in rows]
        stepper.rows["time"][:count] = [row.seconds for row in rows]
        stepper.mark_running(count)
        self._latest = rows[-1]
        return self._push(rows)

    def _push(self, rows: list[Row]) -> str:
        first_row = self.stream.rows_taken
        self.stream.push(len(rows))
        self.stream.closed.clear()
        judged = self._count(rows)
        if not len(judged):
            return ""
        self.heard_at, kind = time.monotonic(), self._time_kind()
        times = times_of(self.stream.stepper.rows["time"][judged], kind) if kind else None
        return _lines(self._verdicts(self.stream.verdicts[judged], times, first_row))

    def _count(self, rows: list[Row]) -> Ints:
        """The rows of a block that were judged."""
        steps = self.stream.stepper.rows["step"][: len(rows)]
        if len(late := np.flatnonzero(steps == LATE)):
            self.tally.skip("late", f"The row at {rows[late[0]].stamp} is older than the one before it.", len(late))
        if len(twins := np.flatnonzero(steps == REPEATED)):
            self.tally.skip("repeated", f"The row at {rows[twins[0]].stamp} came twice.", len(twins))
        judged = np.flatnonzero((steps != LATE) & (steps != REPEATED))
        self.tally.judged += len(judged)
        return judged

    def _verdicts(self, verdicts: Floats, times: pl.Series | None, first_row: int = 0) -> pl.DataFrame:
        table = Table(pl.DataFrame(), "") if times is None else Table(times.to_frame("time"), "", "time")
        return rows_frame(self.model, table, verdicts, first_row)

    def _time_kind(self) -> pl.DataType | None:
        """As in the rows file: elapsed seconds, dates without a zone, or dates in UTC."""
        if self._latest is None or (stamp := self._latest.stamp) is None:
            return None
        is_seconds = self._latest.seconds < EPOCH_RANGE[0] and not _DATE.search(str(stamp))
        has_zone = stamp.tzinfo is UTC if isinstance(stamp, datetime) else _ZONE.search(str(stamp))
        return pl.Float64() if is_seconds else pl.Datetime("us", "UTC" if has_zone else None)


class EventJudge(Judge):
    """Writes the start and end of each event, and of each spell without data."""

    _is_blind = False

    def last_word(self) -> str:
        return _lines(pl.DataFrame({"event": "no-data", "time": None}))

    def silence(self, is_new: bool) -> str:
        self._is_blind = True
        return _lines(self._no_data().select(pl.lit("no-data").alias("event"), "time")) if is_new else ""

    def _push(self, rows: list[Row]) -> str:
        """Row by row, so that a start shows the event as it stood then, however the rows were bunched."""
        stream, lines = self.stream, []
        started = set(stream.open_events()["number"].tolist())
        clock = stream.state.verdicts.events.clock[0]
        for index in range(len(rows)):
            stream.push_part(index, index + 1)
            if stream.closed or clock["busy"]:
                for event in np.concatenate([stream.take_events(), stream.open_events()])[:, None]:
                    if (number := int(event["number"][0])) not in started:
                        started.add(number)
                        lines.append(self._event("start", event))
                    if not event["open"][0]:
                        lines.append(self._event("end", event))
        judged = self._count(rows)
        if len(seen := judged[stream.verdicts[judged, STATUS] != NO_DATA]):
            if self._is_blind:
                when = times_of(stream.stepper.rows["time"][seen[:1]], kind) if (kind := self._time_kind()) else None
                lines.insert(0, _lines(pl.DataFrame({"event": "data", "time": when})))
            self.heard_at, self._is_blind = time.monotonic(), False
        return "".join(lines)

    def _event(self, what: str, events: Records) -> str:
        frame = events_frame(self.model, events, self._time_kind()).select(pl.lit(what).alias("event"), pl.all())
        return _lines(frame.with_columns(end=None) if what == "start" else frame)


def _lines(frame: pl.DataFrame) -> str:
    stamps = [
        frame[name].dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + "%:z" * bool(kind.time_zone))
        for name, kind in frame.schema.items()
        if isinstance(kind, pl.Datetime)
    ]
    return (frame.with_columns(stamps) if stamps else frame).write_ndjson()
