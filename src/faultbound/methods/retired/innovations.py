"""The first default for equations. It makes no allowance for damped noise, and no jump opens an event."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.methods.innovations.method import Innovations
from faultbound.methods.innovations.parameters import Damping, Tested, Tuning


class Whitening(NamedTuple):
    matrices: Annotated[Floats, "4 outputs outputs"]


class FirstInnovations(Innovations):
    revision = 1
    Parameters = Whitening

    def layout(self, parameters: Any) -> Any:
        tuning = Tuning(np.array([1.0, 4.0, 16.0, 64.0]), 4.0, 2.0, Damping(most=0.0), np.inf)
        return super().layout(Tested(tuning, parameters.matrices, np.full(len(self.plant.outputs), np.inf)))
