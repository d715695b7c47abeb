"""Two banks of backward-looking features. Each family of a bank has one feature for each signal.

levels    For b, a signal's z-score or its residual on all the others: b and the smoothed b, its smoothed distance
          from a slower average, its smoothed step size, and its smoothed size against that of the other b, which
          stays the same as a fault grows. For plants that hold an operating point.
changes   In units of the healthy step: the step, the distances from four running medians, and two smoothed step
          sizes. Then the largest few of each family, whichever signals they belong to. For plants that wander.

All are on logarithmic scales, because extra trees draw their thresholds evenly over a feature's range.
"""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.numerics.imputation import Imputer, impute, imputer_for
from faultbound.numerics.jit import leaf
from faultbound.numerics.lanes import TILE
from faultbound.numerics.matrices import Matrix, Tile, matrix_of, multiply, tile_for

_LEVEL_RATE, _SPREAD_RATE = 0.3, 0.1
_STEP_RATES = (0.3, 0.05)
# Each median is of so many samples, taken at one of these strides: windows of 15 to 1,440 rows.
_SAMPLES = 15
_STRIDES = (1, 4, 16, 96)
LONGEST_MEMORY = _SAMPLES * _STRIDES[-1]
_LEADERS = 3
# Scaled values are cut to this, so that a wild reading fades from the averages soon.
_LARGEST = 1e3
# Spreads below this share of the healthy one all look alike: still.
_LEAST_SPREAD = 0.05
_LEVEL_FAMILIES, _CHANGE_FAMILIES = 10, 1 + len(_STRIDES) + len(_STEP_RATES)
_FAST, _SLOW, _SPREAD, _ROUGHNESS, _SIZE, _LAST = range(6)


class Banks(NamedTuple):
    """Which banks are used, and the healthy figures that scale them."""

    levels: bool
    changes: bool
    mean: Annotated[Floats, "signals"]
    deviation: Annotated[Floats, "signals"]
    precision: Annotated[Floats, "signals signals"]  # of the z-scores
    residual_scale: Annotated[Floats, "signals"]
    level_steps: Annotated[Floats, "2*signals"]  # the mean step of each z-score, then of each residual
    steps: Annotated[Floats, "signals"]  # the mean step in the log's units

    @property
    def families(self) -> int:
        return self.levels * _LEVEL_FAMILIES + self.changes * _CHANGE_FAMILIES

    @property
    def width(self) -> int:
        """How many features there are: the families, then the leaders."""
        return self.families * len(self.mean) + self.changes * _CHANGE_FAMILIES * _LEADERS


class BankMemory(NamedTuple):
    levels: Floats  # (6, 2 signals)
    steps: Floats  # (1 + rates, signals) the last value, and the smoothed step sizes
    samples: Floats  # (strides, signals, 2, samples) in the order of arrival, and sorted
    counts: Floats  # (signals,) how many values each signal has had


class BankSpace(NamedTuple):
    imputer: Imputer
    precision: Matrix
    tile: Tile  # z-scores, and their products with the precision
    scaled: Floats  # (2 signals,) the z-scores, then the residuals


def first_memory(banks: Banks) -> BankMemory:
    signals = len(banks.mean)
    levels, steps = np.ones((6, 2 * signals)), np.ones((1 + len(_STEP_RATES), signals))
    levels[[_FAST, _SLOW, _LAST]] = steps[0] = np.nan
    samples = np.zeros((len(_STRIDES), signals * banks.changes, 2, _SAMPLES))
    return BankMemory(levels, steps, samples, np.zeros(signals))


def space_for(banks: Banks) -> BankSpace:
    precision = matrix_of(banks.precision)
    return BankSpace(imputer_for(len(banks.mean)), precision, tile_for(precision), np.zeros(2 * len(banks.mean)))


@leaf
def describe(banks: Banks, memory: BankMemory, space: BankSpace, steps: Floats, features: Singles) -> None:
    """Fill a row of `features` for each of the `steps`."""
    first_change = banks.levels * _LEVEL_FAMILIES * steps.shape[1]
    for i in range(len(steps)):
        if banks.levels:
            if i % TILE == 0:
                _standardise(banks, space, steps[i : i + TILE])
            _scale(banks, space, i % TILE)
            _levels(banks, memory.levels, space.scaled, steps[i], features[i])
        if banks.changes:
            _changes(banks, memory, steps[i], features[i, first_change:])
            _leaders(steps.shape[1], features[i, first_change:])


@leaf
def _log2(value: float) -> float:
    """Exact at powers of two and straight between them: a float's bits, read as a whole number."""
    return float(np.float32(value).view(np.int32) / 2.0**23 - 127)


@leaf
def _compressed(value: float) -> float:
    size = _log2(1 + abs(value))
    return size if value > 0 else -size


@leaf
def _cut(value: float) -> float:
    """Keeps NaN."""
    return _LARGEST if value > _LARGEST else -_LARGEST if value < -_LARGEST else value


@leaf
def _standardise(banks: Banks, space: BankSpace, rows: Floats) -> None:
    for t in range(len(rows)):
        z = space.tile.rows[t]
        for j in range(len(z)):
            z[j] = _cut((rows[t, j] - banks.mean[j]) / banks.deviation[j])
        impute(space.imputer, banks.precision, z)
    multiply(space.precision, space.tile, len(rows))


@leaf
def _scale(banks: Banks, space: BankSpace, t: int) -> None:
    scores, residuals = space.scaled[: len(banks.mean)], space.scaled[len(banks.mean) :]
    for j in range(len(scores)):
        scores[j], residuals[j] = space.tile.rows[t, j], _cut(space.tile.products[t, j] * banks.residual_scale[j])


@leaf
def _levels(banks: Banks, memory: Floats, scaled: Floats, row: Floats, features: Singles) -> None:
    width = len(scaled)
    if np.isnan(memory[_LAST, 0]):
        for k in range(width):
            memory[_FAST, k] = memory[_SLOW, k] = memory[_LAST, k] = scaled[k]
    fast, slow, last = memory[_FAST], memory[_SLOW], memory[_LAST]
    spread, roughness, size = memory[_SPREAD], memory[_ROUGHNESS], memory[_SIZE]
    for k in range(width):
        fast[k] += _LEVEL_RATE * (scaled[k] - fast[k])
        slow[k] += _SPREAD_RATE * (scaled[k] - slow[k])
    _follow(spread, scaled, slow, banks.level_steps, row)
    _follow(roughness, scaled, last, banks.level_steps, row)
    for half in (0, len(row)):
        for j in range(len(row)):
            size[half + j] += _SPREAD_RATE * ((1.0 if np.isnan(row[j]) else abs(scaled[half + j])) - size[half + j])
    for k in range(width):
        last[k] = scaled[k]
    _compress(scaled, features)
    _compress(fast, features[width:])
    _take_logs(spread, features[2 * width :])
    _take_logs(roughness, features[3 * width :])
    sizes, usual = features[4 * width :], np.float32(0.0)
    _take_logs(size, sizes)
    for k in range(width):
        usual += sizes[k]
    for k in range(width):
        sizes[k] -= usual / width


@leaf
def _follow(averages: Floats, values: Floats, others: Floats, units: Floats, row: Floats) -> None:
    """Smooth |values − others|. What stands in for a missing value is too calm, so it counts as a healthy 1."""
    for half in (slice(0, len(row)), slice(len(row), len(values))):
        average, value, other, unit = averages[half], values[half], others[half], units[half]
        for j in range(len(row)):
            distance = _cut(abs(value[j] - other[j]) / unit[j])
            average[j] += _SPREAD_RATE * ((1.0 if np.isnan(row[j]) else distance) - average[j])


@leaf
def _compress(values: Floats, features: Singles) -> None:
    for k in range(len(values)):
        features[k] = _compressed(values[k])


@leaf
def _take_logs(spreads: Floats, features: Singles) -> None:
    for k in range(len(spreads)):
        features[k] = _log2(_LEAST_SPREAD + spreads[k])


@leaf
def _changes(banks: Banks, memory: BankMemory, row: Floats, features: Singles) -> None:
    signals = len(row)
    for j in range(signals):
        value, count = row[j], int(memory.counts[j])
        step = _cut((value - memory.steps[0, j]) / banks.steps[j])
        memory.steps[0, j] = value
        features[j] = 0.0 if np.isnan(step) else _compressed(step)
        for r in range(len(_STEP_RATES)):
            memory.steps[1 + r, j] += _STEP_RATES[r] * ((1.0 if np.isnan(step) else abs(step)) - memory.steps[1 + r, j])
            features[(1 + r) * signals + j] = _compressed(memory.steps[1 + r, j])
        for s in range(len(_STRIDES)):
            samples, taken = memory.samples[s, j], (max(count, 0) + _STRIDES[s] - 1) // _STRIDES[s]
            distance = _cut((value - samples[1, min(taken, _SAMPLES) // 2]) / banks.steps[j]) if taken else 0.0
            features[(1 + len(_STEP_RATES) + s) * signals + j] = 0.0 if np.isnan(value) else _compressed(distance)
            if count % _STRIDES[s] == 0 and not np.isnan(value):
                _add_sample(samples, taken, value)
        memory.counts[j] += not np.isnan(value)


@leaf
def _add_sample(samples: Floats, taken: int, value: float) -> None:
    """Put a value in the oldest one's place, and move it along until the sorted row is in order again."""
    last = min(max(taken, 0), _SAMPLES - 1)
    place, oldest = last, samples[0, taken % _SAMPLES]
    while taken >= _SAMPLES and place > 0 and samples[1, place] != oldest:
        place -= 1
    while place > 0 and samples[1, place - 1] > value:
        samples[1, place] = samples[1, place - 1]
        place -= 1
    while place < last and samples[1, place + 1] < value:
        samples[1, place] = samples[1, place + 1]
        place += 1
    samples[0, taken % _SAMPLES] = samples[1, place] = value


@leaf
def _leaders(signals: int, features: Singles) -> None:
    for family in range(_CHANGE_FAMILIES):
        first = second = third = np.float32(0.0)
        for j in range(signals):
            size = abs(features[family * signals + j])
            first, second, third = max(first, size), max(second, min(first, size)), max(third, min(second, size))
        place = _CHANGE_FAMILIES * signals + _LEADERS * family
        features[place], features[place + 1], features[place + 2] = first, second, third
