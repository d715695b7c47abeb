"""How well the equations fit: forecast the outputs from the observer's states, with the inputs alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats
from faultbound.plant.compiled import compile_plant
from faultbound.plant.definition import Definition
from faultbound.plant.identification.replay import replay
from faultbound.plant.simulation import run_equations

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
    u, m, n = len(plant.inputs), len(plant.outputs), len(plant.states)
    equations, values = compile_plant(plant), [parameter.value for parameter in plant.parameters.values()]
    readings = np.concatenate(pieces)[:, u:]
    mean, stride = np.nanmean(readings, axis=0), max(len(readings) // _STARTS, 1)
    squares, counts = np.zeros((3, AHEAD + 1, m)), np.zeros((AHEAD + 1, m))
    for piece in pieces:
        states = replay(plant, [piece]).states
        held = pl.DataFrame(piece, orient="row").fill_nan(None).fill_null(strategy="forward").to_numpy()
        drive = np.hstack([np.tile(values, (len(piece), 1)), held[:, :u], np.zeros((len(piece), n))])
        drive = np.ascontiguousarray(drive)
        for first in range(plant.warm_up, len(piece), stride):
            actual = piece[first : first + AHEAD + 1, u:]
            rows, forecast = len(actual), np.empty(actual.shape)
            run_equations(equations, states[first].copy(), drive[first : first + rows], np.empty((rows, n)), forecast)
            errors = actual - np.stack(np.broadcast_arrays(forecast, held[first, u:], mean))
            usable = (abs(errors) < 1e100).all(axis=0)
            squares[:, :rows] += np.where(usable, errors, 0.0) ** 2
            counts[:rows] += usable
    with np.errstate(all="ignore"):
        error = np.sqrt(squares[0] / counts)
        skill = np.nan_to_num(1 - squares[0] / squares[1:].min(axis=0), nan=0.0)[_LEADS].max(axis=0)
    return Forecasts(error[1], error[AHEAD], np.nanstd(readings, axis=0), skill)
