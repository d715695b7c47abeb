"""Turn the cells of a log's time into date-times or seconds, in files, frames and live rows."""

import re
from collections.abc import Collection, Iterable
from copy import copy
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from datetime import time as time_of_day
from itertools import chain

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError
from faultbound.io.cells import holds_text, numbers_of
from faultbound.io.dates import COMPACT_DATE, clock_seconds, dates_of, has_offset, settle_order
from faultbound.io.table import Reading, Table, match_names
from faultbound.io.time_columns import (
    DIGIT_DATE,
    EPOCH_RANGE,
    digits_as_dates,
    epoch_unit,
    find_clock,
    scale_of,
    spaced_digits,
    spelling,
)
from faultbound.io.time_columns import is_time_name as is_time_name
from faultbound.io.time_formats import dates_in_format, joined

_EPOCH = datetime(1970, 1, 1)
_DAY = 86_400
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:.*)?")


def with_time(table: Table, reading: Reading, signals: Collection[str] = ()) -> Table:
    """Parse the time, if there is one, and put it first. `signals` are known not to be the time."""
    return Stamper(table, (), reading, signals).stamped(table)


class Stamper:
    """Reads the time in each piece of one log, in the same way. It looks at `later` pieces only if it must."""

    def __init__(self, first: Table, later: Iterable[Table], reading: Reading, signals: Collection[str]) -> None:
        self.columns, self._notes = find_clock(first, reading, signals)
        self.reading, self._spelling, self._zoned = reading, "", False
        self._unit, self._origin, self._last_clock, self._days = 1.0, 0.0, np.nan, 0
        self._aside: tuple[str, ...] = ()
        if not self.columns:
            return
        day, *rest = (first.frame[name] for name in self.columns)
        is_spelled = "%" in (reading.time_format or "") and not day.dtype.is_temporal()
        # Another date in digits, such as the end of each row's interval, would pass for a counter.
        numbers = (c for c in first.frame.head(200) if c.dtype.is_numeric() and c.name not in (*self.columns, *signals))
        self._aside = tuple(column.name for column in numbers if holds_text(digits_as_dates(column)))
        self._format = reading.time_format if is_spelled else None
        self._is_calendar = len(rest) > 1 and spelling(digits_as_dates(day)) != "date"
        self._has_minutes = bool(rest and rest[0].dtype.is_numeric() and (rest[0] > 24).any())  # as in 0830
        cells = self._cells(first)
        self._spelling = "date" if self._format else spelling(cells)
        settled: dict[str, object] = {
            "clock": self.columns[1] if rest and not self._is_calendar else None,
            "digit_dates": day.dtype.is_numeric() and self._spelling == "date" and not self._is_calendar,
        }
        if self._spelling == "number":
            self._unit, self._origin = scale_of(cells, first.units.get(cells.name, ""), reading)
            self._dated = bool(self._origin) or np.any(
                numbers_of(cells.drop_nulls().head(1), {}) * self._unit > EPOCH_RANGE[0]
            )
            settled |= {
                "time_unit": self._unit if self._origin or not self._dated or reading.time_format else None,
                "time_origin": self._origin,
            }
        elif self._spelling == "date" and holds_text(cells) and not self._format:
            self._zoned = has_offset(cells)
            order = settle_order(chain([cells], map(self._cells, later)), reading, first.source)
            settled["date_order"] = order or reading.date_order
        self.reading = reading.model_copy(update=settled)
        if reading.batch and (reading.batch_clock or self._starts_again(first, cells)):
            note = f"{cells.name!r} starts again in each batch, so rows are taken in their order, evenly spaced."
            self.reading, self._notes = reading.model_copy(update={"batch_clock": True}), (f"{first.source}: {note}",)
            self._aside, self.columns = self.columns, ()

    def _starts_again(self, table: Table, cells: pl.Series) -> bool:
        """Whether an elapsed time rises within the batches, and falls between them."""
        batch = match_names([self.reading.batch or ""], table.frame.columns).popitem()[1]
        if batch is None or self._spelling == "date" or (times := copy(self)._parsed(cells)).dtype == pl.Datetime:
            return False
        steps, is_first = np.diff(seconds_of(times)), np.diff(table.frame[batch].forward_fill().rle_id()) > 0
        return bool((steps[is_first] < 0).any() and np.nansum(np.sign(steps[~is_first])) > 0)

    def stamped(self, table: Table) -> Table:
        table = replace(table, reading=self.reading.updated(decimal_mark=table.reading.decimal_mark))
        if lengths := [c for c in table.frame if c.dtype == pl.Duration and c.name not in self.columns]:
            table = replace(table, frame=table.frame.with_columns(map(self._parsed, lengths)))
        if not self.columns:
            return replace(table, aside=(*table.aside, *self._aside)).noting(*self._notes)
        cells = self._cells(table)
        times = self._parsed(cells)
        if times.null_count() > cells.null_count():
            self._refuse_unread(cells, times, table)
        frame = pl.DataFrame([times, *table.frame.drop(self.columns)])
        units = {name: unit for name, unit in table.units.items() if name not in self.columns}
        return replace(table, frame=frame, time=times.name, units=units, aside=(*table.aside, *self._aside))

    def _cells(self, table: Table) -> pl.Series:
        """The time as one column."""
        if self._format:
            return joined([table.frame[name] for name in self.columns])
        first, *others = (table.frame[name] for name in self.columns)
        first = first if self.reading.time_format else digits_as_dates(first)
        if self._is_calendar:
            parts = [pl.lit(pl.Series(numbers_of(part, {}))).cast(pl.Int64, strict=False) for part in (first, *others)]
            return (
                pl.select(pl.format("{}-{}-{} {}:{}:{}", *parts, *[pl.lit(0)] * (6 - len(parts))))
                .to_series()
                .alias("time")
            )
        if others:
            day = first.cast(pl.String).str.strip_chars().str.replace(r"[ T](00?|12):00(:00(\.0+)?)?( ?[Aa][Mm])?$", "")
            clock = others[0]
            if clock.dtype == pl.Duration:
                clock = clock.dt.total_nanoseconds().cast(pl.Time, strict=False)
            elif clock.dtype.is_numeric():
                minutes = clock // 100 * 60 + clock % 100 if self._has_minutes else clock * 60
                minutes = (
                    (minutes.cast(pl.Float64) + (others[1] if others[1:] else 0)).round().cast(pl.Int64, strict=False)
                )
                clock = (minutes // 60).cast(pl.String).str.zfill(2) + ":" + (minutes % 60).cast(pl.String).str.zfill(2)
            return day + " " + clock.cast(pl.String).str.strip_chars()
        return first.cast(pl.String) if holds_text(first) else first

    def _parsed(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.Duration:
            return (cells.dt.total_nanoseconds() / 1e9).round(9)
        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.cast(pl.Datetime("us")) if cells.dtype == pl.Date else cells
        if self._format and cells.name in self.columns:
            return dates_in_format([cells], self._format)
        if self._spelling == "clock":
            return self._past_midnight(clock_seconds(cells.cast(pl.String)))
        if self._spelling != "number":
            return dates_of(cells.cast(pl.String, strict=False), self.reading.date_order, self._zoned)
        if cells.dtype.is_numeric() and self._unit == 1 and not self._dated:
            return cells
        seconds = numbers_of(cells, {}) * self._unit + self._origin
        if self._dated:
            # Days as a fraction are right to a millisecond at best.
            return times_of(seconds.round(3) if self._origin else seconds, pl.Datetime("us")).alias(cells.name)
        return pl.Series(cells.name, seconds.round(9), nan_to_null=True)

    def _past_midnight(self, clock: pl.Series) -> pl.Series:
        """Times of day with no date count on past midnight. Elapsed hours do so by themselves."""
        seconds = clock.to_numpy(writable=True)
        known = seconds[np.isfinite(seconds)]
        steps = np.diff(known, prepend=self._last_clock)
        days = self._days - np.cumsum(np.where((np.abs(steps) > _DAY / 2) & (known < _DAY), np.sign(steps), 0))
        if len(known):
            self._last_clock, self._days = known[-1], days[-1]
        seconds[np.isfinite(seconds)] += days * _DAY
        return pl.Series(clock.name, seconds, nan_to_null=True)

    def _refuse_unread(self, cells: pl.Series, times: pl.Series, table: Table) -> None:
        """A cell without digits, such as NaT, is a missing time. Any other that was not read is an error."""
        rows = (times.is_null() & cells.is_not_null()).arg_true()
        text = cells[rows].cast(pl.String)
        if len(bad := text.str.contains(r"\d" if self._spelling != "other" else r"\S").arg_true()):
            order = f" in the order {self.reading.date_order}" * bool(self.reading.date_order)
            like = f" like {cells.filter(times.is_not_null())[0]!r}" if times.count() else ""
            raise InputError(
                f"{table.source}, {table.place(rows[bad[0]])}, column {cells.name!r}: {text[bad[0]][:40]!r} is not a "
                f"time{order or like}. Write times like 2024-01-31 08:00:00, or give their format with --time-format."
            )


def seconds_of(column: pl.Series) -> Floats:
    """A parsed time column as seconds, since 1970 where it is dated. NaN where a row has none."""
    if column.dtype == pl.Datetime:
        return np.asarray(column.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)
    return column.cast(pl.Float64).to_numpy()


def times_of(seconds: Floats, kind: pl.DataType) -> pl.Series:
    """The inverse of `seconds_of`, for a time column of this kind."""
    if isinstance(kind, pl.Datetime):
        micros = pl.Series(np.round(seconds * 1e6), nan_to_null=True).cast(pl.Int64, strict=False)
        return micros.cast(pl.Datetime("us", kind.time_zone))
    return pl.Series(seconds).cast(kind)


def seconds_of_cell(cell: object, reading: Reading) -> float:
    """One live row's time, on the scale of `seconds_of`. It is read as the model's history was."""
    if reading.digit_dates and isinstance(cell, float | int | np.number):
        cell = str(cell).removesuffix(".0")
    if isinstance(cell, str):
        cell = _time_in(cell.strip(), reading)
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]").item()
    if isinstance(cell, np.timedelta64):
        return float(cell / np.timedelta64(1, "s"))
    if isinstance(cell, float | int | np.number):
        number = np.inf if isinstance(cell, int) and abs(cell) > 1e308 else float(cell)
        if reading.time_unit and not (reading.time_origin and number > EPOCH_RANGE[0]):
            return number * reading.time_unit + reading.time_origin
        return number if number < EPOCH_RANGE[1] else number * (epoch_unit(number) or 1.0)
    if cell is None or (cell != cell) is True:
        return np.nan
    if isinstance(cell, datetime):
        return (cell - (_EPOCH.replace(tzinfo=UTC) if cell.tzinfo else _EPOCH)).total_seconds()
    if isinstance(cell, date):
        return (cell - _EPOCH.date()).total_seconds()
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, time_of_day):
        return (datetime.combine(_EPOCH, cell, None) - _EPOCH).total_seconds()
    raise InputError(f"{cell!r} is not a time. Give a date-time, an ISO stamp or seconds.")


def _time_in(text: str, reading: Reading) -> object:
    text = text[:100].encode(errors="replace").decode()
    if "%" in (pattern := reading.time_format or "") and (stamp := dates_in_format([pl.Series([text])], pattern)[0]):
        return stamp
    if reading.digit_dates and re.fullmatch(DIGIT_DATE, text):
        text = spaced_digits(pl.Series([text]))[0]
    try:
        is_number = re.fullmatch(r"-?\d+([.,]\d*)?([eE][-+]?\d+)?", text) and not re.fullmatch(COMPACT_DATE, text)
        if is_number:
            return float(text.replace(",", "."))
        if _ISO.fullmatch(text):  # a hundred times quicker than what follows
            return datetime.fromisoformat(text)
    except ValueError:
        pass
    cells = pl.Series("time", [text])
    if (seconds := clock_seconds(cells)[0]) is not None:
        return timedelta(seconds=seconds)
    stamp = dates_of(cells, settle_order([cells], reading, "The live feed"), has_offset(cells))[0]
    if stamp is None and any(map(str.isdigit, text)):
        raise InputError(f"{text[:40]!r} is not a time. Write times like 2024-01-31 08:00:00, or as seconds.")
    return stamp
