"""Judge files piece by piece and write the results as they come, so that no file need fit in memory."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats, Ints, Records
from faultbound.base.outputs import PathLike, whole_file
from faultbound.base.threads import behind
from faultbound.detector.detector import Detector
from faultbound.evaluation.batches import Batches
from faultbound.io.csv_output import write_csv
from faultbound.io.files.streams import scratch_file
from faultbound.io.period_lists import Periods
from faultbound.io.pieces import Spool, read_pieces
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Reading, Table
from faultbound.io.timeline import StepCounts, check_same_period
from faultbound.preprocess.periods import Selection
from faultbound.preprocess.steps import block_rows
from faultbound.report.detection_page import detection_page
from faultbound.report.digest import Digest
from faultbound.report.health import Health, health_of
from faultbound.report.html import write_page
from faultbound.report.traces import TracingStream
from faultbound.runtime.bookmark import Bookmark, bookmarked
from faultbound.runtime.expected import ExpectingStream, expected_frame
from faultbound.runtime.frames import events_frame, rows_frame, time_kind
from faultbound.runtime.run import check_same_clock, status_counts, stray_counts, stray_notes
from faultbound.runtime.stream import Stream
from faultbound.runtime.verdicts import STATUS
from faultbound.storage.model import Model
from faultbound.trend.outlook import Outlook

# Verdicts that wait to be put back in the file's order are kept in bins of this many rows.
_BIN_ROWS = 2**18
_POSITION = "\0position"


class Scan(NamedTuple):
    statuses: Counter[str]
    events: pl.DataFrame
    notes: list[str]
    outlook: Outlook
    still_open: int
    batches: Batches
    health: Health | None = None  # only with a report


class _RowsFile:
    """Writes verdicts in the order of the log's own rows, whatever the order in which they were judged."""

    def __init__(self, file: BinaryIO, files: ExitStack) -> None:
        self._file, self._files, self._has_header = file, files, False
        self._waiting: Spool | None = None

    def add(self, rows: pl.DataFrame, positions: Ints | None) -> None:
        if positions is None:
            write_csv(rows.with_columns(pl.col("alarm").cast(pl.Int8)), self._file, header=not self._has_header)
            self._has_header = True
            return
        self._waiting = self._waiting or Spool(self._files.enter_context(scratch_file()))
        self._waiting.scatter(rows.with_columns(pl.Series(_POSITION, positions)), positions // _BIN_ROWS)

    def end_log(self) -> None:
        for rows in self._waiting.bins() if self._waiting else ():
            self.add(rows.sort(_POSITION).drop(_POSITION), None)
        self._waiting = None


class Outputs(NamedTuple):
    """Where to write. With `expected`, the rows file also gets each signal's expected value."""

    rows: PathLike | None = None
    events: PathLike | None = None
    report: PathLike | None = None
    state: PathLike | None = None
    expected: bool = False


def scan(
    detector: Detector,
    logs: Sequence[PathLike],
    reading: Reading,
    to: Outputs,
    exclude: Periods = None,
    between: Periods = None,
    asset: str | None = None,
) -> Scan:
    """The caller has checked the outputs. The state is written last. An `asset` of a fleet gets a shorter report."""
    scanner = _Scanner(detector.model, to, Selection(exclude, between))
    with ExitStack() as last, ExitStack() as files:
        bookmark = last.enter_context(bookmarked(scanner.stream, to.state)) if to.state else None
        rows_file, events_file = (path and files.enter_context(whole_file(path)) for path in (to.rows, to.events))
        rows = _RowsFile(rows_file, files) if rows_file else None
        for number, log in enumerate(logs, 1):
            source = [pl.lit(str(log)).alias("log")] if len(logs) > 1 else []
            scanner.judge(read_pieces(log, reading, detector.model.card.job.log.names), bookmark, rows, source)
            scanner.end_log(source, goes_on=bool(bookmark) and number < len(logs))
        notes = [*scanner.notes, *scanner.selection.notes(), *(bookmark.finish() if bookmark else ())]
        found = Scan(
            scanner.statuses,
            pl.concat(scanner.frames, how="vertical_relaxed"),
            list(dict.fromkeys(notes)),
            scanner.outlook,
            scanner.still_open,
            scanner.batches,
        )
        if events_file:
            write_csv(found.events, events_file)
        if (digest := scanner.digest) and to.report:
            write_page(detection_page(digest, found.outlook, found.notes, asset), to.report, force=True)
            levels = bookmark.kept.setdefault("levels", {}) if bookmark else {}
            found = found._replace(health=health_of(digest, found.outlook, levels))
    return found


class _Scanner:
    """Call `judge` and then `end_log` for each log."""

    def __init__(self, model: Model, to: Outputs, selection: Selection) -> None:
        self.model, self.selection, self._to = model, selection, to
        self.outlook, self.digest = Outlook(model), Digest(model) if to.report else None
        self.statuses: Counter[str] = Counter()
        self.notes: dict[str, None] = {}
        self.frames: list[pl.DataFrame] = []
        self.still_open, self.batches = 0, Batches(model)
        self._heads: list[Table] = []
        self._events: list[Records] = []

    @cached_property
    def stream(self) -> Stream:
        model, to, schema = self.model, self._to, self.model.card.job.log
        if to.report or to.expected:
            stream: Stream = TracingStream(model, keeps=to.expected) if to.report else ExpectingStream(model)
        else:
            stream = Stream(model, block_rows(schema))
        # The period is checked for the whole log. One piece of it may well be slower.
        stream.stepper.schema = schema.model_copy(update={"period": None})
        return stream

    def judge(
        self, pieces: Iterable[Table], bookmark: Bookmark | None, rows: _RowsFile | None, source: list[pl.Expr]
    ) -> None:
        model, stream, schema = self.model, self.stream, self.model.card.job.log
        steps, strays = StepCounts(), Counter[str]()

        def record(piece: Table, verdicts: Floats, first_row: int, expected: Floats | None) -> None:
            if rows:
                frame = rows_frame(model, piece, verdicts, first_row)
                if expected is not None:
                    frame = frame.hstack(expected_frame(model, expected).rename("expected_{}".format))
                rows.add(frame.with_columns(source), piece.positions)
            self.outlook.add_rows(piece, verdicts)
            self.batches.add_rows(piece, verdicts)
            if self.digest:
                self.digest.add_rows(piece, verdicts, first_row=first_row)
            self.statuses += status_counts(verdicts[:, STATUS])
            strays.update(stray_counts(schema, piece))
            self.notes |= dict.fromkeys(piece.notes)

        with behind() as start:
            for piece in pieces:
                piece = piece.where(pl.Series(self.selection.to_judge(piece)))
                self._heads = [*self._heads[:1], replace(piece, frame=piece.frame.clear())]
                if piece.time:
                    steps.add(seconds_of(piece.frame[piece.time]))
                if bookmark:
                    piece = piece.where(pl.Series(bookmark.unseen(piece)))
                first_row, verdicts = stream.rows_taken, stream.run(piece)
                check_same_clock(self._heads)
                expected = stream.expected if self._to.expected and isinstance(stream, ExpectingStream) else None
                start(partial(record, piece, verdicts, first_row, expected))
        check_same_period(steps.period(), schema.period, piece.source)
        self.notes |= dict.fromkeys(stray_notes(piece.source, strays))
        if bookmark:
            bookmark.end_log(piece.source)
        if rows:
            rows.end_log()

    def end_log(self, source: list[pl.Expr], goes_on: bool) -> None:
        """A stream that `goes_on` takes the next log as more of this one."""
        self._events.append(self.stream.all_events(with_open=not goes_on))
        self.frames.append(events_frame(self.model, self._events[-1], time_kind(self._heads[-1])).with_columns(source))
        if goes_on:
            return
        events, self._events = np.concatenate(self._events), []
        self.still_open += int(events["open"].sum())
        self.outlook.end_log(events)
        self.batches.end_log()
        if self.digest and isinstance(self.stream, TracingStream):
            self.digest.end_log(events, self.stream.finish())
        del self.stream
