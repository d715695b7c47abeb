"""The spectrum channel, for changed noise and new oscillations: the power of each signal's errors, band by band.

A predictor follows a slow oscillation, so each row's error stays small. But the errors then repeat, and a
resonator r ← ρe^{iω} r + e at that frequency grows. Its smoothed power is compared with the most that the
history showed. The first two bands are the noise that the other signals cannot explain, and its inverse.
"""

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints, Singles, aligned
from faultbound.base.compiling import leaf
from faultbound.methods.dynamic.parameters import TRAIT, WIDTH, Dynamics
from faultbound.methods.dynamic.vectors import WORK, clipped, largest

LOUD, QUIET, FIRST_RESONATOR = range(3)
REAL, IMAGINARY, POWER = range(3)
# The noise bands have no resonator, and use its place for the last own error and the mean error.
_LAST_OWN, _MEAN = REAL, IMAGINARY
# Periods run from the shortest, in rows, by half octaves. A history must hold so many of the longest.
_SHORTEST_PERIOD = 4.0
_MOST_RESONATORS = 12
_PERIODS_IN_HISTORY = 12
# A small group has lanes to spare. They hold copies of its signals, for more resonators that are as much sharper.
_MOST_COPIES = 3
# A resonator rings for one period for each copy. Its power is averaged over so many more, within these rows.
_PERIODS_AVERAGED = 6.0
_ROWS_AVERAGED = 50.0, 800.0
# Single large errors are for the surprise channel, and offsets for the shift channel. So errors are cut to this
# many deviations, and lose their mean at this rate.
_LARGEST_ERROR = np.float32(4.0)
_MEAN_RATE = np.float32(0.02)
# One blow rings loudly but not for long. With loudness cut to this many ceilings, only a lasting tone alarms.
_LOUDEST = np.float32(1.5)
# The bands are many and slow, so a back-test cannot vouch for them. So chance is allowed for down to this.
_CHANCE = 2e-5
# Margins on the references: for a signal that falls quiet, and for a drifting signal's long periods.
_QUIET_MARGIN = 3.0
_DRIFT_MARGIN, _DRIFT_PERIOD = 4.0, 12.0
# Noise under this share of a signal's variance follows its relations' curvature more than its sensor.
_LEAST_NOISE = 3e-4
# The reference of a signal that never moved, and so has no spectrum to compare with.
_DEAF = 1e-12


def band_count(rows: int) -> int:
    octaves = np.log2(rows / _PERIODS_IN_HISTORY / _SHORTEST_PERIOD)
    return FIRST_RESONATOR + int(np.clip(1 + 2 * octaves, 0, _MOST_RESONATORS))


@leaf
def _copies(size: int) -> int:
    return min(WIDTH // size, _MOST_COPIES)


def _resonators(bands: int, sizes: Ints) -> tuple[Floats, Floats, Floats]:
    """Each (groups, bands, WIDTH): the periods, the rows that they ring for, and the rates of averaging."""
    copies = np.array([_copies(size) for size in sizes])[:, None, None]
    fraction = np.arange(WIDTH) // sizes[:, None, None] % copies / copies
    periods = _SHORTEST_PERIOD * 2 ** ((np.arange(bands)[:, None] - FIRST_RESONATOR + fraction) / 2)
    ringing = periods * copies
    ringing[:, :FIRST_RESONATOR] = 3.0  # the squared differences of white noise average like this
    return periods, ringing, 1 / np.clip(_PERIODS_AVERAGED * periods + ringing, *_ROWS_AVERAGED)


def tuning(bands: int, sizes: Ints) -> Singles:
    """(groups, bands, 3, WIDTH) each resonator's ρ cos ω, ρ sin ω, and the rate at which its power is averaged."""
    periods, ringing, rates = _resonators(bands, sizes)
    poles = np.exp(2j * np.pi / periods - 1 / ringing)
    return aligned(np.stack([poles.real, poles.imag, rates], axis=2).astype(np.float32))


def references_for(mean: Singles, highest: Singles, rows: int, model: Dynamics, moving: Flags) -> Singles:
    """(groups, bands, WIDTH) the inverse of the highest power seen in so many rows, or of what chance would reach.

    A smoothed power over its estimated mean follows an F law, with two degrees of freedom for each ringing time.
    """
    from scipy.special import fdtri

    sizes, highest = model.layout.sizes, highest.copy()
    periods, ringing, rate = _resonators(mean.shape[1], sizes)
    _, first, same = np.unique(periods + 1j * ringing, return_index=True, return_inverse=True)  # the quantile is slow
    freedom = (2 + 4 / (ringing * rate)).flat[first], (2 * rows / ringing).flat[first]
    chance = fdtri(*freedom, 1 - _CHANCE)[same].reshape(mean.shape)
    sharpness = np.diagonal(model.precisions[:, 0], axis1=1, axis2=2)
    highest[:, LOUD] += _LEAST_NOISE * sharpness
    highest[:, QUIET] *= _QUIET_MARGIN * (1 + (_LEAST_NOISE * sharpness) ** 2)
    signal = np.arange(WIDTH) % sizes[:, None]
    drifts = np.take_along_axis(model.traits[:, TRAIT.drifts], signal, axis=1)[:, None] > 0
    highest *= np.where(drifts & (periods > _DRIFT_PERIOD), _DRIFT_MARGIN, 1.0)
    heard = np.take_along_axis(moving, signal, axis=1)[:, None].repeat(mean.shape[1], axis=1)
    heard[:, :FIRST_RESONATOR] = moving[:, None]
    usual = np.maximum(np.maximum(highest, mean * chance), 1e-6)
    return aligned(np.where(heard, 1 / usual, _DEAF).astype(np.float32))


@leaf
def spectrum(tuned: Singles, references: Singles, bands: Singles, size: int, ceiling: float, work: Singles) -> float:
    """The log of the largest ratio of power to reference. An error that is NaN is not heard.

    A resonator's power is kept in units of its reference.
    """
    errors, own, ratios, noise = work[WORK.error], work[WORK.own_error], work[WORK.ratios], bands[LOUD]
    top, least, zero = np.float32(np.exp(min(ceiling, 30.0))), np.float32(1e-6), np.float32(0.0)
    rate, quiet, loud_reference, quiet_reference = (
        tuned[LOUD, 2, 0],
        bands[QUIET, POWER],
        references[LOUD],
        references[QUIET],
    )
    for j in range(WIDTH):
        own[j], noise[_LAST_OWN, j] = (
            clipped(np.float32(0.5**0.5) * (own[j] - noise[_LAST_OWN, j]), _LARGEST_ERROR),
            own[j],
        )
    for j in range(WIDTH):
        noise[POWER, j] += zero if np.isnan(own[j]) else rate * (own[j] * own[j] - noise[POWER, j])
        quiet[j] = np.float32(1.0) / (noise[POWER, j] + least)
    for j in range(WIDTH):
        ratios[j] = _larger(noise[POWER, j] * loud_reference[j], quiet[j] * quiet_reference[j])
        ratios[j] = zero if np.isnan(own[j]) else ratios[j]
    for j in range(WIDTH):
        noise[POWER, j] = _larger(clipped(noise[POWER, j], top / loud_reference[j]), quiet_reference[j] / top)
    for j in range(WIDTH):
        errors[j] = zero if np.isnan(errors[j]) else clipped(errors[j] - noise[_MEAN, j], _LARGEST_ERROR)
        noise[_MEAN, j] += _MEAN_RATE * errors[j]
    for j in range(size, size * _copies(size)):
        errors[j] = errors[j - size]
    for b in range(FIRST_RESONATOR, len(tuned)):
        cosine, sine, rates, band, reference = tuned[b, 0], tuned[b, 1], tuned[b, 2], bands[b], references[b]
        for j in range(WIDTH):
            # The tiny input keeps a silent resonator out of the slow, subnormal numbers.
            real = cosine[j] * band[REAL, j] - sine[j] * band[IMAGINARY, j] + errors[j] + least
            imaginary = sine[j] * band[REAL, j] + cosine[j] * band[IMAGINARY, j]
            loudness = _smaller((real * real + imaginary * imaginary) * reference[j], _LOUDEST * top)
            ratio = band[POWER, j] + rates[j] * (loudness - band[POWER, j])
            band[REAL, j], band[IMAGINARY, j], band[POWER, j] = real, imaginary, _smaller(ratio, top)
            ratios[j] = _larger(ratios[j], ratio)
    for j in range(size * _copies(size) - 1, size - 1, -1):
        ratios[j - size] = _larger(ratios[j - size], ratios[j])
    return float(np.log(largest(ratios) + least))


@leaf
def _larger(one: np.float32, other: np.float32) -> np.float32:
    return one if one > other else other


@leaf
def _smaller(one: np.float32, other: np.float32) -> np.float32:
    return one if one < other else other
