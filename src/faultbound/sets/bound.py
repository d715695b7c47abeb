"""A finished set: a shape in its frame, with a limit."""

from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.base.errors import InputError, suggestion
from faultbound.sets.frame import Frame, Spread
from faultbound.sets.recipes import Recipe
from faultbound.sets.shapes.norm import Norm
from faultbound.sets.shapes.shape import Shape, scores_of
from faultbound.sets.volume import MOST_POINTS, Volume, adaptive_volume, grid_volume, monte_carlo_volume

VolumeMethod: TypeAlias = Literal["auto", "monte-carlo", "grid", "adaptive"]

# A rough volume aims at this relative error with at most so many points, and is given up above the last.
_ROUGH_TOLERANCE, _ROUGH_POINTS, _WORST_ERROR = 0.02, 2**16, 0.3


class Bound(NamedTuple):
    frame: Frame
    shape: Shape
    limit: float = np.inf

    def scores(self, points: Floats) -> Floats:
        return scores_of(self.shape, self.frame.place(points))

    def contains(self, points: Floats) -> Flags:
        return scores_of(self.shape, self.frame.place(points), self.limit) <= self.limit

    def volume(
        self, method: VolumeMethod = "auto", tolerance: float = 0.005, seed: int = 0, most: int = MOST_POINTS
    ) -> Volume:
        """In the data's units. "auto" is the closed form where there is one, else Monte Carlo."""
        if method not in get_args(VolumeMethod):
            raise InputError(f"There is no volume method {method!r}. {suggestion(str(method), get_args(VolumeMethod))}")
        dimensions = len(self.frame.centre)

        def inside(placed: Floats) -> Flags:
            return scores_of(self.shape, placed, self.limit) <= self.limit

        low, high = self.shape.extent(self.limit, dimensions)
        if np.any(high <= low):
            found = Volume(0.0, 0.0, 0)
        elif method == "auto" and isinstance(self.shape, Norm):
            found = Volume(self.shape.volume(self.limit, dimensions), 0.0, 0)
        elif method in ("grid", "adaptive"):
            found = (
                grid_volume(inside, low, high) if method == "grid" else adaptive_volume(inside, low, high, seed=seed)
            )
        else:
            found = monte_carlo_volume(
                inside, low, high, tolerance=tolerance, most_points=most, seed=seed, centred=True
            )
        return Volume(self.frame.in_units(found.value), self.frame.in_units(found.error), found.points)

    def rough_volume(self) -> float | None:
        """Good enough to rank sets by, or None where the dimensions are too many to tell it quickly."""
        found = self.volume(tolerance=_ROUGH_TOLERANCE, most=_ROUGH_POINTS)
        return found.value if found.error <= _WORST_ERROR * found.value < np.inf else None


def bound_of(recipe: Recipe, points: Floats, spread: Spread) -> Bound:
    """With no limit yet."""
    frame = recipe.frame(points, spread)
    return Bound(frame, recipe.shape(frame.place(points).astype(np.float64)))


def tuned(recipe: Recipe, first: Floats, second: Floats, spread: Spread, far: float, seed: int) -> Recipe:
    """The recipe with its open options chosen, on two halves of the points that it may be fitted on."""
    frame = recipe.frame(np.vstack([first, second]), spread)
    return recipe.tuned(frame.place(first).astype(np.float64), frame.place(second).astype(np.float64), far, seed)
