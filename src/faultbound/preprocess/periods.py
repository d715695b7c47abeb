"""Periods of a log: those to leave out, the only ones to use, and those that label it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.base.errors import InputError
from faultbound.base.errors import listed as quoted
from faultbound.io.period_bounds import bounds_of
from faultbound.io.period_lists import PeriodList, Periods, is_table, period_list
from faultbound.io.sources import Data, open_tables
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Reading, Table, line_list, match_names
from faultbound.io.timeline import time_order
from faultbound.numerics.spans import spans_of


def open_history(
    data: Data,
    reading: Reading,
    signals: Collection[str],
    label: Periods,
    healthy: object,
    exclude: Periods,
    between: Periods,
) -> tuple[list[Table], str | None]:
    """The tables to learn from, and the name of their label column."""
    if data is None:
        if exclude is not None or between is not None:
            raise InputError("exclude= (--exclude) and between= (--between) choose rows, so they need a log.")
        return [], None
    tables, column = labelled(open_tables(data, reading.with_label(label), signals), label, healthy)
    tables = [replace(table, reading=table.reading.with_label(column)) for table in tables]
    return within(tables, exclude, between), column


def within(tables: Sequence[Table], exclude: Periods = None, between: Periods = None) -> list[Table]:
    """The rows that lie in a period of `between`, if it is given, and in none of `exclude`.

    Each unbroken stretch is a table of its own, so nothing is learned across rows that were left out.
    """
    if exclude is None and between is None:
        return list(tables)
    selection, parts = Selection(exclude, between), []
    for table in tables:
        kept, order = selection.kept(table), time_order(_moments(table))
        order = np.arange(len(kept)) if order is None else order
        for part, (start, stop) in enumerate(spans_of(kept[order]).tolist()):
            rows = order[start:stop]
            lines = None if table.lines is None else table.lines[rows]
            parts.append(replace(table, frame=table.frame[rows], lines=lines, positions=rows, part=part))
    notes = selection.notes()
    return [parts[0].noting(*notes), *parts[1:]]


def labelled(tables: Sequence[Table], label: Periods, healthy: object = None) -> tuple[list[Table], str | None]:
    """The tables, and the name of their label column. A list of periods becomes one, which is healthy outside them."""
    if label is None or _is_column(label, tables):
        return list(tables), label
    periods = _Matcher(period_list(label, "label"))
    if len(names := periods.listed.cells["label"]) and not names.count():
        raise InputError(f"{periods.listed.source} needs a column 'label' that names each period's fault.")
    good = next(iter(healthy), None) if isinstance(healthy, Iterable) and not isinstance(healthy, str) else healthy
    # The empty cell that a period may have is no label, and the last word is for the rows outside all periods.
    words = pl.Series([*names, "normal" if good is None else str(good)], dtype=pl.String)
    column = "label"
    while any(match_names([column], table.frame.columns)[column] for table in tables):
        column += " of period"
    marked = []
    for table in tables:
        if not table.named:
            raise InputError(f"{table.source} has no header, so it needs its labels in a column of its own.")
        marked.append(
            replace(table, frame=table.frame.with_columns(words.gather(periods.holding(table)).alias(column)))
        )
    return [marked[0].noting(*periods.notes()), *marked[1:]], column


def _is_column(label: Periods, tables: Sequence[Table]) -> bool:
    if not isinstance(label, str):
        return False
    return not is_table(label) or any(match_names([label], table.frame.columns)[label] for table in tables)


class Selection:
    """Show it each log, or each piece of one. Then ask for its `notes`, which refuses periods that held no row."""

    def __init__(self, exclude: Periods = None, between: Periods = None) -> None:
        self._exclude = None if exclude is None else _Matcher(period_list(exclude, "exclude"))
        self._between = None if between is None else _Matcher(period_list(between, "between"))
        self._rows = self._kept = 0

    def kept(self, table: Table) -> Flags:
        kept = np.ones(table.frame.height, np.bool_)
        if self._between:
            kept &= self._between.holding(table) >= 0
        if self._exclude:
            kept &= self._exclude.holding(table) < 0
        self._rows, self._kept = self._rows + len(kept), self._kept + int(kept.sum())
        return kept

    def to_judge(self, table: Table) -> Flags:
        """As `kept`. Verdicts on a part of a log are known only by their times."""
        if table.time is None and (self._exclude or self._between):
            raise InputError(f"{table.source} has no time column, so it is judged whole. Name one with --time.")
        return self.kept(table)

    def notes(self) -> list[str]:
        if not (matchers := [matcher for matcher in (self._between, self._exclude) if matcher]):
            return []
        notes = [note for matcher in matchers for note in matcher.notes()]
        options = " and ".join(matcher.listed.option for matcher in matchers)
        if not self._kept:
            raise InputError(f"No row is left after {options}. Check the periods.")
        return [*notes, f"Used {self._kept:,} of {self._rows:,} rows, after {options}."]


class _Matcher:
    def __init__(self, listed: PeriodList) -> None:
        self.listed = listed
        if len(assets := listed.cells["asset"].drop_nulls().unique(maintain_order=True)) > 1:
            raise InputError(
                f"{listed.option}: {listed.source} has periods of the assets {quoted(assets)}. "
                "Keep those of this asset, or work on the whole fleet."
            )
        self._has_rows = np.zeros(listed.cells.height, np.bool_)
        self._ends: list[tuple[float, object]] = []

    def holding(self, table: Table) -> Ints:
        """For each row the period that holds it, or -1. Where periods overlap, it is the one that starts last."""
        moments = _moments(table)
        order = np.argsort(moments, kind="stable")[: np.isfinite(moments).sum()]
        starts, ends = bounds_of(self.listed, table)
        if not table.time or table.frame[table.time].dtype != pl.Datetime:
            # Each log counts from its own start, so an events file's periods are for the logs that it names.
            logs = [log and Path(log).name for log in self.listed.cells["log"]]
            starts = np.where([log in (None, Path(table.source).name) for log in logs], starts, np.inf)
        firsts, stops = np.searchsorted(moments[order], starts), np.searchsorted(moments[order], ends, side="right")
        holding = np.full(len(moments), -1)
        for period in np.argsort(starts, kind="stable"):
            holding[order[firsts[period] : stops[period]]] = period
        self._has_rows |= stops > firsts
        if len(order):
            self._ends += [(moments[k], table.frame[table.time][int(k)] if table.time else k) for k in order[[0, -1]]]
        return holding

    def notes(self) -> list[str]:
        """A list of work orders may well reach beyond the log. A period that was typed may not."""
        listed, idle = self.listed, self.listed.cells.filter(pl.Series(~self._has_rows))
        if idle.is_empty():
            return []
        typed = idle.filter(pl.col("line").is_null())
        if len(typed) or not self._has_rows.any():
            what = typed["place"][0] if len(typed) else f"Each period of {listed.source}"
            ends = sorted(self._ends, key=lambda end: end[0])
            span = f" The rows run from {ends[0][1]} to {ends[-1][1]}." if ends else ""
            raise InputError(f"{listed.option}: {what} matches no row.{span}")
        return [f"{listed.source}: no row lies in {len(idle):,} of the periods ({line_list(idle['line'])})."]


def _moments(table: Table) -> Floats:
    """Without a time, the rows count from 0, as they do in an events file."""
    return seconds_of(table.frame[table.time]) if table.time else np.arange(table.frame.height, dtype=np.float64)
