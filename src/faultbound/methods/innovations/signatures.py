"""Trace what each possible fault would do to the innovations, from the start of an alarm, and sum the products."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import inner, leaf
from faultbound.numerics.short_rows import add, add_products, scale
from faultbound.plant.belief import Belief, age
from faultbound.plant.observer import INNOVATION, SCALE, Observer, follow
from faultbound.plant.secants import cause_count, counts

# A step as the alarm began, an earlier step, and a ramp. The last two began this many rows before.
SHAPES, _HEAD_START = 3, 64
# An episode ends after this many rows without an alarm. Within one, old rows fade by this factor.
_QUIET_ROWS = 20
_MEMORY = 1 - 1 / 512
# Calling a sensor erratic explains anything, so it costs this much for each row.
_ERRATIC_COST = 3.0
# The entries of `Episode.clock`: its rows, the row of the last test, the rows left to run, whether the last row was a
# jump that is yet to be borne out, and whether the two steps have come to act alike, so that one trace serves both.
ROWS, SOLVED, LEFT, HELD_OVER, ALIKE = range(5)


class Episode(NamedTuple):
    """Sums over the rows since the alarm began. The hypotheses are the causes of `Linear.slopes`."""

    clock: Floats  # (5,)
    errors: Floats  # (SHAPES, N, hypotheses) the observer's, for a fault of unit size
    products: Floats  # (SHAPES, p + 2 + SHAPES, hypotheses) of each signature with g, with e, and with its fellows
    gram: Floats  # (p + 2, p + 2) the products of g and e
    positions: Floats  # (hypotheses, SHAPES, p + 1) the best θ
    erratic: Floats  # (m + 1,) each sensor's squared innovations less their cost, then the number of readings
    verdict: Floats  # (4, causes) of the last test: see `blame`


def no_episode(observer: Observer, causes: int) -> Episode:
    (m, size), p = observer.gains.shape, observer.effects.shape[1] - 1
    width = observer.linear.slopes.shape[1] - observer.linear.equations.at.parameters
    shapes = (SHAPES, size, width), (SHAPES, p + 2 + SHAPES, width), (p + 2, p + 2), (width, SHAPES, p + 1)
    return Episode(*(np.zeros(shape) for shape in ((5,), *shapes, (m + 1,), (4, causes))))


def signature_space(observer: Observer) -> Floats:
    """Scratch: for each shape the outputs' signatures, then room for the states', and for g and e."""
    n = observer.linear.equations.at.parameters
    return np.zeros((SHAPES + 2, max(n, len(observer.gains)), observer.linear.slopes.shape[1] - n))


@leaf
def ramp_at(rows: float) -> float:
    return 1 + rows / _HEAD_START


@leaf
def was_in_alarm(episode: Episode) -> bool:
    return bool(episode.clock[LEFT] == _QUIET_ROWS)


@inner
def trace(observer: Observer, belief: Belief, episode: Episode, space: Floats, alarm: bool) -> None:
    """Add the latest row to the episode, or begin one with it."""
    _, p, _, m = counts(observer.linear)
    clock, products, width = episode.clock, episode.products, cause_count(observer.linear)
    begins = clock[LEFT] <= 0
    if begins:
        _clear(episode)
    clock[LEFT] = _QUIET_ROWS if alarm else clock[LEFT] - 1
    clock[ROWS] += 1
    # The rows before the alarm are not kept, so the head start is run as though they were all like this one.
    for back in range(_HEAD_START if begins else 0, -1, -1):
        for s in range(back > 0, SHAPES):
            if s == 1 and clock[ALIKE]:
                for k in range(m):
                    scale(space[1, k], 1.0, space[0, k], width)
                continue
            height = ramp_at(clock[ROWS] - back) if s == SHAPES - 1 else 1.0
            row = int(age(belief)) - 1 - back
            follow(observer, episode.errors[s], width, height, space[s], space[SHAPES], row, back > 0)
    if not clock[ALIKE] and clock[ROWS] % _HEAD_START == 0:
        clock[ALIKE] = _are_alike(episode.errors[0], episode.errors[1])
    both = space[SHAPES + 1]  # g and e side by side
    for k in range(m):
        scale(both[k], 1.0, observer.effects[k], p + 1)
        both[k, p + 1] = observer.readings[INNOVATION, k]
    for s in range(SHAPES):
        for j in range(p + 3 + s):
            scale(products[s, j], _MEMORY, products[s, j], width)
            for k in range(m):
                if j < p + 2:
                    add(products[s, j], both[k, j], space[s, k], width)
                else:
                    add_products(products[s, j], space[j - p - 2, k], space[s, k], width)
    for i in range(p + 2):
        scale(episode.gram[i], _MEMORY, episode.gram[i], p + 2)
        for k in range(m):
            add(episode.gram[i], both[k, i], both[k], p + 2)
    episode.erratic[m] *= _MEMORY
    for k in range(m):
        rest, read = observer.readings[INNOVATION, k], observer.readings[SCALE, k] > 0
        for j in range(p + 1):
            rest -= observer.effects[k, j] * episode.positions[p, 0, j]
        episode.erratic[k] = _MEMORY * episode.erratic[k] + rest**2 - _ERRATIC_COST * read
        episode.erratic[m] += read


@leaf
def _are_alike(one: Floats, other: Floats) -> bool:
    for i in range(len(one)):
        for h in range(one.shape[1]):
            if abs(one[i, h] - other[i, h]) > 1e-6 * abs(one[i, h]):
                return False
    return True


@inner
def _clear(episode: Episode) -> None:
    episode.clock[:] = 0.0
    episode.errors[:] = 0.0
    episode.products[:] = 0.0
    episode.gram[:] = 0.0
    episode.positions[:] = 0.0
    episode.erratic[:] = 0.0
