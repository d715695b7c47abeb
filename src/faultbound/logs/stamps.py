"""Find a log's time column, and turn its cells into date-times or seconds."""

from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError
from faultbound.logs.table import Reading, Table, folded

_TIME_NAMES = {"time", "timestamp", "datetime", "date", "elapsed", "seconds", "time_s", "time (s)", "time [s]"}
_ISO_DATE = r"^\s*\d{4}-\d\d-\d\d"
_EPOCH = datetime(1970, 1, 1)


def with_time(table: Table, reading: Reading, signals: Collection[str] = ()) -> Table:
    """Parse the time column, if there is one, and put it first. `signals` are known not to be the time."""
    if reading.time is not None:
        column: pl.Series | None = table.columns([reading.time])[0]
    else:
        column = next((c for c in table.frame if c.name not in signals and _looks_like_time(c)), None)
    if column is None:
        return table
    frame = table.frame.drop(column.name).insert_column(0, _parsed(column, table))
    return replace(table, frame=frame, time=column.name)


def is_time_name(name: str) -> bool:
    return folded(name) in _TIME_NAMES or name == "t"  # a capital T is a temperature


def _looks_like_time(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        return bool(column.drop_nulls().head(1).str.contains(_ISO_DATE).any()) or is_time_name(column.name)
    return column.dtype.is_temporal() or (column.dtype.is_numeric() and is_time_name(column.name))


def _parsed(column: pl.Series, table: Table) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.total_nanoseconds() / 1e9
    if column.dtype == pl.Date:
        return column.cast(pl.Datetime("us"))
    if column.dtype.is_numeric() or column.dtype == pl.Datetime:
        return column
    text = column.cast(pl.String).str.strip_chars().replace("", None)
    dated = text.head(100).str.contains(_ISO_DATE).any()
    parsed = text.str.to_datetime(time_unit="us", strict=False) if dated else text.cast(pl.Float64, strict=False)
    if len(bad := (parsed.is_null() & text.is_not_null()).arg_true()):
        raise InputError(
            f"{table.source}, {table.place(bad[0])}, column {column.name!r}: {text[bad[0]][:40]!r} is not a "
            "time. Write times like 2024-01-31 08:00:00, or as seconds."
        )
    return parsed


def seconds_of(column: pl.Series) -> Floats:
    """A parsed time column as seconds, since 1970 where it is dated. NaN where a row has none."""
    if column.dtype == pl.Datetime:
        return np.asarray(column.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)
    return column.cast(pl.Float64).to_numpy()


def times_of(seconds: Floats, kind: pl.DataType) -> pl.Series:
    """The inverse of `seconds_of`, for a time column of this kind."""
    if isinstance(kind, pl.Datetime):
        micros = pl.Series(np.round(seconds * 1e6), nan_to_null=True).cast(pl.Int64)
        return micros.cast(pl.Datetime("us", kind.time_zone))
    return pl.Series(seconds).cast(kind)


def seconds_of_cell(cell: object, reading: Reading) -> float:
    """One live row's time, on the scale of `seconds_of`."""
    if isinstance(cell, str):
        try:
            cell = float(cell) if cell.replace(".", "", 1).isdecimal() else datetime.fromisoformat(cell)
        except ValueError:
            table = Table(pl.DataFrame({"time": [cell]}), "The live feed", place=lambda row: "this row")
            cell = _parsed(table.frame["time"], table)[0]
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]").item()
    if isinstance(cell, np.timedelta64):
        return float(cell / np.timedelta64(1, "s"))
    if isinstance(cell, float | int | np.number):
        return float(cell)
    if cell is None or cell != cell:
        return np.nan
    if isinstance(cell, datetime):
        return (cell - (_EPOCH.replace(tzinfo=UTC) if cell.tzinfo else _EPOCH)).total_seconds()
    if isinstance(cell, date):
        return (cell - _EPOCH.date()).total_seconds()
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    raise InputError(f"{cell!r} is not a time. Give a date-time, an ISO stamp or seconds.")
