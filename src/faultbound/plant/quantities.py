"""The numbers that kernels need of each state, parameter, input, disturbance and output."""

from typing import Any

import numpy as np

from faultbound.base.arrays import Records
from faultbound.expressions.tree import Name
from faultbound.plant.entries import Range
from faultbound.plant.system import System, Variable

# One for each row of the work array.
QUANTITY = np.dtype(
    [
        ("centre", "f8"),
        ("spread", "f8"),  # a state's first uncertainty, a tolerance, or the deviation of a disturbance or white noise
        ("low", "f8"),
        ("high", "f8"),
        ("noise", "f8"),  # an output's whole deviation, also on the state that it reads. For a parameter, 1 if it moves
        ("least", "f8"),  # the shortest secant of a state
        ("twin", "i8"),  # ties a state to an output that reads it, and the output to the state; or -1
        ("source", "i8"),  # the signal that a state without a range starts from, or -1
        ("relative", "?"),  # whether the noise is a share of the reading
        ("plain", "?"),  # whether an output is its twin and white noise
    ],
    align=True,
)
# The first uncertainty of a state without a range, relative to its initial value or to 1.
UNKNOWN_SPREAD = 100.0
# The relative tolerance of a parameter that has none, so that its effect can still be traced for blame.
_EXACT = 1e-7
# A delayed input is known exactly, so its secant spans this share of its range.
_INPUT_STEP = 1e-3


def quantities_of(system: System) -> Records:
    plant, names = system.plant, list(system.states)
    twins = [names.index(sensor.twin) if sensor.twin else -1 for sensor in system.sensors]
    noises = [{"noise": o.noise.spread, "relative": o.noise.relative} for o in plant.outputs.values()]
    sources = {name: k for k, name in enumerate(plant.inputs)}
    sources |= {sensor.twin: len(plant.inputs) + k for k, sensor in reversed(list(enumerate(system.sensors)))}
    states = []
    for i, (name, state) in enumerate(system.states.items()):
        source = sources.get(name, sources.get(state.source or name, -1))
        read = {"twin": twins.index(i), **noises[twins.index(i)]} if i in twins else {}
        centre, spread = _prior(state)
        least = _INPUT_STEP * spread * (state.source in plant.inputs)
        states.append(_quantity(centre, spread, state.range, source=source, least=least, **read))
    parameters = [
        _quantity(
            p.value,
            p.margin or _EXACT * (abs(p.value) or 1.0),
            (p.value - p.margin, p.value + p.margin),
            noise=name in plant.parameters,
        )
        for name, p in system.parameters.items()
    ]
    inputs = [_quantity(sum(u.range or (0, 0)) / 2, 0.0, u.range) for u in plant.inputs.values()]
    disturbances = [_quantity(0.0, state.disturbance, (0, 0)) for state in system.states.values()]
    outputs = [
        _quantity(
            0.0,
            sensor.white,
            system.states[sensor.twin].range if sensor.twin else None,
            twin=twin,
            plain=sensor.tree == Name(sensor.twin),
            **noise,
        )
        for sensor, twin, noise in zip(system.sensors, twins, noises, strict=True)
    ]
    return np.array([*states, *parameters, *inputs, *disturbances, *states, *outputs], QUANTITY)


def _quantity(centre: float, spread: float, span: Range | None, **others: Any) -> tuple[Any, ...]:
    usual = {"noise": 0.0, "least": 0.0, "twin": -1, "source": -1, "relative": False, "plain": False}
    return centre, spread, *(span or (-np.inf, np.inf)), *(usual | others).values()


def _prior(state: Variable) -> tuple[float, float]:
    if state.range is None:
        return state.initial or 0.0, UNKNOWN_SPREAD * max(abs(state.initial or 0.0), 1.0)
    low, high = state.range
    return (low + high) / 2, (high - low) / 12**0.5
