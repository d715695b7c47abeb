"""Any number of rows in a bounded number of bins. Each keeps its extremes, so a one-row spike still shows."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.numerics.jit import kernel

# Widths are powers of two from this one, so the bins are the same however the rows were cut into pieces.
_NARROWEST = 2.0**-20
# Values are cut to this, so that sums and axes stay finite.
_LARGEST = 1e100
_ROWS_AT_ONCE = 2**15


class Bins(NamedTuple):
    """The `first` and `last` place in each bin, and (bins, columns) figures of the values that are not NaN."""

    first: Floats
    last: Floats
    low: Floats
    high: Floats
    total: Floats
    known: Floats

    @property
    def middle(self) -> Floats:
        return self.first / 2 + self.last / 2

    @property
    def mean(self) -> Floats:
        return np.asarray(self.total / np.where(self.known > 0, self.known, np.nan))

    def where(self, kept: Flags) -> "Bins":
        return Bins(*(part[kept] for part in self))

    def columns(self, chosen: list[int]) -> "Bins":
        return Bins(self.first, self.last, *(part.take(chosen, axis=1) for part in self[2:]))

    def merged(self, width: float) -> "Bins":
        """One bin for each stretch of this width that has rows."""
        keys, slots = np.unique(np.floor(self.first / width), return_inverse=True)
        merged = _empty_bins(len(keys), self.low.shape[1])
        _add_bins(merged, slots, self)
        return merged

    def at_most(self, count: int) -> "Bins":
        return self.merged(_width_for(self.first, count, _NARROWEST))


class Binner:
    """Call `add` for each piece of a log, then `bins`."""

    def __init__(self, columns: int, most: int) -> None:
        self._bins = _empty_bins(0, columns)
        self._most, self._width = most, _NARROWEST
        self._waiting: list[tuple[Floats, Floats]] = []
        self._rows_waiting = 0

    def add(self, places: Floats, values: Floats) -> None:
        """Finite places, and (rows, columns) values that the caller will not change."""
        for start in range(0, len(places), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            self._waiting.append((places[rows], values[rows]))
            self._rows_waiting += len(places[rows])
            if self._rows_waiting >= self._most:
                self.bins()

    def bins(self) -> Bins:
        if self._waiting:
            places, values = (np.concatenate(parts) for parts in zip(*self._waiting, strict=True))
            self._waiting, self._rows_waiting = [], 0
            every = np.r_[self._bins.first, places]
            self._width = _width_for(every, self._most, self._width)
            keys, slots = np.unique(np.floor(every / self._width), return_inverse=True)
            old, self._bins = self._bins, _empty_bins(len(keys), values.shape[1])
            _add_bins(self._bins, slots, old)
            _add_rows(self._bins, slots[len(old.first) :], places, np.ascontiguousarray(values))
        return self._bins


def _width_for(places: Floats, most: int, width: float) -> float:
    places = np.sort(places)
    while np.count_nonzero(np.diff(np.floor(places / width))) >= most:
        width *= 2
    return width


def _empty_bins(count: int, columns: int) -> Bins:
    extremes, sums = np.full((2, count, columns), np.nan), np.zeros((2, count, columns))
    return Bins(np.full(count, np.inf), np.full(count, -np.inf), *extremes, *sums)


@kernel
def _add_rows(bins: Bins, slots: Ints, places: Floats, values: Floats) -> None:
    for i in range(len(places)):
        k = slots[i]
        bins.first[k], bins.last[k] = min(bins.first[k], places[i]), max(bins.last[k], places[i])
        for j in range(values.shape[1]):
            if not np.isnan(values[i, j]):
                value = min(max(values[i, j], -_LARGEST), _LARGEST)
                bins.low[k, j], bins.high[k, j] = np.fmin(bins.low[k, j], value), np.fmax(bins.high[k, j], value)
                bins.total[k, j] += value
                bins.known[k, j] += 1


@kernel
def _add_bins(bins: Bins, slots: Ints, more: Bins) -> None:
    for i in range(len(more.first)):
        k = slots[i]
        bins.first[k], bins.last[k] = min(bins.first[k], more.first[i]), max(bins.last[k], more.last[i])
        for j in range(more.low.shape[1]):
            bins.low[k, j] = np.fmin(bins.low[k, j], more.low[i, j])
            bins.high[k, j] = np.fmax(bins.high[k, j], more.high[i, j])
            bins.total[k, j] += more.total[i, j]
            bins.known[k, j] += more.known[i, j]
