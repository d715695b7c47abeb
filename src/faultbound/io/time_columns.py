"""Find the columns that hold a log's time. A number is the time only if it is named so and behaves so."""

import re
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats
from faultbound.base.durations import seconds_in
from faultbound.base.errors import InputError
from faultbound.io.cells import holds_text, numbers_of
from faultbound.io.dates import DATE, clock_seconds, spelled
from faultbound.io.table import Reading, Table, folded, match_names
from faultbound.io.time_formats import dates_in_format
from faultbound.io.timeline import forward_steps, is_even, net_rises

_TIME_NAME = re.compile(
    r"(?:(?:elapsed|relative|rel|sample|test|log|sim|simulation|unix|epoch|utc|local|date) ?)?"
    r"(?P<word>time ?stamp|time|date|elapsed|epoch|unix|seconds|zeit(?:stempel)?|datum|temps|tiempo|tempo|tijd|ts|t)"
    r"(?: (?:in )?(?P<unit>[nuµμm]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|h|hrs?|hours?|d|days?)| utc| local)?"
)
_SHORT_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6}
_HOUR = r"(hour|hr|hh|he|hhmm|hrmn|time|stunde|uhrzeit|heure|hora|ora|uur)( ?(ending|beginning|of day|utc|local))?"
DIGIT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-4])([0-5]\d){0,2})?$"
_STAMP_NAME = re.compile(r"stamp|epoch|unix|(_|\b)(ts|utc|at|(?<!run.)(?<!up.)time)(_|\b)")
CALENDAR = ("year", "month", "day", "hour", "minute", "second")
# Seconds since 1970 that fall in 1979 to 2103. No log has that many elapsed seconds.
EPOCH_RANGE = (3e8, 4.2e9)
EPOCH_UNITS = (1.0, 1e-3, 1e-6, 1e-9)
_DAY = 86_400
# The day numbers of 1 January 1970 in Excel and in MATLAB.
_DAY_NUMBERS = (25_569, 719_529)
_SAMPLE_CELLS = 200
# Rows enough to see how a column of numbers behaves.
_SAMPLE_ROWS = 100_000


class Clock(NamedTuple):
    """The time's columns: one; a date and a time of day; or year, month, day and so on."""

    columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def is_time_name(name: str) -> bool:
    return _time_name(name) is not None


def _time_name(name: str) -> re.Match[str] | None:
    match = _TIME_NAME.fullmatch(folded(re.sub(r"[\W_]+", " ", name[:80])))
    is_temperature = match and match["word"] in ("t", "ts") and "T" in name and not match["unit"]
    return None if is_temperature else match


def spelling(column: pl.Series) -> str:
    """What most of a column's first cells are: "date", "clock", "number" or "other"."""
    if column.dtype in (pl.Date, pl.Datetime):
        return "date"
    if column.dtype in (pl.Time, pl.Duration):
        return "clock"
    if not holds_text(column):
        return "number" if column.dtype.is_numeric() else "other"
    text = column.head(_SAMPLE_ROWS).drop_nulls().head(_SAMPLE_CELLS).cast(pl.String)
    text = text.filter(text.str.contains(r"\d"))
    is_code = text.str.contains(r"^\d+\.\d+\.\d$").all()  # a version, or a meter's register such as 1.8.0
    if not is_code and spelled(text).str.contains(DATE).sum() > len(text) / 2:
        return "date"
    if text.str.strip_chars().cast(pl.Float64, strict=False).count() > len(text) / 2:
        return "number"
    return "clock" if len(text) and clock_seconds(text).count() > len(text) / 2 else "other"


def digits_as_dates(column: pl.Series) -> pl.Series:
    """Numbers such as 20240131, 2024013108 or 20240131080000 under a time's name, as text. Others stay as they are."""
    if column.dtype.is_numeric() and (is_time_name(column.name) or re.search("(?i)dat[eu]|time|zeit", column.name)):
        digits = column.drop_nulls().head(_SAMPLE_CELLS).cast(pl.String).str.strip_suffix(".0")
        is_date = "dat" in folded(column.name)
        if len(digits) and digits.str.contains(DIGIT_DATE).all() and (is_date or len(digits[0]) > 8):
            return spaced_digits(column.cast(pl.String).str.strip_suffix(".0"))
    return column


def spaced_digits(text: pl.Series) -> pl.Series:
    day = r"^(\d{4})(\d\d)(\d\d)"
    return text.str.replace(day + "$", "${1}-${2}-${3}").str.replace(day + r"(\d\d)$", "${1}-${2}-${3} ${4}:00")


def find_clock(table: Table, reading: Reading, signals: Collection[str]) -> Clock:
    """`signals` are known not to be the time."""
    if reading.time_format and "%" in reading.time_format and (columns := _formatted(table, reading)):
        return Clock(columns)
    taken = set(match_names(signals, table.frame.columns).values()) if table.named else set()
    spare = [digits_as_dates(column) for column in table.frame.head(_SAMPLE_ROWS) if column.name not in taken]
    spellings = {column.name: spelling(column) for column in spare}
    by_name = sorted(spare, key=lambda column: not is_time_name(column.name))
    dates, clocks = ([c for c in by_name if spellings[c.name] == kind] for kind in ("date", "clock"))
    days = [column.name for column in dates if _has_no_time_of_day(column)]
    pair: tuple[str, ...] = (days[0], clocks[0].name) if days and clocks else ()
    if days and not pair and (hours := _hour_columns(spare, days[0], reading)):
        pair = (days[0], *hours)
    if reading.time is not None and (table.named or reading.time in table.frame.columns):
        chosen = table.columns([reading.time])[0].name
        return Clock(pair if chosen in pair else (chosen,))
    # A column with one date in it, such as the day of a calibration, is not the time.
    moving = [c.name for c in dates if is_time_name(c.name) or c.n_unique() > 1 or c.name == table.frame.columns[0]]
    if stamps := [name for name in moving if name not in days]:
        return Clock((stamps[0],))
    if pair:
        return Clock(pair)
    parts = list(match_names(CALENDAR, spellings).values())
    if all(parts[:3]) and not moving:
        return Clock(tuple(str(name) for name in parts[: [*parts, None].index(None)]))
    notes = []
    for column in [*clocks, *(column for column in spare if spellings[column.name] == "number")]:
        if _is_time(column, spellings[column.name] == "clock", column.name == table.frame.columns[0], bool(taken)):
            # A column of days is the better time where each row has its own.
            if not moving or table.frame[moving[0]].head(_SAMPLE_ROWS).is_duplicated().any():
                return Clock((column.name,))
        elif is_time_name(column.name):
            notes.append(f"{column.name!r} does not advance like a time. If it is the time, give --time (time=).")
    if moving:
        return Clock((moving[0],))
    if since_1970 := [column.name for column in spare if _is_epoch(column)]:
        return Clock((since_1970[0],))
    # Text under a time's name is a time that cannot be read, which parsing will report.
    unread = [c.name for c in spare if spellings[c.name] == "other" and is_time_name(c.name) and _has_digits(c)]
    return Clock(tuple(unread[:1]), tuple(notes))


def _formatted(table: Table, reading: Reading) -> tuple[str, ...]:
    """The column, or the two side by side, that the user's format fits. Real dates need no format."""
    head, pattern = table.frame.head(_SAMPLE_CELLS), str(reading.time_format)
    chosen = table.columns([reading.time])[0].name if reading.time else None
    names = [name for name, kind in head.schema.items() if kind == pl.String or kind.is_numeric()][:_SAMPLE_CELLS]
    for columns in [*((name,) for name in names), *pairwise(names)]:
        if chosen in (None, *columns) and dates_in_format([head[name] for name in columns], pattern).count() > 0:
            return columns
    if head.is_empty() or any(column.dtype.is_temporal() for column in head):
        return ()
    first = chosen or next(filter(is_time_name, names), head.columns[0])
    raise InputError(
        f"{table.source}: no column has times like {pattern!r}. {first!r} starts with {str(head[first][0])[:40]!r}. "
        "Give --time-format (time_format=) what fits, or '' to have the times read as usual."
    )


def _hour_columns(spare: list[pl.Series], day: str, reading: Reading) -> list[str]:
    """The columns of numbers that give the hour, and perhaps the minute, where a day has several rows."""
    is_repeated = next(column for column in spare if column.name == day).is_duplicated().any()
    numbers = [column for column in spare if column.dtype.is_numeric() and column.count()]

    def named(pattern: str, most: int) -> list[str]:
        found = (c for c in numbers if re.fullmatch(pattern, folded(re.sub(r"[\W_]+", " ", c.name[:80]))))
        return [column.name for column in found if column.is_between(0, most).all()][:1]

    hour = named(_HOUR, 2400)
    return [*hour, *named("min|minute|minuto|mm", 59)] if hour and (is_repeated or reading.clock == hour[0]) else []


def _is_epoch(column: pl.Series) -> bool:
    """Under a name such as `last_updated_ts`, numbers that are all dates of our age."""
    if not column.dtype.is_numeric() or not _STAMP_NAME.search(folded(column.name[-80:])):
        return False
    units = {epoch_unit(float(end)) for end in column.drop_nulls().sort()[:: max(column.count() - 1, 1)]}
    return len(units) == 1 and None not in units and column.n_unique() > 1


def _has_digits(column: pl.Series) -> bool:
    return holds_text(column) and bool(column.cast(pl.String).str.contains(r"\d").any())


def _has_no_time_of_day(column: pl.Series) -> bool:
    text = spelled(column.drop_nulls().head(_SAMPLE_CELLS).cast(pl.String)).str.replace(r"12:00(:00)? ?am$", "0:00")
    parts = text.str.extract_groups(DATE).struct.unnest()
    digits = parts.select(pl.concat_str("hour", "minute", "second", "fraction", ignore_nulls=True)).to_series()
    return not digits.str.contains("[1-9]").any()


def _is_time(column: pl.Series, is_clock: bool, is_first: bool, signals_are_known: bool) -> bool:
    name = _time_name(column.name)
    if is_clock and name:
        return True
    if not (name or is_first or is_clock):
        return False
    values = (
        clock_seconds(column).to_numpy()
        if is_clock and holds_text(column)
        else numbers_of(column.to_physical() if is_clock else column, {})
    )
    values = values[np.isfinite(values)]
    moves, steps = np.count_nonzero(np.diff(values)), forward_steps(values)
    one_way = abs(net_rises(values)) >= 0.6 * moves > 0
    steady = is_even([values])
    if is_clock:
        return bool(one_way)
    if name is None:
        return bool(one_way and steady and len(steps) > 2 and np.ptp(steps) == 0 and epoch_unit(values[0]))
    if signals_are_known or len(values) < 2:
        return True
    # Shuffled times are steady once sorted, or at least lie on a grid, and seldom repeat. Readings do neither.
    on_grid = len(steps) > 0 and np.median(steps) < 100 * steps.min() and _are_whole(steps / steps.min())
    shuffled = (steady and len(steps) > 0.6 * len(values)) or (on_grid and len(steps) > 0.99 * len(values))
    # A rising temperature may be called t too, but it holds its values for a while.
    is_likely = len(name[0]) > 2 or is_first or (steady and moves > len(values) / 2)
    return bool(shuffled or (one_way and is_likely))


def _are_whole(values: Floats) -> bool:
    return bool(np.allclose(values, np.round(values), rtol=0, atol=0.01))


def epoch_unit(number: float) -> float | None:
    """The unit, in seconds, in which this number is a date of our age."""
    return next((unit for unit in EPOCH_UNITS if EPOCH_RANGE[0] < number * unit < EPOCH_RANGE[1]), None)


def scale_of(column: pl.Series, unit: str, reading: Reading) -> tuple[float, float]:
    """The seconds in one unit of a column of numbers, and the time of its zero in seconds since 1970."""
    if given := reading.time_format:
        try:
            return (
                (_DAY, -_DAY_NUMBERS[0] * _DAY)
                if given == "excel"
                else (_SHORT_UNITS.get(given) or seconds_in(given), 0)
            )
        except InputError:
            raise InputError(
                f"{given[:40]!r} is no time format. Give one like '%d.%m.%Y %H:%M', or ms, s, min or excel."
            ) from None
    values = numbers_of(column.head(_SAMPLE_ROWS), {})
    values, name = values[np.isfinite(values)], _time_name(column.name)
    middle = float(np.median(values)) if len(values) else 0.0
    if stated := (name and (name["unit"] or "s" * (name["word"] == "seconds"))) or folded(unit):
        try:
            return _SHORT_UNITS.get(stated) or seconds_in(stated), 0.0
        except InputError:
            pass  # the row of units may hold anything under the time
    if found := epoch_unit(middle):
        return found, 0.0
    steps = forward_steps(values)
    step = float(np.median(steps)) if len(steps) else 1.0
    # A step such as 0.000694 is a minute in days. Elapsed seconds have round steps.
    in_days = step < 0.5 and _are_whole(np.array([step * _DAY])) and abs(float(f"{step:.2g}") / step - 1) > 1e-3
    for number in _DAY_NUMBERS:
        is_date = EPOCH_RANGE[0] < (middle - number) * _DAY < EPOCH_RANGE[1]
        if is_date and (in_days or "dat" in folded(column.name) or reading.time_origin == -number * _DAY):
            return _DAY, -number * _DAY
    # Elapsed times with no unit of their own are in the history's, unless that counted from 1970.
    return (reading.time_unit or 1.0) if not reading.time_origin else 1.0, 0.0
