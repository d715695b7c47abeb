"""Turn a long export into a column for each tag, and resample, in a whole table or piece by piece."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from faultbound.base.durations import seconds_in
from faultbound.base.errors import InputError
from faultbound.logs.reading.aligning import Aligner
from faultbound.logs.reading.long import Tags, find_long
from faultbound.logs.table import Table, match_names

# Tags share their times if some tag has a value in this share of the rows.
_SHARED_ROWS = 2 / 3
_FULL_ENOUGH = 0.9
_ADVICE = "Align them with --resample, as in --resample 1min (in Python, fb.read(path, resample='1min'))."


class Reshaper:
    """Give it each piece to `learn`. Then give the records back to `reshaped`, by consecutive stretches of time."""

    def __init__(self, first: Table, signals: Collection[str], to_judge: bool) -> None:
        """A table that is `to_judge` is refused if its tags seldom share a time."""
        resample, columns = first.reading.resample, find_long(first, signals)
        if resample and first.time is None:
            raise InputError(f"{first.source} has no time column, so it cannot be resampled. Name one with --time.")
        self.is_needed = bool(resample or columns)
        self._first, self._signals, self._to_judge = (
            replace(first, frame=first.frame.clear(), lines=None),
            signals,
            to_judge,
        )
        self._tags = Tags(columns, first) if columns else None
        self._aligner = Aligner(seconds_in(resample) if resample else None, first.source)

    def whole(self, table: Table) -> Table:
        return self.reshaped(self.learn(table), is_last=True) if self.is_needed else table

    def learn(self, table: Table) -> pl.DataFrame:
        """The piece's records, with the time first."""
        return self._tags.learn(table) if self._tags else table.frame

    def reshaped(self, records: pl.DataFrame, is_last: bool) -> Table:
        table, time = self._first, str(self._first.time)
        if self._tags:
            tags = self._tags.split(records)
            reading = table.reading.updated(good_quality=next(iter(self._tags.good_codes()), None))
            units = {tag: unit for tag, unit in self._tags.units.items() if unit}
            table = replace(table, named=True, units=units, reading=reading).noting(*self._tags.notes())
        else:
            # In a wide log an empty cell is a time at which only other tags were logged.
            tags = {c.name: pl.DataFrame({"time": records[time], "value": c}).drop_nulls() for c in records.drop(time)}
        if not tags:
            return table
        frame = self._aligner.aligned(tags, time, is_last)
        table = replace(table, frame=frame, time=frame.columns[0])
        if table.reading.resample or not frame.height:
            return table
        wanted = [name for name in match_names(self._signals, tags).values() if name] or list(tags)
        shares = [len(tags[name]) / frame.height for name in wanted]
        if max(shares) < _SHARED_ROWS and self._to_judge:
            raise InputError(f"{table.source} has tags that are logged at different times. {_ADVICE}")
        if sum(shares) < _FULL_ENOUGH * len(shares):
            table = table.noting(
                f"{table.source}: Many rows lack some tags, which are logged at other times. {_ADVICE}"
            )
        return table
