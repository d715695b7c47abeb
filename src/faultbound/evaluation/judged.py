"""The verdicts and events of some logs, as arrays and as frames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from faultbound.base.arrays import Flags, Floats, Texts
from faultbound.evaluation.batches import Batches
from faultbound.runtime.expected import ExpectingStream, expected_frame
from faultbound.runtime.frames import as_pandas, events_frame, rows_frame, time_kind
from faultbound.runtime.run import Run, check_same_clock, status_counts, stray_counts, stray_notes, summary
from faultbound.runtime.verdicts import ALARM, BLAME, FAULT, SCORE, STATUS, STATUSES
from faultbound.storage.model import Model
from faultbound.trend.outlook import Outlook, Trend


@dataclass(frozen=True, repr=False, eq=False)
class Judged:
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
        frame = self._joined([rows_frame(self.model, run.table, run.verdicts, run.first_row) for run in self.runs])
        return frame if self.pandas_index is None else as_pandas(frame, self.pandas_index)

    @cached_property
    def events(self) -> Any:
        """One row for each incident: pandas for a pandas input, else Polars."""
        frame = self._joined([events_frame(self.model, run.events, time_kind(run.table)) for run in self.runs])
        return frame if self.pandas_index is None else as_pandas(frame)

    @cached_property
    def expected(self) -> Any:
        """What each signal should have read, as a frame like the log's. Some methods can tell only in alarm."""
        frame = pl.concat([expected_frame(self.model, self.values_of(run)) for run in self.runs])
        return frame if self.pandas_index is None else as_pandas(frame, self.pandas_index)

    @cached_property
    def batches(self) -> Any:
        """For a model that was fitted with `batch`: one row for each, with its `status` and `blame`."""
        frame = self.by_batch().frame()
        return frame if self.pandas_index is None else as_pandas(frame)

    def by_batch(self, faulty: Sequence[Flags] | None = None) -> Batches:
        batches = Batches(self.model)
        for k, run in enumerate(self.runs):
            batches.add_rows(run.table, run.verdicts, faulty[k] if faulty else None)
            batches.end_log()
        return batches

    def values_of(self, run: Run) -> Floats:
        """(rows, 3, causes) the actual values, the expected ones and their bands. The log is judged again for them."""
        stream = run.resumed(ExpectingStream(self.model))
        stream.run(run.table)
        return stream.expected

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
