"""The labelled default's kernel: take the higher of the trees' score and the novelty, then name and blame."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Records, Singles
from faultbound.base.compiling import kernel, leaf
from faultbound.methods.diagnosis.features import BankMemory, BankSpace, describe
from faultbound.methods.diagnosis.known import Known
from faultbound.methods.dynamic.parameters import Dynamics, Memory
from faultbound.methods.dynamic.scoring import Workspace
from faultbound.methods.dynamic.scoring import score_steps as score_novelty
from faultbound.methods.method import JUDGED, Scores
from faultbound.methods.trees import CHUNK, sum_trees

DETAILS = ("probability", "novelty")
PROBABILITY, NOVELTY = range(len(DETAILS))
# About one tree's vote. It keeps the odds finite when all the trees agree.
_SMOOTHING = 0.01
# A fault's evidence is forgotten after this many rows without an alarm.
_QUIET_ROWS = 20
# No name falls further behind the leading one than this many certain rows, so that a second fault can take over.
_LONGEST_LEAD = 15.0
# A row speaks for an unknown fault as it leaves the leading fault's envelope, from one misfit to the other, and by
# half of the trees' vote for health when only the novelty is in alarm. It never outvotes trees that are sure.
_MISFITS = 0.2, 0.5
_MOST_FOR_UNKNOWN = 0.6
_UNSEEN = 0.5
# A named fault may grow past all that the history showed, as when the plant trips. That does not rename it at once.
_LONGEST_LEAD_ON_UNKNOWN = 200.0


class Diagnoses(NamedTuple):
    """Each of the two scores is measured from its cut."""

    known: Known
    healthy: Dynamics
    known_cut: float
    novelty_cut: float


class State(NamedTuple):
    banks: BankMemory
    healthy: Memory
    evidence: Floats  # (faults + 1,) for each name; the last is for unknown
    quiet: Floats  # (1,) rows since the last alarm


class Space(NamedTuple):
    banks: BankSpace
    healthy: Workspace
    features: Singles  # (CHUNK, features)
    probabilities: Singles  # (CHUNK, classes)
    known: Floats  # (CHUNK,) the trees' scores
    marks: Records  # (CHUNK,) the novelty's marks
    channels: Floats  # (CHUNK, its details)
    families: int


@leaf
def log_odds(probability: float) -> float:
    return float(np.log((probability + _SMOOTHING) / (1 - probability + _SMOOTHING)))


@kernel
def score_steps(
    model: Diagnoses, state: State, space: Space, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    level = limit if limit < np.inf else 0.0
    for first in range(0, count, CHUNK):
        size = min(CHUNK, count - first)
        describe(model.known.banks, state.banks, space.banks, steps[first : first + size], space.features)
        sum_trees(model.known.forest, space.features, space.probabilities, size)
        for row in range(size):
            probability = min(max(1.0 - space.probabilities[row, 0], 0.0), 1.0)
            scores.extras[first + row, PROBABILITY] = probability
            space.known[row] = log_odds(probability) - model.known_cut
        start = 0
        for stop in range(1, size + 1):
            recognised = space.known[start] > level
            if stop == size or (space.known[stop] > level) != recognised:
                # A low limit keeps the novelty's memory small while the trees see a fault, so none rings on after it.
                rows, own_limit = slice(first + start, first + stop), 0.0 if recognised else model.novelty_cut + level
                novelty = Scores(space.marks[start:], scores.weights[rows], scores.expected[rows], space.channels)
                score_novelty(
                    model.healthy, state.healthy, space.healthy, steps[rows], novelty, own_limit, stop - start
                )
                start = stop
        for row in range(size):
            _judge(model, state, space, row, steps, scores, first + row, limit)


@leaf
def _judge(
    model: Diagnoses, state: State, space: Space, row: int, steps: Floats, scores: Scores, i: int, limit: float
) -> None:
    mark, known = scores.marks[i], space.known[row]
    scores.extras[i, NOVELTY] = novelty = space.marks[row].score if space.marks[row].status == JUDGED else 0.0
    mark.score, mark.fault = max(known, novelty - model.novelty_cut), -1
    state.quiet[0] = 0 if mark.score > limit else state.quiet[0] + 1
    if state.quiet[0] == _QUIET_ROWS:
        for k in range(len(state.evidence)):
            state.evidence[k] = 0.0
    if mark.score > limit:
        mark.fault = _name(model.known, state.evidence, space.features[row], space.probabilities[row], known > limit)
        if known > limit:
            _blame(model.known, space.features[row], space.families, steps[i], scores.weights[i])


@leaf
def _name(known: Known, evidence: Floats, features: Singles, probabilities: Singles, recognised: bool) -> int:
    """The name with the most evidence since the alarm began."""
    unknown, best = len(evidence) - 1, 0
    for k in range(unknown):
        evidence[k] += probabilities[k + 1]
        best = k if evidence[k] > evidence[best] else best
    misfit = np.float32(0.0)
    for f in range(len(features)):
        low, high = known.envelopes[best + 1, 0, f], known.envelopes[best + 1, 1, f]
        misfit = max(misfit, max(low - features[f], features[f] - high) / (high - low + np.float32(1.0)))
    strange = _MOST_FOR_UNKNOWN * max(float(misfit) - _MISFITS[0], 0.0) / (_MISFITS[1] - _MISFITS[0])
    evidence[unknown] += min(strange + (0.0 if recognised else _UNSEEN * probabilities[0]), _MOST_FOR_UNKNOWN)
    best = unknown if evidence[unknown] > evidence[best] else best
    most = evidence[best]
    for k in range(len(evidence)):
        evidence[k] = max(evidence[k] - most, -_LONGEST_LEAD_ON_UNKNOWN if k == unknown else -_LONGEST_LEAD)
    return best


@leaf
def _blame(known: Known, features: Singles, families: int, step: Floats, weights: Floats) -> None:
    """Each signal's part grows with how far its features are from healthy."""
    for j in range(len(step)):
        total = 0.0
        for family in range(families):
            f = family * len(step) + j
            total += ((features[f] - known.centre[f]) / (known.spread[f] + 0.1)) ** 2
        weights[j] = 0.0 if np.isnan(step[j]) else total**2
