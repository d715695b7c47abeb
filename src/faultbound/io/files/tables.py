"""Any log file as tables with names and times: the steps that all formats share."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Protocol

import numpy as np
import polars as pl

from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike
from faultbound.io.cells import numbers_of
from faultbound.io.files.databases import SQLITE, Query, address_in
from faultbound.io.files.delimited import TextFile
from faultbound.io.files.header import Header, kind_of
from faultbound.io.files.matlab import MATLAB, MatlabFile
from faultbound.io.files.parquet import PARQUET, open_parquet
from faultbound.io.files.side_tables import SideTables
from faultbound.io.files.streams import open_log
from faultbound.io.files.workbooks import OLD_EXCEL, ZIP, Workbook
from faultbound.io.stamps import Stamper
from faultbound.io.table import Reading, Table, line_list
from faultbound.io.time_columns import epoch_unit, find_clock, spelling
from faultbound.io.timeline import net_rises

# What pandas calls a column that had no name.
_NO_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
# Totals and signatures below the data take a few lines.
_FOOTER_ROWS = 20


class LogFile(Protocol):
    """Tables whose columns are named by their numbers. `whole` may be quicker than `pieces`, but holds them all."""

    layout: Header

    def whole(self) -> list[Table]: ...

    def pieces(self) -> Iterator[Table]: ...


@contextmanager
def open_file(
    log: PathLike, reading: Reading, signals: Collection[str] = (), verbatim: Collection[str] = ()
) -> Iterator[LogFile]:
    """The format is told by the content, not by the name. `verbatim` columns stay text, so that 007 is not 7."""
    if address := address_in(log):
        yield Query(address, address, reading, verbatim)
        return
    with open_log(log) as opened:
        start = opened.read(0, 24)
        if start.startswith(SQLITE):
            if opened.path is None:
                raise InputError(f"{opened.source} is an SQLite database. Give its own file, unpacked.")
            yield Query(f"sqlite:///{opened.path}", opened.source, reading, verbatim)
        elif reading.query:
            raise InputError(f"--query (query=) is for a database, and {opened.source} is none.")
        elif start.startswith((ZIP, *OLD_EXCEL)):
            yield Workbook(opened, reading, signals, verbatim)
        elif start.startswith(PARQUET) and b"\x15" in start[:8]:
            with open_parquet(opened) as file:
                yield file
        elif start.startswith(MATLAB) and b"MAT-file" in start:
            yield MatlabFile(opened)
        else:
            yield TextFile(opened, reading, signals, verbatim)


def untimed_table(path: PathLike, reading: Reading, verbatim: Collection[str]) -> Table:
    """A file's cells under their names, with no column taken for the time."""
    with open_file(path, reading, (), verbatim) as file:
        table = _joined(file.whole())
    return _named(table, _names(file.layout, table.frame), file.layout)


def untimed_pieces(log: PathLike, reading: Reading, verbatim: Collection[str]) -> Iterator[Table]:
    """The same in pieces, without empty rows and a footer."""
    with open_file(log, reading, (), verbatim) as file:
        pieces = _full(file.pieces())
        first = next(pieces)
        named = partial(_named, names=_names(file.layout, first.frame), layout=file.layout)
        time = find_clock(named(first), reading, ()).columns
        yield from _trimmed(map(named, chain([first], pieces)), time)


def _named(table: Table, names: dict[str, str], layout: Header) -> Table:
    frame = table.frame.select(pl.col(place).alias(name) for place, name in names.items())
    return replace(table, frame=frame, named=layout.header is not None, units=layout.units)


def timed_tables(file: LogFile, reading: Reading, signals: Collection[str], whole: bool) -> Iterator[Table]:
    """The file as one table, or as consecutive pieces."""
    pieces = iter([_joined(file.whole())]) if whole else _full(file.pieces())
    first = next(pieces)
    names = _names(file.layout, first.frame)
    places = {name: int(place) for place, name in names.items()}
    sides = SideTables(_named(first, names, file.layout), places, file.layout.names, reading)

    def named(table: Table) -> Table:
        return sides.stacked(_named(table, names, file.layout))

    later = () if whole else map(named, islice(_full(file.pieces()), 1, None))
    stamper = Stamper(first := named(first), later, reading, signals)
    tables = _trimmed(chain(iter([first]), map(named, pieces)), stamper.columns)
    del first
    yield from map(stamper.stamped, tables)


def _trimmed(pieces: Iterator[Table], time: tuple[str, ...]) -> Iterator[Table]:
    following: Table | None = next(pieces)
    while (table := following) is not None:
        following = next(pieces, None)
        yield _without_empty_rows(table, time, is_last=following is None)


def _joined(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    lines = [table.lines for table in tables if table.lines is not None]
    return replace(
        tables[0],
        frame=pl.concat([table.frame for table in tables], how="vertical_relaxed"),
        lines=np.concatenate(lines) if lines else None,
        notes=tuple(chain.from_iterable(table.notes for table in tables)),
    )


def _full(pieces: Iterator[Table]) -> Iterator[Table]:
    """Pieces of which none is so short that it could be all header or all footer."""
    held = next(pieces)
    for piece in pieces:
        if held.lines is not None and min(_cells(held), _cells(piece)) <= _FOOTER_ROWS * min(piece.frame.width, 100):
            held = _joined([held, piece])
        else:
            yield held
            held = piece
    yield held


def _cells(table: Table) -> int:
    return table.frame.height * table.frame.width


def _names(layout: Header, frame: pl.DataFrame) -> dict[str, str]:
    """The name for each column that is kept. One without a name goes if it is empty or numbers the rows."""
    names: dict[str, str] = {}
    taken, unnamed = set(layout.names), 0
    for place, (name, column) in enumerate(zip(layout.names, frame, strict=True)):
        if _NO_NAME.fullmatch(name):
            is_edge = place == frame.width - 1 or not names
            if not column.count() and (layout.header is not None or is_edge) and frame.width > 1:
                continue
            free = [word for word in ("time", "time of day") if word not in {*taken, *names.values()}]
            if free and (spelling(column) in ("date", "clock") or (not names and _counts_from_1970(column))):
                name = free[0]
            elif layout.header is None:
                name, unnamed = f"x{unnamed}", unnamed + 1
            elif (not names or name) and _numbers_rows(column):
                continue
            else:
                name = f"column {place + 1}"
                name += " (unnamed)" * (name in taken)
        names[column.name] = name
    return names


def _counts_from_1970(column: pl.Series) -> bool:
    numbers = numbers_of(column.head(1000), {})
    numbers = numbers[np.isfinite(numbers)]
    is_dated = len(numbers) > 0 and epoch_unit(numbers.min()) is not None
    return is_dated and bool(abs(net_rises(numbers)) >= 0.6 * np.count_nonzero(np.diff(numbers)) > 0)


def _numbers_rows(column: pl.Series) -> bool:
    numbers = column.head(1000).drop_nulls().cast(pl.Float64, strict=False).drop_nulls()
    return len(numbers) > 0 and bool((numbers % 1 == 0).all()) and numbers.n_unique() > len(numbers) / 10


def _without_empty_rows(table: Table, time: tuple[str, ...], is_last: bool) -> Table:
    """Drop empty rows and a footer. Without a time, an empty row within the data is a missing sample and stays."""
    frame = table.frame
    if table.lines is None or not frame.height:
        return table
    empty = pl.all_horizontal(pl.all().is_null())
    if time and frame[time[0]].has_nulls():
        table = table.where(frame.select(~empty).to_series())
    if not is_last:
        return table
    if time:
        count = _footer_rows(table.frame[time[0]].tail(_FOOTER_ROWS).cast(pl.String).str.strip_chars())
    else:
        count = int(frame.select(empty.reverse().cum_min().sum()).item())
    if not count or table.lines is None:
        return table
    notes = [f"{table.source}, {line_list(table.lines[-count:])}: a footer, left out."] if time else []
    return replace(table, frame=table.frame.head(-count), lines=table.lines[:-count]).noting(*notes)


def _footer_rows(last_times: pl.Series) -> int:
    """A footer starts with a word in place of a time, and no time follows. A mistyped time is no word."""
    count = 0
    for back, cell in enumerate(reversed(last_times.to_list()), 1):
        if cell and not cell[0].isdigit() and kind_of(cell) == "word":
            count = back
        elif cell and kind_of(cell):
            return count
    return 0
