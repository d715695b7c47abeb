"""Score rows: observe, weigh the evidence, and in alarm find the cause."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.methods.innovations.blame import HIGH, LOW, VALUE, WEIGHT, Tests, is_due, weigh_causes
from faultbound.methods.innovations.damping import learn_damping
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
from faultbound.numerics.jit import inline, leaf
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


class Workspace(NamedTuple):
    observer: Observer
    search: Floats
    signatures: Floats
    tests: Tests
    # For training, (horizons, m + 2, m): sums of the unexplained parts' products, a count, and the highest score.
    moments: Floats
    warm_up: int


def first_memory(plant: Definition) -> Memory:
    observer, m = observer_of(plant), len(plant.outputs)
    evidence = no_evidence(observer.effects.shape[1], m)
    return Memory(first_belief(plant), evidence, no_episode(observer, len(plant.columns) + len(plant.parameters)))


def workspace_of(plant: Definition) -> Workspace:
    observer = observer_of(plant)
    (m, traced), signatures = observer.effects.shape, signature_space(observer)
    shapes = (SHAPES, SHAPES + traced + 2), (traced + 1, traced + 1), (signatures.shape[2], SHAPES, 4)
    factor, rest, results = map(np.zeros, shapes)
    tests = Tests(factor, rest, results, compile_plant(plant))
    return Workspace(
        observer, search_space(traced, m), signatures, tests, np.zeros((HORIZONS, m + 2, m)), plant.warm_up
    )


@leaf
def score_steps(
    tested: Tested, memory: Memory, space: Workspace, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    observer, belief, evidence, episode = space.observer, memory.belief, memory.evidence, memory.episode
    _, _, u, m = counts(observer.linear)
    for i in range(count):
        mark = scores.marks[i]
        mark.urgent = 0
        if _has_wild_input(observer, steps, scores, i):
            forget(belief)  # it would throw the states so far that they took hundreds of rows to return
            continue
        lean_towards(observer, belief, evidence.best, HORIZONS - 1)
        observed = filter_row(observer, belief, steps, i)
        if not observed or (is_searching(belief) and age(belief) > 1):
            mark.score, mark.status = np.nan, WARMING_UP if observed else CANNOT_JUDGE
            evidence.sums[:] = 0.0
            evidence.best[:] = 0.0
            episode.clock[LEFT] = 0.0
            continue
        if tested.tuning.damping.most > 0 and not was_in_alarm(episode):
            learn_damping(observer, belief, evidence.damping, tested)
        score = quick = 0.0
        for h in range(HORIZONS):
            score = max(score, weigh(observer, belief, evidence, tested, space.search, h, limit))
            quick = quick if h else score
        seen = False
        for k in range(u + m):
            scores.expected[i, k] = steps[i, k] if k < u else observer.readings[PREDICTED, k - u]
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
            _write_blame(observer, belief, episode.verdict, steps, scores, i)
        elif limit == np.inf and mark.status == JUDGED:
            _add_moments(observer, evidence, 0.0 if lone else quick, space.moments)


@inline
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


@inline
def _write_blame(observer: Observer, belief: Belief, verdict: Floats, steps: Floats, scores: Scores, i: int) -> None:
    """An input is expected at the value that acts, and a sensor at its reading less its error."""
    n, _, u, m = counts(observer.linear)
    p = verdict.shape[1] - u - m
    for cause in range(verdict.shape[1]):
        scores.weights[i, cause], value, j = verdict[WEIGHT, cause], verdict[VALUE, cause], cause - u - m
        if cause < u:
            scores.expected[i, cause] = belief.vectors[INPUTS, cause] + value
        elif j >= 0:
            scores.expected[i, cause], scores.extras[i, j] = observer.linear.equations.quantities[n + j].centre, value
            scores.extras[i, p + j], scores.extras[i, 2 * p + j] = verdict[LOW, cause], verdict[HIGH, cause]
        elif not np.isnan(value) and belief.vectors[FAR_OFF, cause - u] != 1:
            scores.expected[i, cause] = steps[i, cause] - value


@inline
def _add_moments(observer: Observer, evidence: Evidence, quick: float, moments: Floats) -> None:
    m = counts(observer.linear)[3]
    moments[0, m + 1, 0] = max(moments[0, m + 1, 0], quick)
    for h in range(HORIZONS):
        moments[h, m, 0] += 1
        for k in range(m):
            rest = unexplained(observer, evidence, h, k) / evidence.best[h, -1]
            for j in range(m):
                moments[h, k, j] += rest * unexplained(observer, evidence, h, j)
