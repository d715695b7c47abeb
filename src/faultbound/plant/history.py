"""A plant's logs as evenly spaced steps: its inputs, then its outputs."""

from collections.abc import Sequence

from faultbound.logs.cleaning import clean
from faultbound.logs.history import History, assemble
from faultbound.logs.labels import Labels
from faultbound.logs.schema import Schema, Signal, describe, find_switches
from faultbound.logs.table import Table
from faultbound.plant.definition import Definition


def plant_signals(plant: Definition, tables: Sequence[Table]) -> list[Signal]:
    """An input may be logged as words, such as ON and OFF."""
    named = [table for table in tables if table.named]
    logged = describe(named, plant.columns) if named else [None] * len(plant.columns)
    return [
        Signal(name=name, codes=seen.codes if seen else {}, unit=channel.unit or (seen.unit if seen else ""))
        for name, (_, channel), seen in zip(plant.columns, plant.channels, logged, strict=True)
    ]


def healthy_history(
    plant: Definition, tables: Sequence[Table], labels: Labels | None, running: str | None
) -> tuple[History, list[str]]:
    """The healthy stretches, with wild cells blanked, and notes on what was left out."""
    signals = tuple(plant_signals(plant, tables))
    tables = [Schema(signals=signals).named(table) for table in tables]
    switches = () if running is None else tuple(find_switches(tables, running, signals))
    schema = Schema(signals=signals, switches=switches, running=running, period=plant.dt)
    history, left_out = assemble(schema, tables, labels)
    _, cleaned = clean(signals, history, plant.columns[: len(plant.inputs)])
    read = dict.fromkeys(note for table in tables for note in table.notes)
    return history.without_faults(), [*read, *left_out, *cleaned]
