"""Put tags that each have their own times into one table: at the times logged, or on a grid that looks back."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.io.files.streams import CELL_BYTES, check_growth
from faultbound.io.stamps import seconds_of, times_of
from faultbound.io.timeline import HOUR, may_repeat, net_rises

# A value is held for this many times the longest of its tag's last steps. After that the tag has gone silent.
_HOLD_FACTOR = 10
_LAST_STEPS = 20
_MICROS = 1_000_000


class Aligner:
    """Takes consecutive stretches of time. Each maps a tag to its records (`time`, `value`) in the file's order."""

    def __init__(self, period: float | None, source: str) -> None:
        self._step = None if period is None else max(round(period * _MICROS), 1)
        self._source = source
        self._changes: list[float] = []  # the hours that a clock change repeats
        self._recent: dict[str, pl.DataFrame] = {}
        self._next: int | None = None

    def aligned(
        self, tags: Mapping[str, pl.DataFrame], time: str, is_last: bool, is_whole: bool = False
    ) -> pl.DataFrame:
        """`is_whole` if no later stretch holds more records of the last time in this one."""
        kind = next(iter(tags.values()))["time"].dtype
        has_local_time = kind == pl.Datetime and not getattr(kind, "time_zone", None)
        ordered = {name: _in_order(records, has_local_time) for name, records in tags.items()}
        if (self._step or 0) <= HOUR * _MICROS:
            repeated = {hour for _, seconds, again in ordered.values() for hour in seconds[again] // HOUR * HOUR}
            self._changes += sorted(repeated)
        records = {name: self._steady(*parts) for name, parts in ordered.items()}
        stored = sum(len(frame) for frame in records.values()) * CELL_BYTES
        if self._step is None:
            micros, columns = self._at_logged_times(records, stored)
        else:
            micros, columns = self._on_grid(records, self._step, stored, is_last, is_whole)
        ends = np.array(self._changes) + HOUR * np.arange(1, len(self._changes) + 1)
        seconds = micros / _MICROS - HOUR * np.searchsorted(ends, micros / _MICROS, side="right")
        times = times_of(seconds, kind if kind == pl.Datetime else pl.Float64())
        return pl.DataFrame([times.alias(time + " (time)" * (time in tags)), *columns])

    def _steady(self, values: pl.Series, seconds: Floats, again: Flags) -> pl.DataFrame:
        """Records by `at`: microseconds on a clock that never goes back."""
        hours = np.searchsorted(np.array(self._changes) + HOUR, seconds, side="right") + again * bool(self._changes)
        at = np.round((seconds + HOUR * hours) * _MICROS).astype(np.int64)
        return pl.DataFrame({"at": at, "value": values}).sort("at", maintain_order=True)

    def _at_logged_times(self, tags: Mapping[str, pl.DataFrame], stored: int) -> tuple[Ints, list[pl.Series]]:
        """Two different values of a tag at one time take two rows, so none is lost."""
        numbered = {
            name: records.unique(maintain_order=True).with_columns(turn=pl.int_range(pl.len()).over("at"))
            if records["at"].is_duplicated().any()
            else records.with_columns(turn=pl.lit(0, pl.Int64))
            for name, records in tags.items()
        }
        rows = pl.concat(records.select("at", "turn") for records in numbered.values()).unique().sort("at", "turn")
        check_growth(len(rows) * len(tags) * CELL_BYTES, stored, self._source, "Align its tags with --resample.")
        at, columns = rows["at"].to_numpy(), []
        for name, records in numbered.items():
            taken = np.full(len(at), -1)
            taken[np.searchsorted(at, records["at"].to_numpy()) + records["turn"].to_numpy()] = np.arange(len(records))
            columns.append(_gathered(records["value"], taken).alias(name))
        return at, columns

    def _on_grid(
        self, tags: Mapping[str, pl.DataFrame], step: int, stored: int, is_last: bool, is_whole: bool
    ) -> tuple[Ints, list[pl.Series]]:
        """Each row has the last value of each tag at or before its time. Rows in which all are silent are a gap."""
        tags = {
            name: pl.concat([self._recent.get(name, records.clear()), records], how="vertical_relaxed")
            for name, records in tags.items()
        }
        self._recent = {name: records.tail(_LAST_STEPS + 1) for name, records in tags.items()}
        ends = [records["at"][end] for records in tags.values() if len(records) for end in (0, -1)]
        first = self._next if self._next is not None else -(-min(ends, default=0) // step)
        stop = max(first, -(-(max(ends) + is_whole) // step) + is_last) if ends else first
        self._next = stop if ends else None
        remedy = "Resample to a longer period, or mend a time that lies far from the others."
        check_growth((stop - first) * (len(tags) + 1) * CELL_BYTES, stored, self._source, remedy)
        grid = np.arange(first, stop, dtype=np.int64) * step
        alive, columns = np.zeros(len(grid), np.bool_), []
        for name, records in tags.items():
            at = records["at"].to_numpy()
            longest = records["at"].diff().rolling_max(_LAST_STEPS).cast(pl.Float64).fill_null(np.inf).to_numpy()
            until = np.append(at + _HOLD_FACTOR * np.maximum(longest, step), -np.inf)
            taken = np.searchsorted(at, grid, side="right") - 1
            taken[grid > until[taken]] = -1
            alive |= taken >= 0
            columns.append(_gathered(records["value"], taken).alias(name))
        return grid[alive], [column.filter(pl.Series(alive)) for column in columns]


def _in_order(records: pl.DataFrame, has_local_time: bool) -> tuple[pl.Series, Floats, Flags]:
    """A tag's values and seconds, oldest first, and which of them lie in the second pass through a repeated hour."""
    seconds = seconds_of(records["time"])
    kept = np.flatnonzero(np.isfinite(seconds))[:: -1 if net_rises(seconds) < 0 else 1]
    values, seconds = records["value"].gather(kept), seconds[kept]
    again, hours = np.zeros(len(seconds), np.bool_), seconds // HOUR
    backs = np.flatnonzero(np.diff(seconds) < 0) + 1
    # In a tag whose records are otherwise in order, a step back of most of an hour at night is a clock change.
    changes = backs[may_repeat(seconds[backs]) & (hours[backs] == hours[backs - 1])]
    if has_local_time and len(backs) <= 2 * len(changes):
        for back in changes:
            later = slice(back, back + int(np.argmax(np.append(hours[back : back + 4_000_000], -1) != hours[back])))
            # The first record of the second pass follows the last of the first as closely as its neighbours do.
            usual = np.abs(np.diff(seconds[max(back - _LAST_STEPS, 0) : back]))
            again[later] |= seconds[back] + HOUR - seconds[back - 1] <= 3 * usual.max(initial=0)
    return values, seconds, again


def _gathered(values: pl.Series, rows: Ints) -> pl.Series:
    """Null where the row is -1."""
    return values.gather(pl.Series(rows).replace(-1, None))
