"""Place each step in residual space (Ritsma 2019, 9-2), in coordinates that make the healthy set easy to learn.

    z = L⁻¹ (y − ŷ),    L Lᵀ = R + Σⱼ (sⱼ sⱼᵀ + bⱼ bⱼᵀ),    cⱼ = ‖L⁻¹ sⱼ‖

sⱼ and bⱼ are the slope and the bend of the prediction ŷ across uncertainty j, from a secant. So the residual z has the
same size everywhere, and the state and input matter only through the shape of its cloud. The context c describes that:
each parameter's share of the spread, and lastly the share that comes from the bends.
"""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints
from faultbound.methods.per_step.cloud import Simulator, begin_step, simulate_cloud, simulator_of
from faultbound.numerics.jit import is_finite, kernel, leaf
from faultbound.plant.belief import INPUTS, STATE, Belief, first_belief
from faultbound.plant.definition import Definition
from faultbound.plant.secants import counts
from faultbound.scoring.method import CANNOT_JUDGE, JUDGED

# Secants of noise span this many deviations, so that they meet any jump in the equations that the noise can reach.
NOISE_REACH = 3.0
# A tolerance counts as this many deviations. The healthy set is then about as wide in every direction.
_PARAMETER_REACH = 2.5
# A parameter's bend counts this many times over: at a corner they all move at once, and their bends multiply.
_CORNER_BEND = 6.0
# A state counts as in range while its estimate is within this many deviations of it.
_RANGE_ALLOWANCE = 4.0
# Keeps the factorisation sound where tolerances dwarf the noise.
_RIDGE = 1e-12
# The columns of `Places.flags`. A step is COMPLETE when it and the rows that it starts from lack no reading. It
# ENDS_INSIDE when its own row is within the ranges.
STATUS, COMPLETE, ENDS_INSIDE = range(3)


class Memory(NamedTuple):
    belief: Belief
    complete_rows: Ints  # (1,) in a row, up to the latest


class Locator(NamedTuple):
    """Scratch, which holds the frame of the latest step."""

    simulator: Simulator
    probes: Floats  # (2n + p + m, 1 + 2 uncertainties) as samples: the centre, then each uncertainty up and down
    noise: Floats  # (m,) R, with the variance of the equations' own error
    row: Floats  # (1, u + m) the step's inputs, and zeros
    cloud: Floats  # (m, 1 + 2 uncertainties) the probes' outputs; then ŷ, and each one's slope and bend
    root: Floats  # (m + 1, m) L with its diagonal inverted, then room for a vector


class Places(NamedTuple):
    """One row for each step of a run of them."""

    flags: Ints  # (steps, 3)
    contexts: Floats  # (steps, p + 1)
    residuals: Floats  # (steps, m) z; zero for a missing output
    expected: Floats  # (steps, m) ŷ
    variances: Floats  # (steps, m) the diagonal of L Lᵀ
    reaches: Floats  # (steps, m) how far the tolerances can move each output


def first_memory(plant: Definition) -> Memory:
    return Memory(first_belief(plant), np.zeros(1, np.int64))


def locator_of(plant: Definition, warm_up: int, model_error: Floats) -> Locator:
    n, p, u, m = len(plant.states), len(plant.parameters), len(plant.inputs), len(plant.outputs)
    simulator = simulator_of(plant, warm_up)
    moved = np.arange(n + p + n * simulator.observer.linear.disturbed)
    probes = np.zeros((2 * n + p + m, 1 + 2 * len(moved)))
    probes[moved, 1 + 2 * moved] = reach = np.where((moved < n) | (moved >= n + p), NOISE_REACH, 1.0)
    probes[moved, 2 + 2 * moved] = -reach
    noise = np.array([output.noise.spread**2 for output in plant.outputs.values()]) + model_error**2
    return Locator(simulator, probes, noise, np.zeros((1, u + m)), np.zeros((m, probes.shape[1])), np.zeros((m + 1, m)))


def places_for(plant: Definition, steps: int) -> Places:
    widths = len(plant.parameters) + 1, *[len(plant.outputs)] * 4
    return Places(np.zeros((steps, 3), np.int64), *(np.zeros((steps, width)) for width in widths))


@kernel
def locate(locator: Locator, memory: Memory, steps: Floats, first: int, stop: int, places: Places) -> None:
    """Fill `places`, from its row 0, for steps `first` to `stop`."""
    simulator, belief, flags = locator.simulator, memory.belief, places.flags
    n, p, u, m = counts(simulator.observer.linear)
    for i in range(first, stop):
        at, starts_inside, complete = i - first, _within_ranges(simulator, belief), True
        flags[at, STATUS] = begin_step(simulator, belief, steps, i)
        for k in range(u + m):
            complete &= not np.isnan(steps[i, k])
        memory.complete_rows[0] = memory.complete_rows[0] + 1 if complete else 0
        if flags[at, STATUS] != JUDGED:
            continue
        flags[at, COMPLETE] = memory.complete_rows[0] > min(simulator.warm_up, n)
        flags[at, ENDS_INSIDE] = _within_ranges(simulator, belief)
        for j in range(u):
            locator.row[0, j] = steps[i, j]
        simulate_cloud(simulator, locator.probes, 0, locator.probes.shape[1], locator.row, 0, locator.cloud)
        if not (starts_inside and _factorise(locator, steps, i, places.variances[at])):
            flags[at, STATUS] = CANNOT_JUDGE
            continue
        vector = locator.root[m]
        for k in range(m):
            places.expected[at, k], reach = locator.cloud[k, 0], 0.0
            for j in range(n, n + p):
                reach += abs(locator.cloud[k, 1 + 2 * j])
            places.reaches[at, k] = _PARAMETER_REACH * reach
            vector[k] = (
                0.0 if np.isnan(steps[i, u + k]) else min(max(steps[i, u + k] - locator.cloud[k, 0], -1e100), 1e100)
            )
        _whiten(locator)
        for k in range(m):
            places.residuals[at, k] = vector[k]
        _describe(locator, places.contexts[at])


@leaf
def _within_ranges(simulator: Simulator, belief: Belief) -> bool:
    n, p, u, _ = counts(simulator.observer.linear)
    quantities, inside = simulator.equations.quantities, True
    for j in range(n):
        beyond = max(quantities[j].low - belief.vectors[STATE, j], belief.vectors[STATE, j] - quantities[j].high)
        if not beyond <= 0:
            variance = belief.covariance[j, j]
            for k in range(p):
                variance += belief.error[j, k] ** 2
            inside &= is_finite(beyond) and beyond**2 <= _RANGE_ALLOWANCE**2 * variance
    for j in range(u):
        inside &= quantities[n + p + j].low <= belief.vectors[INPUTS, j] <= quantities[n + p + j].high
    return inside


@leaf
def _factorise(locator: Locator, steps: Floats, i: int, variances: Floats) -> bool:
    """Turn the probes into slopes and bends, and find L. False where the equations gave no number."""
    n, p, u, m = counts(locator.simulator.observer.linear)
    cloud, root = locator.cloud, locator.root
    for j in range(cloud.shape[1] // 2):
        reach, bend = (_PARAMETER_REACH, _CORNER_BEND) if n <= j < n + p else (NOISE_REACH, 1.0)
        scale = 0.5 / reach
        for k in range(m):
            above, below = cloud[k, 1 + 2 * j] - cloud[k, 0], cloud[k, 2 + 2 * j] - cloud[k, 0]
            # Where one side fails, as beyond the edge of a square root, the other gives the slope.
            above = above if is_finite(above) else -below if is_finite(below) else 0.0
            below = below if is_finite(below) else -above
            cloud[k, 1 + 2 * j], cloud[k, 2 + 2 * j] = scale * (above - below), bend * scale * (above + below)
    total = 0.0
    for k in range(m):
        for other in range(k + 1):
            rest = locator.noise[k] if other == k else 0.0
            for column in range(1, cloud.shape[1]):
                rest += cloud[k, column] * cloud[other, column]
            variances[k] = rest
            for earlier in range(other):
                rest -= root[k, earlier] * root[other, earlier]
            if other < k:
                root[k, other] = rest * root[other, other]
            else:
                root[k, k] = 0.0 if np.isnan(steps[i, u + k]) else 1 / np.sqrt(max(rest, _RIDGE * variances[k]))
        total += cloud[k, 0] + variances[k]
    return is_finite(total)


@leaf
def _whiten(locator: Locator) -> float:
    """Multiply the spare vector by L⁻¹, and give its squared length."""
    m, root, total = counts(locator.simulator.observer.linear)[3], locator.root, 0.0
    for k in range(m):
        rest = root[m, k]
        for earlier in range(k):
            rest -= root[k, earlier] * root[m, earlier]
        root[m, k] = rest * root[k, k]
        total += root[m, k] ** 2
    return total


@leaf
def _describe(locator: Locator, context: Floats) -> None:
    n, p, _, _ = counts(locator.simulator.observer.linear)
    for j in range(p):
        context[j] = np.sqrt(_squared_share(locator, 1 + 2 * (n + j)))
    curvature = 0.0
    for j in range(locator.cloud.shape[1] // 2):
        curvature += _squared_share(locator, 2 + 2 * j)
    context[p] = np.sqrt(curvature)


@leaf
def _squared_share(locator: Locator, column: int) -> float:
    m = counts(locator.simulator.observer.linear)[3]
    for k in range(m):
        locator.root[m, k] = locator.cloud[k, column]
    return _whiten(locator)
