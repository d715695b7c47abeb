"""One log as it was judged, and what is counted in it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faultbound.base.arrays import Floats, Ints, Records
from faultbound.base.errors import InputError, listed
from faultbound.base.records import arrays_in
from faultbound.io.cells import stray_words
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Table
from faultbound.io.timeline import time_order
from faultbound.preprocess.schema import Schema
from faultbound.preprocess.steps import block_rows
from faultbound.runtime.frames import time_kind
from faultbound.runtime.stream import Stream
from faultbound.runtime.verdicts import STATUSES
from faultbound.storage.model import Model

S = TypeVar("S", bound=Stream)


def memory_of(stream: Stream) -> dict[str, NDArray[Any]]:
    return {name: array.copy() for name, array in arrays_in(stream.state).items()}


def recall(stream: Stream, memory: Mapping[str, NDArray[Any]]) -> None:
    for name, array in arrays_in(stream.state).items():
        array[...] = memory[name]


class Run(NamedTuple):
    """One log, judged from a fresh start, or else from the memory in `start`."""

    table: Table
    verdicts: Floats
    events: Records
    start: Mapping[str, NDArray[Any]] | None = None
    first_row: int = 0  # the rows that a state had taken before, which an event's `first` and `last` count too

    def resumed(self, stream: S) -> S:
        """A new stream, as this run's was before its first row."""
        if self.start:
            recall(stream, self.start)
        return stream

    @property
    def order(self) -> Ints:
        """The rows from earliest to latest. An event's `first` and `last` are places in this order."""
        table = self.table
        order = None if table.time is None else time_order(seconds_of(table.frame[table.time]))
        return np.arange(len(self.verdicts)) if order is None else order


def judge_table(model: Model, table: Table) -> Run:
    stream = Stream(model, block_rows(model.card.job.log))
    verdicts = stream.run(table)
    return Run(table, verdicts, stream.all_events())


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
