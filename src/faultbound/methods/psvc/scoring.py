"""Score each step by the odds against its health in both subspaces, and say which one saw a fault."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.base.compiling import kernel, leaf
from faultbound.methods.imputing import Imputer, impute, imputer_for
from faultbound.methods.method import JUDGED, NO_DATA, Scores
from faultbound.methods.psvc.machine import Machine, output
from faultbound.methods.psvc.subspaces import Components
from faultbound.sets.radial import LANES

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
    trials: Annotated[Floats, "trials 2"]  # the shares that were tried, and their volumes over the chosen one's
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


class Workspace(NamedTuple):
    imputer: Imputer
    precision: Floats
    row: Floats
    coordinates: Floats
    point: Singles
    scratch: Singles


def workspace_for(parameters: Health) -> Workspace:
    signals = len(parameters.components.mean)
    vectors = np.zeros(signals), np.zeros(signals), np.zeros(signals, np.float32), np.zeros(LANES, np.float32)
    return Workspace(imputer_for(signals), parameters.components.precision, *vectors)


@kernel
def score_steps(
    parameters: Health, state: tuple[()], space: Workspace, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    components, row, coordinates = parameters.components, space.row, space.coordinates
    signals, size = len(row), parameters.model.machine.radial.centres.shape[1]
    for i in range(count):
        mark, gaps = scores.marks[i], 0
        for j in range(signals):
            row[j] = (steps[i, j] - components.mean[j]) / components.spread[j]
            gaps += np.isnan(row[j])
        if gaps == signals:
            mark.score, mark.status = np.nan, NO_DATA
            scores.extras[i, 0] = scores.extras[i, 1] = scores.extras[i, 2] = np.nan
            continue
        if gaps:
            impute(space.imputer, space.precision, row)
        for k in range(signals):
            total = 0.0
            for j in range(signals):
                total += components.axes[k, j] * row[j]
            coordinates[k] = total
        model, residual = _log_odds(parameters.model, space, 0), _log_odds(parameters.residual, space, size)
        u, v = np.exp(min(max(model, -CERTAIN), CERTAIN)), np.exp(min(max(residual, -CERTAIN), CERTAIN))
        scores.extras[i, 0], scores.extras[i, 1] = 1 / (1 + u), 1 / (1 + v)
        scores.extras[i, 2] = scores.extras[i, 0] * scores.extras[i, 1]
        mark.score = np.log(u + v + u * v) + max(model - CERTAIN, 0.0) + max(residual - CERTAIN, 0.0)
        mark.status = JUDGED
        if mark.score > limit:
            mark.seen_by = _view(model, residual, limit)
            _blame(components, space, size if mark.seen_by == MODEL else 0, steps, scores, i)
            mark.fault = _nearest_fault(parameters, coordinates)


@leaf
def _log_odds(subspace: Subspace, space: Workspace, first: int) -> float:
    value = output(subspace.machine, space.coordinates, first, space.point, space.scratch)
    return float(subspace.sigmoid[0] * value + subspace.sigmoid[1])


@leaf
def _view(model: float, residual: float, limit: float) -> int:
    """A subspace saw the fault if it would have raised the alarm alone, or if it has most of the score."""
    lower, higher = min(model, residual), max(model, residual)
    if lower > limit or (higher <= limit and 2 * lower > higher):
        return BOTH
    return MODEL if model > residual else RESIDUAL


@leaf
def _blame(components: Components, space: Workspace, size: int, steps: Floats, scores: Scores, i: int) -> None:
    """Blame the signal whose correction by the others would help most: (Pz)ⱼ² / Pⱼⱼ for precision P.

    Where the model alone saw the fault, the signals still agree with each other, and `size` is the model's. Then
    each is blamed for its part of the distance in that subspace, and its mean is what was expected.
    """
    row = space.row
    for j in range(len(row)):
        pull = 0.0
        for k in range(size or len(row)):
            pull += components.axes[k, j] * space.coordinates[k]
        correction = row[j] if size else pull / space.precision[j, j]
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
