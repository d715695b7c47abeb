"""What is odd in a log's times and cells, each with its lines."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.base.durations import spoken
from faultbound.base.errors import listed
from faultbound.logs.cells import stray_words
from faultbound.logs.cleaning import wild_cells
from faultbound.logs.schema import Signal
from faultbound.logs.stamps import seconds_of
from faultbound.logs.table import Table, line_list
from faultbound.logs.timeline import net_rises, no_clock_changes, without_clock_changes

# As in judging, a step longer than this many periods has lost a row.
_GAP = 1.5
# A signal that changes in most rows is stuck if it holds one value for this many.
_STUCK_ROWS = 30


@dataclass(frozen=True)
class Finding:
    """`lines` are numbered as in the file. Where there are none, as in a frame, they are rows from 0."""

    text: str
    column: str | None = None
    lines: tuple[int, ...] = ()
    noun: str = "line"

    def __str__(self) -> str:
        where = f" ({line_list(self.lines, self.noun)})" if self.lines else ""
        return f"{self.column}: " * bool(self.column) + self.text + where


def _at(table: Table, rows: Ints, text: str, column: str | None = None) -> Iterator[Finding]:
    """`text` may hold {} for the count. There is no finding without rows."""
    if len(rows):
        lines, noun = (rows, "row") if table.lines is None else (table.lines[rows], "line")
        yield Finding(text.replace("{}", f"{len(rows):,}", 1), column, tuple(lines.tolist()), noun)


def gaps_in(table: Table, period: float | None) -> tuple[Ints, Floats]:
    """The row after each gap, the longest first, and the gaps' lengths in seconds."""
    rows, steady = _oldest_first(table, period)
    order = np.argsort(steady, kind="stable")
    steps = np.diff(steady[order])
    gaps = np.flatnonzero(steps > _GAP * (period or np.inf))
    gaps = gaps[np.argsort(-steps[gaps], kind="stable")]
    return rows[order[gaps + 1]], steps[gaps]


def _oldest_first(table: Table, period: float | None) -> tuple[Ints, Floats]:
    """The rows that have a time, from the older end of the file, and their times without clock changes."""
    seconds = seconds_of(table.frame[table.time]) if table.time else np.empty(0)
    rows = np.flatnonzero(np.isfinite(seconds))[:: -1 if net_rises(seconds) < 0 else 1]
    return rows, without_clock_changes(seconds[rows], period or np.nan, no_clock_changes())


def odd_times(table: Table, period: float | None) -> Iterator[Finding]:
    if table.time is None:
        return
    seconds = seconds_of(table.frame[table.time])
    rows, steady = _oldest_first(table, period)
    if net_rises(seconds) < 0:
        yield Finding("The newest row is first. Rows are judged in time order.")
    yield from _at(table, np.flatnonzero(~np.isfinite(seconds)), "No time in {} row(s), which cannot be judged")
    after, lengths = gaps_in(table, period)
    yield from _at(table, after, f"{{}} gap(s), the longest {spoken(lengths.max(initial=0))}, before these rows")
    backs, late = np.diff(seconds[rows]) < 0, np.diff(steady) < 0
    yield from _at(table, rows[1:][backs & ~late], "The clock goes back an hour. Those rows are kept in order")
    yield from _at(table, rows[1:][late], "{} row(s) out of time order, which are judged in order")
    same_time = ~pl.Series(steady).is_first_distinct().to_numpy()
    if same_time.any():
        cells = table.frame.select(pl.exclude(pl.Object))[rows].with_columns(pl.Series(table.time, steady))
        twins = ~cells.hash_rows().is_first_distinct().to_numpy()
        yield from _at(table, rows[twins], "{} repeated row(s), which count once")
        yield from _at(table, rows[same_time & ~twins], "{} row(s) with an earlier row's time but other values")


def blank_rows(table: Table, blank: Flags) -> Iterator[Finding]:
    return _at(table, np.flatnonzero(blank), "No values in {} row(s)")


def odd_cells(table: Table, signal: Signal, values: Floats, blank: Flags) -> Iterator[Finding]:
    """`blank` rows have no values at all, and are reported once for all signals."""
    cells, name = table.frame[signal.name], signal.name
    stray = stray_words(cells, signal.codes).to_numpy()
    if stray.any():
        words = listed(cells.filter(pl.Series(stray)).alias("word").value_counts(sort=True)["word"], 4)
        yield from _at(table, np.flatnonzero(stray), f"{{}} text cell(s) taken as missing: {words}", name)
    yield from _at(table, np.flatnonzero(np.isnan(values) & ~stray & ~blank), "{} missing value(s)", name)
    wild = np.flatnonzero(wild_cells(values) | np.isinf(values))
    example = values[wild[0]] if len(wild) else 0
    yield from _at(table, wild, f"{{}} wild value(s), such as {example:g}, which a fit leaves out", name)
    known = np.flatnonzero(np.isfinite(values))
    steps = np.diff(values[known])
    starts = np.flatnonzero(np.concatenate([[True], steps != 0]))
    runs = np.diff(starts, append=len(known))
    if len(steps) and not steps.any():
        yield Finding("never changes", name)
    elif len(steps) > _STUCK_ROWS and (steps > 0).all():
        hint = " If it is the time, give --time (time=)." * (table.time is None)
        yield Finding(f"rises in every row, like a counter or a clock.{hint}", name)
    elif np.mean(runs == 1) > 0.9 and len(runs) > _STUCK_ROWS:
        stuck = known[starts[runs >= _STUCK_ROWS]]
        yield from _at(table, stuck, f"stuck {{}} time(s), for up to {runs.max():,} rows", name)
