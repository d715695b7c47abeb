"""Judge files piece by piece and write the results as they come, so that no file need fit in memory."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from faultbound.alarms.verdicts import STATUS
from faultbound.base.writing import PathLike, whole_file
from faultbound.detector.detector import Detector
from faultbound.detector.frames import events_frame, rows_frame, time_kind
from faultbound.detector.result import check_same_clock, status_counts
from faultbound.detector.stream import Stream
from faultbound.logs.reading import read_pieces
from faultbound.logs.steps import block_rows
from faultbound.logs.table import Reading, Table
from faultbound.logs.writing import write_csv


class Scan(NamedTuple):
    statuses: Counter[str]
    events: pl.DataFrame
    notes: list[str]


def scan(
    detector: Detector, logs: Sequence[PathLike], reading: Reading, rows_to: PathLike | None, events_to: PathLike | None
) -> Scan:
    model, schema = detector.model, detector.model.card.job.log
    statuses: Counter[str] = Counter()
    notes: dict[str, None] = {}
    heads: list[Table] = []
    events = []
    with ExitStack() as files:
        rows_file, events_file = (path and files.enter_context(whole_file(path)) for path in (rows_to, events_to))
        for log in logs:
            stream, done = Stream(model, block_rows(schema)), 0
            source = [pl.lit(str(log)).alias("log")] if len(logs) > 1 else []
            for piece in read_pieces(log, reading, schema.names):
                heads = [*heads[:1], replace(piece, frame=piece.frame.clear())]
                verdicts = stream.run(piece)
                check_same_clock(heads)
                if rows_file:
                    rows = rows_frame(model, piece, verdicts, done).with_columns(pl.col("alarm").cast(pl.Int8), *source)
                    write_csv(rows, rows_file, header=len(heads) == 1)
                statuses += status_counts(verdicts[:, STATUS])
                notes |= dict.fromkeys(piece.notes)
                done += len(verdicts)
            found = np.concatenate([stream.take_events(), stream.open_event()])
            events.append(events_frame(model, found, time_kind(heads[-1])).with_columns(source))
        table = pl.concat(events, how="vertical_relaxed")
        if events_file:
            write_csv(table, events_file)
    return Scan(statuses, table, list(notes))
