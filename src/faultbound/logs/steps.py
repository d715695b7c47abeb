"""Turn rows, as they were logged, into evenly spaced steps for a method. Fitting, files and live use share this.

A short gap becomes steps of NaN. A long gap or a stop asks for a restart. Repeats take no step.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Records
from faultbound.base.compiling import bind, kernel, leaf
from faultbound.logs.rounding import ROUNDED_STREAK, on_grid
from faultbound.logs.schema import Schema
from faultbound.logs.stamps import seconds_of
from faultbound.logs.table import Table
from faultbound.logs.timeline import check_period, is_clock_change, time_order

# The most missing rows that a method is asked to bridge.
SHORT_GAP = 10
# Larger readings, infinity among them, are cut to this, so that their squares stay finite.
LARGEST_READING = 1e30
# Why a row takes no step. Other rows hold the index of their step.
REPEATED, LATE, STOPPED, UNDATED = -1, -2, -3, -4
# The time of a row in a log without times. NaN is a time that is missing.
NO_CLOCK = -np.inf
_BLOCK_CELLS = 200_000

ROW = np.dtype(
    [
        ("time", "f8"),
        ("running", "f8"),
        ("step", "i8"),
        ("missing", "i8"),  # how many signals have no value
        ("frozen", "i8"),  # the signal that is longest frozen, or -1
        ("overdue", "f8"),  # its run of equal values, over the longest allowed
        ("restart", "?"),
    ],
    align=True,
)
_CLOCK = np.dtype([("period", "f8"), ("time", "f8"), ("running", "?"), ("restart", "?")], align=True)
_COLUMN = np.dtype(
    [
        ("counter", "?"),
        ("frozen_after", "f8"),
        ("hiding_step", "f8"),
        ("rounded", "f8"),  # how many changes in a row have landed on that step
        ("cell", "f8"),  # in the last row
        ("value", "f8"),  # the last that was not missing
        ("repeats", "f8"),
        ("age", "f8"),  # rows since that value
    ],
    align=True,
)


class StepState(NamedTuple):
    clock: Records
    columns: Records


class Stepper:
    """Fill `cells` and `rows` (time, running), then call `advance` until all of them are taken.

    `advance(first, count)` returns the first row not taken, how many `steps` it filled, and whether the
    method must restart before them.
    """

    def __init__(self, schema: Schema, capacity: int) -> None:
        self.schema = schema
        self.cells = np.empty((capacity, len(schema.columns)))
        self.rows = np.zeros(capacity, ROW)
        self.rows["running"] = 1.0
        self.steps = np.empty((capacity + SHORT_GAP, len(schema.signals)))
        columns = [
            (
                column.kind == "counter",
                column.frozen_after or np.inf,
                column.hiding_step or 0,
                ROUNDED_STREAK,
                np.nan,
                np.nan,
                0,
                0,
            )
            for column in schema.columns
        ]
        clock = [(schema.period or np.nan, NO_CLOCK, True, True)]
        self.state = StepState(np.array(clock, _CLOCK), np.array(columns, _COLUMN))
        self.advance = bind(_advance, *self.state, self.cells, self.rows, self.steps, counts=2)

    def load(self, table: Table) -> Iterator[tuple[slice | Ints, int]]:
        """Load a table block by block, in time order. Gives the rows that each block holds, and their count."""
        columns = self.schema.numbers(table)
        total = table.frame.height
        seconds, order = np.full(total, NO_CLOCK), None
        if table.time is not None:
            seconds = seconds_of(table.frame[table.time])
            seconds = np.where(np.isfinite(seconds), seconds, np.nan)
            check_period(seconds, self.schema.period, table.source)
            order = time_order(seconds)
        for start in range(0, total, len(self.rows)):
            count = min(len(self.rows), total - start)
            which = slice(start, start + count) if order is None else order[start : start + count]
            for index, column in enumerate(columns):
                self.cells[:count, index] = column[which]
            self.rows["time"][:count] = seconds[which]
            self.mark_running(count)
            yield which, count

    def mark_running(self, count: int) -> None:
        if self.schema.condition:
            self.rows["running"][:count] = self.schema.condition(self.cells[:count])


def block_rows(schema: Schema) -> int:
    """Rows in a block: few enough to stay in the processor's cache, and enough to hide Python's overhead."""
    return min(max(_BLOCK_CELLS // len(schema.columns), 256), 4096)


@leaf
def _is_twin(columns: Records, cells: Floats, i: int) -> bool:
    for j in range(len(columns)):
        if cells[i, j] != columns[j].cell and not (np.isnan(cells[i, j]) and np.isnan(columns[j].cell)):
            return False
    return True


@leaf
def _take(columns: Records, cells: Floats, rows: Records, i: int, steps: Floats, step: int, gap: int) -> None:
    """Copy a row into its step. Counters become increases, and runs of equal values are counted."""
    missing, frozen, overdue = 0, -1, 1.0
    for j in range(steps.shape[1]):
        column, value = columns[j], cells[i, j]
        column.age += 1 + gap
        if np.isnan(value):
            missing += 1
        else:
            value = min(max(value, -LARGEST_READING), LARGEST_READING)
            before, age = column.value, column.age
            column.repeats = column.repeats + 1 if value == before else 0
            column.value, column.age = value, 0
            if column.hiding_step and column.repeats == 0:
                column.rounded = column.rounded + 1 if on_grid(value, column.hiding_step) else 0
            hidden = column.hiding_step > 0 and column.rounded >= ROUNDED_STREAK
            if column.repeats > overdue * column.frozen_after and not hidden:
                frozen, overdue = j, column.repeats / column.frozen_after
            if column.counter:  # a fall is a reset or a rollover, and an increase over lost rows is no one's
                value = value - before if value >= before and age == 1 else np.nan
        steps[step, j] = value
    row = rows[i]
    row.step, row.missing, row.frozen, row.overdue = step, missing, frozen, overdue


@kernel
def _advance(
    clocks: Records, columns: Records, cells: Floats, rows: Records, steps: Floats, first: int, count: int
) -> tuple[int, int, bool]:
    clock = clocks[0]
    filled, restarted = 0, False
    for i in range(first, count):
        row = rows[i]
        row.restart = False
        if np.isnan(row.time):
            row.step = UNDATED
            continue
        gap = 0.0
        if row.time != NO_CLOCK and clock.time != NO_CLOCK:
            if row.time == clock.time and _is_twin(columns, cells, i):
                row.step = REPEATED
                continue
            if row.time < clock.time and not is_clock_change(clock.time, row.time, clock.period):
                row.step = LATE
                continue
            if row.time - clock.time > 1.5 * clock.period:
                gap = np.rint((row.time - clock.time) / clock.period) - 1
        running = clock.running if np.isnan(row.running) else row.running != 0
        if running:
            row.restart = clock.restart or gap > SHORT_GAP
            skipped = 0 if row.restart else int(gap)
            if filled > 0 and (row.restart or filled + skipped >= len(steps)):
                return i, filled, restarted
            if row.restart:
                restarted = True
                for j in range(len(columns)):
                    columns[j].value = np.nan
            for _ in range(skipped):
                for j in range(steps.shape[1]):
                    steps[filled, j] = np.nan
                filled += 1
            _take(columns, cells, rows, i, steps, filled, skipped)
            filled += 1
        else:
            row.step = STOPPED
        clock.time, clock.running, clock.restart = row.time, running, not running
        for j in range(len(columns)):
            columns[j].cell = cells[i, j]
    return count, filled, restarted
