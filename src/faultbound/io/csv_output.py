"""Write tables as CSV that is safe to open in a spreadsheet."""

from typing import BinaryIO

import polars as pl

# A spreadsheet takes a cell that starts with one of these for a formula, unless an apostrophe goes first.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def write_csv(frame: pl.DataFrame, file: BinaryIO, header: bool = True) -> None:
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.replace(_FORMULA, "'${1}").replace("", None)
    names = pl.Series(frame.columns).str.replace(_FORMULA, "'${1}")
    stamps = (
        pl.col(name).dt.to_string("%Y-%m-%d %H:%M:%S%.f" + "%:z" * bool(kind.time_zone))
        for name, kind in frame.schema.items()
        if isinstance(kind, pl.Datetime)
    )
    safe = frame.with_columns(text).with_columns(stamps).rename(dict(zip(frame.columns, names, strict=True)))
    safe.write_csv(file, include_header=header)
