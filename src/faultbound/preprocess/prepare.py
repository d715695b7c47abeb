"""From the user's logs to a schema and a clean history, for any method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from faultbound.base.errors import InputError, listed
from faultbound.io.cells import numbers_of
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Reading, Table, folded, match_names
from faultbound.io.timeline import median_period
from faultbound.preprocess.bad_values import clean, find_angles, find_counters
from faultbound.preprocess.conditions import Roles, batch_column, with_conditions
from faultbound.preprocess.history import History, assemble, no_history
from faultbound.preprocess.labels import Labels
from faultbound.preprocess.outages import with_usual_outages
from faultbound.preprocess.schema import Schema, Signal, describe, find_signals, find_switches
from faultbound.preprocess.spacing import spacing_flaws, spacing_notes
from faultbound.preprocess.steps import LARGEST_READING

# A signal with fewer values than this, where others have many more, cannot be learned or back-tested.
_FEWEST_VALUES = 200
# The variance of a smaller signal would vanish in floating point.
_SMALLEST_SIGNAL = 1e-100
_NO_ROLES = Roles()


class Declared(NamedTuple):
    """What a plant's equations say of its logs."""

    signals: list[Signal]
    inputs: list[str]
    period: float
    is_open: bool = False  # the logs' other signals are watched too


class Prepared(NamedTuple):
    schema: Schema
    history: History
    notes: list[str]


def prepare(
    tables: Sequence[Table],
    reading: Reading,
    plant: Declared | None,
    labels: Labels | None,
    ignore: Sequence[str],
    running: str | None,
    roles: Roles = _NO_ROLES,
) -> Prepared:
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    clocks = [seconds_of(table.frame[table.time]) for table in tables if table.time]
    period: float | None
    if flaw := next(spacing_flaws(tables), None):
        raise InputError(flaw)
    notes += dict.fromkeys(spacing_notes(tables))
    if plant:
        if ignored := set(ignore) & {signal.name for signal in plant.signals}:
            raise InputError(f"The plant needs {listed(sorted(ignored))}, so it cannot be ignored.")
        signals, period = plant.signals, plant.period
        tables = [Schema(signals=tuple(signals)).named(table) for table in tables]
        if tables and plant.is_open:
            others, found = _other_signals(tables, signals, [*ignore, *([labels.column] if labels else [])])
            signals, notes = signals + others, notes + found
    else:
        unwatched = [*ignore, *tables[0].aside, *filter(None, [labels.column if labels else None, roles.batch])]
        asked = [name for name in match_names(roles.conditions, tables[0].frame.columns).values() if name]
        words = [name for name, signal in zip(asked, describe(tables, asked), strict=True) if signal is None]
        signals, found = find_signals(tables, [*unwatched, *words])
        signals = with_conditions(signals, tables, roles)
        known = {folded(name) for name in tables[0].frame.columns}
        if later := {name: None for table in tables[1:] for name in table.frame.columns if folded(name) not in known}:
            notes.append(f"Left out, as the first log lacks them: {listed(later)}.")
        notes, period = notes + found, median_period(clocks) if clocks else None

    def schema_of(signals: Sequence[Signal]) -> Schema:
        batch, kind = (
            batch_column(tables, roles) if tables else [],
            tables[0].frame.schema.get(tables[0].time or "") if tables else None,
        )
        return Schema(
            signals=tuple(signals),
            switches=(*batch, *(find_switches(tables, running, [*signals, *batch]) if running else ())),
            batch=batch[0].name if batch else None,
            zone=kind.time_zone if isinstance(kind, pl.Datetime) else None,
            running=running,
            period=period,
            time=tables[0].time if tables else reading.time,
            header=tuple(name for name in tables[0].frame.columns if name != tables[0].time) if tables else (),
            reading=(tables[0].reading if tables else reading).for_later_logs(),
        )

    if not tables:
        schema = schema_of(signals)
        _ = schema.condition  # refuse a faulty condition now, not at the first row
        return Prepared(schema, no_history(len(signals)), notes)
    history, left_out = assemble(schema_of(signals), tables, labels)
    if (declared := len(plant.signals) if plant else 0) < len(signals):
        rest = replace(history, values=history.values[:, declared:])
        angled, angles = find_angles(signals[declared:], rest)
        counted, found = find_counters(angled, rest)
        counted, sparse = _without_sparse(counted, signals[declared:], rest)
        found += angles + sparse
        del rest
        if counted != signals[declared:]:
            del history
            signals, notes = signals[:declared] + counted, notes + found
            history, left_out = assemble(schema_of(signals), tables, labels)
        _check_sizes(signals, history)
    signals, cleaned = clean(signals, history, plant.inputs if plant else [s.name for s in signals if s.condition])
    if not plant:  # after cleaning, as a logger's 1e30 for "no value" is only a gap
        clipped = (np.sum(abs(column) >= LARGEST_READING) > len(column) / 2 for column in history.values.T)
        if huge := [signal.name for signal, is_huge in zip(signals, clipped, strict=True) if is_huge]:
            raise InputError(f"Most values of {listed(huge)} are over {LARGEST_READING:g}. Rescale or ignore them.")
    empty = [s.name for s, column in zip(signals, history.values.T, strict=True) if np.isnan(column).all()]
    if empty and history.stretches:
        raise InputError(f"The history has no values of {listed(empty)} while the plant runs. Ignore those columns.")
    return Prepared(with_usual_outages(schema_of(signals), history, clocks), history, notes + left_out + cleaned)


def _other_signals(tables: Sequence[Table], own: list[Signal], skip: list[str]) -> tuple[list[Signal], list[str]]:
    """The further columns of numbers that every log has. Words and constants are taken for labels and settings."""
    first = tables[0]
    taken = {first.time, *first.aside, *(column.name for column in first.columns([*skip, *(s.name for s in own)]))}
    names = [name for name in first.frame.columns if name not in taken]
    shared = [name for name in names if all(match_names([name], table.frame.columns)[name] for table in tables)]
    signals = []
    for signal in describe(tables, shared):
        if signal and signal.kind == "number":
            values = np.concatenate([numbers_of(table.columns([signal.name])[0], {}) for table in tables])
            signals += [signal] * bool(np.fmin.reduce(values, initial=np.inf) < np.fmax.reduce(values, initial=-np.inf))
    left = [name for name in names if name not in {signal.name for signal in signals}]
    why = "Left out, as they are not in the equations, and are words, constant or not in every log"
    return signals, [f"{why}: {listed(left)}."] if left else []


def _without_sparse(kept: list[Signal], signals: Sequence[Signal], history: History) -> tuple[list[Signal], list[str]]:
    """`signals` name the history's columns."""
    counts = {s.name: int(np.isfinite(column).sum()) for s, column in zip(signals, history.values.T, strict=True)}
    least = min(_FEWEST_VALUES, max(counts[signal.name] for signal in kept) // 4)
    followed = {signal.source for signal in kept}
    sparse = [
        signal.name
        for signal in kept
        if counts[signal.name] < least and not signal.condition and signal.name not in followed
    ]
    notes = [f"Left out, as they hold under {least} values: {listed(sparse)}."] if sparse else []
    return [signal for signal in kept if signal.name not in sparse], notes


def _check_sizes(signals: Sequence[Signal], history: History) -> None:
    sizes = np.fmax(np.fmax.reduce(history.values, initial=0), -np.fmin.reduce(history.values, initial=0))
    if tiny := [signal.name for signal, size in zip(signals, sizes, strict=True) if 0 < size < _SMALLEST_SIGNAL]:
        raise InputError(f"All values of {listed(tiny)} are under {_SMALLEST_SIGNAL:g}. Rescale or ignore them.")
