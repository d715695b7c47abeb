"""Times in a format that the user gives, with the codes of strftime."""

import re
from collections.abc import Sequence

import polars as pl

from faultbound.base.errors import InputError
from faultbound.io.table import Reading


def spelled_times(names: Sequence[str], reading: Reading) -> list[str]:
    """The columns that such a format may be for. They must stay text, or 010324 would lose its zero."""
    if "%" not in (reading.time_format or ""):
        return []
    named = [name for name in names if re.search("(?i)time|date|zeit|datum", name)]
    return [*named, reading.time] if reading.time else named or list(names[:1])


def joined(columns: Sequence[pl.Series]) -> pl.Series:
    """A date and its time of day, with a space between."""
    texts = (pl.lit(c.cast(pl.String).str.strip_suffix(".0" * c.dtype.is_float()).str.strip_chars()) for c in columns)
    return pl.select(pl.concat_str(texts, separator=" ")).to_series().alias(columns[0].name)


def dates_in_format(columns: Sequence[pl.Series], pattern: str) -> pl.Series:
    """Null where a cell does not fit. Polars wants a year and a minute, so those that are lacking are added."""
    text, full = joined(columns), pattern.replace(".%f", "%.f")
    if not re.search("%[YyFDGsc+]", full):
        text, full = text + " 2000", full + " %Y"
    if re.search("%[HI]", full) and "%M" not in full:
        text, full = text + " 00", full + " %M"
    try:
        dates = text.str.to_datetime(full, time_unit="us", strict=False)
    except (pl.exceptions.PolarsError, ValueError):
        raise InputError(f"{pattern[:60]!r} is no time format. Give one like '%d.%m.%Y %H:%M:%S'.") from None
    return dates.alias(columns[0].name)
