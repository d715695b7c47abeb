"""An extended Kalman filter at the nominal parameters, which also tracks how each parameter moves its error.

    predict:  x ← f(x, u),  P ← A P Aᵀ + Q,  Z ← A Z + B
    correct:  e = (y − h(x)) / √S,  g = (C Z + D) / √S,  x ← x + K e,  P ← P − K Kᵀ,  Z ← Z − K g

with S = C P Cᵀ + R and K = P Cᵀ / √S, one output at a time. If the parameters stand at θ, in units of their
tolerances, then the innovation e is about g·θ plus unit noise.
"""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import is_finite, leaf
from faultbound.numerics.short_rows import add, scale
from faultbound.plant.anchor import anchor, white_noise
from faultbound.plant.belief import DOUBT, FAR_OFF, INPUTS, STATE, UNKNOWN, Belief, age, is_searching, take_inputs
from faultbound.plant.compiled import size_of, slot_of
from faultbound.plant.definition import Definition
from faultbound.plant.quantities import UNKNOWN_SPREAD
from faultbound.plant.secants import Linear, bend_count, counts, linear_form, linearise, state_bends
from faultbound.plant.slots import begin_slots, correct_slots, predict_slots
from faultbound.plant.system import system_of

# This share of a sensor's variance is added to its state's process noise, so the filter never stops listening.
SENSOR_SHARE = 0.01
# A reading this many deviations off, and a whole range outside its range, is judged but not believed.
_ABSURD = 100.0
# Nor is a reading this many deviations off, until the next one bears it out.
SPIKE = 12.0
# A secant spans at least this share of its state, or it would drown in rounding.
_LEAST_REACH = 1e-9
# A state without a range starts so vague that a secant across it would leave all sense. It spans at most this share.
_UNBOUNDED_REACH = 0.1
# Noise can take an estimate this many reaches out of its range.
_STRAYING = 3.0
# The noise of a parameter that acts unseen grows by this for each row that it does so, up to so many rows. On
# simulated plants it took about this much to keep the promise with parameters jumping between limits.
_UNSEEN_GROWTH, _MOST_UNSEEN_ROWS = 2.5, 4.0
# The estimate has settled once the secants' error is under this share of each variance, once the variances fall by
# less than this share in a row, or after so many rows.
_SETTLED, _NARROWING, _LONGEST_SEARCH = 0.1, 0.05, 50


class Observer(NamedTuple):
    """Scratch, which holds the latest row's results. An output that is missing has zeros throughout."""

    linear: Linear
    readings: Floats  # (4, m)
    effects: Floats  # (m, p + 1) g for each column of `Belief.error`
    gains: Floats  # (m, N) K, as it would be if the reading were believed
    spare: Floats  # (n + 3, max(N, p + 1))


# The rows of `Observer.readings`: e, 1 / √S, 1 if the state was corrected with it, and h(x) before any correction.
INNOVATION, SCALE, BELIEVED, PREDICTED = range(4)


def observer_of(plant: Definition) -> Observer:
    linear = linear_form(system := system_of(plant))
    n, p, m, size = len(system.states), len(system.parameters), len(system.sensors), size_of(linear.equations)
    shapes = (4, m), (m, p + 1), (m, size), (n + 3, max(size, p + 1))
    return Observer(linear, *map(np.zeros, shapes))


@leaf
def filter_row(observer: Observer, belief: Belief, steps: Floats, i: int) -> bool:
    """Predict row i and correct with it. False, and a fresh start, where the equations gave no number."""
    linear, vectors, point, reach = observer.linear, belief.vectors, observer.spare[-2], observer.spare[-1]
    n, p, u, m = counts(linear)
    for of_outputs in range(2):
        if of_outputs:
            take_inputs(linear, belief, steps, i)
        if not of_outputs and age(belief) == 0:
            _begin(observer, belief, steps, i)
        elif of_outputs and linear.direct:
            for k in range(m):
                twin = linear.equations.quantities[3 * n + p + u + k].twin
                observer.readings[PREDICTED, k] = linear.values[n + k] = vectors[STATE, twin]
        else:
            _set_reach(observer, belief)
            pulled = anchored = False
            while True:
                linearise(
                    linear,
                    point if anchored else vectors[STATE],
                    reach,
                    vectors[INPUTS],
                    vectors[DOUBT],
                    of_outputs == 1,
                )
                if not (pulled or anchored) and _pulled_back(observer, belief, of_outputs == 1):
                    pulled = True
                elif of_outputs and not anchored and _anchored(observer, belief, steps, i):
                    anchored = True
                else:
                    break
            for k in range(m if anchored else 0):
                for j in range(n):
                    linear.values[n + k] += linear.slopes[n + k, j] * (vectors[STATE, j] - point[j])
            if not of_outputs:
                _predict(observer, belief)
    if is_searching(belief):
        _go_on_searching(observer, belief)
    total = 0.0
    for k in range(m):
        _correct(observer, belief, k, steps[i, u + k])
        total += observer.readings[INNOVATION, k]
    follow(observer, belief.error, p + 1, 1.0, observer.effects, observer.spare, int(age(belief)), False)
    for j in range(n):
        total += vectors[STATE, j] + belief.covariance[j, j]
    vectors[STATE, -1] = age(belief) + 1 if is_finite(total) else 0.0
    return is_finite(total)


@leaf
def follow(
    observer: Observer,
    errors: Floats,
    width: int,
    height: float,
    effects: Floats,
    spare: Floats,
    row: int,
    trusting: bool,
) -> None:
    """Carry `width` columns of `errors` (Z) through the latest prediction and corrections, and fill their `effects`.

    They belong to the first causes of the slopes, at this `height`. `row` is the observer's age before that row. If
    `trusting`, it is as though every reading was believed.
    """
    n, _, _, m = counts(observer.linear)
    slopes, gains, equations = observer.linear.slopes, observer.gains, observer.linear.equations
    for i in range(n):
        scale(spare[i], height, slopes[i, n:], width)
        for j in range(n):
            add(spare[i], slopes[i, j], errors[j], width)
    for line in range(len(equations.lines)):
        state, slot = equations.lines[line, 0], slot_of(equations, line, row)
        for c in range(width):
            spare[state, c], errors[slot, c] = errors[slot, c], spare[state, c]
    for k in range(m):
        factor, believed = observer.readings[SCALE, k], 1.0 if trusting else observer.readings[BELIEVED, k]
        scale(effects[k], factor * height, slopes[n + k, n:], width)
        for j in range(n):
            if slopes[n + k, j] != 0:
                add(effects[k], factor * slopes[n + k, j], spare[j], width)
        for j in range(n):
            add(spare[j], -believed * gains[k, j], effects[k], width)
        for slot in range(n, len(errors)):
            if gains[k, slot] != 0:
                add(errors[slot], -believed * gains[k, slot], effects[k], width)
    for j in range(n):
        scale(errors[j], 1.0, spare[j], width)


@leaf
def lean_towards(observer: Observer, belief: Belief, positions: Floats, row: int) -> None:
    """Have the next row measure the curvature at the parameters in this row of `positions`."""
    n, p, _, _ = counts(observer.linear)
    lean = observer.linear.lean
    for k in range(p):
        lean[0, k] = positions[row, k]
    for j in range(n):
        total = 0.0
        for k in range(p):
            total += belief.error[j, k] * positions[row, k]
        lean[1, j] = total


@leaf
def _set_reach(observer: Observer, belief: Belief) -> None:
    """Each secant spans the uncertainty of its state, from noise and from the tolerances."""
    n, p, _, _ = counts(observer.linear)
    for j in range(n):
        size, prior = abs(belief.vectors[STATE, j]), observer.linear.equations.quantities[j]
        variance = belief.covariance[j, j]
        for k in range(p):
            variance += belief.error[j, k] ** 2
        reach = max(np.sqrt(3 * max(variance, 0.0)), _LEAST_REACH * size, prior.least, 1e-100)
        if prior.low == -np.inf:
            reach = min(reach, _UNBOUNDED_REACH * max(size, prior.spread / UNKNOWN_SPREAD))
        observer.spare[-1, j] = min(reach, (prior.high - prior.low) / 4)  # or the bends would have no room


@leaf
def _pulled_back(observer: Observer, belief: Belief, of_outputs: bool) -> bool:
    """Where the equations fail, as at an empty tank's level of −0.1 mm, move the estimates into their ranges.

    A measured state is moved only as far as its noise explains.
    """
    n, _, _, m = counts(observer.linear)
    total, moved = 0.0, False
    for i in range(n if of_outputs else 0, n + m if of_outputs else n):
        total += observer.linear.values[i]
    for j in range(0 if is_finite(total) else n):
        x, span = belief.vectors[STATE, j], observer.linear.equations.quantities[j]
        inside = min(max(x, span.low), span.high)
        if inside != x and (span.twin < 0 or abs(inside - x) < _STRAYING * observer.spare[-1, j]):
            belief.vectors[STATE, j], moved = inside, True
    return moved


@leaf
def _anchored(observer: Observer, belief: Belief, steps: Floats, i: int) -> bool:
    """Whether the outputs are to be linearised again, at another point."""
    linear, point, moved = observer.linear, observer.spare[-2], False
    n, _, u, m = counts(linear)
    for j in range(n):
        point[j] = belief.vectors[STATE, j]
    for k in range(m):
        observer.readings[PREDICTED, k] = linear.values[n + k]
        moved |= anchor(linear, belief.covariance, k, steps[i, u + k], point, observer.spare[-1], observer.spare[-3])
    for j in range(n if moved else 0):
        linear.lean[2, j] = 0.0
        observer.spare[-1, j] = max(observer.spare[-1, j], _LEAST_REACH * abs(point[j]))
    return moved


@leaf
def _go_on_searching(observer: Observer, belief: Belief) -> None:
    n, _, _, m = counts(observer.linear)
    bent, vagueness = False, 0.0
    for i in range(n):
        bent |= state_bends(observer.linear, i) > _SETTLED * belief.covariance[i, i]
        vagueness += np.log(belief.covariance[i, i] + 1e-300)
    for k in range(m):
        bent |= state_bends(observer.linear, n + k) > white_noise(observer.linear, k, np.nan)
    narrowing = vagueness < belief.vectors[UNKNOWN, -1] - _NARROWING and age(belief) < _LONGEST_SEARCH
    belief.vectors[INPUTS, -1], belief.vectors[UNKNOWN, -1] = age(belief) == 0 or (bent and narrowing), vagueness


@leaf
def _begin(observer: Observer, belief: Belief, steps: Floats, i: int) -> None:
    """Start from the states' ranges, or from the readings themselves where a state has no range."""
    n, p, u, _ = counts(observer.linear)
    for j in range(len(belief.covariance)):
        for k in range(len(belief.covariance)):
            belief.covariance[j, k] = 0.0
        for k in range(p + 1):
            belief.error[j, k] = 0.0
    for j in range(n):
        prior = observer.linear.equations.quantities[j]
        unbounded = prior.source >= 0 and np.isinf(prior.low) and not np.isnan(steps[i, prior.source])
        belief.vectors[STATE, j] = steps[i, prior.source] if unbounded else prior.centre
        belief.covariance[j, j] = prior.spread**2
        for k in range(n + p + 1 + 2 * u):
            observer.linear.slopes[j, k] = 0.0
        observer.linear.lean[2, j] = 0.0
    belief.vectors[INPUTS, -1] = 1.0
    begin_slots(observer.linear, belief)


@leaf
def _allow_for_unseen_moves(observer: Observer, belief: Belief) -> None:
    """A parameter that moves and stays acts on an unmeasured state for many rows before a sensor sees it. So its
    noise grows with that number of rows, which is how often its effect B has piled up in the error Z.

    All the parameters' noise grows alike. Otherwise the filter would put any fault down to the unmeasured states.
    """
    n, p, _, _ = counts(observer.linear)
    slopes, quantities = observer.linear.slopes, observer.linear.equations.quantities
    rows = 0.0
    for j in range(p):
        piled, single = 0.0, 0.0
        for i in range(n):
            if quantities[i].twin < 0:
                weighted = slopes[i, n + j] / quantities[i].spread ** 2
                piled, single = piled + weighted * belief.error[i, j], single + weighted * slopes[i, n + j]
        if single > 0:
            rows = max(rows, abs(piled) / single)
    if rows > 0:
        growth = np.sqrt(1 + _UNSEEN_GROWTH * min(rows, _MOST_UNSEEN_ROWS))
        for i in range(n):
            for j in range(p):
                observer.linear.bends[i, 2 * n + j] *= growth


@leaf
def _predict(observer: Observer, belief: Belief) -> None:
    n = counts(observer.linear)[0]
    slopes, bends, quantities = (observer.linear.slopes, observer.linear.bends, observer.linear.equations.quantities)
    covariance, product = belief.covariance, observer.spare
    _allow_for_unseen_moves(observer, belief)
    for i in range(n):
        belief.vectors[STATE, i] = observer.linear.values[i]
        for j in range(n):
            total = 0.0
            for k in range(n):
                total += slopes[i, k] * covariance[j, k]
            product[i, j] = total
    for i in range(n):
        for j in range(i + 1):
            total = 0.0
            for k in range(n):
                total += product[i, k] * slopes[j, k]
            for k in range(bend_count(observer.linear)):
                total += bends[i, k] * bends[j, k]
            covariance[i, j] = covariance[j, i] = total
        if quantities[i].twin >= 0:
            level = observer.linear.values[i] if quantities[i].relative else 1.0
            covariance[i, i] += SENSOR_SHARE * (quantities[i].noise * level) ** 2
    if len(covariance) > n:
        predict_slots(observer.linear, belief, observer.spare)


@leaf
def _correct(observer: Observer, belief: Belief, k: int, reading: float) -> None:
    n, p, u, _ = counts(observer.linear)
    linear, gains, readings, covariance = observer.linear, observer.gains, observer.readings, belief.covariance
    sensor = linear.equations.quantities[3 * n + p + u + k]
    innovation, variance, noise = reading - linear.values[n + k], 0.0, white_noise(linear, k, reading)
    if not linear.direct:
        for j in range(bend_count(linear)):
            noise += linear.bends[n + k, j] ** 2
    for i in range(n):
        total = 0.0
        for j in range(n):
            total += covariance[i, j] * linear.slopes[n + k, j]
        gains[k, i] = total
        variance += linear.slopes[n + k, i] * total
        for before in range(k):  # those corrections have moved the state since the output was predicted
            moved = gains[before, i] * readings[BELIEVED, before] * readings[INNOVATION, before]
            innovation -= linear.slopes[n + k, i] * moved
    missing = np.isnan(reading)
    readings[SCALE, k] = factor = 0.0 if missing else 1 / np.sqrt(max(variance, 0.0) + noise)
    readings[INNOVATION, k] = e = 0.0 if missing else innovation * factor
    width = sensor.high - sensor.low
    absurd = abs(e) > _ABSURD and not sensor.low - width < reading < sensor.high + width
    if not missing:
        belief.vectors[FAR_OFF, k] = belief.vectors[FAR_OFF, k] + 1 if abs(e) > SPIKE else 0.0
    absurd |= belief.vectors[FAR_OFF, k] == 1 and age(belief) > 0
    readings[BELIEVED, k] = believed = 0.0 if absurd else 1.0
    for i in range(n):
        gains[k, i] *= factor
        belief.vectors[STATE, i] += believed * gains[k, i] * e
    if len(covariance) > n:
        correct_slots(linear, belief, k, gains[k], factor, e, not absurd)
    for i in range(n):
        for j in range(n):
            covariance[i, j] -= believed * gains[k, i] * gains[k, j]
    if sensor.plain and not (missing or absurd):  # in this form, a vague prior cannot cancel to nothing
        covariance[sensor.twin, sensor.twin] = variance * noise * factor**2
