"""A plant's logs as evenly spaced steps: its inputs, then its outputs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from faultbound.io.table import Reading, Table
from faultbound.plant.definition import Definition
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import Labels
from faultbound.preprocess.prepare import Declared, prepare
from faultbound.preprocess.schema import Signal, describe


def declared_by(plant: Definition, tables: Sequence[Table]) -> Declared:
    """An input may be logged as words, such as ON and OFF."""
    named = [table for table in tables if table.named]
    logged = describe(named, plant.columns) if named else [None] * len(plant.columns)
    signals = [
        Signal(name=name, codes=seen.codes if seen else {}, unit=channel.unit or (seen.unit if seen else ""))
        for name, (_, channel), seen in zip(plant.columns, plant.channels, logged, strict=True)
    ]
    return Declared(signals, plant.columns[: len(plant.inputs)], plant.dt)


def own_columns(plant: Definition, history: History) -> History:
    """Without the further signals of its logs."""
    return replace(history, values=np.ascontiguousarray(history.values[:, : len(plant.columns)]))


def healthy_history(
    plant: Definition, tables: Sequence[Table], labels: Labels | None, running: str | None
) -> tuple[History, list[str]]:
    """The healthy stretches, with wild cells blanked, and notes on what was left out."""
    _, history, notes = prepare(tables, Reading(), declared_by(plant, tables), labels, (), running)
    return history.without_faults(), notes
