"""Tell whether values were rounded to a decimal step."""

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import kernel, leaf

# So many changes in a row that land on a coarse grid show that the values are rounded to it.
ROUNDED_STREAK = 8


@leaf
def on_grid(value: float, step: float) -> bool:
    """Single precision, in which many historians store values, may have moved it a little."""
    count = value / step
    miss = abs(count - np.rint(count))
    return bool((miss <= 1e-6 + 1e-7 * abs(count)) & (miss <= 0.01))


@kernel
def _all_on_grid(values: Floats, step: float) -> bool:
    rounded = True
    for value in values:
        rounded &= on_grid(value, step)
    return rounded


def coarser_steps(values: Floats, widest: float, finest: float) -> list[float]:
    """The powers of ten from `widest` down to `finest` to which these finite values are not rounded already."""
    powers = range(int(np.floor(np.log10(widest))), int(np.floor(np.log10(finest))), -1)
    return [10.0**power for power in powers if not _all_on_grid(values, 10.0**power)]
