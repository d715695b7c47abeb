"""What the history default learns, and what it remembers from row to row.

Signals are modelled in groups of at most WIDTH, each padded to that width, so that the cost of a row grows in
proportion to the signals and every inner loop has a fixed length. Values are standardised, in single precision.
"""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.base.compiling import leaf

WIDTH = 64
CHANNELS = ("surprise", "shift", "spectrum", "jump")
SURPRISE, SHIFT, SPECTRUM, JUMP = range(len(CHANNELS))

# Rows of `Dynamics.traits`, each with an entry for each signal of a group.
(
    MEAN,  # of the training rows, after the nearest mode is taken away
    DRIFTS,  # 1 for a signal that drifts, else 0
    FAST_SCALE,  # brings what is predicted to unit variance
    ERROR_SCALE,  # and its error
    JUMP_VARIANCE,  # of a drifting signal about its baseline
    WANDER,  # what that variance gains for each row that the baseline is held
    TREND,  # and for each row squared
) = range(7)
TRAITS = 7
# Rows of `Memory.rows`.
(
    LAST,  # what was predicted, one row ago
    BEFORE_LAST,
    AGE,  # for how many rows the signal has had values, up to 2
    RECENT,  # the fast baseline of a drifting signal
    SURPRISES,  # each signal's smoothed part of the surprise
    SMOOTH,  # the smoothed levels
    PULL,  # those, times their precision
    RESIDUAL,  # a drifting signal's smoothed residual on the steady ones
    BASELINE,  # its slow baseline
    HELD,  # for how many rows that has been held
) = range(10)
MEMORY_ROWS = 10


class Layout(NamedTuple):
    """Which signals form each group, and how they are standardised. `sizes` count a group's signals and modes."""

    members: Annotated[Ints, f"groups {WIDTH}", "<signals"]
    sizes: Annotated[Ints, "groups", f"1<{WIDTH + 1}"]
    scales: Annotated[Floats, f"groups {WIDTH}"]
    modes: Annotated[Floats, f"groups modes {WIDTH}"]  # each mode's mean, in the log's units
    mode_counts: Annotated[Ints, "groups", "1<modes+1"]
    mode_scales: Annotated[Floats, f"groups {WIDTH}"]  # the units of the distance to a mode


class Dynamics(NamedTuple):
    layout: Layout
    traits: Annotated[Singles, f"groups {TRAITS} {WIDTH}"]
    # For each group: the prediction from each of two lags, and the drifting signals' from the steady ones.
    regressions: Annotated[Singles, f"groups 3 {WIDTH} {WIDTH}"]
    # Of the surprises and of the smoothed levels.
    covariances: Annotated[Floats, f"groups 2 {WIDTH} {WIDTH}"]
    precisions: Annotated[Singles, f"groups 2 {WIDTH} {WIDTH}"]
    # The coarsest and finest decimal steps that new rows may be rounded to and that would matter.
    grids: Annotated[Floats, f"groups 2 {WIDTH}"]
    # The inverse of the most power that is usual in each band.
    references: Annotated[Singles, f"groups bands {WIDTH}"]
    # Each channel's held-out median, and the inverse of its spread above that.
    gauges: Annotated[Floats, f"2 {len(CHANNELS)}"]

    def is_sound(self) -> bool:
        return len(self.traits) == len(self.layout.sizes) and self.references.shape[1] >= 2


class Memory(NamedTuple):
    rows: Singles  # (groups, MEMORY_ROWS, WIDTH)
    bands: Singles  # (groups, bands, 3, WIDTH) each resonator's two parts, and its smoothed power
    precisions: Singles  # as in `Dynamics`, with the rounding that the rows have shown
    rounding: Floats  # (groups, 3, WIDTH) each signal's decimal step, its streak on a coarser one, its last value
    totals: Floats  # (groups, 2) rows since the start, and the smoothed surprise


@leaf
def add_product(matrix: Singles, vector: Singles, count: int, total: Singles) -> None:
    """total += vector · matrix, over the first `count` rows. Four at a time, to store the total less often."""
    for k in range(0, count, 4):
        a, b, c, d = vector[k], vector[k + 1], vector[k + 2], vector[k + 3]
        for j in range(WIDTH):
            total[j] += a * matrix[k, j] + b * matrix[k + 1, j] + c * matrix[k + 2, j] + d * matrix[k + 3, j]


@leaf
def product(matrix: Singles, vector: Singles, count: int, total: Singles) -> None:
    for j in range(WIDTH):
        total[j] = 0.0
    add_product(matrix, vector, count, total)


@leaf
def dot(left: Singles, right: Singles) -> float:
    total = np.float32(0.0)
    for j in range(WIDTH):
        total += left[j] * right[j]
    return float(total)
