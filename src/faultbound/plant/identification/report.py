"""What an identification found, and how well the equations then forecast the outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats
from faultbound.base.errors import listed
from faultbound.plant.compiled import compile_plant
from faultbound.plant.definition import Definition
from faultbound.plant.identification.certainty import Certainty
from faultbound.plant.identification.replay import beliefs
from faultbound.plant.identification.timings import timings_of
from faultbound.plant.rig import run_equations
from faultbound.plant.simulation import held

AHEAD = 64
_STARTS = 1000
# Skill is the best over these leads, since fast plants show it early and slow ones late.
_LEADS = [1, 4, 16, AHEAD]


class Forecasts(NamedTuple):
    """One entry for each output. Errors are root mean squares, and NaN where no stretch is long enough."""

    next_row: Floats
    ahead: Floats
    spread: Floats  # the readings' standard deviation
    skill: Floats  # the share of the squared error that is saved, against holding the last reading or the mean


def forecasts_of(plant: Definition, pieces: Sequence[Floats]) -> Forecasts:
    u, m, equations = len(plant.inputs), len(plant.outputs), compile_plant(plant)
    n, values = equations.at.parameters, equations.quantities["centre"][equations.at.parameters : equations.at.inputs]
    readings = np.concatenate(pieces)[:, u:]
    mean, stride = np.nanmean(readings, axis=0), max(len(readings) // _STARTS, 1)
    squares, counts = np.zeros((3, AHEAD + 1, m)), np.zeros((AHEAD + 1, m))
    for piece in pieces:
        filled = held(piece)
        drive = np.ascontiguousarray(
            np.hstack([np.tile(values, (len(piece), 1)), filled[:, :u], np.zeros((len(piece), n))])
        )
        for first, (state, row) in zip(range(0, len(piece), stride), beliefs(plant, piece, stride), strict=True):
            if row < plant.warm_up:
                continue
            actual = piece[first : first + AHEAD + 1, u:]
            rows, forecast = len(actual), np.empty(actual.shape)
            run_equations(equations, state, drive[first : first + rows], np.empty((rows, n)), forecast, row)
            errors = actual - np.stack(np.broadcast_arrays(forecast, filled[first, u:], mean))
            usable = (abs(errors) < 1e100).all(axis=0)
            squares[:, :rows] += np.where(usable, errors, 0.0) ** 2
            counts[:rows] += usable
    with np.errstate(all="ignore"):
        error = np.sqrt(squares[0] / counts)
        skill = np.nan_to_num(1 - squares[0] / squares[1:].min(axis=0), nan=0.0)[_LEADS].max(axis=0)
    return Forecasts(error[1], error[AHEAD], np.nanstd(readings, axis=0), skill)


@dataclass(frozen=True)
class Identification:
    """Each frame has a row for each of its kind; docs/identify.md explains their columns."""

    parameters: pl.DataFrame
    outputs: pl.DataFrame
    confounded: tuple[tuple[str, ...], ...]  # groups of parameters that the logs cannot tell apart
    undetermined: tuple[str, ...]  # parameters on which the logs say too little
    notes: tuple[str, ...]
    timings: pl.DataFrame
    sensitivity: pl.DataFrame | None = None  # of a detector on the new plant alone, at the logs' operating points


def report(
    start: Definition, fitted: Definition, certainty: Certainty, forecasts: Forecasts, notes: list[str]
) -> Identification:
    names, noises = list(fitted.parameters), np.array([output.noise.spread for output in fitted.outputs.values()])
    parameters = {
        "parameter": pl.Series(names, dtype=pl.String),
        "start": np.array([parameter.value for parameter in start.parameters.values()]),
        "value": np.array([parameter.value for parameter in fitted.parameters.values()]),
        "standard_error": np.where((certainty.errors > 0) & ~certainty.unseen, certainty.errors, np.nan),
        "tolerance": np.array([parameter.margin for parameter in fitted.parameters.values()]),
    }
    with np.errstate(all="ignore"):
        explained = np.where(forecasts.spread > 0, 1 - (forecasts.ahead / forecasts.spread) ** 2, np.nan)
    outputs = {
        "output": list(fitted.outputs),
        "noise": noises,
        "error_next_row": forecasts.next_row,
        f"error_{AHEAD}_rows": forecasts.ahead,
        "explained": explained,
    }
    confounded = tuple(tuple(names[j] for j in group) for group in certainty.groups if len(group) > 1)
    vague = [names[group[0]] for group in certainty.groups if len(group) == 1]
    unseen = [name for name, hidden in zip(names, certainty.unseen, strict=True) if hidden]
    findings = {
        "The logs fix {} only roughly. Add logs in which the inputs move more.": vague,
        "The logs say too little about {}, so the value is kept as given.": unseen,
        "The sign of {} has changed. Check the equations.": [
            name for name in names if start.parameters[name].value * fitted.parameters[name].value < 0
        ],
        "Added a disturbance to {}, for what the equations leave out.": [
            name for name, state in fitted.states.items() if state.disturbance and not start.states[name].disturbance
        ],
    }
    notes = notes + [
        f"The logs cannot tell {listed(group)} apart: other values of them fit as well. "
        "Hold one that you know, or add logs from other operating points."
        for group in confounded
    ]
    notes += [text.format(listed(found)) for text, found in findings.items() if found]
    timings = {
        "timing": pl.Series([timing.name for timing in timings_of(start)], dtype=pl.String),
        "start": np.array([timing.seconds for timing in timings_of(start)]),
        "seconds": np.array([timing.seconds for timing in timings_of(fitted)]),
    }
    tables = (pl.DataFrame(columns).fill_nan(None) for columns in (parameters, outputs))
    return Identification(
        next(tables), next(tables), confounded, (*vague, *unseen), tuple(notes), pl.DataFrame(timings)
    )
