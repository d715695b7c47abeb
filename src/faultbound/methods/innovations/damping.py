"""Allow for noise that a transmitter has damped, though the plant file does not say so.

Such noise has the declared size and a correlation a between rows, so its sum with the memory ρ has (1 + aρ) / (1 − aρ)
times the variance. a is read from the innovations' differences Δ, which a lasting fault hardly moves:

    E[Δₜ²] = 2σ²(1 − a),    E[Δₜ Δₜ₋₁] = −σ²(1 − a)².

A quick fault looks like correlation too. But it adds to the first mean, which with σ ≤ 1 then bounds a.
"""

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import inline
from faultbound.plant.observer import INNOVATION, SCALE, Observer
from faultbound.plant.secants import counts

# The columns, for each output: the last e and Δ, the two means, the rows behind them, the rows read in succession,
# and the estimates of a and σ².
_LAST, _CHANGE, _SQUARES, _PRODUCTS, _ROWS, _RUN, _POLE, _VARIANCE = range(8)
# The means start at this correlation, as though from so many rows, and come to cover this many.
_FIRST_POLE, _FIRST_ROWS, _MOST_ROWS = 0.5, 40.0, 512.0
_LARGEST_CHANGE = 4.0
# The estimates are rough. White noise shows this correlation by chance, and what is beyond it is raised by this factor.
_CHANCE, _MARGIN = 0.1, 1.4


def first_damping(m: int) -> Floats:
    rest = 1 - _FIRST_POLE
    return np.tile([0.0, 0.0, 2 * rest, -(rest**2), _FIRST_ROWS, 0.0, _FIRST_POLE, 1.0], (m, 1))


@inline
def learn_damping(observer: Observer, damping: Floats, jump: bool) -> None:
    for k in range(counts(observer.linear)[3]):
        own, e = damping[k], observer.readings[INNOVATION, k]
        change = min(max(e - own[_LAST], -_LARGEST_CHANGE), _LARGEST_CHANGE)
        own[_RUN] = own[_RUN] + 1 if observer.readings[SCALE, k] > 0 and not jump else 0.0
        if own[_RUN] > 2:
            own[_ROWS] = min(own[_ROWS] + 1, _MOST_ROWS)
            own[_SQUARES] += (change**2 + 1e-9 - own[_SQUARES]) / own[_ROWS]
            own[_PRODUCTS] += (change * own[_CHANGE] - own[_PRODUCTS]) / own[_ROWS]
            own[_POLE] = pole = min(max(min(1 + 2 * own[_PRODUCTS] / own[_SQUARES], 1 - own[_SQUARES] / 2), 0.0), 0.99)
            own[_VARIANCE] = own[_SQUARES] / (2 * (1 - pole))
        own[_LAST], own[_CHANGE] = e, change


@inline
def allowance(damping: Floats, k: int, memory: float, most: float) -> float:
    """The factor on output k's sum that restores its variance, for a correlation of at most `most`."""
    lasting = memory * min(max(damping[k, _POLE] - _CHANCE, 0.0) * _MARGIN, most)
    if lasting == 0:
        return 1.0
    growth = min(_MARGIN * damping[k, _VARIANCE], 1.0) * (1 + lasting)
    return float(np.sqrt((1 - lasting) / growth)) if growth > 1 - lasting else 1.0
