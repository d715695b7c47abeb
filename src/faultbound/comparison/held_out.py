"""The logs that a comparison measures on: a later part of the user's own, never shuffled, or simulated faults."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from faultbound.base.arrays import Flags, Ints
from faultbound.base.errors import InputError
from faultbound.detector.plant import Plant
from faultbound.io.sources import open_tables
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Reading, Table
from faultbound.io.timeline import time_order
from faultbound.numerics.spans import spans_of
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY, UNLABELLED, Labels
from faultbound.preprocess.schema import Schema

_HELD_OUT = 0.3
# With at least this many logs, whole ones are held out.
_FEWEST_RUNS = 3
# As a last resort each log is cut into so many blocks of time, and every third is held out.
_BLOCKS = 30


class Log(NamedTuple):
    """Rows in time order, with each one's class as `Labels.codes` gives it."""

    table: Table
    classes: Ints

    def part(self, start: int, stop: int) -> "Log":
        return self.rows(slice(start, stop))

    def rows(self, which: slice | Ints) -> "Log":
        lines = None if self.table.lines is None else self.table.lines[which]
        part = None if self.table.part is None else 0
        return Log(
            replace(self.table, frame=self.table.frame[which], lines=lines, positions=None, part=part),
            self.classes[which],
        )

    def parts(self, chosen: Flags) -> list["Log"]:
        return [self.part(start, stop) for start, stop in spans_of(chosen).tolist()]


def log_of(table: Table, labels: Labels | None) -> Log:
    classes = labels.codes(table) if labels else np.full(table.frame.height, HEALTHY)
    if table.time and (order := time_order(seconds_of(table.frame[table.time]))) is not None:
        return Log(table, classes).rows(order)
    return Log(table, classes)


def split(logs: Sequence[Log]) -> tuple[list[Log], list[Log], str]:
    """The part to learn from, the part to measure on, and its description. Of the ways to cut, it takes the
    first that learns every class it holds out and holds out healthy and faulty rows, or else the first that
    leaves both kinds on each side."""
    classes = np.concatenate([log.classes for log in logs])
    kinds = np.minimum(classes, 1)

    def present(values: Ints) -> set[int]:
        return set(np.unique(values[values >= HEALTHY]).tolist())

    cuts = [(np.concatenate(masks), masks, words) for masks, words in _cuts(logs)]
    cuts = [cut for cut in cuts if present(kinds[cut[0]]) == present(kinds[~cut[0]]) == present(kinds)]
    if not cuts or not len(classes):
        raise InputError(
            "The logs cannot be cut so that both parts have every kind of row. Give longer logs, or the logs "
            "to measure on with test= (--test)."
        )
    _, masks, words = next((cut for cut in cuts if present(classes[~cut[0]]) == present(classes)), cuts[0])
    pairs = list(zip(logs, masks, strict=True))
    learning = [part for log, held_out in pairs for part in log.parts(~held_out)]
    return learning, [part for log, held_out in pairs for part in log.parts(held_out)], words


def _cuts(logs: Sequence[Log]) -> Iterator[tuple[list[Flags], str]]:
    """Masks of the held-out rows, from the most like later use to the least."""
    sizes = [len(log.classes) for log in logs]
    firsts = np.cumsum([0, *sizes])
    position = np.arange(firsts[-1])
    kept = len(logs) - max(round(_HELD_OUT * len(logs)), 1)
    if len(logs) >= _FEWEST_RUNS and firsts[kept] >= firsts[-1] / 2:
        yield np.split(position >= firsts[kept], firsts[1:-1]), f"the last {len(logs) - kept} of {len(logs)} logs"

    def tail(log: Log) -> Flags:
        start = round((1 - _HELD_OUT) * len(log.classes))
        incidents = spans_of(log.classes > HEALTHY)
        straddling = incidents[(incidents[:, 0] < start) & (start < incidents[:, 1])]
        return np.arange(len(log.classes)) >= (straddling[0, 0] if len(straddling) else start)

    yield [tail(log) for log in logs], f"about the last {_HELD_OUT:.0%} of each log"
    if len(incidents := spans_of(np.concatenate([log.classes > HEALTHY for log in logs]))) > 1:
        later = max(round(_HELD_OUT * len(incidents)), 1)
        start = (incidents[-later - 1, 1] + incidents[-later, 0]) // 2
        yield (
            np.split(position >= start, firsts[1:-1]),
            f"the time around the last {later} of {len(incidents)} incidents",
        )
    blocks = [np.arange(size) * _BLOCKS // max(size, 1) % 3 == 2 for size in sizes]
    yield blocks, "every third block of time (an incident lies on both sides, which flatters labelled methods)"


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
    for name, noise in ((name, output.noise) for name, output in plant.outputs.items()):
        usual.append(
            f"{name}*{1 + _NOISES * noise.spread:e}" if noise.relative else f"{name}+{_NOISES * noise.spread:e}"
        )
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
    usable = [
        j
        for j, s in enumerate(schema.signals)
        if deviations[j] > 0 and s.kind == "number" and not s.codes and not s.condition
    ]
    usable = usable[:: max(-(-len(usable) // _MOST_FAULTS), 1)]
    half, logs = min(_BIASED_ROWS, len(cells) // 2), []
    for j, start in zip(usable, np.linspace(0, len(cells) - 2 * half, len(usable)).astype(int), strict=True):
        rows, late = slice(start, start + 2 * half), np.arange(2 * half) >= half
        values, table = cells[rows, j] + _DEVIATIONS * deviations[j] * late, log.part(rows.start, rows.stop).table
        frame = table.frame.with_columns(pl.Series(table.columns([schema.signals[j].name])[0].name, values))
        classes = np.where(late & running[rows] & ~np.isnan(values), FAULTY, UNLABELLED)
        logs.append(Log(replace(table, frame=frame), classes))
    return logs, f"one held-out signal reading {_DEVIATIONS} of its standard deviations high"
