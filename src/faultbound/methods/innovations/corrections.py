"""An operator's "this is normal now": a signal gains an offset, or a parameter takes its estimate as its value."""

from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.methods.innovations.blame import VALUE, WEIGHT
from faultbound.methods.innovations.signatures import LEFT
from faultbound.numerics.jit import leaf
from faultbound.plant.belief import STATE
from faultbound.plant.compiled import Equations
from faultbound.plant.definition import Definition


class Corrections(NamedTuple):
    offsets: Floats  # (causes,) how far each signal reads high, and each parameter stands above its nominal value


def accept(plant: Definition, memory: Any, chosen: Flags | None) -> Flags:
    """Correct for the likeliest of the chosen causes, as one cause explains the whole alarm. A cause that explains none
    of it is not taken, nor is a sensor that is erratic."""
    offsets, verdict, u, own = memory.lasting.offsets, memory.episode.verdict, len(plant.inputs), len(plant.columns)
    places = np.r_[:own, len(offsets) - len(plant.parameters) : len(offsets)]
    weights, taken = verdict[WEIGHT] * (True if chosen is None else chosen[places]), np.zeros(len(offsets), np.bool_)
    cause = int(np.argmax(weights))
    place, value = places[cause], verdict[VALUE, cause]
    if not (memory.episode.clock[LEFT] > 0 and weights[cause] > 0 and np.isfinite(value)):
        return taken
    if cause < own:
        offsets[place] += -value if cause < u else value
    else:
        offsets[place] = value - list(plant.parameters.values())[cause - own].value
    # The filter has followed the fault, so it starts afresh.
    memory.belief.vectors[STATE, -1] = memory.episode.clock[LEFT] = 0.0
    memory.evidence.sums[:] = memory.evidence.best[:] = 0.0
    taken[place] = True
    return taken


@leaf
def move_parameters(equations: Equations, probe: Equations, offsets: Floats, applied: Floats) -> None:
    """The equations are scratch, so they are brought up to date with the memory before any rows."""
    for j in range(len(applied)):
        row, offset = equations.at.parameters + j, offsets[len(offsets) - len(applied) + j]
        if offset != applied[j]:
            equations.quantities[row].centre += offset - applied[j]
            probe.quantities[row].centre = equations.quantities[row].centre
            for lane in range(equations.at.lanes):
                equations.work[row, lane] += offset - applied[j]
            applied[j] = offset
