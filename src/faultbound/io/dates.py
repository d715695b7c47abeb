"""Dates and times of day as people spell them, and which number is the day."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from faultbound.base.errors import InputError
from faultbound.io.table import DateOrder, Reading
from faultbound.io.timeline import forward_steps

DAY_FIRST: DateOrder = "day-month-year"
MONTH_FIRST: DateOrder = "month-day-year"
YEAR_FIRST: DateOrder = "year-month-day"

# The first letters of each month in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = [
    "jan ene gen jän", "feb fév fev", "mar mär mrz mrt maa", "apr avr abr", "may mai mag mei", "jun juin giu",
    "jul juil lug", "aug aoû ago", "sep set", "oct okt ott out", "nov", "dec dez déc dic",
]  # fmt: skip
_MONTH_NUMBERS = {start: str(number) for number, starts in enumerate(_MONTHS, 1) for start in starts.split()}
_MONTH = "(?:" + "|".join(_MONTH_NUMBERS) + ")[a-zéûç]*"
CLOCK = (
    r"(?:(?P<days>\d{1,5}) days?,? )?"
    r"(?P<hour>\d{1,6}):(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:[.,:](?P<fraction>\d+))?)? ?(?:(?P<half>[ap])\.?m\.?)?"
)
# Python's `re` and Polars both read these patterns. They match lower-case text.
DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?(?:[-/. ]|\. )(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?(?:[-/. ]|[.,] )"
    r"(?P<c>\d{4}|\d\d?)\.?"
    r"(?:(?:[t_:-]|,? +|,| - | at )(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d?)(?:[:.](?P<second>\d\d?)"
    r"(?:[.,:](?P<fraction>\d+))?)?)? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?P<offset>[+-]\d\d?(?::?\d\d)?)?(?: ?[a-z]{2,3}[tz])?)?$"
)
COMPACT_DATE = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[t_ -]?([0-2]\d):?([0-5]\d)(?::?([0-5]\d))?($|\D)"
# Other spellings, as DATE has them: 20240131T0800, 2024-01-31_08-00-00, 31jan2024 and Wed Jan 31 08:00:00 2024.
RESPELLED = {
    COMPACT_DATE: "${1}-${2}-${3} ${4}:${5}:${6}${7}",
    r"^([\d-]{10})[t_ -](\d\d)-(\d\d)-(\d\d)$": "${1} ${2}:${3}:${4}",
    rf"^(\d\d)({_MONTH})(\d\d)": "${1} ${2} ${3}",
    rf"^[a-z]{{3}} ({_MONTH} \d\d?) ([\d:]{{8}}) (\d{{4}})$": "${1} ${3} ${2}",
}
_PLAIN_DATE = re.compile(r"(\d+)([-/.])\d\d\2(\d+)(?:([ T])\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
# A step of more than this many periods is a jump. A wrong reading makes one at each midnight or new year.
_JUMP = 10
_HALF_DAY = 43_200e6  # in microseconds
# A reading with this many fewer jumps has won, whatever follows.
_CLEAR_LEAD = 3
# Dates are tried in slices, as the first one or two most often rule a reading out.
_SLICE_ROWS = 20_000
# Two-digit years from here on are in the 1900s, as in POSIX.
_FIRST_OLD_YEAR = 69


class OpenOrderError(InputError):
    """The dates may have the day or the month first."""


def spelled(text: pl.Series) -> pl.Series:
    """Text as the patterns expect it."""
    plain = text.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
    for pattern, respelling in RESPELLED.items():
        plain = plain.str.replace(pattern, respelling)
    return plain.str.replace(r":(z?)$", "${1}")


def has_offset(text: pl.Series) -> bool:
    """Whether the first date says how it stands to UTC."""
    found = spelled(text.drop_nulls().head(20)).str.extract_groups(DATE).struct.unnest().drop_nulls("a").head(1)
    return bool((found["utc"].is_not_null() | found["offset"].is_not_null()).any())


def dates_of(text: pl.Series, order: DateOrder | None, zoned: bool) -> pl.Series:
    """Each cell as a date-time, in UTC if `zoned`. Null where it is none, or is not so `zoned`."""
    kind = pl.Datetime("us", "UTC" if zoned else None)
    layout = _plain_layout(text, order, zoned)
    if layout is None:
        return _from_parts(text, order, zoned).cast(kind)
    dates = text.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    # Polars takes 24 for the year 24, so such cells are read again with those in other spellings.
    again = ((dates.to_physical() < -1e16).fill_null(True) & text.is_not_null()).arg_true()
    return dates.scatter(again, _from_parts(text[again], order, zoned).cast(kind)) if len(again) else dates


def _plain_layout(text: pl.Series, order: DateOrder | None, zoned: bool) -> str | None:
    """The first cell's format, if it is all digits. Polars reads one known format many times faster."""
    match = _PLAIN_DATE.fullmatch(text[text.is_not_null().arg_max() or 0] or "") if len(text) else None
    if not match or bool(match[7]) != zoned or 4 not in (len(match[1]), len(match[3])):
        return None
    parts = "Ymd" if len(match[1]) == 4 else "mdY" if order == MONTH_FIRST else "dmY"
    clock = f"{match[4]}%H:%M" + ":%S" * bool(match[5]) + "%.f" * bool(match[6]) + "%#z" * zoned
    return match[2].join(f"%{part}" for part in parts) + clock * bool(match[4])


def _from_parts(text: pl.Series, order: DateOrder | None, zoned: bool) -> pl.Series:
    """Microseconds since 1970."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    named_a, named_b = a.str.contains(r"\D"), b.str.contains(r"\D")
    year_first = ~named_a & ((a.str.len_chars() == 4) | ((order == YEAR_FIRST) & (c.str.len_chars() < 4) & ~named_b))
    month_first = named_a | (~named_b & ~year_first & (order == MONTH_FIRST))
    year = pl.when(year_first).then(a).otherwise(c).cast(pl.Int32, strict=False)
    year += pl.when(year >= 100).then(0).when(year >= _FIRST_OLD_YEAR).then(1900).otherwise(2000)
    month = pl.when(month_first).then(a).otherwise(b).str.extract(r"^(jui.|.{1,3})").replace(_MONTH_NUMBERS)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    date = pl.concat_str(year, month, day, separator="-").str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    offset = pl.col("offset").str.replace(":", "").cast(pl.Int64)
    ahead = (
        pl.when(offset.abs() < 24)
        .then(offset * 60)
        .otherwise(offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100))
    )
    time_of_day = _micros_of_day()
    fits = (time_of_day <= 86_400e6) & ((pl.col("utc").is_not_null() | offset.is_not_null()) == zoned)
    micros = pl.when(fits).then(date.to_physical() + time_of_day - ahead.fill_null(0) * 60_000_000)
    return spelled(text).str.extract_groups(DATE).struct.unnest().select(micros).to_series().alias(text.name)


def _micros_of_day() -> pl.Expr:
    hour, minute, second = (pl.col(part).cast(pl.Int64).fill_null(0) for part in ("hour", "minute", "second"))
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    fraction = pl.col("fraction").str.head(6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    return pl.when((minute < 60) & (second <= 60)).then(((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction)


def clock_seconds(text: pl.Series) -> pl.Series:
    """Times such as 8:00:01 as seconds from midnight. Null where a cell is none."""
    parts = spelled(text).str.extract_groups(f"^{CLOCK}$").struct.unnest()
    seconds = (_micros_of_day() / 1e6).round(6) + 86_400 * pl.col("days").cast(pl.Int64).fill_null(0)
    return parts.select(pl.when(pl.col("hour").is_not_null()).then(seconds)).to_series().alias(text.name)


def settle_order(pieces: Iterable[pl.Series], reading: Reading, source: str) -> DateOrder | None:
    """The order of day and month, from a whole column in pieces. None where it does not matter.

    The user's choice goes first. Then comes the reading that gives only real dates, then the one that gives a
    steadier period, then the order that the model's history had.
    """
    if reading.day_first is not None:
        return DAY_FIRST if reading.day_first else MONTH_FIRST
    jumps: dict[DateOrder, int] = {}
    text, example = pl.Series(dtype=pl.String), None
    for piece in (whole[at : at + _SLICE_ROWS] for whole in pieces for at in range(0, len(whole), _SLICE_ROWS)):
        if not jumps:
            first = spelled(piece.drop_nulls().head(100)).str.extract_groups(DATE).struct.unnest()
            first = first.filter(pl.col("a").str.contains(r"^\d\d?$") & pl.col("b").str.contains(r"^\d"))
            if first.is_empty():
                return None
            zoned = has_offset(piece)
            jumps = dict.fromkeys([DAY_FIRST, MONTH_FIRST, *[YEAR_FIRST] * (len(first["c"][0]) < 4)], 0)
        text = pl.concat([text.tail(1), piece]).alias(piece.name)
        dates = {order: dates_of(text, order, zoned) for order in jumps}
        fewest = min(column.null_count() for column in dates.values())
        dates = {order: column for order, column in dates.items() if column.null_count() == fewest}
        jumps = {order: jumps[order] + _jumps(column) for order, column in dates.items()}
        best, *others = sorted(jumps, key=jumps.__getitem__)
        if all(jumps[other] >= jumps[best] + _CLEAR_LEAD for other in others):
            return best
        if DAY_FIRST in dates and MONTH_FIRST in dates:
            example = example or next(iter(text.filter(dates[DAY_FIRST] != dates[MONTH_FIRST])), None)
    steadiest = [order for order, count in jumps.items() if count == min(jumps.values())]
    if reading.date_order in steadiest:
        return reading.date_order
    if DAY_FIRST not in steadiest or MONTH_FIRST not in steadiest:
        return next(iter(steadiest), None)
    if example is None:
        return None
    raise OpenOrderError(
        f"{source}, column {text.name!r}: {example[:40]!r} may have the day or the month first, and the other dates "
        "do not settle it. Give --day-first or --month-first (in Python, fb.read(path, day_first=True or False))."
    )


def _jumps(dates: pl.Series) -> int:
    steps = forward_steps(dates.to_physical().cast(pl.Float64).to_numpy())
    if not len(steps):
        return 0
    # Tags that are logged in bursts have short and long steps, so the longest within a day counts as the period.
    period = max(np.quantile(steps, 0.5, method="lower"), steps[steps < _HALF_DAY].max(initial=0))
    return int(np.sum(steps > _JUMP * period))
