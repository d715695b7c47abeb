"""Files that follow one another, judged as one log by way of a state file.

Rows that the state has passed are left out. The state before the last run is kept beside it, so that the same run
can be made again and gives the same outputs.
"""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.base.errors import InputError, listed
from faultbound.base.outputs import STATE, PathLike, check_outputs, may_replace, whole_file
from faultbound.io.stamps import seconds_of, times_of
from faultbound.io.table import Table
from faultbound.io.timeline import is_clock_change, time_order
from faultbound.preprocess.steps import NO_CLOCK, block_rows
from faultbound.runtime.frames import time_kind
from faultbound.runtime.intake import Intake
from faultbound.runtime.lock import locked
from faultbound.runtime.run import Run, check_same_clock, memory_of, recall
from faultbound.runtime.stream import Stream
from faultbound.runtime.trail import worth_marking
from faultbound.storage.model import Model

# A log without times is known again by so many of its first rows.
_OPENING_ROWS = 32
_WITHOUT = "To judge it by itself, leave out the state."


@contextmanager
def bookmarked(stream: Stream, path: PathLike) -> Iterator["Bookmark"]:
    """The state is locked throughout, and written only if all within succeeds."""
    check_outputs([(path, STATE)])
    with locked(path):
        yield (bookmark := Bookmark(stream, Path(path)))
        bookmark.save()


def judge_onward(model: Model, tables: Sequence[Table], state: PathLike) -> tuple[list[Run], list[Flags]]:
    """A run for each table, and which of its rows that holds. An event belongs to the last run that it reaches."""
    check_same_clock(tables)
    stream, runs, kept = Stream(model, block_rows(model.card.job.log)), list[Run](), []
    with bookmarked(stream, state) as bookmark:
        for table in tables:
            kept.append(bookmark.unseen(table))
            new = table if kept[-1].all() else replace(table.where(pl.Series(kept[-1])), part=0)
            start, first_row, verdicts = memory_of(stream), stream.rows_taken, stream.run(new)
            bookmark.end_log(table.source)
            runs.append(Run(new, verdicts, stream.all_events(len(kept) == len(tables)), start, first_row))
        runs[-1] = runs[-1]._replace(table=runs[-1].table.noting(*bookmark.finish()))
    return runs, kept


class Bookmark:
    """Judge the `unseen` rows of each piece, and call `end_log` after each log and `finish` after the last.

    `kept` holds notes that go into the state, as they came from it.
    """

    def __init__(self, stream: Stream, path: Path) -> None:
        self._stream, self._path, self._before = stream, path, path.with_name(f"{path.name}.before")
        self._fresh, self._notes = memory_of(stream), list[str]()
        self._opening: int | None = None
        self._is_repeat, self._old, self._new, self._judged, self._last_old = False, 0, 0, 0, -np.inf
        self._last_run: dict[str, Any] = self._restore(path if path.exists() else None).get("run", {})
        self._stood = self._position

    @property
    def _position(self) -> float:
        return self._stream.rows_taken if self._stream.latest_time == NO_CLOCK else self._stream.latest_time

    def _restore(self, path: Path | None) -> dict[str, Any]:
        recall(self._stream, self._fresh)
        self._stream.closed.clear()
        self._intake = Intake(self._stream)
        notes = self._intake.restore(path) if path else {}
        self.kept = {name: notes[name] for name in ("unsent", "levels") if name in notes}
        self._began = self._stream.latest_time
        return notes

    def unseen(self, table: Table) -> Flags:
        """Which rows of a piece the stream has yet to take."""
        kept = np.ones(table.frame.height, np.bool_)
        if not len(kept):
            return kept
        seconds = np.full(len(kept), NO_CLOCK) if table.time is None else seconds_of(table.frame[table.time])
        order = None if table.time is None else time_order(seconds)
        order = np.arange(len(kept)) if order is None else order[np.isfinite(seconds[order])]
        self._kind = time_kind(table)
        if self._opening is None:
            self._open(table, seconds, order)
        if table.time is not None and len(order) and not self._new:
            count = self._passed(table, seconds, order)
            kept[order[:count]], self._old = False, self._old + count
            self._last_old = seconds[order[count - 1]] if count else self._last_old
            order = order[count:]
        self._new += len(order)
        if table.time is not None and len(order):
            places = worth_marking(self._intake.trail.marks[-1][0], len(order))
            rows = order[places]
            self._intake.trail.extend(places.tolist(), seconds[rows].tolist(), self._checksums(table, rows))
        return kept

    def _open(self, table: Table, seconds: Floats, order: Ints) -> None:
        stream, rows = self._stream, order[: _OPENING_ROWS if table.time is None else 1]
        if stream.rows_taken and (stream.latest_time == NO_CLOCK) != (table.time is None):
            ours, theirs = ("no times", "some") if table.time is None else ("times", "none")
            raise InputError(f"{table.source} has {ours}, but the rows in {self._path} had {theirs}. {_WITHOUT}")
        self._opening = zlib.crc32(np.r_[seconds[rows], self._checksums(table, rows)].tobytes())
        if self._opening != self._last_run.get("opening"):
            return
        if self._last_run.get("before") in ("", _digest(self._before)):
            self._is_repeat = True
            self._restore(self._before if self._last_run["before"] else None)
            self._notes.append(f"{table.source} begins as the last log did, so it was judged again from that start.")
        elif table.time is None:
            raise InputError(f"{table.source} begins as the last log did, which {self._path} has taken. {_WITHOUT}")

    def _passed(self, table: Table, seconds: Floats, order: Ints) -> int:
        """How many of the earliest rows the stream is past."""
        latest, times = self._stream.latest_time, seconds[order]
        if not (count := int(np.argmax(np.r_[times > latest, True]))):
            return 0
        marks = {time: checksum for _, time, checksum in self._intake.trail.marks if checksum}
        rows = order[:count][np.isin(times[:count], list(marks))]
        if not any(map(int.__eq__, self._checksums(table, rows), map(marks.get, seconds[rows].tolist()))):
            if is_clock_change(latest, times[0], self._stream.model.card.job.log.period or np.nan):
                return 0
            if len(rows) and not isinstance(self._kind, pl.Datetime):
                raise InputError(
                    f"{table.source} has other values at times that {self._path} has passed. Logs that share a state "
                    f"need one clock that runs on. {_WITHOUT}"
                )
        return count

    def _checksums(self, table: Table, rows: Ints) -> list[int]:
        part = Table(table.frame[rows], table.source, table.time, table.named)
        return [zlib.crc32(cells.data) for cells in np.column_stack(self._stream.model.card.job.log.numbers(part))]

    def end_log(self, source: str) -> None:
        if self._old and not self._new and self._last_old > self._began:
            raise InputError(f"{source} lies before the log that was given ahead of it. Give the logs in time order.")
        if self._old:
            self._notes.append(
                f"{source}: left out {self._old:,} rows up to {self._moment(self._last_old)}, as already judged."
            )
        self._source, self._judged, self._old, self._new = source, self._judged + self._new, 0, 0

    def finish(self) -> list[str]:
        """What the user should know. Logs with nothing new are refused, before they replace the last outputs."""
        if self._opening is not None and (not self._judged or (self._is_repeat and self._position < self._stood)):
            where = self._moment(self._stood) if self._kind else f"row {self._stood:,}"
            raise InputError(f"{self._source} has no new rows: {self._path} has judged up to {where}. {_WITHOUT}")
        taken = [acceptance.signal for acceptance in self._intake.accepted]
        return self._notes + [f"Accepted {listed(taken)}, as was asked."] * bool(taken)

    def _moment(self, seconds: float) -> str:
        return str(times_of(np.array([seconds]), self._kind or pl.Float64())[0])

    def save(self) -> None:
        if not self._judged:
            return
        before = self._last_run.get("before") if self._is_repeat else ""
        if not self._is_repeat and self._path.exists():
            before = None
            if may_replace(self._before, STATE):
                with whole_file(self._before) as file:
                    file.write(self._path.read_bytes())
                before = _digest(self._before)
        self._intake.forget_latest()
        self._intake.save(self._path, run={"opening": self._opening, "before": before}, **self.kept)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "absent"
