"""`check`: what was read from a log, and what is odd in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats
from faultbound.base.durations import spoken
from faultbound.base.errors import InputError
from faultbound.base.signatures import checked
from faultbound.logs.cells import numbers_of
from faultbound.logs.oddities import Finding, blank_rows, gaps_in, odd_cells, odd_times
from faultbound.logs.schema import Signal, describe
from faultbound.logs.sources import Data, open_tables
from faultbound.logs.stamps import seconds_of
from faultbound.logs.table import Reading, Table
from faultbound.logs.timeline import median_period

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
def check(
    data: Data,
    *,
    time: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
    resample: str | None = None,
) -> Check:
    """Show what is read from a log (a path, a frame, columns or an array). The options are those of `read`."""
    reading = Reading().updated(time=time, sheet=sheet, encoding=encoding, day_first=day_first, resample=resample)
    table, *others = open_tables(data, reading, to_judge=False)
    if others:
        raise InputError("check takes one log. Call it for each.")
    times = table.frame[table.time] if table.time else pl.Series(dtype=pl.Float64)
    period = median_period([seconds_of(times)])
    after, lengths = gaps_in(table, period)
    signals, odd = _signals(table)
    notes = (Finding(note.removeprefix(table.source).lstrip(":, ")) for note in table.notes)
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
    names = [name for name in table.frame.columns if name != table.time]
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
