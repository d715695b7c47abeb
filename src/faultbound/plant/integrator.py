"""Carry all the lanes through one row in the same steps, which an estimate of their error chooses.

Runge and Kutta's classical method is tried in ever more steps. Where it stays unstable the plant is stiff, and the
linearly implicit Euler method takes over, x ← x + (I − hJ)⁻¹ h f(x), extrapolated to third order (Hairer and Wanner,
Solving Ordinary Differential Equations II, section IV.9). It needs J only roughly, so the first lane's serves all.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import carray

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import inner, is_finite, kernel, leaf
from faultbound.plant.layout import ADVANCE, BREAKS, DT, FOLLOWING, HEADER, LANES, STATES, STEP, SUBSTEPS, WHEN, call
from faultbound.plant.roots import invert

# The error of a row may be each state's own tolerance, this share of its change, and this share of a lane's
# distance from the first, which is all that a secant needs.
_OF_CHANGE, _OF_DISTANCE = 1e-4, 1e-2
_MOST_STEPS, _MOST_GROWTH = 128, 8
# Across a jump in the equations more steps gain little. An error of up to this many tolerances then stands.
_ROUGH = 1e3
_MOST_TRIES = 200


class Row(NamedTuple):
    work: Floats
    settings: Floats
    starts: Floats  # (states, lanes)
    errors: Floats  # (states, lanes)
    lanes: int  # in use


def integrate(work: Any, settings: Any, count: int) -> None:
    """A callback. A state's tolerance is zero if it has no derivative."""
    n, lanes, following = int(settings[STATES]), int(settings[LANES]), int(settings[FOLLOWING])
    numbers = carray(settings, HEADER + n + 2 * n * lanes + int(settings[BREAKS]))
    blocks = numbers[HEADER + n : HEADER + n + 2 * n * lanes].reshape(2, n, lanes)
    row = Row(carray(work, (following + n, lanes)), numbers, blocks[0], blocks[1], count)
    for i in range(n):
        for lane in range(count):
            row.starts[i, lane] = row.work[i, lane]
    steps, before, growth = int(settings[SUBSTEPS]), np.inf, 1
    while True:
        error = _runge_kutta(row, steps)
        slow = error * growth**2 > before
        if error <= 1 or (error <= _ROUGH and (slow or steps >= _MOST_STEPS)):
            break
        if steps >= _MOST_STEPS or (growth > 1 and not error <= _ROUGH and not 2 * error < before):
            if not _implicit(row):
                _runge_kutta(row, max(steps, _MOST_STEPS))
            break
        growth = int(min(1.3 * error ** (1 / 3) + 1, _MOST_GROWTH)) if error < np.inf else _MOST_GROWTH
        steps, before = min(growth * steps, _MOST_STEPS), error


@leaf
def _step(row: Row, when: float, share: float, count: int) -> None:
    row.settings[WHEN], row.settings[STEP] = when, share
    call(int(row.settings[ADVANCE]), row.work, row.settings, count)


@leaf
def _take(row: Row, values: Floats, first: int) -> None:
    """Set the states that have a derivative to these rows of `values`."""
    for i in range(len(row.starts)):
        for lane in range(row.lanes if row.settings[HEADER + i] > 0 else 0):
            row.work[i, lane] = values[first + i, lane]


@leaf
def _error(row: Row, errors: Floats, ends: Floats, first: int, share: float) -> float:
    """The largest, in tolerances, of a step that covers this `share` of the row. Only the first lane must not fail."""
    worst = 0.0
    for i in range(len(row.starts)):
        own, centre = row.settings[HEADER + i], ends[first + i, 0]
        if own > 0:
            allowed = share * (own + 1e-12 * abs(centre)) + _OF_CHANGE * abs(centre - row.work[i, 0])
            if not is_finite(allowed + errors[i, 0]):
                return np.inf
            for lane in range(row.lanes):
                room = allowed + share * _OF_DISTANCE * abs(ends[first + i, lane] - centre)
                if abs(errors[i, lane]) > worst * room:
                    worst = abs(errors[i, lane]) / room
    return worst


@kernel
def _runge_kutta(row: Row, steps: int) -> float:
    """Fill the next states, and give the mean error of the steps. The states are left as they were."""
    following, breaks = int(row.settings[FOLLOWING]), int(row.settings[BREAKS])
    if steps == 1 and breaks == 1:
        _step(row, 0.0, 1.0, row.lanes)
        return _error(row, row.errors, row.work, following, 1.0)
    error, when, total = 0.0, 0.0, 0.0
    for end in row.settings[len(row.settings) - breaks :]:
        share = (end - when) / steps
        for k in range(steps):
            if np.isnan(total):
                break
            _step(row, when + k * share, share, row.lanes)
            error += share * _error(row, row.errors, row.work, following, share)
            _take(row, row.work, following)
            for i in range(len(row.starts)):
                total += 0.0 if is_finite(row.work[i, 0]) else np.nan
        when = end
    _finish(row)
    return error


@kernel
def _finish(row: Row) -> None:
    """The states hold the row's end. Move that to the next states, beside those that follow from the row's start."""
    n, following, discrete = len(row.starts), int(row.settings[FOLLOWING]), False
    ends = np.empty((n, row.lanes))
    _copy(row.work, ends)
    _take(row, row.starts, 0)
    for i in range(n):
        discrete |= row.settings[HEADER + i] == 0
    if discrete:
        _step(row, 0.0, 0.0, row.lanes)
    for i in range(n):
        for lane in range(row.lanes if row.settings[HEADER + i] > 0 else 0):
            row.work[following + i, lane] = ends[i, lane]


@kernel
def _implicit(row: Row) -> bool:
    """As `_runge_kutta`. False if it cannot reach the row's end. Later tries heed only the first lane."""
    n, count, breaks = len(row.starts), row.lanes, int(row.settings[BREAKS])
    here, trials, slopes = np.empty((n, count)), np.empty((3, n, count)), np.empty((n, count))
    jacobian, matrix, when, share, tries = np.zeros((n, n)), np.empty((n, 2 * n)), 0.0, 1.0, 0
    _copy(row.starts, here)
    for end in row.settings[len(row.settings) - breaks :]:
        while when < end - 1e-12:
            tries, length = tries + 1, min(share, end - when)
            if tries > _MOST_TRIES or not _differentiate(row, here, when, slopes, jacobian):
                _take(row, row.starts, 0)
                return False
            for k in range(3):
                _euler(row, here, slopes, when, length / (k + 1), k + 1, jacobian, matrix, trials[k])
            for i in range(n):
                for lane in range(count):
                    one, two, three = trials[0, i, lane], trials[1, i, lane], trials[2, i, lane]
                    trials[0, i, lane] = best = 0.5 * one - 4 * two + 4.5 * three
                    trials[1, i, lane] = best - (3 * three - 2 * two)
            _take(row, here, 0)
            heeded = Row(row.work, row.settings, row.starts, row.errors, count if 2 * tries < _MOST_TRIES else 1)
            error = _error(heeded, trials[1], trials[0], 0, 1.0)
            if error <= 1:
                when += length
                _copy(trials[0], here)
            share = length * min(max(0.8 / error ** (1 / 3), 0.1), 5.0)
    _take(row, here, 0)
    _finish(row)
    return True


@inner
def _copy(source: Floats, target: Floats) -> None:
    for i in range(target.shape[0]):
        for lane in range(target.shape[1]):
            target[i, lane] = source[i, lane]


@inner
def _differentiate(row: Row, here: Floats, when: float, slopes: Floats, jacobian: Floats) -> bool:
    """The derivatives of all the lanes, and the first lane's Jacobian."""
    _take(row, here, 0)
    _step(row, when, 0.0, row.lanes)
    _copy(row.errors, slopes)
    for j in range(len(here)):
        if row.settings[HEADER + j] > 0:
            nudge = 1e-7 * abs(here[j, 0]) + 1e-3 * row.settings[HEADER + j]
            row.work[j, 0] += nudge
            _step(row, when, 0.0, 1)
            row.work[j, 0] = here[j, 0]
            for i in range(len(here)):
                slope = (row.errors[i, 0] - slopes[i, 0]) / nudge
                jacobian[i, j] = slope if is_finite(slope) else 0.0
            if not is_finite(slopes[j, 0]):
                return False
    return True


@inner
def _euler(
    row: Row,
    here: Floats,
    slopes: Floats,
    when: float,
    share: float,
    steps: int,
    jacobian: Floats,
    matrix: Floats,
    ends: Floats,
) -> None:
    n, h = len(here), share * row.settings[DT]
    for i in range(n):
        for j in range(n):
            matrix[i, j] = (i == j) - h * jacobian[i, j]
    scale = h if invert(matrix, n) else np.nan
    _copy(here, ends)
    for k in range(steps):
        if k > 0:
            _take(row, ends, 0)
            _step(row, when + k * share, 0.0, row.lanes)
        sides = row.errors if k else slopes
        for i in range(n):
            for j in range(n):
                for lane in range(row.lanes):
                    ends[i, lane] += scale * matrix[i, n + j] * sides[j, lane]
