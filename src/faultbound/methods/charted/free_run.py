"""The slow residual: the reading less a run of the equations on the inputs alone, r = y − h(x) with x ← f(x, u).

The Kalman filter follows a sensor wherever the equations are doubted, so its innovations forget a lasting fault. This
residual keeps it. The run starts from the filter's estimate, and its parameters are those that suit such a run.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.numerics.jit import is_finite, leaf
from faultbound.numerics.spans import spans_of
from faultbound.plant.compiled import Equations, compile_plant, observe, size_of
from faultbound.plant.definition import Definition
from faultbound.plant.rig import load, step

# A start that is off by this share of the states' span is forgotten once its effect has fallen to this share.
_NUDGE, _FORGOTTEN = 1e-3, 0.3
# The parameters move by at most this many tolerances, in so many rounds. With more of them than this, none do.
_FARTHEST, _ROUNDS, _MOST_PARAMETERS = 3.0, 15, 30
_START_ROWS = 30.0


class FreeRun(NamedTuple):
    values: Annotated[Floats, "parameters"]
    start: float  # the run follows the filter for so many rows, while that finds the unmeasured states
    patience: Annotated[Floats, "inputs"]  # after an input has been missing for longer than this, it starts again


class Running(NamedTuple):
    state: Floats  # the states and slots, then the rows since the start
    inputs: Floats  # (2, u) the last readings, and the rows since


def first_running(equations: Equations) -> Running:
    u = equations.at.disturbances - equations.at.inputs
    return Running(np.zeros(size_of(equations) + 1), np.array([np.zeros(u), np.full(u, np.inf)]))


@leaf
def run_freely(
    run: FreeRun,
    equations: Equations,
    running: Running,
    steps: Floats,
    estimates: Floats,
    residuals: Floats,
    count: int,
) -> None:
    """Fill the residuals, with NaN while the run starts. `estimates` hold the filter's states, or NaN."""
    at, state, inputs = equations.at, running.state, running.inputs
    n, u = at.parameters, inputs.shape[1]
    for i in range(count):
        for j in range(u):
            missing = np.isnan(steps[i, j])
            inputs[0, j], inputs[1, j] = inputs[0, j] if missing else steps[i, j], inputs[1, j] + 1 if missing else 0.0
            state[-1] *= inputs[1, j] <= run.patience[j]
        for j in range(n):
            state[-1] *= is_finite(state[j] + estimates[i, j])
        starting = state[-1] < (run.start + len(state) if n else 0)
        for j in range(n if starting else 0):
            state[j] = estimates[i, j]
        load(equations, state, at.parameters, run.values)
        for j in range(u):
            equations.work[at.inputs + j, 0] = inputs[0, j]
        observe(equations, 1)
        for k in range(residuals.shape[1]):
            miss = steps[i, u + k] - equations.work[at.outputs + k, 0]
            residuals[i, k] = np.nan if starting else miss
        state[-1] += 1
        step(equations, state, int(state[-1]))


class Logged(NamedTuple):
    """Stretches of a log, with the filter's states in each."""

    pieces: Sequence[Floats]
    estimates: Sequence[Floats]


def residuals_of(run: FreeRun, equations: Equations, logged: Logged) -> Floats:
    found = []
    for piece, estimates in zip(*logged, strict=True):
        found.append(np.empty((len(piece), equations.at.rows - equations.at.outputs)))
        run_freely(run, equations, first_running(equations), piece, estimates, found[-1], len(piece))
    return np.concatenate(found)


def fit_free_runs(plant: Definition, logged: Logged, left_out: list[Flags]) -> tuple[list[FreeRun], Flags]:
    """One for each mask of rows, by least squares on r. Also the outputs that have a slow residual: those that forget
    how their run began. Where a plant integrates or is unstable, any error would grow without end."""
    from scipy.optimize import least_squares

    equations, values, u = compile_plant(plant), np.concatenate(logged.pieces), len(plant.inputs)
    nominal = np.array([parameter.value for parameter in plant.parameters.values()])
    margins = np.array([parameter.margin for parameter in plant.parameters.values()])
    gaps = [np.diff(spans_of(np.isnan(column))).max(initial=0) for column in values.T[:u]]
    run, spreads = FreeRun(nominal, _START_ROWS, 2.0 * np.array(gaps, np.float64)), np.nanstd(values[:, u:], axis=0)
    stable = _forgets(run, equations, *max(zip(*logged, strict=True), key=lambda pair: len(pair[0])))
    if not (0 < len(nominal) <= _MOST_PARAMETERS and stable.any()):
        return [run] * len(left_out), stable

    def fitted(kept: Flags) -> FreeRun:
        def costs(theta: Floats) -> Floats:
            """A tolerance costs as much as a miss of the output's whole spread in one row."""
            misses = residuals_of(run._replace(values=nominal + theta * margins), equations, logged)[kept]
            with np.errstate(all="ignore"):
                shares = np.nan_to_num(misses / spreads, posinf=0, neginf=0).clip(-1e3, 1e3)
            return np.concatenate([shares[:, stable].ravel(), theta])

        found = least_squares(costs, 0 * nominal, bounds=(-_FARTHEST, _FARTHEST), max_nfev=_ROUNDS, ftol=1e-3)
        return run._replace(values=nominal + found.x * margins)

    return [fitted(~mask) for mask in left_out], stable


def _forgets(run: FreeRun, equations: Equations, piece: Floats, estimates: Floats) -> Flags:
    nudges = _NUDGE * (np.fmax.reduce(estimates, initial=0) - np.fmin.reduce(estimates, initial=0))
    one, other = (residuals_of(run, equations, Logged([piece], [estimates + k * nudges])) for k in (0, 1))
    apart = np.nan_to_num(abs(one - other))
    return np.asarray(apart[-len(apart) // 10 :].max(axis=0) <= _FORGOTTEN * apart.max(axis=0))
