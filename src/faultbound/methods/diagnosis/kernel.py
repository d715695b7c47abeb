"""The labelled default's kernel: take the higher of the trees' score and the novelty, then name and blame."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Singles
from faultbound.methods.diagnosis.features import BankMemory, BankSpace, describe
from faultbound.methods.diagnosis.forest import Known
from faultbound.methods.diagnosis.signatures import blame, name_fault
from faultbound.methods.regression.model import Layout, Memory, Regressions, Workspace
from faultbound.numerics.jit import kernel, leaf
from faultbound.numerics.trees import CHUNK, sum_trees
from faultbound.scoring.method import ADRIFT, IN_ALARM, JUDGED, WARMING_UP, Scores

DETAILS = ("probability", "novelty")
PROBABILITY, NOVELTY = range(len(DETAILS))
# About one tree's vote. It keeps the odds finite when all the trees agree.
_SMOOTHING = 0.01


class Cuts(NamedTuple):
    """Each of the two scores is measured from its cut."""

    known: float
    novelty: float
    # Novelty that has lasted so many rows has outlasted the labelled faults. It is then a drift, and no alarm.
    patience: float
    forgiving: float = 0.1  # the rows that each quiet one takes off that count
    quiet: float = 20.0  # the votes for each name are forgotten after so many rows without an alarm


class Diagnoses(NamedTuple):
    known: Known
    healthy: Regressions
    cuts: Cuts


class Laid(NamedTuple):
    known: Known
    healthy: Layout
    cuts: Cuts
    watched: Flags


class Lasting(NamedTuple):
    standing: Floats  # (signals + 1,) the rows for which each has been novel; the last is for all together


class State(NamedTuple):
    banks: BankMemory
    healthy: Memory
    votes: Floats  # (faults + 1,) for each name; the last is for unknown
    quiet: Floats  # (1,) rows since the last alarm
    age: Floats  # (1,) the rows in alarm that have voted
    lasting: Lasting


class Space(NamedTuple):
    banks: BankSpace
    features: Singles  # (CHUNK, features)
    probabilities: Singles  # (CHUNK, classes)
    shares: Floats  # (signals,)
    point: Singles  # a row's direction


class Spaces(NamedTuple):
    trees: Space
    healthy: Workspace
    stages: list[object]  # the two kernels, bound to a scorer's buffers by its first call


@leaf
def log_odds(probability: float) -> float:
    return float(np.log((probability + _SMOOTHING) / (1 - probability + _SMOOTHING)))


@kernel
def add_trees(model: Laid, state: State, space: Space, steps: Floats, scores: Scores, limit: float, count: int) -> None:
    """`scores` hold the novelty."""
    for first in range(0, count, CHUNK):
        size = min(CHUNK, count - first)
        describe(model.known.banks, state.banks, space.banks, steps[first : first + size], space.features)
        sum_trees(model.known.forest, space.features, space.probabilities, size)
        for row in range(size):
            _judge(model, state, space, row, steps, scores, first + row, limit)


@leaf
def _news(model: Laid, state: State, scores: Scores, i: int, is_known: bool) -> float:
    """The novelty, without what has stood for too long."""
    mark, cuts, standing, signals = scores.marks[i], model.cuts, state.lasting.standing, len(model.watched)
    is_novel, news, flags = mark.score > cuts.novelty, 0.0, 0
    for j in range(signals + 1):
        flag = scores.flags[i, j] if j < signals and mark.flags else 0
        is_raised = flag == IN_ALARM or (j == signals and is_novel and not mark.flags & IN_ALARM)
        standing[j] = (
            min(standing[j] + (not is_known), 2 * cuts.patience)
            if is_raised
            else max(standing[j] - cuts.forgiving, 0.0)
        )
        if is_raised and standing[j] <= cuts.patience:
            news = max(news, scores.weights[i, j] if j < signals else mark.score)
        elif is_raised:
            flag = ADRIFT
        if j < signals:
            scores.flags[i, j] = flag
        flags |= flag
    for j in range(signals if flags & IN_ALARM else 0):
        scores.weights[i, j] *= scores.flags[i, j] == IN_ALARM
    mark.flags = flags
    return float(news if is_novel else mark.score)


@leaf
def _judge(
    model: Laid, state: State, space: Space, row: int, steps: Floats, scores: Scores, i: int, limit: float
) -> None:
    mark, signatures = scores.marks[i], model.known.signatures
    probability = min(max(1.0 - space.probabilities[row, 0], 0.0), 1.0)
    known = log_odds(probability) - model.cuts.known
    novelty = _news(model, state, scores, i, known > 0)
    scores.extras[i, PROBABILITY], scores.extras[i, NOVELTY] = probability, novelty
    # Novelty has its own margin. A limit that rose for the trees' sake would blind it to faults without a label.
    excess = novelty - model.cuts.novelty + (limit if novelty > model.cuts.novelty and limit < np.inf else 0.0)
    mark.score, mark.fault, mark.seen_by = max(known, excess), -1, -1
    mark.status = JUDGED if mark.status == WARMING_UP else mark.status
    if mark.flags & IN_ALARM and (known > limit or mark.score <= limit):  # one event, or none
        mark.flags = 0
    state.quiet[0] = 0 if mark.score > limit else state.quiet[0] + 1
    if state.quiet[0] == model.cuts.quiet:
        state.age[0] = 0
        for k in range(len(state.votes)):
            state.votes[k] = 0.0
    if mark.score > limit:
        features, recognised = space.features[row], known > limit
        state.age[0] += 1
        votes, opinions = state.votes, space.probabilities[row]
        mark.fault = name_fault(signatures, votes, features, space.point, opinions, recognised, state.age[0])
        if recognised:
            blame(signatures.centre, signatures.spread, len(space.point) // len(space.shares), features, space.shares)
        for j in range(steps.shape[1] if recognised else 0):
            scores.weights[i, j] = 0.0 if np.isnan(steps[i, j]) else space.shares[j] * model.watched[j]
