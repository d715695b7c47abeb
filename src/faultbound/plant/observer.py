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
from faultbound.plant.compiled import UNKNOWN_SPREAD
from faultbound.plant.definition import Definition
from faultbound.plant.secants import Linear, bend_count, cause_count, counts, linear_form, linearise

# This share of a sensor's variance is added to its state's process noise, so the filter never stops listening.
_SENSOR_SHARE = 0.01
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


class Belief(NamedTuple):
    """The observer's memory. The last entry of `vectors[STATE]` counts the rows since the start."""

    vectors: Floats  # (4, max(n, u, m) + 1)
    covariance: Floats  # (n, n) P
    error: Floats  # (causes, n) Zᵀ, with a row for each column of `Linear.slopes` after the states


# The rows of `Belief.vectors`: x, the last known inputs, 1 where the input in force is missing, and for how many
# readings each output has been far off.
STATE, INPUTS, UNKNOWN, FAR_OFF = range(4)


class Observer(NamedTuple):
    """Scratch, which holds the latest row's results. An output that is missing has zeros throughout."""

    linear: Linear
    effects: Floats  # (1 + causes, m) e, then g for each row of `Belief.error`
    gains: Floats  # (m, n + 1) K, then 1 / √S
    spare: Floats  # (n + 1, n)


def first_belief(plant: Definition) -> Belief:
    n, u, m = len(plant.states), len(plant.inputs), len(plant.outputs)
    return Belief(np.zeros((4, max(n, u, m) + 1)), np.zeros((n, n)), np.zeros((cause_count(plant), n)))


def observer_of(plant: Definition) -> Observer:
    n, m = len(plant.states), len(plant.outputs)
    return Observer(
        linear_form(plant), np.zeros((1 + cause_count(plant), m)), np.zeros((m, n + 1)), np.zeros((n + 1, n))
    )


@leaf
def age(belief: Belief) -> float:
    return float(belief.vectors[STATE, -1])


@leaf
def forget(belief: Belief) -> None:
    belief.vectors[STATE, -1] = 0.0


@leaf
def take_inputs(observer: Observer, belief: Belief, steps: Floats, i: int) -> None:
    """Note row i's inputs, which act until the next row. A missing one is held, and marked unknown."""
    n, p, u, _ = counts(observer.linear)
    for j in range(u):
        missing = np.isnan(steps[i, j])
        belief.vectors[UNKNOWN, j] = missing
        if not missing:
            belief.vectors[INPUTS, j] = steps[i, j]
        elif age(belief) == 0:
            belief.vectors[INPUTS, j] = observer.linear.equations.quantities[n + p + j].centre


@leaf
def filter_row(observer: Observer, belief: Belief, steps: Floats, i: int) -> bool:
    """Predict row i and correct with it. False, and a fresh start, where the equations gave no number."""
    linear, vectors = observer.linear, belief.vectors
    n, p, u, m = counts(linear)
    for of_outputs in range(2):
        if of_outputs:
            take_inputs(observer, belief, steps, i)
        if not of_outputs and age(belief) == 0:
            _begin(observer, belief, steps, i)
        elif of_outputs and linear.direct:
            for k in range(m):
                linear.values[n + k] = vectors[STATE, linear.equations.quantities[3 * n + p + u + k].twin]
        else:
            _set_reach(observer, belief)
            for _ in range(2):
                linearise(linear, vectors[STATE], observer.spare[n], vectors[INPUTS], vectors[UNKNOWN], of_outputs == 1)
                if not _pulled_back(observer, belief, of_outputs == 1):
                    break
            if not of_outputs:
                _predict(observer, belief)
    total = 0.0
    for k in range(m):
        _correct(observer, belief, k, steps[i, u + k])
        total += observer.effects[0, k]
    follow(observer, belief, 0, p)
    for j in range(n):
        total += vectors[STATE, j] + belief.covariance[j, j]
    vectors[STATE, -1] = age(belief) + 1 if is_finite(total) else 0.0
    return is_finite(total)


@leaf
def follow(observer: Observer, belief: Belief, first: int, stop: int) -> None:
    """Carry these rows of `error` through the latest prediction and corrections, and fill their `effects`."""
    n, _, _, m = counts(observer.linear)
    slopes, gains, z = observer.linear.slopes, observer.gains, observer.spare[n]
    for cause in range(first, stop):
        for i in range(n):
            total = slopes[i, n + cause]
            for j in range(n):
                total += slopes[i, j] * belief.error[cause, j]
            z[i] = total
        for k in range(m):
            g = slopes[n + k, n + cause]
            for j in range(n):
                g += slopes[n + k, j] * z[j]
            observer.effects[1 + cause, k] = g = g * gains[k, n]
            for j in range(n):
                z[j] -= gains[k, j] * g
        for j in range(n):
            belief.error[cause, j] = z[j]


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
            total += belief.error[k, j] * positions[row, k]
        lean[1, j] = total


@leaf
def _set_reach(observer: Observer, belief: Belief) -> None:
    """Each secant spans the uncertainty of its state, from noise and from the tolerances."""
    n, p, _, _ = counts(observer.linear)
    for j in range(n):
        size, prior = abs(belief.vectors[STATE, j]), observer.linear.equations.quantities[j]
        variance = belief.covariance[j, j]
        for k in range(p):
            variance += belief.error[k, j] ** 2
        reach = max(np.sqrt(3 * max(variance, 0.0)), _LEAST_REACH * size, 1e-100)
        if prior.low == -np.inf:
            reach = min(reach, _UNBOUNDED_REACH * max(size, prior.spread / UNKNOWN_SPREAD))
        observer.spare[n, j] = reach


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
        if inside != x and (span.twin < 0 or abs(inside - x) < _STRAYING * observer.spare[n, j]):
            belief.vectors[STATE, j], moved = inside, True
    return moved


@leaf
def _begin(observer: Observer, belief: Belief, steps: Floats, i: int) -> None:
    """Start from the states' ranges, or from the readings themselves where a state has no range."""
    n, _, u, _ = counts(observer.linear)
    for j in range(n):
        prior = observer.linear.equations.quantities[j]
        unbounded = prior.twin >= 0 and np.isinf(prior.low) and not np.isnan(steps[i, u + prior.twin])
        belief.vectors[STATE, j] = steps[i, u + prior.twin] if unbounded else prior.centre
        for k in range(n):
            belief.covariance[j, k] = prior.spread**2 if j == k else 0.0
        for cause in range(len(belief.error)):
            belief.error[cause, j] = observer.linear.slopes[j, n + cause] = 0.0
        for k in range(n):
            observer.linear.slopes[j, k] = 0.0
        observer.linear.lean[2, j] = 0.0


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
                piled, single = piled + weighted * belief.error[j, i], single + weighted * slopes[i, n + j]
        if single > 0:
            rows = max(rows, abs(piled) / single)
    if rows > 0:
        growth = np.sqrt(1 + _UNSEEN_GROWTH * min(rows, _MOST_UNSEEN_ROWS))
        for i in range(n):
            for j in range(p):
                observer.linear.bends[i, 2 * n + j] *= growth


@leaf
def _predict(observer: Observer, belief: Belief) -> None:
    n, p, u, _ = counts(observer.linear)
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
            covariance[i, i] += _SENSOR_SHARE * quantities[3 * n + p + u + quantities[i].twin].spread ** 2


@leaf
def _correct(observer: Observer, belief: Belief, k: int, reading: float) -> None:
    n, p, u, _ = counts(observer.linear)
    linear, gains, covariance = observer.linear, observer.gains, belief.covariance
    sensor = linear.equations.quantities[3 * n + p + u + k]
    innovation, variance, noise = reading - linear.values[n + k], 0.0, sensor.spread**2
    if not linear.direct:
        for j in range(bend_count(linear)):
            noise += linear.bends[n + k, j] ** 2
    for i in range(n):
        total = 0.0
        for j in range(n):
            total += covariance[i, j] * linear.slopes[n + k, j]
        gains[k, i] = total
        variance += linear.slopes[n + k, i] * total
        for earlier in range(k):  # those corrections have moved the state since the output was predicted
            innovation -= linear.slopes[n + k, i] * gains[earlier, i] * observer.effects[0, earlier]
    missing = np.isnan(reading)
    gains[k, n] = scale = 0.0 if missing else 1 / np.sqrt(max(variance, 0.0) + noise)
    observer.effects[0, k] = e = 0.0 if missing else innovation * scale
    width = sensor.high - sensor.low
    absurd = abs(e) > _ABSURD and not sensor.low - width < reading < sensor.high + width
    if not missing:
        belief.vectors[FAR_OFF, k] = belief.vectors[FAR_OFF, k] + 1 if abs(e) > SPIKE else 0.0
    absurd |= belief.vectors[FAR_OFF, k] == 1 and age(belief) > 0
    for i in range(n):
        gains[k, i] *= 0.0 if absurd else scale
        belief.vectors[STATE, i] += gains[k, i] * e
    for i in range(n):
        for j in range(n):
            covariance[i, j] -= gains[k, i] * gains[k, j]
    if sensor.twin >= 0 and not (missing or absurd):  # in this form, a vague prior cannot cancel to nothing
        covariance[sensor.twin, sensor.twin] = variance * noise * scale**2
