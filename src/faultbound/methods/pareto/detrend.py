"""The paper's preprocessing: carry the last value forward, and subtract the mean of the latest rows."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.numerics.jit import kernel, leaf
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY

# A mean of fewer rows is too near the row itself to show a change.
WARM_UP = 20
# A reading is wild this many healthy ranges beyond both that range and the trend. It is scored, but it is kept
# out of the mean, where one -9999 would blind the detector or hold it in alarm for a whole window.
_WILD_WIDTHS = 10.0


class Ranges(NamedTuple):
    low: Annotated[Floats, "signals"]
    high: Annotated[Floats, "signals"]
    margin: Annotated[Floats, "signals"]


class Memory(NamedTuple):
    ring: Floats  # (window, signals) the values in the mean, or NaN
    total: Floats  # (signals,) their sum
    filled: Floats  # (signals,) their count
    last: Floats  # (signals,) the latest reading that was not wild, or NaN
    clock: Ints  # the steps so far, and how many of them had a reading


def ranges_of(healthy: Floats, faulty: Floats) -> Ranges:
    """A signal that never moves in healthy rows takes its width from the faulty ones, or has no wild readings."""
    low, high = np.fmin.reduce(healthy), np.fmax.reduce(healthy)
    width = np.where(high > low, high - low, np.fmax.reduce(abs(faulty - low)))
    return Ranges(np.nan_to_num(low), np.nan_to_num(high), np.where(width > 0, _WILD_WIDTHS * width, np.inf))


def no_memory(window: int, signals: int) -> Memory:
    ring, last = np.full((window, signals), np.nan), np.full(signals, np.nan)
    return Memory(ring, np.zeros(signals), np.zeros(signals), last, np.zeros(2, np.int64))


@leaf
def detrend(ranges: Ranges, memory: Memory, steps: Floats, i: int, changes: Floats, trends: Floats) -> bool:
    """Fill row `i` of `trends`, and of `changes` from them (NaN before a signal's first reading). True if wild."""
    window = len(memory.ring)
    slot, any_wild, any_read = memory.clock[0] % max(window, 1), False, False
    for j in range(steps.shape[1]):
        value = steps[i, j]
        trend = memory.total[j] / memory.filled[j] if memory.filled[j] > 0 else ranges.low[j]
        if np.isnan(value):
            value = memory.last[j]
        else:
            any_read = True
            if max(min(ranges.low[j], trend) - value, value - max(ranges.high[j], trend)) > ranges.margin[j]:
                any_wild = True
            else:
                memory.last[j] = value
        if window == 0:
            trend = 0.0
        elif not np.isnan(memory.last[j]):
            leaving, memory.ring[slot, j] = memory.ring[slot, j], memory.last[j]
            if np.isnan(leaving):
                leaving = 0.0
                memory.filled[j] += 1
            memory.total[j] += memory.last[j] - leaving
            trend = memory.total[j] / memory.filled[j]
        changes[i, j], trends[i, j] = value - trend, trend
    memory.clock[0] += 1
    memory.clock[1] += any_read
    return any_wild


@leaf
def is_warm(memory: Memory) -> bool:
    return bool(memory.clock[1] >= min(len(memory.ring), WARM_UP))


@kernel
def _detrend_all(ranges: Ranges, memory: Memory, steps: Floats, changes: Floats, trends: Floats) -> None:
    for i in range(len(steps)):
        detrend(ranges, memory, steps, i, changes, trends)
        if not is_warm(memory):
            changes[i] = np.nan


def _along(steps: Floats, ranges: Ranges, window: int) -> tuple[Floats, Floats]:
    """The changes and the trends of one run."""
    changes, trends = np.empty_like(steps), np.empty_like(steps)
    _detrend_all(ranges, no_memory(min(window, max(len(steps), WARM_UP)), steps.shape[1]), steps, changes, trends)
    return changes, np.where(np.isnan(changes), np.nan, trends)


def healthy_trends(history: History, ranges: Ranges, window: int) -> Floats:
    """Those of the healthy rows, as if the faults had not been."""
    runs = (history.values[s.rows][history.labels[s.rows] == HEALTHY] for s in history.stretches)
    return np.vstack([_along(steps, ranges, window)[1] for steps in runs])


def detrended(history: History, ranges: Ranges, window: int, held_out: Flags) -> Floats:
    """Each step's change from its trend. Rows that warm up, or are not in the history, are NaN.

    A fault drags the trend after it, which makes the next window's rows look healthier than they will on a plant
    that has no faults. The promise must hold there too, so the trend of `held_out` healthy rows skips the faults.
    """
    changes = np.full(history.values.shape, np.nan)
    for stretch in history.stretches:
        rows, faulty = np.arange(stretch.start, stretch.stop), history.labels[stretch.rows] > HEALTHY
        changes[rows] = _along(history.values[rows], ranges, window)[0]
        if faulty.any():
            rest = rows[~faulty]
            changes[rest[held_out[rest]]] = _along(history.values[rest], ranges, window)[0][held_out[rest]]
    return changes
