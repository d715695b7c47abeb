"""What `detect` returns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from faultbound.alarms.verdicts import ALARM, BLAME, FAULT, SCORE, STATUS, STATUSES
from faultbound.base.arrays import Flags, Floats, Ints, Records, Texts
from faultbound.base.errors import InputError, listed
from faultbound.base.signatures import checked
from faultbound.base.writing import PathLike
from faultbound.detector.frames import as_pandas, events_frame, rows_frame, time_kind
from faultbound.detector.model import Model
from faultbound.detector.outlook import Outlook, Trend
from faultbound.detector.stream import Stream
from faultbound.logs.cells import stray_words
from faultbound.logs.schema import Schema
from faultbound.logs.stamps import seconds_of
from faultbound.logs.steps import block_rows
from faultbound.logs.table import Table
from faultbound.logs.timeline import time_order
from faultbound.report.pages import check_report, fragment, write_page


class Run(NamedTuple):
    """One log, judged from a fresh start."""

    table: Table
    verdicts: Floats
    events: Records

    @property
    def order(self) -> Ints:
        """The rows from earliest to latest. An event's `first` and `last` are places in this order."""
        table = self.table
        order = None if table.time is None else time_order(seconds_of(table.frame[table.time]))
        return np.arange(len(self.verdicts)) if order is None else order


def judge_table(model: Model, table: Table) -> Run:
    stream = Stream(model, block_rows(model.card.job.log))
    verdicts = stream.run(table)
    return Run(table, verdicts, np.concatenate([stream.take_events(), stream.open_event()]))


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Arrays with one entry for each input row, in the input's order, and the same as frames."""

    model: Model
    runs: Sequence[Run]
    pandas_index: Any = None

    @cached_property
    def score(self) -> Floats:
        """Higher is worse. NaN where the row was not judged."""
        return self._column(SCORE)

    @cached_property
    def limit(self) -> Floats:
        return np.full(len(self), self.model.card.limit)

    @cached_property
    def alarm(self) -> Flags:
        return np.asarray(self._column(STATUS) == ALARM)

    @cached_property
    def status(self) -> Texts:
        return self._named(STATUS, STATUSES)

    @cached_property
    def blame(self) -> Texts:
        """The signal or parameter most to blame for an alarm, else ""."""
        return self._named(BLAME, self.model.causes)

    @cached_property
    def fault(self) -> Texts:
        """The name that a labelled fit gives to an alarm, else ""."""
        return self._named(FAULT, self.model.method.faults)

    @cached_property
    def rows(self) -> Any:
        """The verdicts as a frame: pandas for a pandas input, else Polars."""
        frame = self._joined([rows_frame(self.model, run.table, run.verdicts) for run in self.runs])
        return frame if self.pandas_index is None else as_pandas(frame, self.pandas_index)

    @cached_property
    def events(self) -> Any:
        """One row for each incident: pandas for a pandas input, else Polars."""
        frame = self._joined([events_frame(self.model, run.events, time_kind(run.table)) for run in self.runs])
        return frame if self.pandas_index is None else as_pandas(frame)

    @property
    def trend(self) -> Trend:
        """Whether health is declining, and when the score will cross the limit."""
        return self.outlook.trend

    @cached_property
    def recurring(self) -> Any:
        """One row for each fault that keeps coming back: pandas for a pandas input, else Polars."""
        return self.outlook.recurring if self.pandas_index is None else as_pandas(self.outlook.recurring)

    @cached_property
    def outlook(self) -> Outlook:
        """The trend and the recurring faults, which its `sentences()` put in words."""
        check_same_clock([run.table for run in self.runs])
        outlook = Outlook(self.model)
        for run in self.runs:
            outlook.add_rows(run.table, run.verdicts)
            outlook.end_log(run.events)
        return outlook

    @property
    def notes(self) -> list[str]:
        """What was found in reading the logs."""
        tables, schema = [run.table for run in self.runs], self.model.card.job.log
        strays = (note for table in tables for note in stray_notes(table.source, stray_counts(schema, table)))
        return list(dict.fromkeys([*(note for table in tables for note in table.notes), *strays]))

    @checked
    def report(self, path: PathLike) -> Path:
        """Write one HTML page on what happened, which needs no network."""
        from faultbound.detector.reporting.detection import result_page

        check_report(path, [run.table.source for run in self.runs])
        return write_page(result_page(self), path)

    def plot(self, event: int | None = None, *, figure: Any = None) -> Any:
        """A Matplotlib figure of the timeline, or of the blamed signals in one event.

        Args:
            event: A row of `events`, from 0.
            figure: An empty figure to draw in, such as one of pyplot's.
        """
        from faultbound.detector.reporting.detection import result_pictures
        from faultbound.report.figures import figure_of

        return figure_of(result_pictures(self, event), figure)

    def _repr_html_(self) -> str:
        from faultbound.detector.reporting.detection import result_face

        return fragment(result_face(self))

    def __len__(self) -> int:
        return sum(len(run.verdicts) for run in self.runs)

    def __repr__(self) -> str:
        return f"<Result: {summary(status_counts(self._column(STATUS)), sum(len(run.events) for run in self.runs))}>"

    def _column(self, index: int) -> Floats:
        return np.concatenate([run.verdicts[:, index] for run in self.runs])

    def _named(self, index: int, names: Iterable[str]) -> Texts:
        return np.array([*names, ""])[self._column(index).astype(np.int64)]

    def _joined(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        """Several runs get a column `log` that says which one each row comes from."""
        if len(frames) == 1:
            return frames[0]
        check_same_clock([run.table for run in self.runs])
        named = (frame.with_columns(log=pl.lit(run.table.source)) for frame, run in zip(frames, self.runs, strict=True))
        return pl.concat(named, how="vertical_relaxed")


def check_same_clock(tables: Sequence[Table]) -> None:
    """Logs can share a table of results only if their times are of one kind."""

    def clock(table: Table) -> str:
        kind = time_kind(table)
        if isinstance(kind, pl.Datetime):
            return f"dates in {kind.time_zone}" if kind.time_zone else "dates without a time zone"
        return "no time column" if kind is None else "elapsed seconds"

    for table in tables[1:]:
        if clock(table) != clock(tables[0]):
            raise InputError(
                f"{tables[0].source} has {clock(tables[0])}, but {table.source} has {clock(table)}. "
                "Detect them one at a time."
            )


def stray_counts(schema: Schema, table: Table) -> Counter[str]:
    columns = zip(schema.named(table).columns(schema.names), schema.columns, strict=True)
    return +Counter({signal.name: int(stray_words(cells, signal.codes).sum()) for cells, signal in columns})


def stray_notes(source: str, strays: Counter[str]) -> list[str]:
    counts = listed(f"{name} ({count:,})" for name, count in strays.most_common())
    return [f"{source}: text cells, taken as missing, in {counts}."] if strays else []


def status_counts(statuses: Floats) -> Counter[str]:
    return +Counter(dict(zip(STATUSES, np.bincount(statuses.astype(np.int64)).tolist(), strict=False)))


def summary(counts: Counter[str], events: int) -> str:
    statuses = ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if counts[status])
    return f"{events:,} event{'s' * (events != 1)} in {counts.total():,} rows ({statuses or 'none'})"
