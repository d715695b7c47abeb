"""What a model knows about its logs: the signals, their kinds, the period, and when the plant runs."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError, listed
from faultbound.base.schemas import Strict
from faultbound.expressions.parser import parse
from faultbound.expressions.tree import names_in
from faultbound.io.cells import numbers_of, status_codes
from faultbound.io.table import Reading, Table, folded, match_names
from faultbound.preprocess.running import Running, codes_for

# Where no history says otherwise, a signal or a feed is lost after so many missing rows.
LOST_AFTER = 20

_ADVICE = "If it was misread, see `faultbound check`, and give --separator, --decimal or --header-row."


class Signal(Strict):
    """A column of the log. A counter is judged by its increase in each row.

    It is called frozen once it has repeated a value more than `frozen_after` times, unless its values are rounded
    to a `hiding_step`, at which healthy ones would repeat as often. It is lost after more than `lost_after` rows
    without a value, for which its logger may write a `placeholder`. One that often spikes in health has `spikes`: two
    bounds, and for how many rows a value beyond them counts as missing.

    An angle is taken within half a turn of its `centre`, or of that far from its `source`. The kinds after it are in
    no column: progress counts the rows since its `source` changed.
    """

    name: str
    kind: Literal["number", "status", "counter", "angle", "time of day", "time of week", "progress"] = "number"
    codes: dict[str, float] = Field(default_factory=dict)
    unit: str = ""
    condition: bool = False
    source: str | None = None
    centre: float = 0.0
    placeholder: float | None = None
    spikes: tuple[float, float, int] | None = None
    frozen_after: int | None = Field(default=None, ge=1, lt=2**62)
    hiding_step: float | None = Field(default=None, gt=0)
    lost_after: int = Field(default=LOST_AFTER, ge=1, lt=2**62)


class Schema(Strict):
    """`switches` are columns that only `running` or `batch` reads. `header` is all the history's columns.

    The feed is lost after more than `lost_after` periods without a row, or `still_after` rows that all repeat.
    """

    signals: tuple[Signal, ...] = Field(min_length=1)
    switches: tuple[Signal, ...] = ()
    running: str | None = None
    batch: str | None = None
    zone: str | None = None
    period: float | None = Field(default=None, gt=0)
    lost_after: int = Field(default=LOST_AFTER, ge=1, lt=2**62)
    still_after: int | None = Field(default=None, ge=1, lt=2**62)
    time: str | None = None
    header: tuple[str, ...] = ()
    reading: Reading = Field(default_factory=Reading)

    @cached_property
    def logged(self) -> tuple[Signal, ...]:
        """The signals that are columns. They come first."""
        return tuple(signal for signal in self.signals if signal.kind in ("number", "status", "counter", "angle"))

    @model_validator(mode="after")
    def _can_be_derived(self) -> Self:
        names = {None, *self.names}
        is_ordered = self.signals[: len(self.logged)] == self.logged
        is_counted = all(s.source and self.batch for s in self.signals if s.kind == "progress")
        is_followed = all(s.source in (None, *self.names[: len(self.logged)]) for s in self.logged)
        if not (is_ordered and is_counted and is_followed and names >= {self.batch, *(s.source for s in self.signals)}):
            raise ValueError("a signal is derived from a column that is not there")
        return self

    @cached_property
    def columns(self) -> tuple[Signal, ...]:
        return self.logged + self.switches

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def condition(self) -> Running | None:
        if self.running is None:
            return None
        return Running(self.running, self.names, [column.codes for column in self.columns])

    def changed(self, **fields: object) -> "Schema":
        """Unlike a copy, this keeps nothing that was cached."""
        return Schema.model_validate({name: getattr(self, name) for name in Schema.model_fields} | fields)

    def named(self, table: Table) -> Table:
        """Give the columns of an array, or of a file without a header, the names that they had at fit."""
        if table.named:
            return table
        present = [name for name in table.frame.columns if name != table.time]
        for names in (self.header, self.names):
            if len(names) == len(present):
                frame = table.frame.rename(dict(zip(present, names, strict=True)))
                return replace(table, frame=frame, named=True)
        raise InputError(
            f"{table.source} has {len(present)} unnamed columns, but the model needs {len(self.names)}: "
            f"{listed(self.names)}."
        )

    def numbers(self, table: Table) -> list[Floats]:
        found = self.named(table).columns(self.names)
        self.check_units(table.units, table.source)
        return [numbers_of(cells, column.codes) for cells, column in zip(found, self.columns, strict=True)]

    def check_units(self, units: Mapping[str, str], source: str) -> None:
        """Refuse a signal that is declared in another unit than the model's. Spelling, as in °C and degC, is free."""
        for column, name in zip(self.columns, match_names(self.names, units).values(), strict=True):
            if name is None or units[name] == column.unit:
                continue
            ours, theirs = (re.sub(r"deg(rees?)?|[^\w%/]|_", "", folded(u)) for u in (column.unit, units[name]))
            if ours and theirs and ours != theirs:
                raise InputError(
                    f"{source} gives {column.name!r} in {units[name]}, but the model has it in {column.unit}. "
                    "Convert it, or correct the unit if they are the same, or fit a new model."
                )


def find_signals(tables: Sequence[Table], skip: Collection[str]) -> tuple[list[Signal], list[str]]:
    """The columns that can be monitored, and notes on those that cannot."""
    first = tables[0]
    skipped = {first.time, *(column.name for column in first.columns(skip))}
    names = [name for name in first.frame.columns if name not in skipped]
    signals, empty, free_text = [], [], []
    columns = (table.columns(names) for table in tables)
    for name, signal, *parts in zip(names, describe(tables, names), *columns, strict=True):
        if signal is None:
            free_text.append(name)
        elif any(np.isfinite(numbers_of(part, signal.codes)).any() for part in parts):
            signals.append(signal)
        else:
            empty.append(name)
    notes = [f"Left out, as they hold no values: {listed(empty)}."] if empty else []
    notes += [f"Left out, as they hold text: {listed(free_text)}."] if free_text else []
    if not signals:
        raise InputError(" ".join([f"{first.source} has no column of numbers to monitor.", *notes, _ADVICE]))
    return signals, notes


def describe(tables: Sequence[Table], names: Sequence[str]) -> list[Signal | None]:
    """Each named column as a signal, or None where it holds free text."""
    signals: list[Signal | None] = []
    for name, *parts in zip(names, *(table.columns(names) for table in tables), strict=True):
        if all(part.dtype.is_numeric() or part.dtype == pl.Null for part in parts):
            codes: dict[str, float] | None = {}
        else:
            readable = [
                part.cast(pl.String) for part in parts if not (part.dtype.is_nested() or part.dtype == pl.Binary)
            ]
            codes = status_codes(pl.concat(readable)) if readable else None
        if codes is None or parts[0].dtype.is_temporal():
            signals.append(None)
        else:
            unit = tables[0].units.get(parts[0].name, "")
            signals.append(Signal(name=name, kind="status" if codes else "number", codes=codes, unit=unit))
    return signals


def find_switches(tables: Sequence[Table], running: str, signals: Sequence[Signal]) -> list[Signal]:
    """The columns that the `running` condition reads and that are not signals."""
    try:
        found = match_names(names_in(parse(running)), (signal.name for signal in signals))
    except InputError as error:
        raise InputError(f"running: {error}") from None
    names = [name for name, signal in found.items() if signal is None]
    described = describe(tables, names) if tables else [None] * len(names)
    return [
        switch or Signal(name=name, codes=codes_for(running, name))
        for name, switch in zip(names, described, strict=True)
    ]
