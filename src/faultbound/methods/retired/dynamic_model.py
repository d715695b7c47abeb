"""What `dynamic` learned, and what it remembers from row to row.

Signals are modelled in groups of at most WIDTH, each padded to that width, so that the cost of a row grows in
proportion to the signals and every inner loop has a fixed length. Values are standardised, in single precision.
"""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Halves, Ints, Singles
from faultbound.numerics.lanes import LANES, in_lanes, lane_mask, out_of_lanes, to_bfloat16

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


class Groups(NamedTuple):
    """Which signals form each group, and how they are standardised."""

    members: Annotated[Ints, f"groups {WIDTH}", "<signals"]
    sizes: Annotated[Ints, "groups", f"1<{WIDTH + 1}"]
    scales: Annotated[Floats, f"groups 3 {WIDTH}"]  # each signal's scale, its inverse, and its weight between modes
    modes: Annotated[Floats, f"groups modes {WIDTH}"]  # each mode's mean, in the log's units
    mode_counts: Annotated[Ints, "groups", "1<modes+1"]


SCALE, INVERSE_SCALE, MODE_WEIGHT = range(3)


class Dynamics(NamedTuple):
    layout: Groups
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

    def statistics(self) -> "StoredDynamics":
        groups, sizes, pairs = self.layout, self.layout.sizes, _pairs(self.layout.sizes)
        regressions = (self.regressions.astype(np.uint32) << 16).view(np.float32)
        vectors = groups.members, groups.scales, groups.modes, self.traits, self.grids
        arrays = [sizes, groups.mode_counts, *(out_of_lanes(part, sizes) for part in vectors)]
        arrays += [np.moveaxis(part, 1, -1)[pairs] for part in (regressions, self.covariances)]
        return StoredDynamics._make([*arrays, out_of_lanes(self.references, _resonator_counts(sizes)), self.gauges])


class StoredDynamics(NamedTuple):
    """Signals stand in the order of their groups, and `pairs` are the entries of each group's matrix in turn."""

    sizes: Annotated[Ints, "groups", f"1<{WIDTH + 1}"]
    mode_counts: Annotated[Ints, "groups"]
    members: Annotated[Ints, "signals"]
    scales: Annotated[Floats, "signals 3"]
    modes: Annotated[Floats, "signals modes"]
    traits: Annotated[Singles, f"signals {len(TRAIT)}"]
    grids: Annotated[Floats, "signals 2"]
    regressions: Annotated[Singles, "pairs 3"]
    covariances: Annotated[Floats, "pairs 2"]
    references: Annotated[Singles, "resonators bands"]
    gauges: Annotated[Floats, f"2 {len(CHANNELS)}"]

    def is_sound(self) -> bool:
        counts = tuple(int(part.sum()) for part in (self.sizes, self.sizes**2, _resonator_counts(self.sizes)))
        return counts == (len(self.members), len(self.covariances), len(self.references))

    def laid_out(self) -> Dynamics:
        sizes, count = self.sizes, len(self.sizes)
        regressions, covariances = np.zeros((count, 3, WIDTH, WIDTH)), np.tile(np.eye(WIDTH), (count, 2, 1, 1))
        np.moveaxis(regressions, 1, -1)[_pairs(sizes)] = self.regressions
        np.moveaxis(covariances, 1, -1)[_pairs(sizes)] = self.covariances
        precisions, traits = covariances.astype(np.float32), in_lanes(self.traits, sizes)
        for g, size in enumerate(sizes):
            precisions[g, :, :size, :size] = np.linalg.inv(covariances[g, :, :size, :size])
            traits[g, TRAIT.fast_scale, size:] = 1.0
        members, scales, modes = (
            in_lanes(self.members, sizes),
            in_lanes(self.scales, sizes, 1),
            in_lanes(self.modes, sizes),
        )
        return Dynamics(
            Groups(members, sizes, scales, modes, self.mode_counts),
            traits,
            to_bfloat16(regressions)[0],
            covariances,
            precisions,
            in_lanes(self.grids, sizes),
            in_lanes(self.references, _resonator_counts(sizes), 1e-12),
            self.gauges,
        )


def _pairs(sizes: Ints) -> Flags:
    return np.asarray(lane_mask(sizes)[:, :, None] & lane_mask(sizes)[:, None])


def _resonator_counts(sizes: Ints) -> Ints:
    return np.asarray(sizes * np.minimum(WIDTH // sizes, 3))


class Memory(NamedTuple):
    rows: Singles  # (groups, len(ROW), WIDTH)
    bands: Singles  # (groups, bands, 3, WIDTH) each resonator's two parts, and its smoothed power
    precisions: Singles  # as in `Dynamics`, with the rounding that the rows have shown
    rounding: Floats  # (groups, 3, WIDTH) each signal's decimal step, its streak on a coarser one, its last value
    totals: Floats  # (groups, 2)
