"""Judge files piece by piece and write the results as they come, so that no file need fit in memory."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import polars as pl

from faultbound.base.arrays import Ints
from faultbound.base.outputs import PathLike, whole_file
from faultbound.detector.detector import Detector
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
from faultbound.report.html import write_page
from faultbound.report.traces import TracingStream
from faultbound.runtime.frames import events_frame, rows_frame, time_kind
from faultbound.runtime.run import check_same_clock, status_counts, stray_counts, stray_notes
from faultbound.runtime.stream import Stream
from faultbound.runtime.verdicts import STATUS
from faultbound.trend.outlook import Outlook

# Verdicts that wait to be put back in the file's order are kept in bins of this many rows.
_BIN_ROWS = 2**18
_POSITION = "\0position"


class Scan(NamedTuple):
    statuses: Counter[str]
    events: pl.DataFrame
    notes: list[str]
    outlook: Outlook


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


def scan(
    detector: Detector,
    logs: Sequence[PathLike],
    reading: Reading,
    rows_to: PathLike | None,
    events_to: PathLike | None,
    report_to: PathLike | None = None,
    exclude: Periods = None,
    between: Periods = None,
) -> Scan:
    """The caller has checked the outputs."""
    model, schema = detector.model, detector.model.card.job.log
    statuses: Counter[str] = Counter()
    notes: dict[str, None] = {}
    heads: list[Table] = []
    events, outlook = [], Outlook(model)
    digest = Digest(model) if report_to else None
    selection = Selection(exclude, between)
    with ExitStack() as files:
        rows_file, events_file = (path and files.enter_context(whole_file(path)) for path in (rows_to, events_to))
        rows = _RowsFile(rows_file, files) if rows_file else None
        for log in logs:
            stream = TracingStream(model) if digest else Stream(model, block_rows(schema))
            done, steps, strays = 0, StepCounts(), Counter[str]()
            # The period is checked below for the whole log. One piece of it may well be slower.
            stream.stepper.schema = schema.model_copy(update={"period": None})
            source = [pl.lit(str(log)).alias("log")] if len(logs) > 1 else []
            for piece in read_pieces(log, reading, schema.names):
                piece = piece.where(pl.Series(selection.to_judge(piece)))
                heads = [*heads[:1], replace(piece, frame=piece.frame.clear())]
                verdicts = stream.run(piece)
                check_same_clock(heads)
                if piece.time:
                    steps.add(seconds_of(piece.frame[piece.time]))
                if rows:
                    rows.add(rows_frame(model, piece, verdicts, done).with_columns(source), piece.positions)
                outlook.add_rows(piece, verdicts)
                if digest:
                    digest.add_rows(piece, verdicts)
                statuses += status_counts(verdicts[:, STATUS])
                strays += stray_counts(schema, piece)
                notes |= dict.fromkeys(piece.notes)
                done += len(verdicts)
            check_same_period(steps.period(), schema.period, piece.source)
            notes |= dict.fromkeys(stray_notes(piece.source, strays))
            if rows:
                rows.end_log()
            found = stream.all_events()
            outlook.end_log(found)
            if digest and isinstance(stream, TracingStream):
                digest.end_log(found, stream.finish())
            events.append(events_frame(model, found, time_kind(heads[-1])).with_columns(source))
        notes |= dict.fromkeys(selection.notes())
        table = pl.concat(events, how="vertical_relaxed")
        if events_file:
            write_csv(table, events_file)
        if digest and report_to:
            write_page(detection_page(digest, outlook, list(notes)), report_to, force=True)
    return Scan(statuses, table, list(notes), outlook)
