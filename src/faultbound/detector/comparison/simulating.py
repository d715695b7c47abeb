"""The logs that a comparison makes itself, where the user's have no faults or there are none."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from faultbound.base.errors import InputError
from faultbound.detector.comparison.splitting import Log
from faultbound.logs.history import History
from faultbound.logs.labels import HEALTHY, UNLABELLED
from faultbound.logs.schema import Schema
from faultbound.logs.sources import open_tables
from faultbound.logs.table import Reading, Table
from faultbound.plant.plant import Plant

FAULTY = 1
# More corners than this are sampled, and so are more faults.
_MOST_CORNERS, _MOST_FAULTS = 8, 12
# Default faults: a parameter this many tolerances low, and a plant's sensor this many noise deviations high.
_TOLERANCES, _NOISES = 3, 10
# In a history, a signal reads this many of its deviations high, for up to so many rows after as many healthy ones.
_DEVIATIONS, _BIASED_ROWS = 2, 200


def healthy_plants(plant: Plant, rows: int, seed: int) -> list[Log]:
    """At the corners of the tolerances, and wandering within them."""
    ends = [{p.value - p.margin, p.value + p.margin} for p in plant.parameters.values()]
    places: list[str | dict[str, float]] = ["corner"] * _MOST_CORNERS
    if np.prod([float(len(pair)) for pair in ends]) <= _MOST_CORNERS:
        places = [dict(zip(plant.parameters, corner, strict=True)) for corner in product(*map(sorted, ends))]
    return [
        _log(plant, plant.simulate(rows, parameters=place, seed=seed + number))
        for number, place in enumerate([*places, "wandering"], 1)
    ]


def faulty_plants(
    plant: Plant, faults: Sequence[str], rows: int, inputs: Table | None, seed: int
) -> tuple[list[Log], str]:
    """A log for each fault, and what they are. A log's `inputs` serve where the plant's have no ranges."""
    if inputs is not None and all(channel.range for channel in plant.inputs.values()):
        inputs = None
    rows = rows if inputs is None else min(rows, inputs.frame.height)

    def simulated(number: int, fault: str) -> Log:
        return _log(plant, plant.simulate(rows, inputs=inputs, faults=fault, seed=seed + 1000 + number))

    if faults:
        return [simulated(*pair) for pair in enumerate(faults)], ", ".join(faults)
    usual = [f"{name}-{_TOLERANCES * p.margin:e}" for name, p in plant.parameters.items() if p.margin]
    usual += [f"{name}+{_NOISES * output.noise.spread:e}" for name, output in plant.outputs.items()]
    logs = []
    for number, fault in enumerate(usual[:: -(-len(usual) // _MOST_FAULTS)]):
        with suppress(InputError):  # a fault that nobody asked for may take the equations out of their domain
            logs.append(simulated(number, f"{fault}@{rows // 10}"))
    return logs, f"a parameter {_TOLERANCES} tolerances low, or a sensor {_NOISES} noise deviations high"


def _log(plant: Plant, frame: pl.DataFrame) -> Log:
    """Only a log without a fault counts towards the false alarms."""
    faulty = (frame[:, -1] != "normal").to_numpy()
    classes = np.where(faulty, FAULTY, UNLABELLED if faulty.any() else HEALTHY)
    return Log(open_tables(frame[:, :-1], Reading(), plant.columns)[0], classes)


def biased_logs(held_out: Sequence[Log], schema: Schema, history: History) -> tuple[list[Log], str]:
    """Stretches of held-out rows, in each of which one signal starts to read high."""
    log = max(held_out, key=lambda log: len(log.classes))
    cells = np.column_stack(schema.numbers(log.table))
    running = schema.condition(cells) != 0 if schema.condition else np.ones(len(cells), np.bool_)
    deviations = np.nanstd(history.healthy_rows(100_000), axis=0)
    usable = [j for j, s in enumerate(schema.signals) if deviations[j] > 0 and not s.codes and s.kind != "counter"]
    usable = usable[:: max(-(-len(usable) // _MOST_FAULTS), 1)]
    half, logs = min(_BIASED_ROWS, len(cells) // 2), []
    for j, start in zip(usable, np.linspace(0, len(cells) - 2 * half, len(usable)).astype(int), strict=True):
        rows, late = slice(start, start + 2 * half), np.arange(2 * half) >= half
        values, table = cells[rows, j] + _DEVIATIONS * deviations[j] * late, log.part(rows.start, rows.stop).table
        frame = table.frame.with_columns(pl.Series(table.columns([schema.signals[j].name])[0].name, values))
        classes = np.where(late & running[rows] & ~np.isnan(values), FAULTY, UNLABELLED)
        logs.append(Log(replace(table, frame=frame), classes))
    return logs, f"one held-out signal reading {_DEVIATIONS} of its standard deviations high"
