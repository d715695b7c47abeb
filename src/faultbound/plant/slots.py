"""The observer's part in a dead time. Its slots are states that no equation reads and that never move.

So they need no secants and no products of matrices, and a slot that is known exactly costs next to nothing. After each
prediction the line's state changes places with its oldest slot. The filter stays exact.
"""

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import inner, leaf
from faultbound.numerics.short_rows import add
from faultbound.plant.belief import STATE, Belief, age
from faultbound.plant.compiled import slot_of
from faultbound.plant.secants import Linear, counts


@inner
def begin_slots(linear: Linear, belief: Belief) -> None:
    """The past is as vague as its state, both in what all the slots share and in each by itself."""
    covariance, lines = belief.covariance, linear.equations.lines
    for line in range(len(lines)):
        state, first, stop = lines[line, 0], lines[line, 1], lines[line, 1] + lines[line, 2]
        for i in range(first, stop):
            belief.vectors[STATE, i] = belief.vectors[STATE, state]
            covariance[i, state] = covariance[state, i] = covariance[state, state]
            for j in range(first, stop):
                covariance[i, j] = covariance[state, state] * (1 + (i == j))


@inner
def predict_slots(linear: Linear, belief: Belief, spare: Floats) -> None:
    """Carry the slots' covariance with the states through the prediction, and move each line on."""
    n, covariance, x = counts(linear)[0], belief.covariance, belief.vectors[STATE]
    size = len(covariance)
    for i in range(n):
        row = spare[i, n:size]
        for slot in range(len(row)):
            row[slot] = 0.0
        for j in range(n):
            _add(row, linear.slopes[i, j], covariance[j, n:])
    for i in range(n):
        for slot in range(n, size):
            covariance[i, slot] = covariance[slot, i] = spare[i, slot]
    for line in range(len(linear.equations.lines)):
        state, slot = linear.equations.lines[line, 0], slot_of(linear.equations, line, int(age(belief)))
        x[state], x[slot] = x[slot], x[state]
        for j in range(size):
            covariance[state, j], covariance[slot, j] = covariance[slot, j], covariance[state, j]
        for j in range(size):
            covariance[j, state], covariance[j, slot] = covariance[j, slot], covariance[j, state]


@inner
def correct_slots(
    linear: Linear, belief: Belief, k: int, gains: Floats, scale: float, e: float, believed: bool
) -> None:
    """Fill the slots' entries of output k's `gains`, and correct with them. The states' entries are filled already."""
    n, covariance = counts(linear)[0], belief.covariance
    own = gains[n : len(covariance)]
    for slot in range(len(own)):
        own[slot] = 0.0
    for j in range(n):
        _add(own, scale * linear.slopes[n + k, j], covariance[j, n:])
    if not believed:
        return
    _add(belief.vectors[STATE, n : len(covariance)], e, own)
    for i in range(n):
        _add(covariance[i, n:], -gains[i], own)
    for i in range(n, len(covariance)):
        _add(covariance[i], -gains[i], gains)


@leaf
def _add(target: Floats, factor: float, values: Floats) -> None:
    add(target, factor, values, len(target) if factor != 0 else 0)
