"""The observer's memory, and how it stands in for inputs that were not logged."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import leaf
from faultbound.plant.definition import Definition
from faultbound.plant.secants import Linear, counts
from faultbound.plant.system import system_of


class Belief(NamedTuple):
    """N counts the states and then the slots of the dead times."""

    vectors: Floats  # (8, max(N, u, m) + 1)
    covariance: Floats  # (N, N) P
    error: Floats  # (N, p + 1) Z, with a column for each parameter and one for the curvature


# The rows of `Belief.vectors`. For the states: x. For the outputs: for how many readings each has been far off. For
# the inputs: the last reading, the rows since then, how far off it may be by now, the rows between the last two
# readings, the largest recent change between readings, and how many have come at such regular gaps.
# The first three end with the observer's age, whether it is searching, and the log of its variances while it does.
STATE, INPUTS, UNKNOWN, FAR_OFF, DOUBT, _GAP, _PACE, _REGULAR = range(8)
# Gaps are regular if they are this long, and differ by at most this share.
_SPARSE, _JITTER = 3, 0.25
# Such an input's pace fades by at least this factor at each reading, down to this share of its range or value.
_FADE, _LEAST_PACE = 0.98, 0.005


def first_belief(plant: Definition) -> Belief:
    system = system_of(plant)
    size = len(system.states) + sum(system.lines.values())
    vectors = np.zeros((_REGULAR + 1, max(size, len(plant.inputs), len(plant.outputs)) + 1))
    return Belief(vectors, np.zeros((size, size)), np.zeros((size, len(system.parameters) + 1)))


@leaf
def age(belief: Belief) -> float:
    """The rows since the start."""
    return float(belief.vectors[STATE, -1])


@leaf
def is_searching(belief: Belief) -> bool:
    """Whether the estimate is still too vague for its linearisation to hold."""
    return bool(belief.vectors[INPUTS, -1])


@leaf
def forget(belief: Belief) -> None:
    belief.vectors[STATE, -1] = 0.0


@leaf
def take_inputs(linear: Linear, belief: Belief, steps: Floats, i: int) -> None:
    """Note row i's inputs, which act until the next row. A missing one is held, and may be anywhere in its range.

    One that is logged at regular gaps may be off by its pace at the end of a gap, and grows towards that as a random
    walk does. After that it grows as a ramp.
    """
    n, p, u, _ = counts(linear)
    vectors = belief.vectors
    for j in range(u):
        value, span, rows = steps[i, j], linear.equations.quantities[n + p + j], vectors[UNKNOWN, j] + 1
        if np.isnan(value):
            vectors[UNKNOWN, j], vectors[DOUBT, j] = rows, np.inf
            if vectors[_GAP, j] == 0 and age(belief) == 0:
                vectors[INPUTS, j] = span.centre
            if vectors[_REGULAR, j] > 0:
                gaps, width = rows / vectors[_GAP, j], span.high - span.low
                least = _LEAST_PACE * (width if width < np.inf else abs(vectors[INPUTS, j]) or 1.0)
                vectors[DOUBT, j] = max(vectors[_PACE, j], least) * max(gaps, np.sqrt(gaps))
            continue
        if rows >= _SPARSE:
            change = abs(value - vectors[INPUTS, j])
            if abs(rows - vectors[_GAP, j]) <= _JITTER * rows:
                vectors[_REGULAR, j] = count = vectors[_REGULAR, j] + 1
                change *= 1 + 2 / count  # a few changes say little of the largest
            vectors[_PACE, j] = max(change if vectors[_GAP, j] > 0 else 0.0, _FADE * vectors[_PACE, j])
        else:
            vectors[_REGULAR, j] = 0.0
        vectors[INPUTS, j], vectors[UNKNOWN, j], vectors[DOUBT, j], vectors[_GAP, j] = value, 0.0, 0.0, rows
