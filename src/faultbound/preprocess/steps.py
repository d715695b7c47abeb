"""Turn rows, as they were logged, into evenly spaced steps for a method. Fitting, files and live use share this.

A short gap becomes steps of NaN. A long gap or a stop asks for a restart. Repeats take no step.
"""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints, Records
from faultbound.base.threads import ahead
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Table
from faultbound.io.timeline import HOUR, SHORT_GAP, check_period, is_clock_change, time_order
from faultbound.numerics.jit import bind, leaf
from faultbound.preprocess.derived import derive, local_offsets, no_counts, rules_of
from faultbound.preprocess.quantisation import ROUNDED_STREAK, on_grid
from faultbound.preprocess.schema import Schema

# Larger readings, infinity among them, are cut to this, so that their squares stay finite.
LARGEST_READING = 1e30
# Why a row takes no step. Other rows hold the index of their step.
# UNSURE: the plant was off when the `running` condition was last known, and that is long ago.
REPEATED, LATE, STOPPED, UNDATED, UNSURE = -1, -2, -3, -4, -5
# The time of a row in a log without times. NaN is a time that is missing.
NO_CLOCK = -np.inf
_BLOCK_CELLS = 20_000
# A table's columns become steps on a second thread, so many cells ahead and so many columns at a time.
_CELLS_AHEAD, _COLUMNS_AT_ONCE = 2**17, 32
# A shorter part of a log may be mostly gaps, and so cannot show the period.
_FEWEST_IN_A_PART = 100

ROW = np.dtype(
    [
        ("time", "f8"),
        ("running", "f8"),
        ("offset", "f8"),  # from that time to the local one
        ("step", "i8"),
        ("missing", "i8"),  # how many signals have no value
        ("frozen", "i8"),  # the signal that is longest frozen, or -1
        ("still", "f8"),  # for how many rows every signal has repeated its value
        ("overdue", "f8"),  # its run of equal values, over the longest allowed
        ("restart", "?"),
        ("begins", "?"),  # a batch
    ],
    align=True,
)
# `unknown` counts the rows since the `running` condition was last known.
_CLOCK = np.dtype([("period", "f8"), ("time", "f8"), ("running", "?"), ("restart", "?"), ("unknown", "i8")], align=True)
# The rows of `StepState.columns`, each with an entry for each column of the log.
(
    _IS_COUNTER,
    _FROZEN_AFTER,
    _HIDING_STEP,
    _ROUNDED,  # how many changes in a row have landed on that step
    _CELL,  # in the last row
    _VALUE,  # the last that was not missing
    _REPEATS,
    _TOTAL,  # a counter's reading in the last step
) = range(8)


class StepState(NamedTuple):
    clock: Records
    columns: Floats
    falls: Floats  # for each column: its placeholder, and a counter's reading before it last fell
    spikes: Floats  # for each column: its Signal.spikes, and the rows that the present one has lasted
    counts: Floats  # see `derived`


class _Block(NamedTuple):
    """Some of a table's rows, stepped already. Each of the `parts` is what one call of `advance` gives."""

    which: slice | Ints
    rows: Records
    frozen: Flags
    parts: deque[tuple[int, Floats, bool]]


class Stepper:
    """Fill `cells` and `rows` (time, running), or `load` a table. Then call `advance` until all rows are taken."""

    def __init__(self, schema: Schema, capacity: int) -> None:
        self.schema = schema
        self.cells = np.empty((capacity, len(schema.columns)))
        self.rows = np.zeros(capacity, ROW)
        self.rows["running"] = 1.0
        self.frozen = np.zeros((capacity, len(schema.logged)), np.bool_)  # filled in the rows that have one
        self.steps = np.empty((capacity + SHORT_GAP, len(schema.signals)))
        columns = [
            (
                c.kind == "counter",
                c.frozen_after or np.inf,
                c.hiding_step or 0,
                ROUNDED_STREAK,
                np.nan,
                np.nan,
                0,
                np.nan,
            )
            for c in schema.columns
        ]
        clock = [(schema.period or np.nan, NO_CLOCK, True, True, 0)]
        rules, falls = rules_of(schema), np.array([[c.placeholder, None] for c in schema.columns], np.float64)
        spikes = np.array([(*(c.spikes or (0, 0, 0)), 0) for c in schema.columns], np.float64)
        by_row = np.array(columns, np.float64).T.copy()
        self.state = StepState(np.array(clock, _CLOCK), by_row, falls, spikes, no_counts(rules))
        self.zone = schema.zone if any(signal.kind == "time of day" for signal in schema.signals) else None
        self._rules, self._parts = rules, deque[tuple[int, Floats, bool]]()
        self._advance = bind(_advance, self.state, rules, self.cells, self.rows, self.steps, self.frozen, counts=2)

    def advance(self, first: int, count: int) -> tuple[int, int, bool]:
        """Returns the first row not taken, how many `steps` are filled, and whether the method must restart first."""
        if not self._parts:
            return self._advance(first, count)  # type: ignore[no-any-return]
        stop, steps, restart = self._parts.popleft()
        self.steps[: len(steps)] = steps
        return stop, len(steps), restart

    def load(self, table: Table) -> Iterator[tuple[slice | Ints, int]]:
        """Load a table block by block, in time order. Gives the rows that each block holds, and their count.

        Until the last block, `state` is ahead of them.
        """
        columns = self.schema.numbers(table)
        total = table.frame.height
        seconds, order = np.broadcast_to(NO_CLOCK, total), None
        if table.time is not None:
            seconds = seconds_of(table.frame[table.time])
            seconds = np.where(np.isfinite(seconds), seconds, np.nan)
            if table.part is None or total > _FEWEST_IN_A_PART:
                check_period(seconds, self.schema.period, table.source)
            order = time_order(seconds)
        whole = len(self.rows) * max(_CELLS_AHEAD // self.cells.size, 2)
        batches = (self._blocks(columns, seconds, order, at, min(at + whole, total)) for at in range(0, total, whole))
        for block in chain.from_iterable(ahead(batches) if total > whole else batches):
            count, self._parts = len(block.rows), block.parts
            # NumPy would copy the records field by field.
            self.rows[:count].view(np.uint8)[:], self.frozen[:count] = block.rows.view(np.uint8), block.frozen
            yield block.which, count

    def _blocks(
        self, columns: list[Floats], seconds: Floats, order: Ints | None, start: int, stop: int
    ) -> list[_Block]:
        def which(first: int, last: int) -> slice | Ints:
            return slice(first, last) if order is None else order[first:last]

        total, taken = stop - start, which(start, stop)
        cells, rows, steps = np.empty((total, len(columns))), np.zeros(total, ROW), np.empty_like(self.steps)
        for first in range(0, len(columns), _COLUMNS_AT_ONCE):
            some = slice(first, first + _COLUMNS_AT_ONCE)
            cells[:, some] = np.array([column[taken] for column in columns[some]]).T
        rows["time"], rows["running"], frozen = seconds[taken], 1.0, np.zeros((total, self.frozen.shape[1]), np.bool_)
        self._mark(cells, rows)
        advance, blocks = bind(_advance, self.state, self._rules, cells, rows, steps, frozen, counts=2), []
        for first in range(0, total, len(self.rows)):
            last, done, parts = min(first + len(self.rows), total), first, deque[tuple[int, Floats, bool]]()
            while done < last:
                done, filled, restart = advance(done, last)
                parts.append((done - first, steps[:filled].copy(), restart))
            blocks.append(_Block(which(start + first, start + last), rows[first:last], frozen[first:last], parts))
        return blocks

    def thaw(self, signals: Flags) -> None:
        """Let these signals rest three times as long as they now have, before they are called frozen."""
        allowed, repeats = self.state.columns[[_FROZEN_AFTER, _REPEATS], : len(signals)]
        self.state.columns[_FROZEN_AFTER, : len(signals)] = np.where(signals, np.maximum(allowed, 3 * repeats), allowed)

    def mark_running(self, count: int) -> None:
        """And mark the local time, where that is a condition."""
        if self.zone or self.schema.condition:
            self._mark(self.cells[:count], self.rows[:count])

    def _mark(self, cells: Floats, rows: Records) -> None:
        if self.zone:
            rows["offset"] = local_offsets(self.zone, rows["time"])
        if self.schema.condition:
            rows["running"] = self.schema.condition(cells)


def block_rows(schema: Schema) -> int:
    """Rows in a block: few enough to stay in the processor's cache, and enough to hide Python's overhead."""
    return min(max(_BLOCK_CELLS // len(schema.columns), 256), 4096)


@leaf
def _is_twin(columns: Floats, cells: Floats, i: int) -> bool:
    for j in range(cells.shape[1]):
        if cells[i, j] != columns[_CELL, j] and not (np.isnan(cells[i, j]) and np.isnan(columns[_CELL, j])):
            return False
    return True


@leaf
def _take(state: StepState, cells: Floats, rows: Records, i: int, step: Floats, frozen: Flags, special: bool) -> None:
    """Copy a row into its step, and count runs of equal values. `special` if any column is more than a number."""
    missing, overdue, moved, row, columns, falls = 0, 0, 0, rows[i], state.columns, state.falls
    last, repeats, allowed = columns[_VALUE], columns[_REPEATS], columns[_FROZEN_AFTER]
    for j in range(len(step)):
        cell = cells[i, j]
        step[j] = LARGEST_READING if cell > LARGEST_READING else -LARGEST_READING if cell < -LARGEST_READING else cell
    for j in range(len(step) if special else 0):
        value, spike = np.nan if step[j] == falls[j, 0] else step[j], state.spikes[j]
        spike[3] = 0.0 if spike[0] <= value <= spike[1] else spike[3] + (not np.isnan(value))
        step[j] = np.nan if 0 < spike[3] <= spike[2] else value
    for j in range(len(step)):
        value, before, count = step[j], last[j], repeats[j]
        absent = np.isnan(value)
        repeats[j] = count = count if absent else count + 1 if value == before else 0.0
        last[j] = before if absent else value
        missing += absent
        moved += (count == 0) & (not absent)
        overdue += count > allowed[j]
    row.missing, row.frozen, row.overdue = missing, -1, 1.0
    row.still = 0.0 if moved or missing == len(step) else np.inf
    for j in range(len(step) if row.still else 0):
        row.still = row.still if np.isnan(step[j]) else min(row.still, repeats[j])
    for j in range(len(step) if special or overdue else 0):
        value, hiding = step[j], columns[_HIDING_STEP, j]
        frozen[j] = False
        if not np.isnan(value):
            if hiding and repeats[j] == 0:
                columns[_ROUNDED, j] = columns[_ROUNDED, j] + 1 if on_grid(value, hiding) else 0
            frozen[j] = repeats[j] > allowed[j] and not (hiding and columns[_ROUNDED, j] >= ROUNDED_STREAK)
            if frozen[j] and repeats[j] > row.overdue * allowed[j]:
                row.frozen, row.overdue = j, repeats[j] / allowed[j]
        if columns[_IS_COUNTER, j]:  # a fall is a reset, a rollover, or a dropout from which it comes back
            total, before = columns[_TOTAL, j], falls[j, 1]
            is_back = value >= before > total and value - before < before - total
            step[j] = value - total if value >= total and not is_back else np.nan
            falls[j, 1] = total if value < total else np.nan if value >= before else before
            columns[_TOTAL, j] = value


@leaf
def _advance(
    state: StepState, rules: Records, cells: Floats, rows: Records, steps: Floats, frozen: Flags, first: int, count: int
) -> tuple[int, int, bool]:
    clock, columns, logged = state.clock[0], state.columns, frozen.shape[1]
    filled, restarted, special = 0, False, False
    for j in range(logged):
        special |= columns[_IS_COUNTER, j] + columns[_HIDING_STEP, j] + state.spikes[j, 2] > 0
        special |= not np.isnan(state.falls[j, 0])
    for i in range(first, count):
        row = rows[i]
        row.restart = row.begins = False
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
            elapsed = row.time - clock.time + HOUR * (row.time < clock.time)
            if elapsed > 1.5 * clock.period:
                gap = np.rint(elapsed / clock.period) - 1
        running = clock.running if np.isnan(row.running) else row.running != 0
        unknown = clock.unknown + 1 if np.isnan(row.running) else 0
        if running:
            row.restart = clock.restart or gap > SHORT_GAP
            skipped = 0 if row.restart else int(gap)
            if filled > 0 and (row.restart or filled + skipped >= len(steps)):
                return i, filled, restarted
            restarted |= row.restart
            for j in range(logged if row.restart or skipped else 0):
                columns[_TOTAL, j] = np.nan  # an increase over lost rows is no one row's
                columns[_VALUE, j] = np.nan if row.restart else columns[_VALUE, j]
            for _ in range(skipped):
                for j in range(steps.shape[1]):
                    steps[filled, j] = np.nan
                filled += 1
            _take(state, cells, rows, i, steps[filled, :logged], frozen[i], special)
            row.begins = derive(rules, state.counts, cells[i], row.time + row.offset, 1.0 + skipped, steps[filled])
            row.step, filled = filled, filled + 1
        else:
            row.step = STOPPED if unknown <= SHORT_GAP else UNSURE
        clock.time, clock.running, clock.restart, clock.unknown = row.time, running, not running, unknown
        for j in range(cells.shape[1]):
            columns[_CELL, j] = cells[i, j]
    return count, filled, restarted
