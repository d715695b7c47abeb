"""Simulate a plant's log, healthy or with faults."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError, suggestion
from faultbound.base.progress import track
from faultbound.io.cells import numbers_of
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Table
from faultbound.io.timeline import check_period, time_order
from faultbound.numerics.jit import kernel
from faultbound.plant.compiled import Equations, advance, compile_plant, observe
from faultbound.plant.definition import Definition, Noise
from faultbound.plant.faults import Fault, parse_fault


def draw(noises: Sequence[Noise | None], count: int, rng: np.random.Generator) -> Floats:
    """(count, len(noises)) independent draws; zero where there is no noise."""
    values = np.zeros((count, len(noises)))
    for index, noise in enumerate(noises):
        if noise is not None:
            values[:, index] = _draw_one(noise, count, rng)
    return values


def _draw_one(noise: Noise, count: int, rng: np.random.Generator) -> Floats:
    if noise.sd is None:
        return (noise.bound or 0.0) * rng.uniform(-1, 1, count)
    from scipy.special import ndtr, ndtri

    tail = max(float(ndtr(-(noise.bound or np.inf) / noise.sd)), 1e-16)
    return np.asarray(noise.sd * ndtri(rng.uniform(tail, 1 - tail, count)))


MOST_ROWS = 100_000_000
LABEL_COLUMN, TIME_COLUMN = "fault", "time"
# Random inputs are held for this many rows. Of so many tries, the first that keeps the states in range is used.
_HOLD_ROWS = 100
_TRIES = 30
_DRAWS = ("random", "nominal", "corner", "wandering")


@kernel
def run_equations(equations: Equations, state: Floats, drive: Floats, states: Floats, outputs: Floats) -> None:
    """Step from `state`, which ends as the next one. `drive` holds each row's parameters, inputs, disturbances."""
    work, at = equations.work, equations.at
    for t in range(len(drive)):
        for j in range(len(state)):
            work[j, 0] = states[t, j] = state[j]
        for j in range(drive.shape[1]):
            work[at.parameters + j, 0] = drive[t, j]
        observe(equations, 1)
        advance(equations, 1)
        for j in range(outputs.shape[1]):
            outputs[t, j] = work[at.outputs + j, 0]
        for j in range(len(state)):
            state[j] = work[at.following + j, 0]


def simulate(
    plant: Definition,
    rows: int | None,
    inputs: Table | None,
    faults: Sequence[str],
    parameters: str | Mapping[str, float],
    initial: Mapping[str, float],
    seed: int,
) -> pl.DataFrame:
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    rng, equations = np.random.default_rng(seed), compile_plant(plant)
    given = None if inputs is None else _given_inputs(plant, inputs)
    count = rows if rows is not None else 1000 if given is None else len(given)
    if not 1 <= count <= (MOST_ROWS if given is None else len(given)):
        raise InputError(f"rows must be from 1 to {MOST_ROWS if given is None else len(given):,}, not {count:,}.")
    changes = [parse_fault(text, plant, count) for text in faults]
    start = _first_state(plant, initial, rng)
    disturbances = draw([state.disturbance for state in plant.states.values()], count, rng)
    commands = np.zeros((count, len(plant.inputs))) if given is None else given[:count]
    drive = np.hstack([_parameter_values(plant, parameters, count, rng), commands, disturbances])
    if given is None and plant.inputs:
        commands = _choose_inputs(plant, equations, start.copy(), drive, rng)

    driven = [*plant.parameters, *plant.inputs]
    for fault in (fault for fault in changes if fault.target in driven):
        column = drive[:, driven.index(fault.target)]
        if fault.target in plant.parameters and not fault.stuck:  # its size is stated against the nominal value
            column[fault.rows] = plant.parameters[fault.target].value
        column[fault.rows] = fault.applied(column)
    states, outputs = np.empty((count, len(plant.states))), np.empty((count, len(plant.outputs)))
    run_equations(equations, start, drive, states, outputs)
    if len(failed := np.flatnonzero(~np.isfinite(np.hstack([states, outputs])).all(axis=1))):
        raise InputError(
            f"The equations of {plant.name!r} give no finite number at row {failed[0]}. Check their domain "
            "and the states' `initial` values, or raise `substeps`."
        )
    outputs += draw([output.noise for output in plant.outputs.values()], count, rng)
    for fault in (fault for fault in changes if fault.target in plant.outputs and fault.target not in driven):
        column = outputs[:, list(plant.outputs).index(fault.target)]
        column[fault.rows] = fault.applied(column)
    signals = dict(zip(plant.columns, np.hstack([commands, outputs]).T, strict=True))
    log = {TIME_COLUMN: np.round(plant.dt * np.arange(count), 12)} | signals
    return pl.DataFrame(log).with_columns(_labels(changes, count).alias(LABEL_COLUMN + "_" * (LABEL_COLUMN in log)))


def _given_inputs(plant: Definition, table: Table) -> Floats:
    values = np.empty((table.frame.height, len(plant.inputs)))
    for index, column in enumerate(table.columns(plant.columns[: len(plant.inputs)])):
        values[:, index] = numbers_of(column, {})
        if len(gaps := np.flatnonzero(~np.isfinite(values[:, index]))):
            raise InputError(f"{table.source}, {table.place(gaps[0])}: {column.name!r} has no value. Fill it in.")
    if table.time is None:
        return values
    seconds = seconds_of(table.frame[table.time])
    check_period(seconds, plant.dt, table.source)
    order = time_order(seconds)
    return values if order is None else values[order]


def _first_state(plant: Definition, initial: Mapping[str, float], rng: np.random.Generator) -> Floats:
    """As given, else a point in the middle half of the range: the very middle may be an equilibrium."""
    _check_names(initial, plant.states, "state")
    values = []
    for name, state in plant.states.items():
        low, high = state.range or (0.0, 0.0)
        usual = low + rng.uniform(0.25, 0.75) * (high - low) if state.initial is None else state.initial
        values.append(initial.get(name, usual))
    return np.array(values, dtype=np.float64)


def _parameter_values(
    plant: Definition, how: str | Mapping[str, float], count: int, rng: np.random.Generator
) -> Floats:
    nominal = np.array([parameter.value for parameter in plant.parameters.values()])
    margins = np.array([parameter.margin for parameter in plant.parameters.values()])
    if not isinstance(how, str):
        _check_names(how, plant.parameters, "parameter")
        return np.tile([how.get(name, p.value) for name, p in plant.parameters.items()], (count, 1)).astype(float)
    if how not in _DRAWS:
        raise InputError(f"Unknown way to draw the parameters: {how!r}. {suggestion(how, _DRAWS)}")
    position = rng.uniform(-1, 1, (count if how == "wandering" else 1, len(nominal)))
    position = np.sign(position) if how == "corner" else position * (how != "nominal")
    return np.broadcast_to(nominal + margins * position, (count, len(nominal)))


def _choose_inputs(
    plant: Definition, equations: Equations, state: Floats, drive: Floats, rng: np.random.Generator
) -> Floats:
    """Fill `drive` with random steps that keep the healthy plant within its ranges as far as they can."""
    if open_ended := [name for name, channel in plant.inputs.items() if channel.range is None]:
        raise InputError(f"Random inputs need ranges. Add `range` to inputs.{open_ended[0]}, or give a log of inputs.")
    at, n, spans = equations.at, len(plant.states), equations.quantities
    columns, choices = slice(at.inputs - n, at.disturbances - n), spans[at.inputs : at.disturbances]
    low, high = spans["low"][:n], spans["high"][:n]
    for first in track(range(0, len(drive), _HOLD_ROWS), "Choosing inputs"):
        part, tries = drive[first : first + _HOLD_ROWS], []
        states, outputs = np.empty((len(part), n)), np.empty((len(part), len(plant.outputs)))
        for setting in rng.uniform(choices["low"], choices["high"], (_TRIES, len(choices))):
            part[:, columns], end = setting, state.copy()
            run_equations(equations, end, part, states, outputs)
            with np.errstate(all="ignore"):
                outside = np.sum(abs(states - np.clip(states, low, high)) / (high - low))
            tries.append((np.nan_to_num(outside, nan=np.inf), setting, end))
            if outside == 0:
                break
        _, part[:, columns], state = min(tries, key=lambda attempt: attempt[0])
    return drive[:, columns].copy()


def _labels(faults: Sequence[Fault], count: int) -> pl.Series:
    labels = np.zeros(count, dtype=np.int64)
    for number, fault in enumerate(faults, 1):
        labels[fault.rows] = number
    return pl.Series(["normal", *(fault.target for fault in faults)]).gather(labels)


def _check_names(given: Mapping[str, float], known: Mapping[str, object], what: str) -> None:
    for name, value in given.items():
        if name not in known:
            raise InputError(f"The plant has no {what} {name!r}. {suggestion(name, known)}")
        if not isinstance(value, int | float | np.number):
            raise InputError(f"The {what} {name!r} must be a number, not {value!r}.")


def healthy_steps(plant: Definition, rows: int, parameters: str, seed: int) -> Floats:
    """So many rows of inputs and outputs after the warm-up, for a picture."""
    log = simulate(plant, plant.warm_up + rows, None, (), parameters, {}, seed)
    return np.ascontiguousarray(log.select(plant.columns).to_numpy(), np.float64)
