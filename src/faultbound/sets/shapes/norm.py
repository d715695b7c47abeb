"""Boxes, balls and ellipsoids are the unit balls of two norms, each in its own frame."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.numerics.jit import leaf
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


@leaf
def _measure(norm: Norm, points: Singles, scores: Floats, limit: float, count: int) -> None:
    for i in range(count):
        if norm.box:
            top = np.int32(0)  # magnitudes are in the order of their bits, and integers compare in vectors
            for k in range(points.shape[1]):
                bits = np.float32(abs(points[i, k])).view(np.int32)
                top = bits if bits > top else top
            scores[i] = np.int32(top).view(np.float32)
        else:
            total = 0.0
            for k in range(points.shape[1]):
                total += np.float64(points[i, k]) ** 2
            scores[i] = np.sqrt(total)
