"""Simulate one step's cloud of healthy outputs (Ritsma 2019, 2-8), for any set to bound.

    ỹ = h(f(x̂ + ñₓ, u, p̂ + ñₚ, d̃)) + ñᵧ

The thesis subtracts the nominal observer's prediction (2-3) from the cloud and from the reading alike, so a set
may be centred anywhere. Where every state was just read directly, that observer has Λ = I: x̂ is the reading,
and ñₓ the sensor's noise. Otherwise Λ is the Kalman gain, and ñₓ is drawn from the observer's own error.
"""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError
from faultbound.numerics.jit import kernel, leaf
from faultbound.plant.belief import INPUTS, STATE, UNKNOWN, Belief, age, take_inputs
from faultbound.plant.compiled import Equations, advance, compile_plant, observe
from faultbound.plant.definition import Definition
from faultbound.plant.observer import Observer, filter_row, observer_of
from faultbound.plant.secants import counts
from faultbound.scoring.method import CANNOT_JUDGE, JUDGED, NO_DATA, WARMING_UP


class Simulator(NamedTuple):
    """`start` holds the point that the step began at: rows 0 to n of (x̂, the root of P, Z), then the inputs."""

    observer: Observer
    equations: Equations
    start: Floats  # (n + u, 1 + n + p)
    warm_up: int


def check_plain(plant: Definition, method: str) -> None:
    """A cloud is one step from the states, with white noise on the outputs. What needs more is refused."""
    keys = [key for key, tree in plant.trees.items() if plant.undelayed.trees[key] != tree]
    keys = [f"the delay in {key}" for key in keys] + ["a plant without `states`"] * (not plant.states)
    keys += [f"inputs.{name}.noise" for name, channel in plant.inputs.items() if channel.noise]
    keys += [
        f"states.{name}.disturbance.memory"
        for name, s in plant.states.items()
        if s.disturbance and s.disturbance.memory
    ]
    for name, output in plant.outputs.items():
        used = {"lag": output.lag, "offset": output.offset, "noise.memory": output.noise.memory}
        keys += [f"outputs.{name}.{key}" for key, value in used.items() if value]
        keys += [f"a percentage in outputs.{name}.noise"] * output.noise.relative
    if keys:
        raise InputError(f"The method {method!r} cannot take {', '.join(keys[:8])}. Use method 'auto'.")


def simulator_of(plant: Definition, warm_up: int) -> Simulator:
    n, p, u = len(plant.states), len(plant.parameters), len(plant.inputs)
    return Simulator(observer_of(plant), compile_plant(plant), np.zeros((n + u, 1 + n + p)), warm_up)


@leaf
def begin_step(simulator: Simulator, belief: Belief, steps: Floats, i: int) -> int:
    """Note where the step to row i starts, and move the observer on. Returns JUDGED if a cloud can be made."""
    observer, start = simulator.observer, simulator.start
    n, p, u, m = counts(observer.linear)
    quantities = simulator.equations.quantities
    status = JUDGED if age(belief) >= simulator.warm_up else WARMING_UP
    for j in range(n):
        start[j, 0] = belief.vectors[STATE, j]
        for k in range(j + 1):  # Cholesky's factorisation
            rest = belief.covariance[j, k]
            for earlier in range(k):
                rest -= start[j, 1 + earlier] * start[k, 1 + earlier]
            pivot = start[k, 1 + k]
            start[j, 1 + k] = np.sqrt(max(rest, 0.0)) if j == k else rest / pivot if pivot > 0 else 0.0
        for k in range(p):
            start[j, 1 + n + k] = belief.error[j, k]
    for j in range(u):
        start[n + j, 0] = belief.vectors[INPUTS, j]
        if belief.vectors[UNKNOWN, j] or (np.isnan(steps[i, j]) and not observer.linear.direct):
            status = NO_DATA

    all_read, any_read = True, False
    for j in range(n):
        all_read &= quantities[j].twin >= 0 and not np.isnan(steps[i, u + max(quantities[j].twin, 0)])
    for k in range(m):
        any_read |= not np.isnan(steps[i, u + k])
    if all_read:
        take_inputs(observer.linear, belief, steps, i)
        belief.vectors[STATE, -1] = simulator.warm_up
        for j in range(n):
            belief.vectors[STATE, j] = steps[i, u + quantities[j].twin]
            for k in range(n):
                belief.covariance[j, k] = quantities[3 * n + p + u + quantities[j].twin].spread ** 2 * (j == k)
            for k in range(p):
                belief.error[j, k] = 0.0
    elif not _filter_row(observer, belief, steps, i):
        return CANNOT_JUDGE
    return status if any_read else NO_DATA


@kernel
def _filter_row(observer: Observer, belief: Belief, steps: Floats, i: int) -> bool:
    """Compiled apart, to keep it out of the usual path."""
    return filter_row(observer, belief, steps, i)


@leaf
def simulate_cloud(
    simulator: Simulator, samples: Floats, first: int, stop: int, steps: Floats, i: int, cloud: Floats
) -> None:
    """Fill columns `first` to `stop` of the (m, samples) cloud with each sample's outputs, less row i's reading."""
    equations, start, linear = simulator.equations, simulator.start, simulator.observer.linear
    n, p, u, m = counts(linear)
    work, quantities = equations.work, equations.quantities
    for offset in range(first, stop, work.shape[1]):
        lanes = min(work.shape[1], stop - offset)
        for j in range(n):
            _spread(work[j], lanes, start[j, 0], start[j, 1 + j], samples[j, offset:])
            for k in range(n + p):
                if k != j and start[j, 1 + k] != 0:
                    _add(work[j], lanes, work[j], start[j, 1 + k], samples[k, offset:], 0.0)
            if linear.disturbed:
                row = n + p + u + j
                _spread(work[row], lanes, 0.0, quantities[row].spread, samples[n + p + j, offset:])
        for j in range(n, n + p):
            _spread(work[j], lanes, quantities[j].centre, quantities[j].spread, samples[j, offset:])
        if offset == first or not linear.direct:
            for j in range(u):
                _spread(work[n + p + j], lanes, start[n + j, 0], 0.0, samples[0, offset:])
        advance(equations, lanes)
        if not linear.direct:
            for j in range(n):
                _spread(work[j], lanes, 0.0, 1.0, work[2 * n + p + u + j])
            for j in range(u):
                _spread(work[n + p + j], lanes, steps[i, j], 0.0, samples[0, offset:])
            observe(equations, lanes)
        for k in range(m):
            sensor = quantities[3 * n + p + u + k]
            outputs = work[2 * n + p + u + (sensor.twin if linear.direct else n + k)]
            _add(cloud[k, offset:], lanes, outputs, sensor.spread, samples[2 * n + p + k, offset:], steps[i, u + k])


@leaf
def _spread(row: Floats, lanes: int, centre: float, scale: float, draws: Floats) -> None:
    for lane in range(lanes):
        row[lane] = centre + scale * draws[lane]


@leaf
def _add(row: Floats, lanes: int, values: Floats, scale: float, draws: Floats, origin: float) -> None:
    for lane in range(lanes):
        row[lane] = (values[lane] - origin) + scale * draws[lane]
