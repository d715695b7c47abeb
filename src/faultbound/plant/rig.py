"""Run a plant's equations, freely or as a rig: with its controllers, its instruments' errors, and faults."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Records
from faultbound.numerics.jit import kernel, leaf
from faultbound.plant.compiled import Equations, advance, observe, slot_of
from faultbound.plant.definition import Definition
from faultbound.plant.faults import Fault

# `rate` is the integral's gain for each row.
LOOP = np.dtype([("input", "i8"), ("output", "i8"), *[(name, "f8") for name in ("gain", "rate", "low", "high")]])


class Run(NamedTuple):
    """All that is drawn for a run. What acts, or is read, is gain · value + offset. A gain of NaN holds the last."""

    state: Floats  # the states and slots, then each loop's integral
    drive: Floats  # (rows, p + u + n) the parameters, the commanded inputs, and the disturbances
    setpoints: Floats  # (rows, loops)
    gains: Floats  # (rows, u + m)
    offsets: Floats  # (rows, u + m)

    def with_faults(self, plant: Definition, faults: Sequence[Fault]) -> "Run":
        """A copy. A parameter's fault is stated against its nominal value."""
        run, signals = Run(*(part.copy() for part in self)), [name for name, _ in plant.channels]
        for fault in faults:
            if fault.target in plant.parameters and fault.table != "outputs":
                values = run.drive[fault.rows, list(plant.parameters).index(fault.target)]
                values[:] = (
                    values[0] if fault.stuck else fault.gain * plant.parameters[fault.target].value + fault.offset
                )
                continue
            column = signals.index(fault.target, len(plant.inputs) if fault.table == "outputs" else 0)
            gains, offsets = run.gains[fault.rows, column], run.offsets[fault.rows, column]
            if fault.stuck:
                gains[1:] = np.nan
            else:
                gains[:], offsets[:] = fault.gain * gains, fault.gain * offsets + fault.offset
        return run


@leaf
def load(equations: Equations, state: Floats, first: int, values: Floats) -> None:
    """Fill the first lane with the state, and with `values` from the row `first`."""
    for j in range(equations.at.parameters):
        equations.work[j, 0] = state[j]
    for j in range(len(values)):
        equations.work[first + j, 0] = values[j]


@leaf
def step(equations: Equations, state: Floats, row: int) -> None:
    """Move the state, which is loaded, on to this row."""
    advance(equations, 1)
    for j in range(equations.at.parameters):
        state[j] = equations.work[equations.at.following + j, 0]
    for line in range(len(equations.lines)):
        own, slot = equations.lines[line, 0], slot_of(equations, line, row)
        state[own], state[slot] = state[slot], state[own]


@kernel
def run_equations(
    equations: Equations, state: Floats, drive: Floats, states: Floats, outputs: Floats, row: int
) -> None:
    """Step from `state` at `row`, which ends as the next one. `drive` is as in `Run`."""
    at = equations.at
    for t in range(len(drive)):
        load(equations, state, at.parameters, drive[t])
        for j in range(at.parameters):
            states[t, j] = state[j]
        observe(equations, 1)
        for j in range(outputs.shape[1]):
            outputs[t, j] = equations.work[at.outputs + j, 0]
        step(equations, state, row + t + 1)


@kernel
def run_rig(equations: Equations, loops: Records, run: Run, states: Floats, log: Floats, row: int) -> None:
    """Fill the `log` of commands and readings, and move the run's state on. A controller reads its sensor before
    it acts, and its integral stays within its input's range."""
    work, at = equations.work, equations.at
    u, integrals = at.disturbances - at.inputs, run.state[len(run.state) - len(loops) :]
    for t in range(len(log)):
        load(equations, run.state, at.parameters, run.drive[t, : at.inputs - at.parameters])
        for j in range(at.parameters):
            states[t, j] = run.state[j]
            work[at.disturbances + j, 0] = run.drive[t, at.disturbances - at.parameters + j]
        for j in range(u):
            log[t, j] = run.drive[t, at.inputs - at.parameters + j]
        for k in range(len(loops)):
            log[t, loops[k].input] = log[t - 1, loops[k].input] if t else integrals[k]
        _read(equations, run, log, t)
        for k in range(len(loops)):
            loop = loops[k]
            error = run.setpoints[t, k] - log[t, u + loop.output]
            integrals[k] = min(max(integrals[k] + loop.rate * error, loop.low), loop.high)
            log[t, loop.input] = min(max(integrals[k] + loop.gain * error, loop.low), loop.high)
        if len(loops):
            _read(equations, run, log, t)
        step(equations, run.state, row + t + 1)


@leaf
def _read(equations: Equations, run: Run, log: Floats, t: int) -> None:
    work, at = equations.work, equations.at
    u = at.disturbances - at.inputs
    for j in range(u):
        if not np.isnan(run.gains[t, j]):
            work[at.inputs + j, 0] = run.gains[t, j] * log[t, j] + run.offsets[t, j]
    observe(equations, 1)
    for j in range(u, log.shape[1]):
        gain = run.gains[t, j]
        log[t, j] = log[t - 1, j] if np.isnan(gain) else gain * work[at.outputs + j - u, 0] + run.offsets[t, j]
