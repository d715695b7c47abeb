"""Simulate a plant's log, healthy or with faults."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError, suggestion
from faultbound.base.progress import track
from faultbound.io.cells import numbers_of
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Table, match_names
from faultbound.io.timeline import check_period, time_order
from faultbound.plant.compiled import compile_system, size_of
from faultbound.plant.definition import Definition
from faultbound.plant.faults import Fault, parse_fault
from faultbound.plant.noise import draw_series
from faultbound.plant.rig import LOOP, Run, run_equations, run_rig
from faultbound.plant.system import system_of

MOST_ROWS = 100_000_000
LABEL_COLUMN, TIME_COLUMN = "fault", "time"
# Random inputs and set points are held for this many rows. Of so many tries, the first that keeps the states in range
# is used.
_HOLD_ROWS = 100
_TRIES = 30
_DRAWS = ("random", "nominal", "corner", "wandering")


class Simulator:
    """Draws runs of a plant, and logs them."""

    def __init__(self, plant: Definition) -> None:
        self.plant, self.system = plant, system_of(plant, errors=False)
        self.equations = compile_system(self.system)
        inputs, outputs = list(plant.inputs), list(plant.outputs)
        loops = [
            (
                inputs.index(loop.input),
                outputs.index(loop.output),
                loop.gain,
                loop.gain * plant.dt / (loop.integral_time or np.inf),
                *(plant.inputs[loop.input].range or ()),
            )
            for loop in plant.loops.values()
        ]
        self.loops = np.array(loops, LOOP)

    def draw(
        self,
        count: int,
        given: Floats | None,
        parameters: str | Mapping[str, float],
        initial: Mapping[str, float],
        rng: np.random.Generator,
    ) -> Run:
        """`given` holds a log's signals, with NaN throughout for those that it lacks. A loop's set point follows its
        output there, and its integral starts at its input."""
        plant, loops, at = self.plant, self.loops, self.equations.at
        p, u, m = len(plant.parameters), len(plant.inputs), len(plant.outputs)
        log = np.full((count, u + m), np.nan) if given is None else given[:count]
        start = _first_state(plant, initial, rng)
        disturbances = draw_series([state.disturbance for state in plant.states.values()], count, plant.dt, rng)
        values = _parameter_values(plant, parameters, count, rng)
        drive = np.hstack([values, log[:, :u], disturbances, np.zeros((count, at.parameters - len(start)))])
        setpoints, integrals = np.array(log[:, u + loops["output"]], order="C"), log[0, loops["input"]]
        for k, loop in enumerate(plant.loops.values()):
            if np.isnan(setpoints[0, k]):
                low, high = np.broadcast_to(loop.setpoint, 2)
                levels = rng.uniform(low, high, count // _HOLD_ROWS + 1)
                setpoints[:, k] = np.repeat(levels, _HOLD_ROWS)[:count]
            if np.isnan(integrals[k]):
                integrals[k] = (loops["low"][k] + loops["high"][k]) / 2 if loop.start is None else loop.start
        state = np.r_[start, np.zeros(size_of(self.equations) - len(start)), integrals]
        run = Run(state, np.ascontiguousarray(drive), setpoints, np.ones((count, u + m)), np.zeros((count, u + m)))
        if given is None and u > len(loops):
            self._choose_inputs(run, rng)
        run.drive[:, p + loops["input"]] = integrals
        self._bring_to_rest(run)
        errors = draw_series([output.noise for output in plant.outputs.values()], count, plant.dt, rng)
        relative = np.array([output.noise.relative for output in plant.outputs.values()])
        run.gains[:, u:], run.offsets[:, u:] = 1 + errors * relative, errors * ~relative
        for k, output in enumerate(plant.outputs.values()):
            if output.offset and isinstance(parameters, str):
                run.offsets[:, u + k] += output.offset * _positions(parameters, 1, 1, rng)[0, 0]
        return run

    def log(self, run: Run, row: int = 0) -> tuple[Floats, Floats]:
        """The commands and readings, and the states. The run's state moves on."""
        log, states = np.empty(run.gains.shape), np.empty((len(run.drive), self.equations.at.parameters))
        run_rig(self.equations, self.loops, run, states, log, row)
        return log, states

    def measure_inputs(self, log: Floats, rng: np.random.Generator) -> None:
        for j, channel in enumerate(self.plant.inputs.values()):
            if channel.noise:
                error = draw_series([channel.noise], len(log), self.plant.dt, rng)[:, 0]
                log[:, j] += error * log[:, j] if channel.noise.relative else error

    def _bring_to_rest(self, run: Run) -> None:
        """The past was as the first row is, and each sensor with a lag has caught up."""
        plant, state, names = self.plant, run.state, list(self.system.states)
        for i, variable in enumerate(self.system.states.values()):
            if variable.source in plant.states:
                state[i] = state[names.index(variable.source)]
            elif variable.source in plant.inputs:
                state[i] = run.drive[0, len(plant.parameters) + list(plant.inputs).index(variable.source)]
        for own, first, slots in self.equations.lines:
            state[first : first + slots] = state[own]
        if any(output.lag for output in plant.outputs.values()):
            bare = {name: output.model_copy(update={"lag": None}) for name, output in plant.outputs.items()}
            lagging = [
                i for i, variable in enumerate(self.system.states.values()) if variable.source.startswith("outputs.")
            ]
            equations = compile_system(system_of(plant.model_copy(update={"outputs": bare}), errors=False))
            n, outputs = equations.at.parameters, np.empty((1, len(plant.outputs)))
            drive = np.r_[run.drive[0, : len(plant.parameters) + len(plant.inputs)], np.zeros(n)][None]
            run_equations(equations, np.delete(state, lagging), drive, np.empty((1, n)), outputs, 0)
            state[lagging] = outputs[0, [bool(output.lag) for output in plant.outputs.values()]]

    def _choose_inputs(self, run: Run, rng: np.random.Generator) -> None:
        """Fill the run with random steps that keep the healthy plant within its ranges as far as they can."""
        if open_ended := [name for name, channel in self.plant.inputs.items() if channel.range is None]:
            raise InputError(
                f"Random inputs need ranges. Add `range` to inputs.{open_ended[0]}, or give a log of inputs."
            )
        at, spans, state = self.equations.at, self.equations.quantities, run.state
        columns = slice(at.inputs - at.parameters, at.disturbances - at.parameters)
        choices, low, high = (
            spans[at.inputs : at.disturbances],
            spans["low"][: at.parameters],
            spans["high"][: at.parameters],
        )
        for first in track(range(0, len(run.drive), _HOLD_ROWS), "Choosing inputs"):
            rows, tries = slice(first, first + _HOLD_ROWS), []
            for setting in rng.uniform(choices["low"], choices["high"], (_TRIES, len(choices))):
                setting[self.loops["input"]] = state[len(state) - len(self.loops) :]
                run.drive[rows, columns] = setting
                part = Run(state.copy(), *(part[rows] for part in run[1:]))
                if first == 0:
                    self._bring_to_rest(part)
                log, states = self.log(part, first)
                with np.errstate(all="ignore"):
                    outside = np.sum(abs(states - np.clip(states, low, high)) / (high - low)) + 0 * log.sum()
                tries.append((np.nan_to_num(outside, nan=np.inf), setting, part.state))
                if outside == 0:
                    break
            _, run.drive[rows, columns], state = min(tries, key=lambda attempt: attempt[0])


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
    rng, simulator = np.random.default_rng(seed), Simulator(plant)
    given = None if inputs is None else _given_inputs(plant, inputs)
    count = rows if rows is not None else 1000 if given is None else len(given)
    if not 1 <= count <= (MOST_ROWS if given is None else len(given)):
        raise InputError(f"rows must be from 1 to {MOST_ROWS if given is None else len(given):,}, not {count:,}.")
    changes = [parse_fault(text, plant, count) for text in faults]
    log, states = simulator.log(simulator.draw(count, given, parameters, initial, rng).with_faults(plant, changes))
    if len(failed := np.flatnonzero(~np.isfinite(np.hstack([states, log])).all(axis=1))):
        raise InputError(
            f"The equations of {plant.name!r} give no finite number at row {failed[0]}. Check their domain, "
            "the ranges of any unknowns and the states' `initial` values, or raise `substeps`."
        )
    simulator.measure_inputs(log, rng)
    columns = {TIME_COLUMN: np.round(plant.dt * np.arange(count), 12)} | dict(zip(plant.columns, log.T, strict=True))
    return pl.DataFrame(columns).with_columns(
        _labels(changes, count).alias(LABEL_COLUMN + "_" * (LABEL_COLUMN in columns))
    )


def _given_inputs(plant: Definition, table: Table) -> Floats:
    """The inputs that no loop drives, and those of the loops' signals that the log has. The rest are NaN."""
    driven = {name for loop in plant.loops.values() for name in (loop.input, loop.output)}
    values, found = (
        np.full((table.frame.height, len(plant.columns)), np.nan),
        match_names(plant.columns, table.frame.columns),
    )
    for index, ((name, _), column) in enumerate(zip(plant.channels, plant.columns, strict=True)):
        if found[column] if name in driven else index < len(plant.inputs):
            values[:, index] = numbers_of(table.columns([column])[0], {})
            if name not in driven and len(gaps := np.flatnonzero(~np.isfinite(values[:, index]))):
                raise InputError(f"{table.source}, {table.place(gaps[0])}: {column!r} has no value. Fill it in.")
    if table.time is not None:
        seconds = seconds_of(table.frame[table.time])
        check_period(seconds, plant.dt, table.source)
        values = values if (order := time_order(seconds)) is None else values[order]
    return held(values)


def held(values: Floats) -> Floats:
    """Each gap filled with the value before it, or at the start with the first."""
    frame = pl.DataFrame(values, orient="row").fill_nan(None)
    return np.array(frame.fill_null(strategy="forward").fill_null(strategy="backward").to_numpy(), order="C")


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
    return np.broadcast_to(nominal + margins * _positions(how, count, len(nominal), rng), (count, len(nominal)))


def _positions(how: str, rows: int, count: int, rng: np.random.Generator) -> Floats:
    positions = rng.uniform(-1, 1, (rows if how == "wandering" else 1, count))
    return np.sign(positions) if how == "corner" else positions * (how != "nominal")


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
