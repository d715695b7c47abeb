"""Accept a log in any form that a caller may hold it: a path, a frame, columns, an array, or a list of runs."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faultbound.base.errors import InputError, listed
from faultbound.io.cells import typed
from faultbound.io.dates import OpenOrderError
from faultbound.io.files.header import units_in_names
from faultbound.io.long_columns import shape_of
from faultbound.io.quality_columns import QualityColumns
from faultbound.io.read import origin_of, read_table
from faultbound.io.stamps import with_time
from faultbound.io.table import Reading, Table
from faultbound.io.time_columns import is_time_name, spelling

Data: TypeAlias = Any

_BAND_ROWS = 256


def is_pandas(data: Data) -> bool:
    return type(data).__module__.partition(".")[0] == "pandas"


def runs_in(data: Data) -> list[Data]:
    """A list is a list of runs, unless it is plainly one table's rows."""
    if not isinstance(data, list | tuple):
        return [data]
    if not data:
        raise InputError("The list of logs is empty.")
    if isinstance(data[0], Mapping) and all(np.ndim(cell) == 0 for cell in data[0].values()):
        names = dict.fromkeys(name for row in data for name in row)
        return [{name: [row.get(name) for row in data] for name in names}]
    is_row = isinstance(data[0], list | tuple | np.ndarray) and np.ndim(data[0]) == 1
    return [np.array(data, dtype=object)] if is_row else list(data)


def open_tables(data: Data, reading: Reading, signals: Collection[str] = (), to_judge: bool = True) -> list[Table]:
    """One table for each run. `signals` are the names that the caller expects."""
    runs = runs_in(data)
    sources = [f"Log {number + 1}" for number in range(len(runs))] if len(runs) > 1 else ["The data"]
    tables: dict[int, Table] = {}
    # A file that leaves day and month open waits for the others, which may settle them.
    for is_last_try in (False, True):
        for number in (number for number in range(len(runs)) if number not in tables):
            try:
                tables[number] = table = _open(runs[number], sources[number], reading, signals, to_judge)
                reading = reading.updated(date_order=table.reading.date_order)
            except OpenOrderError:
                if (
                    is_last_try
                    or len(runs) == 1
                    or (isinstance(runs[number], str | os.PathLike) and str(runs[number]) == "-")
                ):
                    raise
    return [tables[number] for number in range(len(runs))]


def _open(data: Data, source: str, reading: Reading, signals: Collection[str], to_judge: bool) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(data, reading, signals, to_judge)
    if isinstance(data, np.ndarray) and data.dtype.names is None:
        if data.ndim not in (1, 2):
            raise InputError(f"{source} has {data.ndim} dimensions. Give an array of rows by signals.")
        columns = [(f"x{i}", column) for i, column in enumerate(_transposed(data))]
        return Table(_from_columns(columns, source), source, named=False, reading=reading)
    if (origin := origin_of(data)) is not None:
        table = _as_it_was_read(data, origin, reading, signals)
        return table if origin.reading.long_columns else _screened(table, signals, to_judge)
    if reading.query:
        raise InputError(f"query is for a database's address, but {source.lower()} is a frame.")
    frame = frame_of(data, source)
    texts = (frame[name] for name, kind in frame.schema.items() if isinstance(kind, pl.String))
    if commas := [column for column in texts if column.str.contains(r"^[^a-z:]*\d,\d+$").any()]:
        frame = frame.with_columns(typed(column, None) for column in commas)
    levels = () if not is_pandas(data) else tuple(name for name in _levels(data) if name in frame.columns)
    table = with_time(Table(frame, source, units=units_in_names(frame.columns)), reading, signals)
    return _screened(
        replace(table, aside=(*table.aside, *(name for name in levels if name != table.time))), signals, to_judge
    )


def _transposed(array: NDArray[Any]) -> NDArray[Any]:
    """Copied in bands of rows that stay in the processor's cache. Column by column takes several times as long."""
    columns = np.atleast_2d(array.T)
    if type(array) is not np.ndarray or columns.flags.c_contiguous:
        return columns
    copy = np.empty(columns.shape, columns.dtype)
    for first in range(0, len(array), _BAND_ROWS):
        copy[:, first : first + _BAND_ROWS] = columns[:, first : first + _BAND_ROWS]
    return copy


def _screened(table: Table, signals: Collection[str], to_judge: bool) -> Table:
    """A frame keeps its rows, as its verdicts must line up with them. So it must be wide, and of one asset."""
    long, flaw = shape_of(table, signals)
    if long:
        raise InputError(
            f"{table.source} has a row for each {listed(long.tags)} and time, but a frame needs a column for each "
            "signal. Pivot it, or give the file's path. If it has such columns already, give wide=True."
        )
    if flaw and to_judge:
        raise InputError(flaw)
    return QualityColumns(table, signals).applied(table.noting(flaw) if flaw else table)


def _as_it_was_read(frame: pl.DataFrame, origin: Table, reading: Reading, signals: Collection[str]) -> Table:
    """A frame from `read` brings its file's units, and the options that it was read with."""
    table = Table(frame, origin.source, named=origin.named, units=origin.units, notes=origin.notes)
    batches = {"batch": reading.batch, "batch_clock": reading.batch_clock}
    if origin.time in frame.columns or reading.time:
        table = with_time(table, Reading().updated(time=reading.time or origin.time, **batches), signals)
    kept = origin.reading.updated(time=reading.time, wide=reading.wide, label=reading.label, batch=reading.batch)
    kept = kept.updated(batch_clock=table.reading.batch_clock)
    return replace(table, reading=kept, aside=(*origin.aside, *table.aside))


def frame_of(data: Data, source: str) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.collect() if isinstance(data, pl.LazyFrame) else data.clone()
    if is_pandas(data):
        frame = data.to_frame() if data.ndim == 1 else data
        levels = [(name, level.to_series()) for name, level in _levels(frame).items()]
        columns = [*levels, *frame.items()]
        return _from_columns(columns, source)
    if isinstance(data, Mapping):
        return _from_columns(list(data.items()), source)
    if isinstance(data, np.ndarray):
        return _from_columns([(name, data[name]) for name in data.dtype.names or ()], source)
    if hasattr(data, "__arrow_c_stream__"):
        return pl.DataFrame(data)
    raise InputError(
        f"{source} is a {type(data).__name__}. Give a path, a pandas or Polars frame, a mapping of columns, "
        "a 2-D array, or a list of these."
    )


def _levels(data: Data) -> dict[str, Any]:
    """The levels of a pandas index, if one of them is a time. The others may name assets."""
    levels, is_timed = {}, False
    for k, name in enumerate(data.index.names):
        level = data.index.get_level_values(k)
        level = level.to_timestamp() if hasattr(level, "to_timestamp") else level
        is_dated = level.dtype.kind == "O" and spelling(pl.Series(map(str, level[:20]), dtype=pl.String)) == "date"
        is_time = level.dtype.kind in "Mm" or is_dated or is_time_name(str(name))
        name = str(name) if name is not None else "time" if is_time and not is_timed else f"level_{k}"
        if name not in getattr(data, "columns", ()):
            levels[name], is_timed = level, is_timed or is_time
    return levels if is_timed else {}


def _from_columns(columns: Sequence[tuple[object, Any]], source: str) -> pl.DataFrame:
    if repeated := [name for name, count in Counter(str(name) for name, _ in columns).items() if count > 1]:
        raise InputError(f"{source} has more than one column named {listed(repeated)}. Rename them.")
    series = [_series(str(name), cells, source) for name, cells in columns]
    for column in series:
        if len(column) != len(series[0]):
            raise InputError(
                f"{source}: column {column.name!r} has {len(column)} rows, but {series[0].name!r} has {len(series[0])}."
            )
    return pl.DataFrame(series)


def _series(name: str, cells: Any, source: str) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells.alias(name)
    if type(cells) is np.ndarray and cells.ndim == 1 and cells.dtype == np.float64:  # wide logs have thousands
        return pl.Series(name, cells)
    if is_pandas(cells) and hasattr(cells, "to_numpy") and np.ndim(cells) == 1:
        if zone := getattr(cells.dtype, "tz", None):
            utc = _series(name, cells.dt.tz_convert(None), source).dt.replace_time_zone("UTC")
            return utc.dt.convert_time_zone(getattr(zone, "key", "UTC"))
        plain = isinstance(cells.dtype, np.dtype) and cells.dtype.kind != "O"
        cells = cells.to_numpy() if plain else cells.to_numpy(dtype=object, na_value=None)
    array = np.array(cells, dtype=object) if isinstance(cells, list | tuple) else np.asarray(cells)
    if array.ndim != 1 or array.dtype.kind in "cV":
        raise InputError(f"{source}: {name!r} is not a column. Give one real number or text for each row.")
    if np.ma.is_masked(cells):
        array = np.array(cells.tolist(), dtype=object)
    if array.dtype.kind in "Mm":
        return pl.Series(name, array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind != "O":
        return pl.Series(name, array.astype(str) if array.dtype.kind == "S" else array)
    values = [cell.item() if isinstance(cell, np.generic) else cell for cell in array]
    try:
        column = pl.Series(name, [None if cell != cell else cell for cell in values], strict=False)
        return pl.Series(name, [str(cell) for cell in values]) if column.dtype == pl.Object else column
    except (ValueError, TypeError, AttributeError, OverflowError, pl.exceptions.PolarsError):
        raise InputError(f"{source}: {name!r} has a cell that is no number, time or text. Mend or drop it.") from None
