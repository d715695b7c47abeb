"""Score rows: observe, weigh the evidence, and in alarm find the cause."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.methods.innovations.blame import HIGH, LOW, VALUE, WEIGHT, Tests, is_due, weigh_causes
from faultbound.methods.innovations.corrections import Corrections, move_parameters
from faultbound.methods.innovations.damping import RECENT, learn_damping
from faultbound.methods.innovations.evidence import Evidence, no_evidence, search_space, unexplained, weigh
from faultbound.methods.innovations.parameters import HORIZONS, Tested
from faultbound.methods.innovations.signatures import (
    HELD_OVER,
    LEFT,
    SHAPES,
    Episode,
    no_episode,
    signature_space,
    trace,
    was_in_alarm,
)
from faultbound.numerics.jit import leaf
from faultbound.plant.belief import FAR_OFF, INPUTS, Belief, age, first_belief, forget, is_searching
from faultbound.plant.compiled import compile_plant
from faultbound.plant.definition import Definition
from faultbound.plant.observer import PREDICTED, Observer, filter_row, lean_towards, observer_of
from faultbound.plant.secants import counts
from faultbound.scoring.method import CANNOT_JUDGE, JUDGED, NO_DATA, WARMING_UP, Scores

# An input this many times its range's width outside that range is no reading.
_WILD_WIDTHS = 10.0


class Memory(NamedTuple):
    belief: Belief
    evidence: Evidence
    episode: Episode
    lasting: Corrections


class Workspace(NamedTuple):
    observer: Observer
    search: Floats
    signatures: Floats
    tests: Tests
    # For training, (horizons, m + 2, m): sums of the unexplained parts' products, a count, and the highest score
    # of one row, or for the second horizon the highest recent E[Δ²].
    moments: Floats
    warm_up: int
    row: Floats  # (1, u + m) less the accepted offsets
    applied: Floats  # (parameters,) the accepted changes that the equations hold


def first_memory(plant: Definition, signals: int) -> Memory:
    observer, m = observer_of(plant), len(plant.outputs)
    evidence = no_evidence(observer.effects.shape[1], m)
    episode = no_episode(observer, len(plant.columns) + len(plant.parameters))
    return Memory(first_belief(plant), evidence, episode, Corrections(np.zeros(signals + len(plant.parameters))))


def workspace_of(plant: Definition) -> Workspace:
    observer = observer_of(plant)
    (m, traced), signatures = observer.effects.shape, signature_space(observer)
    shapes = (SHAPES, SHAPES + traced + 2), (traced + 1, traced + 1), (signatures.shape[2], SHAPES, 4)
    factor, rest, results = map(np.zeros, shapes)
    tests = Tests(factor, rest, results, compile_plant(plant))
    moments, row = np.zeros((HORIZONS, m + 2, m)), np.zeros((1, len(plant.columns)))
    applied = np.zeros(len(plant.parameters))
    return Workspace(observer, search_space(traced, m), signatures, tests, moments, plant.warm_up, row, applied)


@leaf
def score_steps(
    tested: Tested, memory: Memory, space: Workspace, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    observer, belief, evidence, episode = space.observer, memory.belief, memory.evidence, memory.episode
    _, _, u, m = counts(observer.linear)
    offsets = memory.lasting.offsets
    move_parameters(observer.linear.equations, space.tests.probe, offsets, space.applied)
    for i in range(count):
        mark = scores.marks[i]
        mark.urgent, mark.seen_by = 0, -1
        for k in range(u + m):
            space.row[0, k] = steps[i, k] - offsets[k]
        if _has_wild_input(observer, steps, scores, i):
            forget(belief)  # it would throw the states so far that they took hundreds of rows to return
            continue
        lean_towards(observer, belief, evidence.best, HORIZONS - 1)
        observed = filter_row(observer, belief, space.row, 0)
        if not observed or (is_searching(belief) and age(belief) > 1):
            mark.score, mark.status = np.nan, WARMING_UP if observed else CANNOT_JUDGE
            evidence.sums[:] = 0.0
            evidence.best[:] = 0.0
            episode.clock[LEFT] = 0.0
            continue
        score = quick = 0.0
        if tested.tuning.damping.most > 0:
            noise = learn_damping(observer, belief, evidence.damping, tested, was_in_alarm(episode))
            score = noise * limit if noise > 1 and limit < np.inf else 0.0
        for h in range(HORIZONS):
            own = weigh(observer, belief, evidence, tested, space.search, h, limit)
            score, quick = max(score, own), quick if h else own
        seen = False
        for k in range(u + m):
            scores.expected[i, k] = steps[i, k] if k < u else observer.readings[PREDICTED, k - u] + offsets[k]
            seen |= k >= u and not np.isnan(steps[i, k])
        lone, held_over = False, episode.clock[HELD_OVER] > 0
        for k in range(m):
            lone |= belief.vectors[FAR_OFF, k] == 1  # the next row will tell a spike from a jump
        young, alarm = age(belief) <= space.warm_up and score <= limit, score > limit
        mark.score, mark.status = score, NO_DATA if not seen else WARMING_UP if young else JUDGED
        mark.urgent = not lone and quick > (limit if held_over else tested.tuning.jump)
        if alarm or episode.clock[LEFT] > 0:
            trace(observer, belief, episode, space.signatures, alarm)
        episode.clock[HELD_OVER] = lone and quick > tested.tuning.jump
        if alarm:
            if is_due(episode):
                weigh_causes(observer, belief, episode, space.tests)
            _write_blame(observer, belief, episode.verdict, offsets, steps, scores, i)
        elif limit == np.inf and mark.status == JUDGED:
            _add_moments(observer, evidence, 0.0 if lone else quick, space.moments)


@leaf
def _has_wild_input(observer: Observer, steps: Floats, scores: Scores, i: int) -> bool:
    """If so, the row is scored by how far out that input lies, and the input is blamed."""
    n, p, u, _ = counts(observer.linear)
    for j in range(u):
        span = observer.linear.equations.quantities[n + p + j]
        widths = max(span.low - steps[i, j], steps[i, j] - span.high) / (span.high - span.low)
        if widths > _WILD_WIDTHS:
            for cause in range(scores.weights.shape[1]):
                scores.weights[i, cause], scores.expected[i, cause] = 0.0, np.nan
            scores.weights[i, j], scores.expected[i, j] = 1.0, span.centre
            scores.marks[i].score, scores.marks[i].status = widths**4, JUDGED
            return True
    return False


@leaf
def _write_blame(
    observer: Observer, belief: Belief, verdict: Floats, offsets: Floats, steps: Floats, scores: Scores, i: int
) -> None:
    """An input is expected at the value that acts, and a sensor at its reading less its error."""
    n, _, u, m = counts(observer.linear)
    p = verdict.shape[1] - u - m
    for cause in range(verdict.shape[1]):
        value, j = verdict[VALUE, cause], cause - u - m
        place = cause if j < 0 else len(offsets) - p + j
        scores.weights[i, place] = verdict[WEIGHT, cause]
        if cause < u:
            scores.expected[i, cause] = belief.vectors[INPUTS, cause] + offsets[cause] + value
        elif j >= 0:
            scores.expected[i, place], scores.extras[i, j] = observer.linear.equations.quantities[n + j].centre, value
            scores.extras[i, p + j], scores.extras[i, 2 * p + j] = verdict[LOW, cause], verdict[HIGH, cause]
        elif not np.isnan(value) and belief.vectors[FAR_OFF, cause - u] != 1:
            scores.expected[i, cause] = steps[i, cause] - value


@leaf
def _add_moments(observer: Observer, evidence: Evidence, quick: float, moments: Floats) -> None:
    m = counts(observer.linear)[3]
    moments[0, m + 1, 0] = max(moments[0, m + 1, 0], quick)
    for k in range(m):
        moments[1, m + 1, k] = max(moments[1, m + 1, k], evidence.damping[k, RECENT])
    for h in range(HORIZONS):
        moments[h, m, 0] += 1
        for k in range(m):
            rest = unexplained(observer, evidence, h, k) / evidence.best[h, -1]
            for j in range(m):
                moments[h, k, j] += rest * unexplained(observer, evidence, h, j)
