"""Where each period starts and ends on a log's own clock. An end includes all of the day, month or year it names."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats
from faultbound.base.durations import seconds_in
from faultbound.base.errors import InputError
from faultbound.io.dates import CLOCK, DATE, DAY_FIRST, MONTH_FIRST, clock_seconds, dates_of, spelled
from faultbound.io.period_lists import PeriodList
from faultbound.io.stamps import seconds_of
from faultbound.io.table import DateOrder, Table

# Seconds since 1970 are right to about this, as floats.
_ROUNDING = 1e-6
_EXCEL_ZERO = datetime(1899, 12, 30)
# Dates that name no day, each with its first day and its length.
_COARSE = [
    (r"^(\d{4})$", "${1}-01-01", "1y"),
    (r"^(\d{4})[-/.](\d\d?)$", "${1}-${2}-01", "1mo"),
    (r"^(\d\d?)[-/.](\d{4})$", "${2}-${1}-01", "1mo"),
    (r"^(\p{L}{3,})[-.,]? ?(\d{4})$", "1 ${1} ${2}", "1mo"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "${1}-${2}-${3}", "1d"),
]


def bounds_of(periods: PeriodList, table: Table) -> tuple[Floats, Floats]:
    """Both ends belong to the period. One that is open is infinite."""
    kind = table.frame[table.time].dtype if table.time else None
    if isinstance(kind, pl.Datetime):
        starts, ends = _dated(periods, table, kind.time_zone)
    else:
        starts, ends = (_counted(periods, table, side) for side in ("start", "end"))
    if len(backwards := np.flatnonzero(starts > ends)):
        raise InputError(f"{periods.option}: {periods.cells['place'][int(backwards[0])]} ends before it starts.")
    return np.nan_to_num(starts, nan=-np.inf) - _ROUNDING, np.nan_to_num(ends, nan=np.inf) + _ROUNDING


def _counted(periods: PeriodList, table: Table, side: str) -> Floats:
    """Elapsed seconds, or the numbers of rows."""
    cells = periods.cells[side]
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    if table.time is None:
        _check_read(periods, side, numbers, f"{table.source} has no time column, so give rows, counted from 0.")
        return numbers.to_numpy()
    if table.reading.time_unit not in (None, 1):  # a bare number might be in seconds, or in the log's own unit
        numbers = pl.select(pl.when(periods.cells["line"].is_not_null() | (numbers == 0)).then(numbers)).to_series()
    seconds = numbers.fill_null(clock_seconds(cells)).fill_null(pl.Series(map(_length, cells), dtype=pl.Float64))
    _check_read(periods, side, seconds, f"{table.source} counts elapsed time, so write it like 90s or 2.5h.")
    return seconds.to_numpy()


def _length(text: str | None) -> float | None:
    with suppress(InputError):
        return 0.0 if re.fullmatch(r"0[.0]* ?[a-z]+", text or "") else seconds_in(text or "")
    return None


def _dated(periods: PeriodList, table: Table, zone: str | None) -> tuple[Floats, Floats]:
    """Day and month stand as the user said, else as the periods prove, else as in the log."""
    cells, reading = periods.cells, table.reading
    orders = [DAY_FIRST, MONTH_FIRST] if reading.day_first is None else [[MONTH_FIRST, DAY_FIRST][reading.day_first]]
    is_clock = spelled(cells["end"]).str.contains(f"^{CLOCK}$").fill_null(False)  # as in 2024-02-10 08:00..12:00
    ends = (cells["start"].str.replace(r"[ T]+\d\d?:\d\d.*$", "") + " " + cells["end"]).zip_with(is_clock, cells["end"])
    found = {
        order: (_moments(cells["start"], order, zone, False), _moments(ends, order, zone, True)) for order in orders
    }
    flaws = {order: (a.null_count() + b.null_count(), int((a > b).sum())) for order, (a, b) in found.items()}
    best = [order for order in orders if flaws[order] == min(flaws.values())]
    first, last = found[reading.date_order if reading.date_order in best else best[0]]
    advice = "Write it like 2024-02-10 or 2024-02-10 08:00"
    for side, seconds in (("start", first), ("end", last)):
        _check_read(periods, side, seconds, advice + f", without a zone, as {table.source} has none" * (not zone) + ".")
    differing = (first.ne_missing(found[best[-1]][0]) | last.ne_missing(found[best[-1]][1])).arg_true()
    if len(differing) and reading.date_order not in best:
        raise InputError(
            f"{periods.option}: {cells['place'][differing[0]]} may have the day or the month first. "
            f"{advice}, or give --day-first or --month-first (day_first=)."
        )
    return first.to_numpy(), last.to_numpy()


def _moments(cells: pl.Series, order: DateOrder, zone: str | None, is_end: bool) -> pl.Series:
    """Seconds since 1970. A date that states no offset is in the log's `zone`."""
    text = spelled(cells)
    if len(serials := text.str.contains(r"^[3-6][0-9]{4}(\.[0-9]+)?$").arg_true()):  # a spreadsheet's day numbers
        days = [_EXCEL_ZERO + timedelta(seconds=round(float(day) * 86_400)) for day in text[serials]]
        text = text.scatter(serials, [str(day).removesuffix(" 00:00:00") for day in days])
    lengths: pl.Expr = pl.when(text.str.extract_groups(DATE).struct.field("hour").is_null()).then(pl.lit("1d"))
    for pattern, first_day, length in _COARSE:
        lengths = pl.when(text.str.contains(pattern)).then(pl.lit(length)).otherwise(lengths)
        text = text.str.replace(pattern, first_day)
    local, spans = dates_of(text, order, False), pl.select(lengths).to_series()
    local = local.set(~local.dt.year().is_between(1000, 9000).fill_null(False), None)
    if is_end:
        local = (local.dt.offset_by(spans) - timedelta(seconds=4 * _ROUNDING)).fill_null(local)
    if not zone:
        return pl.Series(seconds_of(local), nan_to_null=True)

    def in_zone(moment: datetime | None) -> float | None:
        return moment.replace(tzinfo=ZoneInfo(zone), fold=is_end).timestamp() if moment else None

    stated = pl.Series(seconds_of(dates_of(text, order, True)), nan_to_null=True)
    return stated.fill_null(pl.Series(map(in_zone, local), dtype=pl.Float64))


def _check_read(periods: PeriodList, side: str, seconds: pl.Series, advice: str) -> None:
    if len(unread := periods.cells.filter(seconds.is_null() & pl.col(side).is_not_null())):
        raise InputError(f"{periods.option}: cannot read {unread[side][0][:40]!r} in {unread['place'][0]}. {advice}")
