"""Find operating points across the plant file's ranges: the sets 𝒳 and 𝒰 of Ritsma 2019, 9-2.

Uniform draws alone would miss the thin places where a plant comes to rest, such as two tank levels that meet. So
each point ends a healthy run, of one step or of many, which also gives the observer the error that it has in use.
"""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints
from faultbound.base.errors import InputError
from faultbound.base.progress import track
from faultbound.base.records import arrays_in
from faultbound.methods.residual_space.coordinates import STATUS, Locator, first_memory, locate, places_for
from faultbound.plant.compiled import compile_plant
from faultbound.plant.definition import Definition
from faultbound.plant.noise import draw
from faultbound.plant.rig import run_equations
from faultbound.scoring.method import JUDGED

# The lengths of the runs are spread evenly in their logarithm, up to this. Half are as short as can be.
_LONGEST_RUN = 2000
# An observer has settled after watching this many rows.
_SETTLING_ROWS = 100
# This share of the inputs stands at an end of its range, as a pump that is off does.
_AT_AN_END = 0.4
_TRIES_FOR_EACH = 1000


class Points(NamedTuple):
    """One entry for each operating point."""

    starts: Floats  # as `Simulator.start`
    rows: Floats  # (points, u + m) the inputs, then ŷ
    contexts: Floats  # (points, p + 1)
    whitening: Floats  # (points, m, m) L⁻¹
    effects: Floats  # (points, m, p) on z, of one deviation of each parameter


def reads_every_state(plant: Definition) -> bool:
    return bool(compile_plant(plant).quantities["twin"][: len(plant.states)].min() >= 0)


def survey(plant: Definition, locator: Locator, count: int, rng: np.random.Generator) -> Points:
    n, p, m = len(plant.states), len(plant.parameters), len(plant.outputs)
    memory, places = first_memory(plant), places_for(plant, _SETTLING_ROWS + locator.simulator.warm_up)
    arrays, runs, found = list(arrays_in(memory).values()), _Runs(plant, locator, rng), []
    for _ in track(range(count), "Surveying the ranges"):
        for _ in range(_TRIES_FOR_EACH):
            steps = runs.next()
            for array in arrays:
                array[...] = 0
            locate(locator, memory, steps, 0, len(steps), places)
            if places.flags[last := len(steps) - 1, STATUS] == JUDGED:
                break
        else:
            raise InputError(
                f"Nearly every step of {plant.name!r} that starts within its ranges leaves them, or gives no finite "
                "number. Check the ranges and the equations' domain, or use method 'auto', which needs no ranges."
            )
        row, slopes = np.r_[steps[last, :-m], places.expected[last]], locator.cloud[:, 1 + 2 * n :: 2][:, :p]
        parts = locator.simulator.start, row, places.contexts[last], locator.root[:m], slopes
        found.append([part.copy() for part in parts])
    starts, rows, contexts, roots, slopes = map(np.array, zip(*found, strict=True))
    roots[:, range(m), range(m)] **= -1
    whitening = np.linalg.inv(roots)
    return Points(starts, rows, contexts, whitening, whitening @ slopes)


class _Runs:
    """The last rows of healthy runs that start anywhere, at a corner of the tolerances, with steady inputs."""

    def __init__(self, plant: Definition, locator: Locator, rng: np.random.Generator) -> None:
        self.equations, self.rng, self.shortest = locator.simulator.equations, rng, locator.simulator.warm_up + 1
        self.disturbances = draw([state.disturbance for state in plant.states.values()], 2 * _LONGEST_RUN, rng)
        self.noise = draw([output.noise for output in plant.outputs.values()], 2 * _LONGEST_RUN, rng)
        self.all_read = reads_every_state(plant)

    def next(self) -> Floats:
        rng, at, spans = self.rng, self.equations.at, self.equations.quantities[: self.equations.at.disturbances]
        share = rng.random(at.disturbances)
        ends = rng.random(at.disturbances) < _AT_AN_END
        ends[: at.parameters], ends[at.parameters : at.inputs] = False, True
        low, high = spans["low"], spans["high"]
        values = np.minimum(low + np.where(ends, share.round(), share) * (high - low), high)
        length, offset = max(int(_LONGEST_RUN ** rng.uniform(-1, 1)), self.shortest), rng.integers(_LONGEST_RUN)
        drive = np.hstack([np.tile(values[at.parameters :], (length, 1)), self.disturbances[offset : offset + length]])
        states, outputs = np.empty((length, at.parameters)), np.empty((length, self.noise.shape[1]))
        run_equations(self.equations, values[: at.parameters].copy(), drive, states, outputs, 0)
        inside = ((states >= low[: at.parameters]) & (states <= high[: at.parameters])).all(axis=1)
        stop = min(int(np.argmin(np.append(inside, False))) + 1, length)
        watched = slice(max(stop - self.shortest - (0 if self.all_read else _SETTLING_ROWS - 1), 0), stop)
        inputs = drive[watched, at.inputs - at.parameters : at.disturbances - at.parameters]
        return np.hstack([inputs, outputs[watched] + self.noise[offset:][watched]])


def spread_out(contexts: Floats, count: int) -> Ints:
    """Points that cover the contexts evenly, the rare ones too: each is the farthest from those before it."""
    chosen, distances = [0], np.full(len(contexts), np.inf)
    while len(chosen) < min(count, len(contexts)):
        distances = np.minimum(distances, np.sum((contexts - contexts[chosen[-1]]) ** 2, axis=1))
        distances[chosen[-1]] = -1.0
        chosen.append(int(np.argmax(distances)))
    return np.array(chosen)
