"""Choose a setting for least volume at the asked rate (Ritsma 2019, 7-2)."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.sets.shapes.shape import Shape, scores_of
from faultbound.sets.volume import probes

_PROBES, _MOST_POINTS = 8192, 1024
# The probes' box exceeds the points' by this many spreads.
_MARGIN = 1.5
# One limit is a noisy judge. The log volume is averaged over these multiples of the rate.
_RATES = np.geomspace(0.5, 3.0, 8)
# The rate is raised until it leaves out this many points.
_FEWEST_BEYOND = 8
_GOLDEN = (math.sqrt(5) - 1) / 2
# Widths are first scanned at these multiples of the median distance: the volume is flat for very narrow kernels.
_SCAN = np.log(2.5) * np.arange(-5, 2)
_WIDTH_TOLERANCE = 0.15
_MEDIAN_POINTS = 500


class Trial:
    """Each candidate is fitted on one half and limited on the other, both ways round, with the same random probes."""

    def __init__(self, first: Floats, second: Floats, far: float, seed: int) -> None:
        self.halves = [half[:: -(-len(half) // _MOST_POINTS)] for half in (first, second)]
        self.points = np.vstack(self.halves)
        self._shares = 1 - np.minimum(max(far, _FEWEST_BEYOND / len(self.points)) * _RATES, 1.0)
        low, high = self.points.min(axis=0) - _MARGIN, self.points.max(axis=0) + _MARGIN
        self._probes, self._weights = probes(low, high, _PROBES, np.random.default_rng(seed), centred=True)

    def log_volume(self, shape_of: Callable[[Floats], Shape]) -> float:
        volumes = []
        for fitted, checks in self.halves, self.halves[::-1]:
            shape = shape_of(fitted)
            limits = np.quantile(scores_of(shape, checks), self._shares)
            volumes.append((scores_of(shape, self._probes) <= limits[:, None]) @ self._weights / _PROBES)
        return float(np.log(np.array(volumes) + 1e-300).mean())

    def best_width(self, shape_of: Callable[[Floats, float], Shape]) -> float:
        median = median_distance(self.points)
        cost = cache(lambda step: self.log_volume(lambda points: shape_of(points, median * math.exp(step))))
        best = min(_SCAN[::-1], key=cost)  # of equals, the smoothest
        stride = _SCAN[1] - _SCAN[0]
        found = golden_section(cost, best - stride, best + stride, _WIDTH_TOLERANCE)
        # The final fit has twice the points or more, and a kernel's best width falls with their number (7-5).
        return median * math.exp(min(best, found, key=cost) - math.log(2) / (self.points.shape[1] + 4))


def golden_section(cost: Callable[[float], float], low: float, high: float, tolerance: float) -> float:
    """Where a function with one valley is least, to within `tolerance` (Kiefer 1953)."""
    left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
    at_left, at_right = cost(left), cost(right)
    while _GOLDEN * (high - low) > tolerance:
        if at_left < at_right:
            high, right, at_right = right, left, at_left
            left = high - _GOLDEN * (high - low)
            at_left = cost(left)
        else:
            low, left, at_left = left, right, at_right
            right = low + _GOLDEN * (high - low)
            at_right = cost(right)
    return left if at_left < at_right else right


def median_distance(points: Floats) -> float:
    """Between two different points: the thesis's fast choice of width (7-3-1)."""
    from scipy.spatial.distance import pdist

    distances = pdist(points[:: -(-len(points) // _MEDIAN_POINTS)])
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0
