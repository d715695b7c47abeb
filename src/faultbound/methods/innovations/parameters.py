"""What a model of the default method holds: the constants that shape its score, and what its logs taught it."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats

HORIZONS = 4


class Tuning(NamedTuple):
    horizons: Annotated[Floats, f"{HORIZONS}"]  # in rows. The first is 1.
    ceiling: float  # evidence beyond this many limits is dropped, so that an alarm clears soon after its fault
    curvature_room: float  # the plant is not just where the curvature was measured, so this many times it is allowed
    damping: float  # the largest correlation of successive noise that is allowed for unasked
    jump: float  # a single row's score that no healthy plant reaches, and that opens an event at once


def usual_tuning(damping: float, jump: float) -> Tuning:
    return Tuning(np.array([1.0, 4.0, 16.0, 64.0]), 4.0, 2.0, damping, jump)


class Tested(NamedTuple):
    tuning: Tuning
    whitening: Annotated[Floats, f"{HORIZONS} outputs outputs"]
