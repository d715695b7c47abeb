"""Judge rows, and word their verdicts or their events as JSON lines."""

import json
import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats, Ints, Records
from faultbound.base.outputs import PathLike
from faultbound.io.stamps import times_of
from faultbound.io.table import Table
from faultbound.io.time_columns import EPOCH_RANGE
from faultbound.io.timeline import HOUR
from faultbound.live.episodes import Episodes
from faultbound.live.tally import Tally
from faultbound.preprocess.steps import LATE, NO_CLOCK, REPEATED, block_rows
from faultbound.runtime.acceptances import accept_standing
from faultbound.runtime.events import LOST
from faultbound.runtime.frames import events_frame, rows_frame
from faultbound.runtime.intake import Intake, Row
from faultbound.runtime.stream import Acceptance, Stream
from faultbound.runtime.verdicts import BLAME, FAULT, NO_DATA, STATUS
from faultbound.storage.model import Model

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ZONE = re.compile(r"\d:\d\d.*(Z|UTC|[+-]\d\d(:?\d\d)?)\s*$")
# Late rows that are kept, to be judged after all if the clock turns out to have been set back.
_MOST_STRANGERS = 256


class Judge:
    """Writes one verdict for each row. `period` is the model's, or a guess where it has none.

    `heard_at` is when a row was last judged, and `fed_at` when one last counted against `no-data`.
    """

    def __init__(self, model: Model, tally: Tally, period: float) -> None:
        self.model, self.tally = model, tally
        self.stream = Stream(model, block_rows(model.card.job.log))
        self.heard_at = self.fed_at = time.monotonic()
        self._intake, self._episodes = Intake(self.stream, period), Episodes(self.stream, period)
        self._kind: pl.DataType | None = None
        self._latest: Row | None = None
        self._strangers: list[Row] = []
        self._resumed_at = np.nan
        self._accepted: list[Acceptance] = []  # and not yet told
        self._to_note: list[str] = []

    def save(self, path: PathLike, **notes: Any) -> None:
        rows = [row.stored() for row in ([self._latest, *self._strangers] if self._latest else [])]
        self._intake.save(path, rows=rows, started=self._episodes.started, silence=self._episodes.silence, **notes)

    def restore(self, path: PathLike) -> dict[str, Any]:
        notes = self._intake.restore(path)
        if self.stream.latest_time != NO_CLOCK:
            self._resumed_at = self.stream.latest_time
            is_dated = self.stream.latest_time >= EPOCH_RANGE[0]
            self._kind = pl.Datetime("us", self.model.card.job.log.zone and "UTC") if is_dated else pl.Float64()
        self._episodes.resume(notes["started"], notes.get("silence", []))
        self._accepted = self._intake.accepted
        if rows := [Row(*fields) for fields in notes.get("rows", [])]:
            self._latest, self._strangers, self._kind = rows[0], rows[1:], _time_kind(rows[0])
        return notes

    def judge(self, rows: list[Row]) -> str:
        rows = self._intake.resampled(rows, self.tally.skip) if self._intake.resamples else rows
        if not self.tally.judged and any(row.seconds == self._resumed_at for row in rows):
            # A feed that is replayed after a restart must not add a row to the open event.
            sent, rows = len(rows), [row for row in rows if row.seconds != self._resumed_at]
            self.tally.skip("repeated", "It was the last row before the restart.", sent - len(rows))
        parts, first, cells = [], 0, np.array([row.cells for row in rows])
        trail = self._intake.trail
        for index, row in enumerate(rows):
            run = int(trail.strangers[0])
            if self._intake.admit(row.seconds, cells[index]):
                parts += [self._blocks(rows[first:index], cells[first:index]), self._set_back(row, run)]
                first = index
            elif trail.strangers[0]:
                self._strangers = [*self._strangers[-min(run, _MOST_STRANGERS) :] * bool(run), row]
        return "".join([*parts, self._blocks(rows[first:], cells[first:])])

    def accept(self, name: str | None) -> list[str]:
        """`news` tells of it."""
        self._accepted = accept_standing(self.stream, name)
        return [acceptance.signal for acceptance in self._accepted]

    def news(self) -> str:
        """What has happened to the events without a row, as when a signal is accepted."""
        accepted, self._accepted = self._accepted, []
        if accepted:
            self.tally.tell(f"Accepted {', '.join(acceptance.signal for acceptance in accepted)}.")
        return self._acceptances(accepted) + self._announce(self._episodes.changes(self.stream.latest_time))

    def _acceptances(self, accepted: list[Acceptance]) -> str:
        """Every line is a verdict, so the next one tells."""
        self._to_note += [acceptance.signal for acceptance in accepted]
        return ""

    def silence(self, is_new: bool) -> str:
        """What to say while no row comes."""
        lost = {"lost": self._names(self._episodes.silent_event(np.nan))} if self._episodes.silence else {}
        return _noted(_lines(self._no_data()), {0: lost})

    def lose_feed(self) -> str:
        """No row has come for longer than is usual."""
        return self._announce(self._episodes.fall_silent())

    def last_word(self) -> str:
        """What a broker is to say for the watch if it dies."""
        return _lines(self._no_data().with_columns(time=None))

    def _set_back(self, row: Row, run: int) -> str:
        """Judge the late rows that led up to this one."""
        rows = self._strangers[-run:]
        self.tally.tell(f"The feed's clock was set back. Carrying on from {[*rows, row][0].stamp}.")
        self.tally.withdraw("late", len(rows))
        self.stream.start_afresh()
        self._strangers = []
        return self._blocks(rows, np.array([row.cells for row in rows]))

    def _no_data(self) -> pl.DataFrame:
        """A verdict for now: by the feed's clock as it would have run on, or else in UTC."""
        verdict = np.full((1, self.stream.verdicts.shape[1]), np.nan)
        verdict[0, [STATUS, BLAME, FAULT]] = NO_DATA, -1, -1
        if kind := self._kind:
            now = self.stream.latest_time + round(time.monotonic() - self.heard_at, 3)
        else:
            now, kind = round(time.time(), 3), pl.Datetime("us", "UTC")
        return self._verdicts(verdict, times_of(np.array([now]), kind))

    def _blocks(self, rows: list[Row], cells: Floats) -> str:
        stepper, lines = self.stream.stepper, []
        for start in range(0, len(rows), size := len(self.stream.verdicts)):
            block = rows[start : start + size]
            stepper.cells[: len(block)] = cells[start : start + size]
            stepper.rows["time"][: len(block)] = [row.seconds for row in block]
            stepper.mark_running(len(block))
            self._latest, self._kind = block[-1], _time_kind(block[-1])
            lines.append(self._push(block))
        return "".join(lines)

    def _push(self, rows: list[Row]) -> str:
        stream = self.stream
        first_row, before = stream.rows_taken, stream.latest_time
        stream.push(len(rows))
        judged, missed = self._count(rows, before)
        changes = list(self._episodes.changes(rows[judged[0]].seconds if len(judged) else before))
        self._announce(changes)
        if not len(judged):
            return ""
        self.fed_at = self.heard_at
        notes: dict[int, dict[str, Any]] = {int(k): {"missed": int(missed[k])} for k in np.flatnonzero(missed)}
        if self._to_note:
            notes.setdefault(0, {})["accepted"], self._to_note = ", ".join(self._to_note), []
        numbers = first_row + np.cumsum(stream.stepper.rows["step"][: len(rows)] != LATE)[judged] - 1
        ended = [event for what, event in changes if what == "end"]
        events = np.concatenate([*ended, stream.open_events()]) if ended or self._episodes.started else None
        for event in () if events is None else events[events["kind"] == LOST][:, None]:
            names = self._names(event)
            for k in np.flatnonzero((numbers >= event["first"]) & (numbers <= event["last"])).tolist():
                note = notes.setdefault(k, {})
                note["lost"] = f"{note['lost']}, {names}" if "lost" in note else names
        times = times_of(stream.stepper.rows["time"][judged], self._kind) if self._kind else None
        return _noted(_lines(self._verdicts(stream.verdicts[judged], times, first_row)), notes)

    def _count(self, rows: list[Row], before: float) -> tuple[Ints, Floats]:
        """The rows of a block that were judged, and how many never came before each."""
        taken = self.stream.stepper.rows[: len(rows)]
        if len(late := np.flatnonzero(taken["step"] == LATE)):
            self.tally.skip("late", f"The row at {rows[late[0]].stamp} is older than the one before it.", len(late))
        if len(twins := np.flatnonzero(taken["step"] == REPEATED)):
            self.tally.skip("repeated", f"The row at {rows[twins[0]].stamp} came twice.", len(twins))
        judged = np.flatnonzero((taken["step"] != LATE) & (taken["step"] != REPEATED))
        self.tally.judged += len(judged)
        self.heard_at = time.monotonic() if len(judged) else self.heard_at
        with np.errstate(invalid="ignore"):
            elapsed = np.diff(taken["time"][judged], prepend=before)
        periods = (elapsed + HOUR * (elapsed < 0)) / (self.model.card.job.log.period or np.nan)
        missed = np.where((periods > 1.5) & np.isfinite(periods), np.rint(periods) - 1, 0)
        if len(gaps := np.flatnonzero(missed)):
            self.tally.miss(int(missed.sum()), len(gaps), rows[judged[gaps[-1]]].stamp)
        return judged, missed

    def _announce(self, changes: Iterable[tuple[str, Records]]) -> str:
        for what, event in changes:
            if event["kind"][0] == LOST:
                self.tally.tell(f"{'Lost' if what == 'start' else 'No longer lost'}: {self._names(event)}.")
        return ""

    def _names(self, event: Records) -> str:
        return ", ".join(filter(None, events_frame(self.model, event, None).select("blame", "also").row(0)))

    def _verdicts(self, verdicts: Floats, times: pl.Series | None, first_row: int = 0) -> pl.DataFrame:
        table = Table(pl.DataFrame(), "") if times is None else Table(times.to_frame("time"), "", "time")
        return rows_frame(self.model, table, verdicts, first_row)


class EventJudge(Judge):
    """Writes the start and end of each event, and of each spell without data."""

    _is_blind = False

    def last_word(self) -> str:
        return _lines(pl.DataFrame({"event": "no-data", "time": None}))

    def _acceptances(self, accepted: list[Acceptance]) -> str:
        when = times_of(np.array([self.stream.latest_time]), self._kind) if self._kind else None
        fields = ({"signal": a.signal, "expected": a.expected, "actual": a.actual} for a in accepted)
        return "".join(_lines(pl.DataFrame({"event": "accept", "time": when, **own})) for own in fields)

    def silence(self, is_new: bool) -> str:
        self._is_blind = True
        return _lines(self._no_data().select(pl.lit("no-data").alias("event"), "time")) if is_new else ""

    def _push(self, rows: list[Row]) -> str:
        """Row by row, so that a start shows the event as it stood then, however the rows were bunched."""
        stream, lines, before = self.stream, [], self.stream.latest_time
        for index, row in enumerate(rows):
            stream.push_part(index, index + 1)
            if self._episodes.has_changes:
                lines.append(self._announce(self._episodes.changes(row.seconds)))
        judged, _ = self._count(rows, before)
        if len(seen := judged[stream.verdicts[judged, STATUS] != NO_DATA]):
            if self._is_blind:
                when = times_of(stream.stepper.rows["time"][seen[:1]], self._kind) if self._kind else None
                lines.insert(0, _lines(pl.DataFrame({"event": "data", "time": when})))
            self.fed_at, self._is_blind = self.heard_at, False
        return "".join(lines)

    def _announce(self, changes: Iterable[tuple[str, Records]]) -> str:
        lines = ""
        for what, event in changes:
            head = pl.lit(what).alias("event"), pl.lit(int(event["number"][0])).alias("id")
            frame = events_frame(self.model, event, self._kind).select(*head, pl.all())
            lines += _lines(frame.with_columns(end=None) if what == "start" else frame)
        return lines


def _time_kind(row: Row) -> pl.DataType | None:
    """As in the rows file: elapsed seconds, dates without a zone, or dates in UTC."""
    if (stamp := row.stamp) is None:
        return None
    is_seconds = row.seconds < EPOCH_RANGE[0] and not _DATE.search(str(stamp))
    has_zone = stamp.tzinfo is UTC if isinstance(stamp, datetime) else _ZONE.search(str(stamp))
    return pl.Float64() if is_seconds else pl.Datetime("us", "UTC" if has_zone else None)


def _lines(frame: pl.DataFrame) -> str:
    stamps = [
        frame[name].dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + "%:z" * bool(kind.time_zone))
        for name, kind in frame.schema.items()
        if isinstance(kind, pl.Datetime)
    ]
    return (frame.with_columns(stamps) if stamps else frame).write_ndjson()


def _noted(lines: str, notes: dict[int, dict[str, Any]]) -> str:
    """Add fields to some of the lines."""
    if not any(notes.values()):
        return lines
    parts = lines.split("\n")
    for index, note in notes.items():
        parts[index] = f"{parts[index][:-1]},{json.dumps(note, ensure_ascii=False, separators=(',', ':'))[1:]}"
    return "\n".join(parts)
