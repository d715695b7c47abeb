"""What a model of the default method holds: the constants that shape its score, and what its logs taught it."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats

HORIZONS = 4


class Damping(NamedTuple):
    """How noise that is correlated between rows is allowed for: see `damping`."""

    most: float = 0.995  # the largest correlation. With 0, none is looked for
    leak: float = 7 / 8  # λ
    readings: float = 512.0  # the means come to cover so many
    chance: float = 2.0  # until then, a may be higher than s shows by this over the root of the readings
    doubt: float = 4.0  # and higher than Δ allows by this over the readings
    unseen: float = 8.0  # slow noise has shown only part of its size, so σ² is raised by this times a²
    room: float = 2.0  # its alarms come in long runs, so this many times its excess variance is allowed
    recent: float = 32.0  # the rows over which noise that has grown is measured
    passed_on: float = 0.25  # the most of that excess that reaches another sensor of the same states


class Tuning(NamedTuple):
    horizons: Annotated[Floats, f"{HORIZONS}"]  # in rows. The first is 1.
    ceiling: float  # evidence beyond this many limits is dropped, so that an alarm clears soon after its fault
    curvature_room: float  # the plant is not just where the curvature was measured, so this many times it is allowed
    damping: Damping
    jump: float  # a single row's score that no healthy plant reaches, and that opens an event at once


def usual_tuning(jump: float) -> Tuning:
    return Tuning(np.array([1.0, 4.0, 16.0, 64.0]), 4.0, 2.0, Damping(), jump)


class Tested(NamedTuple):
    tuning: Tuning
    whitening: Annotated[Floats, f"{HORIZONS} outputs outputs"]
    noise: Annotated[Floats, "outputs"]  # the limit on the recent E[Δ²], which is infinite without logs
