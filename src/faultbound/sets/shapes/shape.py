"""What every shape provides. Its set is the points whose score is at most a limit."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from faultbound.base.arrays import Floats, Singles

# In place of a limit, this asks for the scores themselves.
EXACT = -1.0


class Shape(Protocol):
    """A NamedTuple, in the coordinates of a `Frame`. Scores are not negative, and higher is farther out."""

    @property
    def measure(self) -> Callable[[Any, Singles, Floats, float, int], None]:
        """The kernel `measure(shape, points, scores, limit, count)`. Unless `limit` is EXACT it may stop early,
        with any score on the right side of the limit."""

    def extent(self, limit: float, dimensions: int) -> tuple[Floats, Floats]:
        """The corners of a box that holds the set."""


def scores_of(shape: Shape, points: Floats | Singles, limit: float = EXACT) -> Floats:
    scores = np.empty(len(points))
    shape.measure(shape, np.ascontiguousarray(points, np.float32), scores, float(limit), len(points))
    return scores
