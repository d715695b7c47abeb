"""Read a log file into a table.

    files/streams -> delimited, workbooks or columnar -> files/tables (names, times) -> long_exports (pivot, resample)

`pieces` does the same for a file that memory cannot hold.
"""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from faultbound.base.outputs import PathLike
from faultbound.base.schemas import checked
from faultbound.io.cells import NO_VALUE, numbers_of, status_codes, words_of
from faultbound.io.files.streams import open_log
from faultbound.io.files.tables import timed_tables
from faultbound.io.long_exports import Reshaper
from faultbound.io.table import Reading, Table

# A column with no more numbers than this, and with words that are not known to mean "missing", may be a label.
_MOST_CODES = 20


@checked
def read(
    path: PathLike,
    *,
    time: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
    resample: str | None = None,
) -> pl.DataFrame:
    """Parse a log file into a Polars frame, with the time column first.

    Give the frame to `fit` as it is, and the model keeps its units and reads later files with the same options.

    Args:
        path: Delimited text, Excel, Parquet or MATLAB, plain or in gzip. "-" is standard input.
        time: The time column, where it is not found by itself.
        sheet: A workbook's sheet, by name or by number from 1. By default it is the one with the most rows.
        encoding: The text's encoding, if it is not UTF-8, UTF-16 or cp1252.
        day_first: Whether 01/02/2024 is the first of February, where the log leaves that open.
        resample: A period such as "1min". Each row gets the last value of each tag at or before its time.
    """
    reading = Reading().updated(time=time, sheet=sheet, encoding=encoding, day_first=day_first, resample=resample)
    table = read_table(path, reading, to_judge=False)
    frame = table.frame.with_columns(_plain(column) for column in table.frame if column.dtype == pl.String)
    if table.time and frame[table.time].dtype.is_numeric() and table.reading.time_unit not in (None, 1):
        # Seconds under a name such as `Time (min)` would mislead, and would be scaled again if they were read again.
        frame = frame.with_columns((pl.nth(0) * 1e9).round().cast(pl.Int64, strict=False).cast(pl.Duration("ns")))
    vars(frame)["_origin"] = replace(table, frame=frame.clear(), lines=None)
    return frame


def origin_of(data: object) -> Table | None:
    """How a frame was read, if `read` returned this very frame."""
    return vars(data).get("_origin") if isinstance(data, pl.DataFrame) else None


def read_table(path: PathLike, reading: Reading, signals: Collection[str] = (), to_judge: bool = True) -> Table:
    """`signals` are the names that the caller expects, which are therefore not the time."""
    with open_log(path) as opened:
        (table,) = timed_tables(opened, reading, signals, whole=True)
    return Reshaper(table, signals, to_judge).whole(table)


def _plain(text: pl.Series) -> pl.Series:
    """Numbers with markers as numbers with nulls, and true and false as Booleans."""
    cells = text.drop_nulls().unique()
    numeric = cells.cast(pl.Float64, strict=False).is_not_null()
    words = words_of(cells.filter(~numeric & ~cells.str.contains(NO_VALUE)))
    if len(words) and not numeric.any() and words.is_in(["true", "false"]).all():
        return pl.Series(text.name, numbers_of(text, {}), nan_to_null=True).cast(pl.Boolean)
    if (numeric.any() and words.is_empty()) or (numeric.sum() > _MOST_CODES and status_codes(text) == {}):
        return pl.Series(text.name, numbers_of(text, {}), nan_to_null=True)
    return text
