"""The spectrum channel, for changed noise and new oscillations: the power of each signal's errors, band by band.

A predictor follows a slow oscillation, so each row's error stays small. But the errors then repeat, and a
resonator r ← ρe^{iω} r + e at that frequency grows. Its smoothed power is compared with the most that the
history showed. The first two bands are the noise that the other signals cannot explain, and its inverse.
"""

import numpy as np

from faultbound.base.arrays import Flags, Floats, Singles
from faultbound.base.compiling import leaf
from faultbound.methods.dynamic.parameters import WIDTH
from faultbound.methods.dynamic.vectors import WORK, clipped, largest

LOUD, QUIET, FIRST_RESONATOR = range(3)
REAL, IMAGINARY, POWER = range(3)
# The noise bands have no resonator, and use its place for the last own error and the mean error.
_LAST_OWN, _MEAN = REAL, IMAGINARY
# Periods run from the shortest, in rows, by half octaves. A history must hold so many of the longest.
_SHORTEST_PERIOD = 4.0
_MOST_RESONATORS = 12
_PERIODS_IN_HISTORY = 12
# A resonator rings for about one period. Its power is averaged over this many, within these numbers of rows.
_PERIODS_AVERAGED = 6.0
_ROWS_AVERAGED = 50.0, 600.0
# Single large errors are for the surprise channel, and offsets for the shift channel. So errors are cut to this
# many deviations, and lose their mean at this rate.
_LARGEST_ERROR = np.float32(4.0)
_MEAN_RATE = np.float32(0.02)
# One blow rings loudly but not for long. With loudness cut to this many ceilings, only a lasting tone alarms.
_LOUDEST = np.float32(1.5)
# The bands are many and slow, so a back-test cannot vouch for them. Chance is allowed this many deviations.
_CHANCE = 4.5
# Margins on the references: for a signal that falls quiet, and for a drifting signal's long periods.
_QUIET_MARGIN = 3.0
_DRIFT_MARGIN, _DRIFT_PERIOD = 4.0, 12.0
# Noise under this share of a signal's variance follows its relations' curvature more than its sensor.
_LEAST_NOISE = 3e-4


def band_count(rows: int) -> int:
    octaves = np.log2(rows / _PERIODS_IN_HISTORY / _SHORTEST_PERIOD)
    return FIRST_RESONATOR + int(np.clip(1 + 2 * octaves, 0, _MOST_RESONATORS))


def _periods(bands: int) -> Floats:
    return _SHORTEST_PERIOD * 2 ** ((np.arange(bands) - FIRST_RESONATOR) / 2)


def tuning(bands: int) -> Singles:
    """(bands, 3) each band's ρ cos ω, ρ sin ω, and the rate at which its power is averaged."""
    poles = np.exp((2j * np.pi - 1) / _periods(bands))
    averaged = np.clip(_PERIODS_AVERAGED * _periods(bands), *_ROWS_AVERAGED)
    return np.column_stack([poles.real, poles.imag, 1 / averaged]).astype(np.float32)


def usual_power(mean: Singles, highest: Singles, rows: int, sharpness: Singles, drifts: Flags) -> Floats:
    """(groups, bands, WIDTH) the highest power seen in so many rows, or what chance would reach in time.

    That is some deviations of a gamma law above the mean, by Wilson and Hilferty's cube root. `sharpness` is the
    precision of each signal's error.
    """
    bands = mean.shape[1]
    ringing = np.where(np.arange(bands) < FIRST_RESONATOR, 2.0, _periods(bands))
    rate, highest = tuning(bands)[:, 2], highest.copy()
    chance = (1 + _CHANCE / 3 * np.sqrt(ringing * rate / (2 + ringing * rate) + ringing / rows)) ** 3
    highest[:, LOUD] += _LEAST_NOISE * sharpness
    highest[:, QUIET] *= _QUIET_MARGIN * (1 + (_LEAST_NOISE * sharpness) ** 2)
    highest[:, _periods(bands) > _DRIFT_PERIOD] *= np.where(drifts, _DRIFT_MARGIN, 1.0)[:, None]
    return np.asarray(np.maximum(np.maximum(highest, mean * chance[:, None]), 1e-6))


@leaf
def spectrum(tuned: Singles, references: Singles, bands: Singles, ceiling: float, work: Singles) -> float:
    """The log of the largest ratio of power to reference. An error that is NaN is not heard.

    A resonator's power is kept in units of its reference.
    """
    errors, own, ratios, noise = work[WORK.error], work[WORK.own_error], work[WORK.ratios], bands[LOUD]
    top, least, zero = np.float32(np.exp(min(ceiling, 30.0))), np.float32(1e-6), np.float32(0.0)
    rate, quiet, loud_reference, quiet_reference = (
        tuned[LOUD, 2],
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
    for b in range(FIRST_RESONATOR, len(tuned)):
        cosine, sine, rate, band, reference = tuned[b, 0], tuned[b, 1], tuned[b, 2], bands[b], references[b]
        for j in range(WIDTH):
            # The tiny input keeps a silent resonator out of the slow, subnormal numbers.
            real = cosine * band[REAL, j] - sine * band[IMAGINARY, j] + errors[j] + least
            imaginary = sine * band[REAL, j] + cosine * band[IMAGINARY, j]
            loudness = _smaller((real * real + imaginary * imaginary) * reference[j], _LOUDEST * top)
            ratio = band[POWER, j] + rate * (loudness - band[POWER, j])
            band[REAL, j], band[IMAGINARY, j], band[POWER, j] = real, imaginary, _smaller(ratio, top)
            ratios[j] = _larger(ratios[j], ratio)
    return float(np.log(largest(ratios) + least))


@leaf
def _larger(one: np.float32, other: np.float32) -> np.float32:
    return one if one > other else other


@leaf
def _smaller(one: np.float32, other: np.float32) -> np.float32:
    return one if one < other else other
