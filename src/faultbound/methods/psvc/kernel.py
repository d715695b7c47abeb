"""Score each step by the odds against its health in both subspaces, and say which one saw a fault."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.base.records import GAPS
from faultbound.methods.psvc.machine import Machine, output
from faultbound.methods.psvc.subspaces import Components
from faultbound.numerics.imputation import Imputer, impute, imputer_for
from faultbound.numerics.jit import leaf
from faultbound.numerics.lanes import LANES, TILE
from faultbound.numerics.matrices import Matrix, Tile, matrix_of, multiply, tile_for
from faultbound.scoring.method import JUDGED, NO_DATA, Scores

VIEWS = ("model", "residual", "both")
MODEL, RESIDUAL, BOTH = range(len(VIEWS))
# Beyond these log-odds the logarithm of a sum is that of its largest term, and exponentials could overflow.
CERTAIN = 300.0


class Subspace(NamedTuple):
    """Scoring needs only `machine` and `sigmoid`. The rest is for the fit's findings and pictures."""

    positives: Annotated[Singles, "positives dimensions"]  # some of each class
    negatives: Annotated[Singles, "negatives dimensions"]
    machine: Machine
    sigmoid: Annotated[Floats, "2"]  # a and b
    share: float  # the size of the artificial negative class
    trials: Annotated[Floats, "trials 2", GAPS]  # the shares that were tried, and their volumes over the chosen one's
    reliability: Annotated[Floats, "bins 2"]  # held-out outputs, and the share of positives around each


class Health(NamedTuple):
    components: Components
    model: Subspace
    residual: Subspace
    examples: Annotated[Floats, "examples signals"]  # of known faults, as `signature` gives them
    example_faults: Annotated[Ints, "examples", "<faults"]

    def is_sound(self) -> bool:
        sizes = [part.machine.radial.centres.shape[1] for part in (self.model, self.residual)]
        return sum(sizes) == len(self.components.mean)


class Projection(NamedTuple):
    """The components as the kernel reads them."""

    precision: Floats
    diagonal: Floats
    axes: Matrix
    transposed: Matrix


class Workspace(NamedTuple):
    layout: Projection
    imputer: Imputer
    placed: Tile  # standardised rows, and their coordinates
    pulled: Tile  # for those in alarm: the coordinates to blame, and their pull on each signal
    alarms: Ints  # (TILE,) which rows those are
    point: Singles
    scratch: Singles


def projection_of(parameters: Health) -> Projection:
    axes, precision = parameters.components.axes, parameters.components.precision
    return Projection(precision, precision.diagonal().copy(), matrix_of(axes), matrix_of(axes.T))


def workspace_for(layout: Projection) -> Workspace:
    signals, tiles = len(layout.diagonal), (tile_for(layout.axes), tile_for(layout.transposed))
    point, scratch = np.zeros(signals, np.float32), np.zeros(LANES, np.float32)
    return Workspace(layout, imputer_for(signals), *tiles, np.zeros(TILE, np.int64), point, scratch)


@leaf
def score_steps(
    layout: tuple[Health, Projection],
    state: tuple[()],
    space: Workspace,
    steps: Floats,
    scores: Scores,
    limit: float,
    count: int,
) -> None:
    parameters = layout[0]
    signals, size = steps.shape[1], parameters.model.machine.radial.centres.shape[1]
    for first in range(0, count, TILE):
        rows, alarms = min(TILE, count - first), 0
        for t in range(rows):
            present = _standardise(parameters.components, space, steps[first + t], space.placed.rows[t])
            scores.marks[first + t].status = JUDGED if present else NO_DATA
        multiply(space.layout.axes, space.placed, rows)
        for t in range(rows):
            mark, coordinates = scores.marks[first + t], space.placed.products[t][:signals]
            if mark.status == NO_DATA:
                mark.score = scores.extras[first + t, 0] = scores.extras[first + t, 1] = np.nan
                scores.extras[first + t, 2] = np.nan
                continue
            model = _log_odds(parameters.model, space, coordinates, 0)
            residual = _log_odds(parameters.residual, space, coordinates, size)
            mark.score = _joined(model, residual, scores.extras[first + t])
            if mark.score > limit:
                mark.seen_by = _view(model, residual, limit)
                for k in range(signals):
                    space.pulled.rows[alarms, k] = 0.0 if mark.seen_by == MODEL and k >= size else coordinates[k]
                space.alarms[alarms], mark.fault = t, _nearest_fault(parameters, coordinates)
                alarms += 1
        multiply(space.layout.transposed, space.pulled, alarms)
        for a in range(alarms):
            _blame(parameters.components, space, a, steps, scores, first + space.alarms[a])


@leaf
def _standardise(components: Components, space: Workspace, step: Floats, row: Floats) -> bool:
    """Fill the row, gaps and all, and say whether the step has any value."""
    gaps = 0
    for j in range(len(row)):
        row[j] = (step[j] - components.mean[j]) / components.spread[j]
        gaps += np.isnan(row[j])
    if 0 < gaps < len(row):
        impute(space.imputer, space.layout.precision, row)
    return gaps < len(row)


@leaf
def _log_odds(subspace: Subspace, space: Workspace, coordinates: Floats, first: int) -> float:
    value = output(subspace.machine, coordinates, first, space.point, space.scratch)
    return float(subspace.sigmoid[0] * value + subspace.sigmoid[1])


@leaf
def _joined(model: float, residual: float, healths: Floats) -> float:
    """The log-odds against health in both. Fills each probability of health, and then their product."""
    u, v = np.exp(min(max(model, -CERTAIN), CERTAIN)), np.exp(min(max(residual, -CERTAIN), CERTAIN))
    healths[0], healths[1] = 1 / (1 + u), 1 / (1 + v)
    healths[2] = healths[0] * healths[1]
    return float(np.log(u + v + u * v) + max(model - CERTAIN, 0.0) + max(residual - CERTAIN, 0.0))


@leaf
def _view(model: float, residual: float, limit: float) -> int:
    """A subspace saw the fault if it would have raised the alarm alone, or if it has most of the score."""
    lower, higher = min(model, residual), max(model, residual)
    if lower > limit or (higher <= limit and 2 * lower > higher):
        return BOTH
    return MODEL if model > residual else RESIDUAL


@leaf
def _blame(components: Components, space: Workspace, alarm: int, steps: Floats, scores: Scores, i: int) -> None:
    """Blame the signal whose correction by the others would help most: (Pz)ⱼ² / Pⱼⱼ for precision P.

    Where the model alone saw the fault, the signals still agree with each other. Then each is blamed for its part
    of the distance in that subspace, and its mean is what was expected.
    """
    row, alone = space.placed.rows[space.alarms[alarm]], scores.marks[i].seen_by == MODEL
    for j in range(len(row)):
        pull = space.pulled.products[alarm, j]
        correction = row[j] if alone else pull / space.layout.diagonal[j]
        scores.weights[i, j] = 0.0 if np.isnan(steps[i, j]) else max(pull * correction, 0.0)
        scores.expected[i, j] = components.mean[j] + components.spread[j] * (row[j] - correction)


@leaf
def signature(coordinates: Floats) -> None:
    """Shrink a point's length to its logarithm, in place, so that a fault looks alike whatever its size."""
    squares = 1e-300
    for k in range(len(coordinates)):
        squares += coordinates[k] ** 2
    shrinking = np.log1p(np.sqrt(squares)) / np.sqrt(squares)
    for k in range(len(coordinates)):
        coordinates[k] *= shrinking


@leaf
def _nearest_fault(parameters: Health, coordinates: Floats) -> int:
    fault, least = -1, np.inf
    if len(parameters.examples):
        signature(coordinates)
    for example in range(len(parameters.examples)):
        squares = 0.0
        for k in range(len(coordinates)):
            squares += (coordinates[k] - parameters.examples[example, k]) ** 2
        if squares < least:
            fault, least = parameters.example_faults[example], squares
    return fault
