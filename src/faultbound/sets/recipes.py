"""How each kind of set is fitted. The estimators, the history methods and the per-step methods all use these.

A recipe's fields are its options. One that is None is chosen for least volume if `tune` is set, and otherwise by
the thesis's heuristic (Ritsma 2019, 7-3).
"""

from abc import abstractmethod
from functools import partial
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from faultbound.base.arrays import Floats
from faultbound.base.schemas import Strict
from faultbound.sets import superlevel
from faultbound.sets.frame import Frame, Spread, frame_of
from faultbound.sets.search import Trial, median_distance
from faultbound.sets.shapes.bumps import Bumps, bumps_of
from faultbound.sets.shapes.neighbours import MOST_NEIGHBOURS, Neighbours, neighbours_of
from faultbound.sets.shapes.norm import Norm
from faultbound.sets.shapes.polynomial import HIGHEST_DEGREE, Polynomial
from faultbound.sets.shapes.shape import Shape

USUAL_K, _USUAL_DEGREE = 4, 4
_TRIED_K = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
# The search stops at this degree or this many terms, and wants so many points for each term.
_HIGHEST_TRIED_DEGREE, _MOST_TRIED_TERMS, _POINTS_PER_TERM = 14, 170, 4
# With fewer points in a half, tuning would chase noise.
_FEWEST_TUNING = 20
# An SVM's training time grows with the square of its points.
_MOST_SVM_POINTS = 2048


class Recipe(Strict):
    """`shape` and `tuned` take points that were placed in the recipe's `frame`."""

    @abstractmethod
    def frame(self, points: Floats, spread: Spread) -> Frame: ...

    @abstractmethod
    def shape(self, points: Floats) -> Shape: ...

    def tuned(self, first: Floats, second: Floats, far: float, seed: int) -> Self:
        return self

    def check(self, dimensions: int) -> None:
        """Refuse, before any work, a set that is too large to fit."""


class BallRecipe(Recipe):
    def frame(self, points: Floats, spread: Spread) -> Frame:
        return frame_of(points, spread, False)

    def shape(self, points: Floats) -> Norm:
        return Norm(False)


class EllipsoidRecipe(BallRecipe):
    def frame(self, points: Floats, spread: Spread) -> Frame:
        return frame_of(points, spread, True)


class BoxRecipe(Recipe):
    def frame(self, points: Floats, spread: Spread) -> Frame:
        """The unit box is the points' range. A column that varies only outside them gets two deviations each way."""
        low, high = points.min(axis=0), points.max(axis=0)
        half_width = np.where(high - low < spread.deviations, 2 * spread.deviations, (high - low) / 2)
        return Frame((low + high) / 2, np.diag(1 / half_width), False)

    def shape(self, points: Floats) -> Norm:
        return Norm(True)


class FlexibleRecipe(Recipe):
    tune: bool = True
    whiten: bool = True

    def frame(self, points: Floats, spread: Spread) -> Frame:
        return frame_of(points, spread, self.whiten)

    def tuned(self, first: Floats, second: Floats, far: float, seed: int) -> Self:
        if not self.tune or min(len(first), len(second)) < _FEWEST_TUNING:
            return self
        return self.model_copy(update=self.choices(Trial(first, second, far, seed)))

    @abstractmethod
    def choices(self, trial: Trial) -> dict[str, float]:
        """The best values of the options that were left open."""


class PlainKNNRecipe(FlexibleRecipe):
    k: int | None = Field(default=None, ge=1, le=MOST_NEIGHBOURS)

    def shape(self, points: Floats) -> Neighbours:
        return self.neighbours(points, self.k or USUAL_K)

    def choices(self, trial: Trial) -> dict[str, float]:
        return {"k": self.k or min(_TRIED_K, key=lambda k: trial.log_volume(partial(self.neighbours, k=k)))}

    def neighbours(self, points: Floats, k: int) -> Neighbours:
        return neighbours_of(points, k)


class KNNRecipe(PlainKNNRecipe):
    local: bool = False
    condense: bool = False

    def neighbours(self, points: Floats, k: int) -> Neighbours:
        return neighbours_of(points, k, self.local)

    @model_validator(mode="after")
    def _has_one_radius(self) -> Self:
        if self.condense and self.local:
            raise ValueError("the local score needs every stored point. Choose `condense` or `local`")
        return self


class KernelRecipe(FlexibleRecipe):
    width: float | None = Field(default=None, ge=1e-6, le=1e6)

    def shape(self, points: Floats) -> Bumps:
        return self.bumps(points, self.width or median_distance(points))

    def choices(self, trial: Trial) -> dict[str, float]:
        return {"width": self.width or trial.best_width(self.bumps)}

    @abstractmethod
    def bumps(self, points: Floats, width: float) -> Bumps: ...


class ParzenRecipe(KernelRecipe):
    kernel: Literal["gaussian", "epanechnikov", "triangular"] = "gaussian"

    def bumps(self, points: Floats, width: float) -> Bumps:
        return bumps_of(points, np.ones(len(points)), self.kernel, width)


class SVMRecipe(KernelRecipe):
    nu: float = Field(default=0.4, gt=0, lt=1)

    def bumps(self, points: Floats, width: float) -> Bumps:
        from sklearn.svm import OneClassSVM

        machine = OneClassSVM(nu=self.nu, gamma=0.5 / width**2).fit(points[:: -(-len(points) // _MOST_SVM_POINTS)])
        return bumps_of(machine.support_vectors_, machine.dual_coef_[0], "gaussian", width)


class SuperlevelRecipe(FlexibleRecipe):
    degree: int | None = Field(default=None, ge=2, le=HIGHEST_DEGREE)

    def check(self, dimensions: int) -> None:
        superlevel.check_size(dimensions, self.degree or 2)

    def shape(self, points: Floats) -> Polynomial:
        usual = _USUAL_DEGREE if superlevel.is_solvable(int(superlevel.varying(points).sum()), _USUAL_DEGREE) else 2
        return superlevel.polynomial_of(points, self.degree or usual)

    def choices(self, trial: Trial) -> dict[str, float]:
        if self.degree:
            return {}
        dimensions, best, least = int(superlevel.varying(trial.points).sum()), 2, np.inf
        most = min(_MOST_TRIED_TERMS, len(trial.halves[0]) / _POINTS_PER_TERM)
        # Odd degrees add little to a bump. Two degrees in a row that gain nothing end the search.
        for degree in range(2, _HIGHEST_TRIED_DEGREE + 1, 2):
            fits = superlevel.is_solvable(dimensions, degree) and superlevel.terms_in(dimensions, degree) <= most
            if not fits or degree > best + 4:
                break
            if (volume := trial.log_volume(partial(superlevel.polynomial_of, degree=degree))) < least:
                best, least = degree, volume
        return {"degree": best}
