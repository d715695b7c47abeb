"""Grow the least training set from the samples that the classifier gets wrong (Ritsma 2019, 9-4)."""

import math
import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.methods.residual_space.veto import Veto, veto_of_network, veto_of_svm
from faultbound.numerics.lanes import LANES
from faultbound.sets.outliers import Draw

# From points, and which of them are inliers, to a classifier.
Trainer: TypeAlias = Callable[[Floats, Flags], Veto]

_NETWORK_DECAY = 0.01
_NETWORK_STEPS = 100
# A sample counts as wrong until it clears the margin. One that clears it this many times over is forgotten.
_FORGOTTEN_BEYOND = 2.0
# One update looks at no more samples than this for each that it wants.
_MOST_LOOKS = 500
# So many updates with inliers alone may follow each one with outliers.
_MOST_REPAIRS = 3


def svm_trainer(gamma: float, penalty: float) -> Trainer:
    from sklearn.svm import SVC

    return lambda points, inside: veto_of_svm(SVC(C=penalty, gamma=gamma, tol=0.02).fit(points, inside))


def network_trainer(seed: int) -> Trainer:
    """Each call goes on from the weights of the last."""
    from sklearn.neural_network import MLPClassifier

    network = MLPClassifier(
        LANES, solver="lbfgs", alpha=_NETWORK_DECAY, max_iter=_NETWORK_STEPS, warm_start=True, random_state=seed
    )
    return partial(_train_network, network)


def _train_network(network: Any, points: Floats, inside: Flags) -> Veto:
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return veto_of_network(network.fit(points, inside))


def resampling(points: Floats, rng: np.random.Generator) -> Draw:
    return lambda count: points[rng.integers(len(points), size=count)]


@dataclass
class LeastSet:
    """A classifier with the few samples that it is trained on."""

    trainer: Trainer
    batch: int
    points: Floats
    inside: Flags
    classifier: Veto
    # The share of each class, outliers first, that was lately wrong: pₒ and pᵢ of 9-14.
    wrong_shares: list[float] = field(default_factory=lambda: [0.5, 0.5])

    @classmethod
    def begun(cls, trainer: Trainer, batch: int, inliers: Floats, outliers: Floats) -> Self:
        points = np.vstack([inliers, outliers])
        inside = np.arange(len(points)) < len(inliers)
        return cls(trainer, batch, points, inside, trainer(points, inside))

    def __call__(self, points: Floats) -> Flags:
        return self.classifier.accepts(points)

    def mistakes(self, draw: Draw, inside: bool) -> Floats:
        """A batch of one class on the wrong side of the margin, from 2b/p samples at a time (algorithm 5)."""
        found, looks = [self.points[:0]], 0
        while sum(map(len, found)) < self.batch and looks < _MOST_LOOKS * self.batch:
            samples = draw(math.ceil(2 * self.batch / self.wrong_shares[inside]))
            if not len(samples):
                break
            found.append(samples[self._clearance(samples, np.array(inside)) < 1])
            looks += len(samples)
        self.wrong_shares[inside] = max(sum(map(len, found)) / max(looks, 1), 2 / _MOST_LOOKS)
        return np.concatenate(found)[: self.batch]

    def update(self, inliers: Draw | None, outliers: Draw | None) -> None:
        """Add a batch of mistakes from each class that is given, and train again."""
        for draw, inside in (inliers, True), (outliers, False):
            if draw is not None:
                self.add(self.mistakes(draw, inside), inside)
        self.classifier = self.trainer(self.points, self.inside)
        if len(self.classifier.ends):  # an SVM is the same without the samples that are no support vectors
            self.keep(self._clearance(self.points, self.inside) < _FORGOTTEN_BEYOND)

    def add(self, points: Floats, inside: bool) -> None:
        self.points, self.inside = np.vstack([self.points, points]), np.r_[self.inside, np.full(len(points), inside)]

    def keep(self, chosen: Flags) -> None:
        self.points, self.inside = self.points[chosen], self.inside[chosen]

    def grow(self, inliers: Draw, outliers: Draw, held_out: Floats, far: float, updates: int) -> Self:
        """Algorithm 6: take in outliers, then inliers alone while too many held-out ones are refused. Gives a copy."""
        for _ in range(updates):
            self.update(None, outliers)
            self.repair(inliers, held_out, far)
        return deepcopy(self)

    def repair(self, inliers: Draw, held_out: Floats, far: float) -> None:
        for _ in range(_MOST_REPAIRS):
            if 1 - self(held_out).mean() <= far:
                return
            self.update(inliers, None)

    def _clearance(self, points: Floats, inside: Flags) -> Floats:
        """How far each point is on its own side, in margins."""
        return np.asarray(np.where(inside, -1, 1) * self.classifier.objections(points))
