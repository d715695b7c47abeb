"""The spectrum channel, for changed noise and new oscillations: the power of each signal's errors, band by band.

A predictor follows a slow oscillation, so each row's error stays small. But the errors then repeat, and a
resonator r ← ρe^{iω} r + e at that frequency grows. Its smoothed power is compared with the most that the
history showed. The first two bands are the noise that the other signals cannot explain, and its inverse.
"""

import numpy as np

from faultbound.base.arrays import Floats, Ints, Singles, aligned
from faultbound.methods.retired.dynamic_model import AGE, ROW, WIDTH, Dynamics, Memory
from faultbound.methods.retired.dynamic_rows import WORK, clipped, largest
from faultbound.numerics.jit import leaf

LOUD, QUIET, FIRST_RESONATOR = range(3)
REAL, IMAGINARY, POWER = range(3)
# Periods run from the shortest, in rows, by half octaves. A history must hold so many of the longest.
_SHORTEST_PERIOD = 4.0
# Resonators from this band on, with periods of 11 rows and more, step once for so many rows, on their summed errors.
_FIRST_SLOW, _STRIDE = FIRST_RESONATOR + 3, 4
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
# Keeps silent bands out of division by zero, and out of the slow, subnormal numbers.
_TINY, _ZERO = np.float32(1e-6), np.float32(0.0)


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
    rows = np.where(np.arange(bands) < _FIRST_SLOW, 1, _STRIDE)[:, None]
    poles, rates = np.exp(rows * (2j * np.pi / periods - 1 / ringing)), rows * rates
    return aligned(np.stack([poles.real, poles.imag, rates], axis=2).astype(np.float32))


@leaf
def spectrum(model: Dynamics, memory: Memory, g: int, tuned: Singles, ceiling: float, work: Singles) -> float:
    """The log of the largest ratio of power to reference. An error that is NaN is not heard."""
    size, bands, references, rows = model.layout.sizes[g], memory.bands[g], model.references[g], memory.rows[g]
    errors, ratios, top = work[WORK.error], work[WORK.ratios], np.float32(np.exp(min(ceiling, 30.0)))
    _hear_noise(bands, references, tuned[LOUD, 2, 0], top, work[WORK.own_error], rows[ROW.last_own], ratios)
    mean, summed, slow = rows[ROW.mean_error], rows[ROW.summed_error], rows[ROW.slow_ratios]
    for j in range(WIDTH):
        errors[j] = _ZERO if np.isnan(errors[j]) else clipped(errors[j] - mean[j], _LARGEST_ERROR)
        mean[j] += _MEAN_RATE * errors[j]
    for j in range(size, size * _copies(size)):
        errors[j] = errors[j - size]
    for j in range(WIDTH):
        summed[j] += errors[j]
    if (int(memory.totals[g, AGE]) + 1) % _STRIDE == 0:
        for j in range(WIDTH):
            slow[j] = 0.0
        for b in range(_FIRST_SLOW, len(tuned)):
            _ring(bands[b], tuned[b], references[b], top, summed, slow)
        for j in range(WIDTH):
            summed[j] = 0.0
    for b in range(FIRST_RESONATOR, min(_FIRST_SLOW, len(tuned))):
        _ring(bands[b], tuned[b], references[b], top, errors, ratios)
    for j in range(WIDTH):
        ratios[j] = _larger(ratios[j], slow[j])
    for j in range(size * _copies(size) - 1, size - 1, -1):
        ratios[j - size] = _larger(ratios[j - size], ratios[j])
    return float(np.log(largest(ratios) + _TINY))


@leaf
def _hear_noise(
    bands: Singles, references: Singles, rate: float, top: np.float32, own: Singles, last: Singles, ratios: Singles
) -> None:
    """Noise is measured on differences, so that an offset is not heard."""
    loud, quiet = bands[LOUD, POWER], bands[QUIET, POWER]
    for j in range(WIDTH):
        step, last[j] = clipped(np.float32(0.5**0.5) * (own[j] - last[j]), _LARGEST_ERROR), own[j]
        own[j] = step
    for j in range(WIDTH):
        loud[j] += _ZERO if np.isnan(own[j]) else rate * (own[j] * own[j] - loud[j])
        quiet[j] = np.float32(1.0) / (loud[j] + _TINY)
    for j in range(WIDTH):
        ratio = _larger(loud[j] * references[LOUD, j], quiet[j] * references[QUIET, j])
        ratios[j] = _ZERO if np.isnan(own[j]) else ratio
    if largest(ratios) > top:
        for j in range(WIDTH):
            loud[j] = _larger(_smaller(loud[j], top / references[LOUD, j]), references[QUIET, j] / top)


@leaf
def _ring(band: Singles, tuned: Singles, reference: Singles, top: np.float32, errors: Singles, ratios: Singles) -> None:
    """One step of a band's resonators. Their power is kept in units of the reference."""
    for j in range(WIDTH):
        real = tuned[0, j] * band[REAL, j] - tuned[1, j] * band[IMAGINARY, j] + errors[j] + _TINY
        imaginary = tuned[1, j] * band[REAL, j] + tuned[0, j] * band[IMAGINARY, j]
        loudness = _smaller((real * real + imaginary * imaginary) * reference[j], _LOUDEST * top)
        ratio = band[POWER, j] + tuned[2, j] * (loudness - band[POWER, j])
        band[REAL, j], band[IMAGINARY, j], band[POWER, j] = real, imaginary, _smaller(ratio, top)
        ratios[j] = _larger(ratios[j], ratio)


@leaf
def _larger(one: np.float32, other: np.float32) -> np.float32:
    return one if one > other else other


@leaf
def _smaller(one: np.float32, other: np.float32) -> np.float32:
    return one if one < other else other
