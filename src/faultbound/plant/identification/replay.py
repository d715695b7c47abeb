"""Run the observer over logs, and keep what it saw."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import leaf
from faultbound.plant.belief import STATE, Belief, age, first_belief
from faultbound.plant.definition import Definition
from faultbound.plant.observer import INNOVATION, SCALE, SPIKE, Observer, filter_row, observer_of
from faultbound.plant.system import system_of

_BLOCK_ROWS = 4096
# A spike's error is this many times its neighbours'.
_LONE = 4.0


class Trace(NamedTuple):
    """Zero wherever an output was not predicted: it is missing, the observer is young, or the equations failed."""

    innovations: Floats  # (rows, m) e, in deviations
    scales: Floats  # (rows, m) 1 / √S
    effects: Floats  # (rows, m, p) g, for one tolerance of each parameter
    states: Floats  # (rows, n) the estimates, NaN while there are none


@leaf
def record(observer: Observer, belief: Belief, steps: Floats, trace: Trace, warm_up: int) -> None:
    n, (_, m, p) = trace.states.shape[1], trace.effects.shape
    for i in range(len(steps)):
        settled = filter_row(observer, belief, steps, i) and age(belief) > warm_up
        for j in range(n):
            trace.states[i, j] = belief.vectors[STATE, j] if settled else np.nan
        for k in range(m):
            trace.innovations[i, k], trace.scales[i, k] = (
                observer.readings[INNOVATION, k] if settled else 0.0,
                observer.readings[SCALE, k] if settled else 0.0,
            )
            for j in range(p):
                trace.effects[i, k, j] = observer.effects[k, j] if settled else 0.0


def trace_for(plant: Definition, rows: int, whole: bool = False) -> Trace:
    """If `whole`, it also has the states and parameters that stand for instruments and dead times."""
    own = system_of(plant) if whole else plant
    n, p, m = len(own.states), len(own.parameters), len(plant.outputs)
    return Trace(*(np.zeros((rows, *shape)) for shape in [(m,), (m,), (m, p), (n,)]))


def beliefs(plant: Definition, piece: Floats, stride: int) -> Iterator[tuple[Floats, int]]:
    """The states and slots at the first row and at every `stride` rows on, with the rows since the observer began.
    They are NaN until it has warmed up."""
    observer, belief = observer_of(plant), first_belief(plant)
    for row in range(0, len(piece), stride):
        steps = piece[max(row + 1 - stride, 0) : row + 1]
        record(observer, belief, steps, trace_for(plant, len(steps)), 0)
        state = belief.vectors[STATE, : len(belief.covariance)]
        yield state + (0 if belief.vectors[STATE, -1] > plant.warm_up else np.nan), int(belief.vectors[STATE, -1]) - 1


def blocks(
    plant: Definition, pieces: Iterable[Floats], warm_up: int | None = None, whole: bool = False
) -> Iterator[Trace]:
    """The observer starts afresh on each piece."""
    observer = observer_of(plant)
    for piece in pieces:
        belief = first_belief(plant)
        for first in range(0, len(piece), _BLOCK_ROWS):
            steps = piece[first : first + _BLOCK_ROWS]
            record(observer, belief, steps, trace := trace_for(plant, len(steps), whole), warm_up or plant.warm_up)
            yield trace


def replay(plant: Definition, pieces: Iterable[Floats], warm_up: int | None = None, whole: bool = False) -> Trace:
    return Trace(*map(np.concatenate, zip(*blocks(plant, pieces, warm_up, whole), strict=True)))


def blank_spikes(plant: Definition, pieces: Iterable[Floats]) -> int:
    """Blank, in place, each reading that is far off between two that are not. Gives their number."""
    count = 0
    for piece in pieces:
        sizes = np.pad(abs(np.concatenate([trace.innovations for trace in blocks(plant, [piece])])), [(1, 1), (0, 0)])
        lone = (sizes[1:-1] > SPIKE) & (sizes[1:-1] > _LONE * np.maximum(sizes[:-2], sizes[2:]))
        piece[:, len(plant.inputs) :][lone] = np.nan
        count += int(lone.sum())
    return count


def windows(values: Floats, length: int) -> Floats:
    """(windows, length, ...), the last one filled up with zeros."""
    padded = np.pad(values, [(0, -len(values) % length), *[(0, 0)] * (values.ndim - 1)])
    return padded.reshape(len(padded) // length, length, *values.shape[1:])
