"""The trained classifier, and the order in which a step meets its parts (Ritsma 2019, 9-6-2).

1. Beyond the outer radius a step is out. Far from their samples, classifiers may say anything.
2. A step with a context that training never met has no other test.
3. The first stage accepts most healthy steps.
4. Each member in turn may veto the rest.
"""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from faultbound.base.arrays import Flags, Floats, Singles
from faultbound.base.schemas import Strict
from faultbound.methods.residual_space.projection import Projection
from faultbound.methods.residual_space.veto import Veto, objection
from faultbound.numerics.jit import kernel, leaf
from faultbound.numerics.lanes import LANES
from faultbound.sets.radial import Radial, radial_value


class ResidualSpaceOptions(Strict):
    """docs/papers/residual-space.md explains each."""

    member: Literal["svm", "network"] = "svm"
    members: int = Field(default=3, ge=1, le=20)
    first_stage: bool = True
    components: int | None = Field(default=None, ge=1, le=200)
    rounds: int = Field(default=10, ge=1, le=50)
    least_gain: float = Field(default=0.001, ge=0, lt=1)
    batch: int = Field(default=80, ge=10, le=500)
    operating_points: int = Field(default=6000, ge=300, le=60_000)


class Classifier(NamedTuple):
    projection: Projection
    radius: float
    familiar: Annotated[Floats, "2 context_axes"]  # the least and the greatest context of training
    first_stage: Veto  # one SVM, or none
    members: Veto
    limit: Annotated[Radial, "dimensions=context_axes"]  # on the members' objection

    def is_sound(self) -> bool:
        widths = {veto.machines.centres.shape[1] for veto in (self.first_stage, self.members)}
        contexts = self.familiar.shape[1] == len(self.projection.context_axes)
        return widths == {self.projection.dimensions} and contexts and 0 < self.radius < np.inf

    def accepts(self, points: Floats) -> Flags:
        """Which of the projected points are healthy."""
        return _accepted(self, np.ascontiguousarray(points, np.float32))


@leaf
def passes(classifier: Classifier, point: Singles, scratch: Singles) -> bool:
    """For a point within the outer radius."""
    for a in range(classifier.familiar.shape[1]):
        if not classifier.familiar[0, a] <= point[a] <= classifier.familiar[1, a]:
            return True
    if len(classifier.first_stage.ends) and objection(classifier.first_stage, point, 0.0, scratch) <= 0:
        return True
    limit = radial_value(classifier.limit, point, scratch)
    return objection(classifier.members, point, limit, scratch) <= limit


@kernel
def _accepted(classifier: Classifier, points: Singles) -> Flags:
    accepted, scratch = np.empty(len(points), np.bool_), np.empty(LANES, np.float32)
    for i in range(len(points)):
        squared = 0.0
        for a in range(classifier.familiar.shape[1], points.shape[1]):
            squared += points[i, a] ** 2
        accepted[i] = squared <= classifier.radius**2 and passes(classifier, points[i], scratch)
    return accepted
