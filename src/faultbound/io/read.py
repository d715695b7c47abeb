"""Read a log file into a table.

    delimited, workbooks, parquet, matlab or databases -> files/tables (names, times) -> long_exports (pivot, resample)

`pieces` does the same for a file that memory cannot hold.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl

from faultbound.base.outputs import PathLike
from faultbound.base.schemas import checked
from faultbound.io.cells import NO_VALUE, numbers_of, status_codes, words_of
from faultbound.io.files.tables import open_file, timed_tables
from faultbound.io.long_exports import Reshaper
from faultbound.io.table import Reading, Table

# A column with no more numbers than this, and with words that are not known to mean "missing", may be a label.
_MOST_CODES = 20


@checked
def read(path: PathLike, **options: Any) -> pl.DataFrame:
    """Parse a log into a Polars frame, with the time column first.

    Give the frame to `fit` as it is, and the model keeps its units and reads later files with the same options.

    Args:
        path: Delimited text, Excel, Parquet or MATLAB, plain or in gzip. "-" is standard input. With `query`, the
            address of a database.
        **options: For what the log leaves open, such as `time`, `day_first` and `resample`. See docs/logs.md.
    """
    table = read_table(path, Reading().updated(**options), to_judge=False)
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
    with open_file(path, reading, signals) as file:
        (table,) = timed_tables(file, reading, signals, whole=True)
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
