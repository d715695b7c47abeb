"""What the history default learns, and what it remembers from row to row.

Signals are modelled in groups of at most WIDTH, each padded to that width, so that the cost of a row grows in
proportion to the signals and every inner loop has a fixed length. Values are standardised, in single precision.
"""

from typing import Annotated, NamedTuple

from faultbound.base.arrays import Floats, Halves, Ints, Singles
from faultbound.base.lanes import LANES

WIDTH = LANES
CHANNELS = ("surprise", "shift", "spectrum", "jump")
SURPRISE, SHIFT, SPECTRUM, JUMP = range(len(CHANNELS))


class _Traits(NamedTuple):
    """The rows of `Dynamics.traits`, each with an entry for each signal of a group."""

    mean: int = 0  # of the training rows, after the nearest mode is taken away
    drifts: int = 1  # 1 for a signal that drifts, else 0
    roams: int = 2  # 1 if it drifts so much that its level says nothing
    slew: int = 3  # how far its level may be followed in one row
    catch_up: int = 4  # and in each of the first rows
    fast_scale: int = 5  # brings what is predicted to unit variance
    error_scale: int = 6  # and its error
    abrupt: int = 7  # the least step of a drifting signal that counts as a jump
    jump_variance: int = 8  # R, about its baseline
    wander: int = 9  # q, what R gains for each row that the baseline is held
    trend: int = 10  # s, and for each row squared


class _Rows(NamedTuple):
    """The rows of `Memory.rows`."""

    last: int = 0  # what is predicted, as it was one row ago
    before_last: int = 1
    present: int = 2  # 1 if the signal had a value one row ago
    recent: int = 3  # the quick baseline of a drifting signal
    surprises: int = 4  # each signal's smoothed part of the surprise
    offset: int = 5  # how far each level has been followed
    smooth: int = 6  # the smoothed levels
    pull: int = 7  # those, times their precision
    latest: int = 8  # a drifting signal's residual on the steady ones
    residual: int = 9  # that, smoothed
    baseline: int = 10  # its slow baseline
    held: int = 11  # for how many rows that has been held
    jump: int = 12  # the size of the step at which it was held
    last_own: int = 13  # the spectrum's last own error
    mean_error: int = 14
    summed_error: int = 15  # since the slow resonators last stepped
    slow_ratios: int = 16  # and their largest ratios then
    error_spread: int = 17  # 1 / √Pⱼⱼ, for the surprises
    absent: int = 18  # for how many rows a drifting signal has been missing
    latest_own: int = 19  # and its last value
    level_variance: int = 20  # 1 / Pⱼⱼ, for the levels


TRAIT, ROW = _Traits(), _Rows()
# The entries of `Memory.totals`.
AGE, SURPRISE_LEVEL = range(2)


class Layout(NamedTuple):
    """Which signals form each group, and how they are standardised."""

    members: Annotated[Ints, f"groups {WIDTH}", "<signals"]
    sizes: Annotated[Ints, "groups", f"1<{WIDTH + 1}"]
    scales: Annotated[Floats, f"groups 3 {WIDTH}"]  # each signal's scale, its inverse, and its weight between modes
    modes: Annotated[Floats, f"groups modes {WIDTH}"]  # each mode's mean, in the log's units
    mode_counts: Annotated[Ints, "groups", "1<modes+1"]


SCALE, INVERSE_SCALE, MODE_WEIGHT = range(3)


class Dynamics(NamedTuple):
    layout: Layout
    traits: Annotated[Singles, f"groups {len(TRAIT)} {WIDTH}"]
    # The prediction from each of two lags, and that of the drifting signals from the steady ones. Reading
    # the matrices is most of the cost of a row, and these need few digits.
    regressions: Annotated[Halves, f"groups 3 {WIDTH} {WIDTH}"]
    # Of the surprises, and of the smoothed levels.
    covariances: Annotated[Floats, f"groups 2 {WIDTH} {WIDTH}"]
    precisions: Annotated[Singles, f"groups 2 {WIDTH} {WIDTH}"]
    # The coarsest and finest decimal steps that new rows may be rounded to and that would matter.
    grids: Annotated[Floats, f"groups 2 {WIDTH}"]
    # The inverse of the most power that is usual in each band.
    references: Annotated[Singles, f"groups bands {WIDTH}"]
    # Each channel's value at a score of 0, and the score for each unit above that.
    gauges: Annotated[Floats, f"2 {len(CHANNELS)}"]

    def is_sound(self) -> bool:
        return len(self.traits) == len(self.layout.sizes) > 0 and 2 <= self.references.shape[1] <= 64


class Memory(NamedTuple):
    rows: Singles  # (groups, len(ROW), WIDTH)
    bands: Singles  # (groups, bands, 3, WIDTH) each resonator's two parts, and its smoothed power
    precisions: Singles  # as in `Dynamics`, with the rounding that the rows have shown
    rounding: Floats  # (groups, 3, WIDTH) each signal's decimal step, its streak on a coarser one, its last value
    totals: Floats  # (groups, 2)
