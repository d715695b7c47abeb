"""Boxes, balls and ellipsoids are the unit balls of two norms, each in its own frame."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.base.compiling import kernel
from faultbound.sets.volume import ball_volume


class Norm(NamedTuple):
    """f(z) = max |zⱼ| for a box (Ritsma 2019, 2-16), else ‖z‖ (2-17)."""

    box: bool

    @property
    def measure(self) -> Callable[..., None]:
        return _measure

    def extent(self, limit: float, dimensions: int) -> tuple[Floats, Floats]:
        return np.full(dimensions, -limit), np.full(dimensions, limit)

    def volume(self, limit: float, dimensions: int) -> float:
        return float(np.prod(np.full(dimensions, 2 * limit))) if self.box else ball_volume(dimensions, limit)


@kernel
def _measure(norm: Norm, points: Singles, scores: Floats, limit: float, count: int) -> None:
    for i in range(count):
        total = 0.0
        for k in range(points.shape[1]):
            square = np.float64(points[i, k]) ** 2
            total = max(total, square) if norm.box else total + square
        scores[i] = np.sqrt(total)
