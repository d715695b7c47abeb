"""Linear algebra on one group's padded vectors, and the scratch vectors that the channels hand each other."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Halves, Singles
from faultbound.methods.dynamic.parameters import WIDTH
from faultbound.numerics.jit import leaf
from faultbound.numerics.lanes import sum_products


class _Scratch(NamedTuple):
    z: int = 0  # the standardised row
    fast: int = 1  # what is predicted of it
    predicted: int = 2
    error: int = 3  # e
    own_error: int = 4  # (Pe)ⱼ / √Pⱼⱼ, the part of each error that the others do not explain
    level: int = 5  # the levels that the shift channel watches, with gaps filled
    unexplained: int = 6  # those, times their precision
    explained: int = 7  # what the steady signals explain of the drifting ones
    jumps: int = 8
    ratios: int = 9  # each signal's loudest band, over its reference
    blame: int = 10


WORK = _Scratch()


@leaf
def product(matrix: Singles | Halves, vector: Singles, count: int, total: Singles) -> None:
    """total = vector · matrix, over the first `count` rows."""
    sum_products(matrix, 0, (0, count), (vector,), (total,))


@leaf
def dot(left: Singles, right: Singles) -> float:
    total = np.float32(0.0)
    for j in range(WIDTH):
        total += left[j] * right[j]
    return float(total)


@leaf
def largest(values: Singles) -> float:
    """Of values that are not negative. Their bits are in the same order, and integers compare in vectors."""
    top = np.int32(0)
    for j in range(len(values)):
        bits = np.float32(values[j]).view(np.int32)
        top = bits if bits > top else top
    return float(np.int32(top).view(np.float32))


@leaf
def clipped(value: np.float32, reach: np.float32) -> np.float32:
    """NaN stays NaN."""
    return reach if value > reach else -reach if value < -reach else value
