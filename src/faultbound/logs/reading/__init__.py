"""Read a log file into a table."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from faultbound.base.errors import InputError
from faultbound.base.writing import PathLike
from faultbound.logs.stamps import with_time
from faultbound.logs.table import Reading, Table


def read(path: PathLike, *, time: str | None = None) -> pl.DataFrame:
    """Parse a log file into a Polars frame, with the time column first."""
    return read_table(path, Reading(time=time)).frame


def read_table(path: PathLike, reading: Reading, signals: Collection[str] = ()) -> Table:
    """`signals` are the names that the caller expects, which are therefore not the time."""
    try:
        frame = pl.read_csv(Path(path).read_bytes().replace(b"\r", b""), infer_schema_length=None)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is not a CSV file: {str(error).splitlines()[0]}") from None
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    lines = filled.arg_true() + 2
    table = Table(frame.filter(filled).rename(str.strip), str(path))
    return with_time(replace(table, place=lambda row: f"line {lines[row]}"), reading, signals)


def read_pieces(path: PathLike, reading: Reading, signals: Collection[str] = ()) -> Iterator[Table]:
    """The file as consecutive pieces, none of which has a row earlier than those of the piece before."""
    yield read_table(path, reading, signals)
