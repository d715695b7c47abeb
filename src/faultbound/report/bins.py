"""Any number of rows in a bounded number of bins. Each keeps its extremes, so a one-row spike still shows."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats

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
        return Bins(self.first, self.last, *(part[:, chosen] for part in self[2:]))

    def merged(self, width: float) -> "Bins":
        """One bin for each stretch of this width that has rows."""
        keys, bins = np.floor(self.first / width), self
        if not len(keys):
            return self
        if (np.diff(keys) < 0).any():
            order = np.argsort(keys, kind="stable")
            keys, bins = keys[order], Bins(*(part[order] for part in self))
        starts = np.flatnonzero(np.r_[True, np.diff(keys) > 0])
        joins = np.fmin, np.fmax, np.fmin, np.fmax, np.add, np.add
        return Bins(*(join.reduceat(part, starts) for join, part in zip(joins, bins, strict=True)))

    def at_most(self, count: int) -> "Bins":
        return self.merged(_width_for(self.first, count, _NARROWEST))


class Binner:
    """Call `add` for each piece of a log, then `bins`."""

    def __init__(self, columns: int, most: int) -> None:
        self._bins = Bins(np.empty(0), np.empty(0), *np.empty((4, 0, columns)))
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
            values = np.clip(values, -_LARGEST, _LARGEST)
            known = ~np.isnan(values)
            self._width = _width_for(np.r_[self._bins.first, places], self._most, self._width)
            new = Bins(places, places, values, values, np.where(known, values, 0.0), known.astype(np.float64))
            both = zip(self._bins, new.merged(self._width), strict=True)
            self._bins = Bins(*map(np.concatenate, both)).merged(self._width)
        return self._bins


def _width_for(places: Floats, most: int, width: float) -> float:
    places = np.sort(places)
    while np.count_nonzero(np.diff(np.floor(places / width))) >= most:
        width *= 2
    return width
