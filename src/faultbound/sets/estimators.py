"""The sets as scikit-learn outlier estimators. An option that is None is tuned for least volume."""

from typing import Any

import numpy as np

from faultbound.sets import recipes
from faultbound.sets.bound import Bound
from faultbound.sets.bounding_set import BoundingSet
from faultbound.sets.condense import condensed
from faultbound.sets.shapes.neighbours import Neighbours


class Box(BoundingSet):
    """A range for each feature (Ritsma 2019, 2-16)."""

    Recipe = recipes.BoxRecipe


class Ball(BoundingSet):
    """A ball around the mean, once each feature is scaled to unit spread (Ritsma 2019, 2-17)."""

    Recipe = recipes.BallRecipe


class Ellipsoid(BoundingSet):
    """A bound on the Mahalanobis distance from the mean."""

    Recipe = recipes.EllipsoidRecipe


class KNN(BoundingSet):
    """A bound on the distance to the `k`-th nearest stored point (Ritsma 2019, 5-17).

    `local` divides it by that neighbour's own such distance (5-16), which suits clusters of unlike density.
    `condense` drops stored points while every held-out one keeps its verdict (appendix A).
    """

    Recipe = recipes.KNNRecipe

    def __init__(
        self,
        k: int | None = None,
        *,
        local: bool = False,
        condense: bool = False,
        tune: bool = True,
        whiten: bool = True,
        far: float = 0.01,
        confidence: float = 0.9,
        random_state: Any = 0,
    ) -> None:
        super().__init__(far=far, confidence=confidence, random_state=random_state)
        self.k, self.local, self.condense, self.tune, self.whiten = k, local, condense, tune, whiten

    def _finished(self, bound: Bound, seed: int) -> Bound:
        shape = bound.shape
        assert isinstance(shape, Neighbours)
        if self.condense:
            shape = condensed(shape, bound.limit, bound.frame.place(self.held_out_).astype(np.float64), seed)
        self.points_ = bound.frame.restore(shape.leaves.stored())
        return bound._replace(shape=shape)


class Parzen(BoundingSet):
    """A floor on a kernel density (Ritsma 2019, 5-3). `width` is in units of the points' spread."""

    Recipe = recipes.ParzenRecipe

    def __init__(
        self,
        kernel: str = "gaussian",
        *,
        width: float | None = None,
        tune: bool = True,
        whiten: bool = True,
        far: float = 0.01,
        confidence: float = 0.9,
        random_state: Any = 0,
    ) -> None:
        super().__init__(far=far, confidence=confidence, random_state=random_state)
        self.kernel, self.width, self.tune, self.whiten = kernel, width, tune, whiten


class OneClassSVM(BoundingSet):
    """A floor on a one-class SVM's output (Ritsma 2019, 5-13). `nu` shapes it, and `far` sets the limit."""

    Recipe = recipes.SVMRecipe

    def __init__(
        self,
        nu: float = 0.4,
        *,
        width: float | None = None,
        tune: bool = True,
        whiten: bool = True,
        far: float = 0.01,
        confidence: float = 0.9,
        random_state: Any = 0,
    ) -> None:
        super().__init__(far=far, confidence=confidence, random_state=random_state)
        self.nu, self.width, self.tune, self.whiten = nu, width, tune, whiten


class Superlevel(BoundingSet):
    """A floor on a polynomial of least integral (Ritsma 2019, 3-11). It suits up to about four features."""

    Recipe = recipes.SuperlevelRecipe

    def __init__(
        self,
        degree: int | None = None,
        *,
        tune: bool = True,
        whiten: bool = True,
        far: float = 0.01,
        confidence: float = 0.9,
        random_state: Any = 0,
    ) -> None:
        super().__init__(far=far, confidence=confidence, random_state=random_state)
        self.degree, self.tune, self.whiten = degree, tune, whiten
