"""Watch the power in each signal's surprises, band by band, for changed noise and new oscillations.

A predictor follows a slow oscillation, so each row's error stays small. But the errors then repeat, and a
resonator r ← ρe^{iω} r + e at that frequency grows. Its smoothed power is compared with the most that the
history showed. The first two bands are the whole power of what the other signals cannot explain, and its inverse.
"""

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.base.compiling import leaf
from faultbound.methods.dynamic.parameters import WIDTH

LOUD, QUIET, FIRST_RESONATOR = range(3)
REAL, IMAGINARY, POWER = range(3)
# Periods run from the shortest, in rows, by half octaves. A history must hold so many of the longest.
_SHORTEST_PERIOD = 4.0
_MOST_RESONATORS = 14
_PERIODS_IN_HISTORY = 12
# A resonator rings for about one period, and its power is averaged over this many, or over so many rows.
_PERIODS_AVERAGED = 2.5
_ROWS_AVERAGED = 30.0
# Single large errors are for the surprise channel. Here they are cut to this many deviations.
_LARGEST_ERROR = np.float32(4.0)


def band_count(rows: int) -> int:
    octaves = np.log2(rows / _PERIODS_IN_HISTORY / _SHORTEST_PERIOD)
    return FIRST_RESONATOR + int(np.clip(1 + 2 * octaves, 0, _MOST_RESONATORS))


def tuning(bands: int) -> Singles:
    """(bands, 3) each band's ρ cos ω, ρ sin ω, and the rate at which its power is averaged."""
    periods = _SHORTEST_PERIOD * 2 ** ((np.arange(bands) - FIRST_RESONATOR) / 2)
    poles = np.exp((2j * np.pi - 1) / periods)
    return np.column_stack(
        [poles.real, poles.imag, 1 / np.maximum(_PERIODS_AVERAGED * periods, _ROWS_AVERAGED)]
    ).astype(np.float32)


def usual_peaks(bands: int) -> Floats:
    """How far above its mean a band's power goes now and then for white noise: four deviations of a gamma law."""
    periods = _SHORTEST_PERIOD * 2 ** ((np.arange(bands) - FIRST_RESONATOR) / 2)
    shape = 1 + 2 / tuning(bands)[:, 2] / periods
    shape[:FIRST_RESONATOR] = _ROWS_AVERAGED
    return np.asarray((1 + 4 / (3 * np.sqrt(shape))) ** 3)


@leaf
def spectrum(
    tuned: Singles, references: Singles, bands: Singles, plain: Singles, own: Singles, ceiling: float, ratios: Singles
) -> float:
    """`plain` are the standardised errors, and `own` their parts that no other signal explains; NaN for none.

    Leaves each signal's largest ratio of power to reference in `ratios`, and returns the log of the largest.
    """
    top = np.float32(np.exp(min(ceiling, 60.0)))
    rate, least = tuned[LOUD, 2], np.float32(1e-6)
    for j in range(WIDTH):
        square = min(own[j] * own[j], _LARGEST_ERROR * _LARGEST_ERROR)
        change = np.float32(0.0) if np.isnan(own[j]) else rate
        square = np.float32(0.0) if np.isnan(own[j]) else square
        power = bands[LOUD, POWER, j] + change * (square - bands[LOUD, POWER, j])
        bands[QUIET, POWER, j] = quiet = np.float32(1.0) / max(power, least)
        ratios[j] = max(power * references[LOUD, j], quiet * references[QUIET, j]) if change else np.float32(0.0)
        bands[LOUD, POWER, j] = max(min(power, top / references[LOUD, j]), references[QUIET, j] / top)
        plain[j] = np.float32(0.0) if np.isnan(plain[j]) else min(max(plain[j], -_LARGEST_ERROR), _LARGEST_ERROR)
    for b in range(FIRST_RESONATOR, len(tuned)):
        cosine, sine, rate, band = tuned[b, 0], tuned[b, 1], tuned[b, 2], bands[b]
        for j in range(WIDTH):
            # The tiny input keeps a silent resonator out of the slow, subnormal numbers.
            real = cosine * band[REAL, j] - sine * band[IMAGINARY, j] + plain[j] + least
            imaginary = sine * band[REAL, j] + cosine * band[IMAGINARY, j]
            power = band[POWER, j] + rate * (real * real + imaginary * imaginary - band[POWER, j])
            ratio = power * references[b, j]
            band[REAL, j], band[IMAGINARY, j] = real, imaginary
            band[POWER, j] = power if ratio < top else power * top / ratio
            ratios[j] = ratio if ratio > ratios[j] else ratios[j]
    largest = least
    for j in range(WIDTH):
        largest = ratios[j] if ratios[j] > largest else largest
    return float(np.log(largest))
