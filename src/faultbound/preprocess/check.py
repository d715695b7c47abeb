"""`check`: what was read from a log, and what is odd in its times and cells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.base.durations import spoken
from faultbound.base.errors import InputError, listed
from faultbound.base.schemas import checked
from faultbound.io.cells import numbers_of, stray_words
from faultbound.io.sources import Data, open_tables
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Reading, Table, line_list
from faultbound.io.timeline import median_period, net_rises, no_clock_changes, without_clock_changes
from faultbound.preprocess.bad_values import wild_cells
from faultbound.preprocess.schema import Signal, describe
from faultbound.preprocess.spacing import spacing_flaws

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


_SIGNALS = {
    "signal": pl.String, "kind": pl.String, "unit": pl.String, "missing": pl.Int64,
    "lowest": pl.Float64, "median": pl.Float64, "highest": pl.Float64,
}  # fmt: skip


@dataclass(frozen=True, repr=False, eq=False)
class Check:
    """What `check` found. Print it to see it all.

    `period` is in seconds. `gaps` has the `end` and the length in `seconds` of each, the longest first. `signals`
    has each column's `signal`, `kind` (number, status, text or empty), `unit`, `missing`, `lowest`, `median`
    and `highest`.
    """

    source: str
    rows: int
    time: str | None
    start: Any
    end: Any
    date_order: str | None
    period: float | None
    gaps: pl.DataFrame
    signals: pl.DataFrame
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        order = f", read as {self.date_order}" * bool(self.date_order)
        watched = self.signals.filter(pl.col("kind").is_in(["number", "status"])).height
        facts = {
            "Log": self.source,
            "Rows": f"{self.rows:,}",
            "Time": f"{self.time!r}, from {self.start} to {self.end}{order}" if self.time else None,
            "Period": spoken(self.period) if self.period else "none: rows are taken as evenly spaced",
            "Gaps": self.period and f"{self.gaps.height:,}",
            "Signals": f"{watched:,} of {self.signals.height:,} columns",
        }
        odd = [f"- {finding}" for finding in self.findings] or ["Nothing is odd."]
        return "\n".join(
            [*(f"{name:<8} {fact or 'none'}" for name, fact in facts.items()), "", *self._table(), "", *odd]
        )

    def _table(self) -> list[str]:
        def cell(value: object) -> str:
            return f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)

        columns = [[column.name, *map(cell, column)] for column in self.signals]
        padded = ([text.ljust(width) for text in column] for column in columns for width in [max(map(len, column))])
        return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


@checked
def check(data: Data, **options: Any) -> Check:
    """Show what is read from a log (a path, a frame, columns or an array). The options are those of `read`."""
    table, *others = open_tables(data, Reading().updated(**options), to_judge=False)
    if others:
        raise InputError("check takes one log. Call it for each.")
    times = table.frame[table.time] if table.time else pl.Series(dtype=pl.Float64)
    period = median_period([seconds_of(times)])
    after, lengths = gaps_in(table, period)
    signals, odd = _signals(table)
    notes = (
        Finding(re.sub(r"^[:,] |^(?= )", lambda start: "It" * (not start[0]), note.removeprefix(table.source)))
        for note in (*table.notes, *spacing_flaws([table]))
    )
    return Check(
        source=table.source,
        rows=table.frame.height,
        time=table.time,
        start=times.min(),
        end=times.max(),
        date_order=table.reading.date_order,
        period=period,
        gaps=pl.DataFrame({"end": times[after], "seconds": lengths}),
        signals=signals,
        findings=(*notes, *_odd_shape(table), *odd_times(table, period), *odd),
    )


def _odd_shape(table: Table) -> list[Finding]:
    odd = {
        "It has no rows.": not table.frame.height,
        "It has no header, so its columns go by their order.": not table.named,
        "It has more columns than rows. Each signal should be a column.": table.frame.width > table.frame.height > 10,
    }
    return [Finding(text) for text, is_so in odd.items() if is_so]


def _signals(table: Table) -> tuple[pl.DataFrame, list[Finding]]:
    names = [name for name in table.frame.columns if name not in (table.time, *table.aside)]
    rows: list[tuple[Any, ...]] = []
    watched: list[tuple[Signal, Floats]] = []
    findings, blank = [], np.ones(table.frame.height, np.bool_)
    for name, signal in zip(names, describe([table], names), strict=True):
        cells, unit = table.frame[name], table.units.get(name, "")
        values = numbers_of(cells, signal.codes) if signal else np.empty(0)
        if signal and len(known := values[np.isfinite(values)]):
            rows.append((name, signal.kind, unit, len(values) - len(known), *np.quantile(known, [0, 0.5, 1])))
            watched.append((signal, values))
            blank &= np.isnan(values)
        else:
            is_text = signal is None and cells.count() > 0
            rows.append((name, "text" if is_text else "empty", unit, cells.null_count(), None, None, None))
            findings.append(Finding(f"left out, as it holds {'text' if is_text else 'no values'}", name))
    findings += blank_rows(table, blank)
    findings += [finding for signal, values in watched for finding in odd_cells(table, signal, values, blank)]
    return pl.DataFrame(rows, _SIGNALS, orient="row"), findings
