"""Revision 1 of `diagnosis`, whose novelty was the score of `dynamic`."""

from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Records, Singles
from faultbound.methods.diagnosis import features
from faultbound.methods.diagnosis.features import BankMemory, BankSpace, describe
from faultbound.methods.diagnosis.kernel import DETAILS, NOVELTY, PROBABILITY, log_odds
from faultbound.methods.diagnosis.method import UNKNOWN, DiagnosisOptions
from faultbound.methods.diagnosis.signatures import blame
from faultbound.methods.retired.diagnosis_names import Known, name_fault
from faultbound.methods.retired.dynamic import Workspace, first_memory, workspace_for
from faultbound.methods.retired.dynamic import score_steps as score_novelty
from faultbound.methods.retired.dynamic_model import CHANNELS, Dynamics, Memory
from faultbound.numerics.jit import kernel, leaf
from faultbound.numerics.trees import CHUNK, sum_trees
from faultbound.scoring.method import JUDGED, MARK, Method, Scores, Setting

# The votes for each name are forgotten after this many rows without an alarm.
_QUIET_ROWS = 20
# A plant that wanders finds new states all the time. There novelty is measured from its own average, which follows
# at this rate, so a new state raises an alarm and is then accepted. One wild row counts as at most so many cuts.
_HABITUATION, _MOST_CUTS = 0.1, 20.0


class Diagnoses(NamedTuple):
    """Each of the two scores is measured from its cut."""

    known: Known
    healthy: Dynamics
    known_cut: float
    novelty_cut: float


class State(NamedTuple):
    banks: BankMemory
    healthy: Memory
    votes: Floats  # (faults + 1,) for each name; the last is for unknown
    habit: Floats  # (1,) the novelty's average
    quiet: Floats  # (1,) rows since the last alarm


class Space(NamedTuple):
    banks: BankSpace
    healthy: Workspace
    features: Singles  # (CHUNK, features)
    probabilities: Singles  # (CHUNK, classes)
    known: Floats  # (CHUNK,) the trees' scores
    marks: Records  # (CHUNK,) the novelty's marks
    channels: Floats  # (CHUNK, its details)
    shares: Floats  # (signals,)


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
                novelty = Scores(
                    space.marks[start:],
                    scores.weights[rows],
                    scores.expected[rows],
                    space.channels,
                    scores.flags[rows],
                    scores.bands[rows],
                )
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
    mark, known, signatures = scores.marks[i], space.known[row], model.known.signatures
    novelty = space.marks[row].score if space.marks[row].status == JUDGED else 0.0
    if not model.known.banks.levels:
        novelty -= state.habit[0]
        if abs(novelty) < np.inf and known <= 0:
            state.habit[0] = max(state.habit[0] + _HABITUATION * min(novelty, _MOST_CUTS * model.novelty_cut), 0.0)
    scores.extras[i, NOVELTY] = novelty
    mark.score, mark.fault = max(known, novelty - model.novelty_cut), -1
    state.quiet[0] = 0 if mark.score > limit else state.quiet[0] + 1
    if state.quiet[0] == _QUIET_ROWS:
        for k in range(len(state.votes)):
            state.votes[k] = 0.0
    if mark.score > limit:
        described, recognised = space.features[row], known > limit
        blame(signatures.centre, signatures.spread, signatures.families, described, space.shares)
        mark.fault = name_fault(signatures, state.votes, described, space.shares, space.probabilities[row], recognised)
        if recognised:
            for j in range(steps.shape[1]):
                scores.weights[i, j] = 0.0 if np.isnan(steps[i, j]) else space.shares[j]


class Diagnosis(Method[Diagnoses]):
    name = "diagnosis"
    Parameters = Diagnoses
    Options = DiagnosisOptions
    score = staticmethod(score_steps)
    details = DETAILS

    def __init__(self, setting: Setting, options: Any) -> None:
        super().__init__(setting, options)
        self.faults = (*setting.faults, UNKNOWN)

    def start(self, parameters: Diagnoses) -> State:
        memory = features.first_memory(parameters.known.banks), first_memory(parameters.healthy)
        return State(*memory, np.zeros(len(self.faults)), np.zeros(1), np.zeros(1))

    def workspace(self, parameters: Diagnoses) -> Space:
        banks = parameters.known.banks
        return Space(
            banks=features.space_for(banks),
            healthy=workspace_for(parameters.healthy),
            features=np.empty((CHUNK, banks.width), np.float32),
            probabilities=np.empty((CHUNK, len(self.faults)), np.float32),
            known=np.empty(CHUNK),
            marks=np.zeros(CHUNK, MARK),
            channels=np.empty((CHUNK, len(CHANNELS))),
            shares=np.empty(len(banks.mean)),
        )
