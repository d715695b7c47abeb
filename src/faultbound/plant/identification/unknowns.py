"""What is estimated, as one vector: the parameters, the disturbances, the sensors' noise, and the timings.

A noise or a time is held as its logarithm. A parameter is held as asinh(value / knee): like a logarithm far from
zero, so that steps are relative, and yet able to change sign.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.plant.dead_time import MOST_ROWS
from faultbound.plant.definition import Definition
from faultbound.plant.entries import Noise
from faultbound.plant.identification.replay import replay
from faultbound.plant.identification.timings import timings_of, with_timings

# The knee, and the tolerance that traces a parameter's effect without disturbing the observer, as shares of its size.
_KNEE = 0.1
PROBE = 1e-5
# Starting values are taken to be this rough, and the first disturbances this share of the states' steps. The
# observer then follows the logs closely whatever the parameters, which keeps the search out of local minima.
_ROUGH = 0.3
# A sensor's noise is at least this share of their spread, so that logs without noise can be fitted too.
_LEAST_NOISE = 1e-7
_MAD_TO_SD = 1.4826
# A dead time is sought up to this many times its start, and any time down to this share of a row.
_LONGER, _SHORTEST = 3.0, 0.1

D = TypeVar("D", bound=Definition)


class Numbers(NamedTuple):
    values: Floats
    margins: Floats
    disturbances: Floats  # standard deviations; zero for none
    noises: Floats
    seconds: Floats  # of each timing


def with_numbers(plant: D, numbers: Numbers) -> D:
    values, margins, disturbances, noises, seconds = (part.tolist() for part in numbers)
    plant = with_timings(plant, seconds)
    parameters = {
        name: parameter.model_copy(update={"value": value, "tolerance": margin})
        for (name, parameter), value, margin in zip(plant.parameters.items(), values, margins, strict=True)
    }
    states = {
        name: state.model_copy(update={"disturbance": _sized(state.disturbance, sd) if sd else None})
        for (name, state), sd in zip(plant.states.items(), disturbances, strict=True)
    }
    outputs = {
        name: output.model_copy(update={"noise": _sized(output.noise, sd)})
        for (name, output), sd in zip(plant.outputs.items(), noises, strict=True)
    }
    return plant.model_copy(update={"parameters": parameters, "states": states, "outputs": outputs})


def _sized(noise: Noise | None, sd: float) -> Noise:
    return noise.model_copy(update={"sd": sd, "bound": None}) if noise else Noise.model_construct(sd=sd)


@dataclass(frozen=True)
class Unknowns:
    plant: Definition
    sizes: Floats  # (p,) each parameter's order of magnitude
    start: Floats
    lowest: Floats
    free: Flags
    longest: Floats  # of each timing

    @cached_property
    def warm_up(self) -> int:
        """Enough for any dead time that is tried, so that all are judged on the same rows."""
        return with_timings(self.plant, self.longest.tolist()).warm_up

    @property
    def is_noise(self) -> Flags:
        return ~self.is_parameter & (np.arange(len(self.start)) < len(self.start) - len(self.longest))

    @property
    def is_parameter(self) -> Flags:
        return np.arange(len(self.start)) < len(self.sizes)

    def numbers(self, point: Floats) -> Numbers:
        p, n, m = len(self.sizes), len(self.plant.states), len(self.plant.outputs)
        values = _KNEE * self.sizes * np.sinh(point[:p])
        disturbances, noises, seconds = np.split(np.exp(point[p:]), [n, n + m])
        return Numbers(values, PROBE * self.sizes, disturbances, noises, np.minimum(seconds, self.longest))

    def slopes(self, point: Floats) -> Floats:
        """How far each parameter moves for a unit of the vector."""
        return np.asarray(_KNEE * self.sizes * np.cosh(point[: len(self.sizes)]))

    def plant_at(self, point: Floats) -> Definition:
        return with_numbers(self.plant, self.numbers(point))


def unknowns_of(plant: Definition, pieces: Sequence[Floats], hold: Collection[str]) -> Unknowns:
    """The noise starts from what the logs show, so a poor guess in the plant file does no harm."""
    values = np.array([parameter.value for parameter in plant.parameters.values()])
    sizes = np.array([max(abs(p.value), p.margin) or 1.0 for p in plant.parameters.values()])
    readings = np.concatenate(pieces)[:, len(plant.inputs) :].T
    noises, floors = np.array([first_noise(column) for column in readings]).T
    levels = [
        float(np.nanmean(abs(column))) or 1.0 if output.noise.relative else 1.0
        for column, output in zip(readings, plant.outputs.values(), strict=True)
    ]
    noises, floors, n, timings = noises / levels, floors / levels, len(plant.states), timings_of(plant)
    moves = np.array([timing.name not in hold for timing in timings], np.bool_)
    is_delay = np.array([timing.kind == "delay" for timing in timings], np.bool_)
    # A dead time starts between two rows, so that the plant keeps its form as it moves.
    seconds = np.array([timing.seconds for timing in timings]) + plant.dt / 2 * (is_delay & moves)
    room = MOST_ROWS / (sum(tap.rows + 1 for tap in plant.undelayed.taps.values()) or 1)
    longest = np.minimum(_LONGER * (seconds + plant.dt), max(room, 1) * seconds)
    longest = np.where(moves, np.where(is_delay, longest, 1e3 * seconds), seconds)
    shortest = _SHORTEST * plant.dt if plant.integrator == "auto" else plant.dt / plant.substeps
    least = np.minimum(seconds, [shortest if timing.kind == "lag" else _SHORTEST * plant.dt for timing in timings])
    states = replay(with_numbers(plant, Numbers(values, _ROUGH * sizes, np.zeros(n), noises, seconds)), pieces).states
    disturbances = _ROUGH * np.array([_usual_step(column[~np.isnan(column)]) for column in states.T])
    disturbances /= [1.0 if state.derivative is None else plant.dt for state in plant.states.values()]
    start = np.r_[np.arcsinh(values / (_KNEE * sizes)), np.log(disturbances), np.log(noises), np.log(seconds + 1e-300)]
    lowest = np.r_[np.full(len(values) + n, -np.inf), np.log(floors), np.log(least + 1e-300)]
    free = np.r_[[name not in hold for name in plant.parameters], np.ones(n + len(noises)), moves].astype(np.bool_)
    return Unknowns(plant, sizes, start, lowest, free, longest)


def first_noise(column: Floats) -> tuple[float, float]:
    """A sensor's noise by its second differences, and the least that it can be: the rounding of its readings."""
    readings = column[~np.isnan(column)]
    if len(readings) < 3:
        return 1.0, _LEAST_NOISE
    levels = np.unique(readings)
    step = np.diff(levels).min() if 2 < len(levels) < len(readings) / 2 else 0.0
    floor = max(step / 12**0.5, _LEAST_NOISE * (readings.std() if len(levels) > 1 else abs(levels[0]) or 1.0))
    return max(_MAD_TO_SD * float(np.median(abs(np.diff(readings, 2)))) / 6**0.5, floor), floor


def _usual_step(states: Floats) -> float:
    if len(states) < 2:
        return 1.0
    return float(np.quantile(abs(np.diff(states)), 0.9) or _LEAST_NOISE * (abs(states).max() or 1.0))
