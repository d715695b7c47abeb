"""The set where a polynomial is high, within a box."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.numerics.jit import kernel
from faultbound.numerics.lanes import LANES

HIGHEST_DEGREE = 20


class Polynomial(NamedTuple):
    """p(u) = Σₜ cₜ Πⱼ P[eₜⱼ](uⱼ), for Legendre polynomials P and a box scaled to |uⱼ| ≤ 1 (Ritsma 2019, 3-1).

    The score is 1 / (1 + p) in the box. Beyond it p may rise again, so there the score is max |uⱼ|.
    """

    middle: Annotated[Floats, "signals"]
    half_width: Annotated[Floats, "signals"]
    exponents: Annotated[Ints, "terms signals", f"<{HIGHEST_DEGREE + 1}"]
    coefficients: Annotated[Floats, "terms"]

    def is_sound(self) -> bool:
        return len(self.coefficients) > 0

    @property
    def measure(self) -> Callable[..., None]:
        return _measure

    def extent(self, limit: float, dimensions: int) -> tuple[Floats, Floats]:
        reach = self.half_width * max(limit, 1.0)
        return self.middle - reach, self.middle + reach


@kernel
def _measure(shape: Polynomial, points: Singles, scores: Floats, limit: float, count: int) -> None:
    dimensions, degree = points.shape[1], max(shape.exponents.max(), 1)
    table, term, total = np.ones((dimensions, degree + 1, LANES)), np.empty(LANES), np.empty(LANES)
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for lane in range(lanes):
            scores[first + lane], total[lane] = 0.0, 0.0
        for k in range(dimensions):
            for lane in range(lanes):
                table[k, 1, lane] = (points[first + lane, k] - shape.middle[k]) / shape.half_width[k]
                scores[first + lane] = max(scores[first + lane], abs(table[k, 1, lane]))
            for n in range(1, degree):  # Bonnet's recursion
                rise, fall = (2 * n + 1) / (n + 1), n / (n + 1)
                for lane in range(lanes):
                    table[k, n + 1, lane] = rise * table[k, 1, lane] * table[k, n, lane] - fall * table[k, n - 1, lane]
        for t in range(len(shape.coefficients)):
            for lane in range(lanes):
                term[lane] = shape.coefficients[t]
            for k in range(dimensions):
                exponent = shape.exponents[t, k]
                if exponent:
                    for lane in range(lanes):
                        term[lane] *= table[k, exponent, lane]
            for lane in range(lanes):
                total[lane] += term[lane]
        for lane in range(lanes):
            if scores[first + lane] <= 1:  # rounded, since vector and scalar loops may differ in the last bit
                scores[first + lane] = np.float32(1 / (1 + max(total[lane], 0.0)))
