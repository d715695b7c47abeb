"""Live rows on their way into a stream, for `Monitor.update` and `watch` alike.

A file is resampled, sorted and checked for its period as a whole. Here the same is done as its rows arrive.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats
from faultbound.base.durations import seconds_in
from faultbound.base.errors import InputError, listed, suggestion
from faultbound.base.outputs import PathLike
from faultbound.io.resampler import Aligner
from faultbound.io.stamps import is_time_name
from faultbound.io.table import folded, match_names
from faultbound.io.timeline import PERIOD_TOLERANCE, check_period, forward_steps
from faultbound.preprocess.schema import Schema
from faultbound.preprocess.steps import NO_CLOCK
from faultbound.runtime.acceptances import accept_standing, standing_of
from faultbound.runtime.state import read_state, write_state
from faultbound.runtime.stream import Acceptance, Stream
from faultbound.runtime.trail import ROWS_TO_FOLLOW, Trail


class Row(NamedTuple):
    cells: Sequence[float]
    seconds: float  # or NO_CLOCK
    stamp: object  # the time as it was sent

    def stored(self) -> list[Any]:
        return [list(map(float, self.cells)), self.seconds, None if self.stamp is None else str(self.stamp)]


# A step back of about an hour is no straggler, and no value is held over this many periods. Both start anew.
_MOST_SECONDS_BACK, _MOST_PERIODS_AHEAD = 3000.0, 1000
# So many evenly spaced rows prove a feed's period. Of uneven ones it takes more, and their median decides.
_ROWS_FOR_PERIOD, _ROWS_FOR_UNEVEN_PERIOD = 20, 1000
# Stands in, for limits in periods, where a model has none.
USUAL_PERIOD = 60.0
_SOURCE = "The live feed"

Flaw: TypeAlias = Literal["malformed", "repeated", "late", "crowded"]


class Intake:
    """Pass each row through `resampled`, if the model `resamples`, and then through `admit`.

    `period` stands in where the model has none. `accepted` holds what a restored state had been asked to accept.
    """

    def __init__(self, stream: Stream, period: float | None = None) -> None:
        self.stream, schema = stream, stream.model.card.job.log
        self.resamples = seconds_in(schema.reading.resample) if schema.reading.resample else None
        self._period, self.trail = schema.period, Trail(schema.period or period or USUAL_PERIOD)
        self._first_times: list[float] = []
        self._late = 0
        self.accepted: list[Acceptance] = []
        self.forget_latest()

    def forget_latest(self) -> None:
        """No earlier row's values stand until the next one, as after rows that came from a file."""
        self._aligner, self._latest = Aligner(self.resamples, _SOURCE), Row((), NO_CLOCK, None)

    def admit(self, seconds: float, cells: Floats) -> bool:
        """Whether the clock was set back. If so, judge the earlier rows and `stream.start_afresh()`."""
        if len(self._first_times) < _ROWS_FOR_UNEVEN_PERIOD and seconds != NO_CLOCK:
            self._check_period(seconds)
        return seconds != NO_CLOCK and self.trail.is_set_back(seconds, zlib.crc32(cells.data))

    def _check_period(self, seconds: float) -> None:
        """A feed that is refused stays so until its period is right."""
        self._first_times.append(seconds)
        if len(self._first_times) in (_ROWS_FOR_PERIOD, _ROWS_FOR_UNEVEN_PERIOD):
            times = np.array(self._first_times)
            steps = forward_steps(times)
            if len(times) > _ROWS_FOR_PERIOD or (len(steps) and np.ptp(steps) <= 2 * PERIOD_TOLERANCE * steps.max()):
                del self._first_times[0]
                check_period(times, self._period, _SOURCE)
                self._first_times.insert(0, times[0])

    def resampled(self, rows: Sequence[Row], skip: Callable[[Flaw, str], None]) -> list[Row]:
        """The rows of the model's grid that are ready: those up to the time of the last row."""
        assert self.resamples
        ready: list[Row] = []
        stretch: list[Row] = []
        for row in rows:
            step = row.seconds - self._latest.seconds
            if not abs(row.seconds) < math.inf:
                skip("malformed", "It has no time, which the model needs for resampling.")
            elif -_MOST_SECONDS_BACK < step < 0 and (self._late < ROWS_TO_FOLLOW - 1 or -step <= self.resamples):
                self._late += 1
                skip("late", f"The row at {row.stamp} is older than the one before it.")
            elif step == 0 and np.array_equal(row.cells, self._latest.cells, equal_nan=True):
                skip("repeated", f"The row at {row.stamp} came twice.")
            else:
                if not 0 <= step <= _MOST_PERIODS_AHEAD * self.resamples:
                    ready += self._aligned(stretch)
                    stretch, self._aligner = [], Aligner(self.resamples, _SOURCE)
                stretch.append(row)
                self._latest, self._late = row, 0
        return ready + self._aligned(stretch)

    def _aligned(self, rows: list[Row]) -> list[Row]:
        if not rows:
            return []
        times = [row.seconds for row in rows]
        tags = {
            str(column): pl.DataFrame({"time": times, "value": values}).drop_nans()
            for column, values in enumerate(np.array([row.cells for row in rows]).T)
        }
        grid = self._aligner.aligned(tags, "time", is_last=False, is_whole=True).fill_null(math.nan)
        return [Row(cells, seconds, rows[-1].stamp) for seconds, *cells in grid.iter_rows()]

    def save(self, path: PathLike, **notes: Any) -> None:
        self.trail.thin()
        own = {"trail": self.trail.marks[1:], "strangers": self.trail.strangers, "latest": self._latest.stored()}
        write_state(self.stream, path, own | {"standing": standing_of(self.stream)} | notes)

    def restore(self, path: PathLike) -> dict[str, Any]:
        """Returns the notes that it was saved with."""
        notes, stream = read_state(self.stream, path), self.stream
        marks = notes.pop("trail", [(stream.rows_taken, stream.latest_time, 0)])  # format 1 has none
        self.trail.marks[1:] = map(tuple, marks)
        self.trail.strangers = notes.pop("strangers", self.trail.strangers)
        if self.resamples and (latest := Row(*notes.pop("latest", self._latest))).seconds != NO_CLOCK:
            self._aligner, self._latest = Aligner(self.resamples, _SOURCE), latest
            self._aligned([latest])  # its values stand until the next row
        notes.setdefault("started", stream.open_events()["number"].tolist())
        self.accepted = []
        for name in notes.pop("requests", []):
            with suppress(InputError):  # a model that was learned since may have retired the signal
                self.accepted += accept_standing(stream, name)
        return notes


NO_KEY = object()


class Keys(NamedTuple):
    columns: list[Any]  # one for each of the schema's columns: its own name where the row lacks it
    time: Any  # or NO_KEY
    clock: Any  # the time of day, where `time` holds only the date; or NO_KEY
    absent: list[str]
    strangers: list[str]  # keys that the history did not have

    def stamp_in(self, row: Any) -> Any:
        stamp = row.get(self.time)
        return stamp if stamp is None or self.clock is NO_KEY else f"{stamp} {row.get(self.clock)}"

    @property
    def complaint(self) -> str:
        hint = f" {suggestion(self.absent[0], self.strangers)}" if self.strangers else ""
        return f"has no {listed(self.absent)}.{hint}"


def find_keys(schema: Schema, keys: Iterable[Any]) -> Keys:
    present = {str(key): key for key in keys}
    found = match_names(schema.names, present)
    taken = set(found.values())
    others = [name for name in present if name not in taken]
    stamps = [name for name in others if schema.time and folded(name) == folded(schema.time)]
    stamps = stamps or sorted(filter(is_time_name, others), key=lambda name: folded(name) != "date")
    clock = schema.reading.clock or ("time" if stamps and folded(stamps[0]) == "date" else None)
    clocks = [name for name in others if clock and folded(name) == folded(clock) and [name] != stamps[:1]]
    known = {*stamps, *clocks, *schema.header}
    return Keys(
        [name if key is None else present[key] for name, key in found.items()],
        present[stamps[0]] if stamps and not schema.reading.batch_clock else NO_KEY,
        present[clocks[0]] if clocks else NO_KEY,
        [name for name, key in found.items() if key is None],
        [name for name in others if name not in known],
    )
