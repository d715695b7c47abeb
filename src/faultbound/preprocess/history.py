"""The rows that a method learns from, and how to hold some of them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.io.table import Table
from faultbound.numerics.spans import spans_of
from faultbound.preprocess.labels import HEALTHY, UNLABELLED, Labels
from faultbound.preprocess.schema import Schema
from faultbound.preprocess.steps import REPEATED, STOPPED, UNDATED, UNSURE, Stepper, block_rows

_PIECES = 20


@dataclass(frozen=True)
class Stretch:
    """Consecutive steps, from `start` to before `stop`, of run number `run`. They continue from `origin`."""

    start: int
    stop: int
    run: int
    origin: int

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    def __len__(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class History:
    """Evenly spaced steps. Only the rows in `stretches` belong to it: parts of a history share its arrays."""

    values: Floats  # (steps, signals), NaN where missing
    labels: Ints  # (steps,), all HEALTHY without a label column, but UNLABELLED where a step has no values
    stretches: tuple[Stretch, ...]
    source_rows: Ints  # (steps,) each step's row in its log, or -1 in a gap
    times: Floats | None = None  # (steps,) in seconds, where the logs have them
    zone: str | None = None
    blanked: Flags | None = None  # (steps,) which had a cell that was blanked, and would raise an alarm in a later log
    is_taught: bool = False  # its unusual stretches are what the user wants learned, so none is an upset

    def __len__(self) -> int:
        return sum(map(len, self.stretches))

    def pieces(self) -> Iterator[Floats]:
        return (self.values[stretch.rows] for stretch in self.stretches)

    def mask(self) -> Flags:
        """Which of the shared arrays' rows belong to this history."""
        inside = np.zeros(len(self.values), dtype=np.bool_)
        for stretch in self.stretches:
            inside[stretch.rows] = True
        return inside

    def healthy_rows(self, most: int | None = None) -> Floats:
        """A copy of the healthy rows, thinned evenly to at most `most`."""
        rows = np.flatnonzero(self.mask() & (self.labels == HEALTHY))
        if most is not None and len(rows) > most:
            # Uneven strides, so that a periodic signal is not always caught at one phase.
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        return self.values[rows]

    def sample(self, most: int) -> tuple[Ints, Flags]:
        """At most about so many rows, in a few pieces spread over the history, and which of them start a stretch."""
        rows, origins = np.flatnonzero(self.mask()), [stretch.start for stretch in self.stretches]
        if len(rows) > most:
            rows = rows[np.arange(len(rows)) % (len(rows) // _PIECES) < most // _PIECES]
        return rows, (np.diff(rows, prepend=-2) > 1) | np.isin(rows, origins)

    def where(self, chosen: Flags) -> "History":
        """The part of this history in the chosen rows."""
        parts = []
        for stretch in self.stretches:
            edges = stretch.start + spans_of(chosen[stretch.rows])
            parts += [replace(stretch, start=start, stop=stop) for start, stop in edges.tolist()]
        return replace(self, stretches=tuple(parts))

    def without_faults(self) -> "History":
        """The stretches between the faults. None is warmed up on the fault before it."""
        healthy = self.where(self.labels <= HEALTHY)
        stretches = tuple(replace(stretch, origin=stretch.start) for stretch in healthy.stretches)
        return replace(self, stretches=stretches)

    def blocks(self, count: int) -> list[Flags]:
        """Masks of `count` consecutive blocks of time, with equally many usable rows in each."""
        rows = np.flatnonzero(self.mask() & (self.labels != UNLABELLED))
        starts = [0, *(rows[len(rows) * k // count] for k in range(1, count)), len(self.values)]
        position = np.arange(len(self.values))
        return [(position >= start) & (position < stop) for start, stop in pairwise(starts)]

    def runs(self) -> list[Flags]:
        """A mask for each run: each file or table that was given."""
        numbers = dict.fromkeys(stretch.run for stretch in self.stretches)
        return [replace(self, stretches=tuple(s for s in self.stretches if s.run == n)).mask() for n in numbers]


def no_history(signals: int) -> History:
    return History(np.empty((0, signals)), np.empty(0, np.int64), (), np.empty(0, np.int64))


def assemble(schema: Schema, tables: Sequence[Table], labels: Labels | None) -> tuple[History, list[str]]:
    """Put the tables through the steps that later logs will take. Also gives notes on the rows left out."""
    values = np.empty((sum(table.frame.height for table in tables), len(schema.signals)))
    classes: list[Ints] = [np.empty(0, np.int64)]
    sources, times = classes.copy(), [np.empty(0)]
    starts: list[tuple[int, int]] = []
    left_out = dict.fromkeys([REPEATED, STOPPED, UNDATED, UNSURE], 0)
    total = 0
    run = -1
    for table in tables:
        run += not table.part
        stepper = Stepper(schema, block_rows(schema))
        codes = labels.codes(schema.named(table)) if labels else np.full(table.frame.height, HEALTHY)
        numbers = np.arange(table.frame.height)
        for which, count in stepper.load(table):
            first = 0
            while first < count:
                taken, filled, restart = stepper.advance(first, count)
                if total + filled > len(values):  # short gaps add steps
                    values.resize((total + filled + total // 8, values.shape[1]), refcheck=False)
                values[total : total + filled] = stepper.steps[:filled]
                step = stepper.rows["step"][first:taken]
                sources.append(np.full(filled, -1))
                sources[-1][step[step >= 0]] = numbers[which][first:taken][step >= 0]
                classes.append(
                    np.where(
                        np.isnan(stepper.steps[:filled, : len(schema.logged)]).all(axis=1),
                        UNLABELLED,
                        codes[sources[-1]],
                    )
                )
                if table.positions is not None:
                    sources[-1] = np.where(sources[-1] >= 0, table.positions[sources[-1]], -1)
                times.append(np.full(filled, np.nan))
                times[-1][step[step >= 0]] = stepper.rows["time"][first:taken][step >= 0]
                starts += [(total, run)] if restart else []
                first, total = taken, total + filled
            for reason in left_out:
                left_out[reason] += int(np.sum(stepper.rows["step"][:count] == reason))
    stretches = [Stretch(start, stop, run, start) for (start, run), (stop, _) in pairwise([*starts, (total, 0)])]
    reasons = {REPEATED: "repeated", STOPPED: "logged while the plant was off", UNDATED: "without a time"}
    reasons[UNSURE] = "logged after a stop, while the running condition had no value"
    notes = [f"Left out {count:,} rows {reasons[reason]}." for reason, count in left_out.items() if count]
    steps = values[:total], np.concatenate(classes), tuple(stretches), np.concatenate(sources)
    clock = np.concatenate(times) if all(table.time for table in tables) else None
    return History(*steps, clock, schema.zone, np.zeros(total, np.bool_)), notes
