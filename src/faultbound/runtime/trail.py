"""The trail of rows that a live stream has taken. It tells a feed that is replayed from one whose clock was set back.

Both send rows that are older than the last. A replay sends the very rows that were judged, and a clock that was set
back sends new ones, which must not be skipped until time catches up.
"""

import math
from bisect import bisect_left, bisect_right
from operator import itemgetter

import numpy as np

from faultbound.base.arrays import Ints
from faultbound.io.timeline import SHORT_GAP, is_clock_change

# Fewer late rows than this are stragglers.
ROWS_TO_FOLLOW = 3
# The latest marks are all kept. Older ones are thinned to one in a 32nd of their age.
_WHOLE, _MOST_MARKS, _DENSITY_BITS = 256, 4096, 6

_time = itemgetter(1)


def worth_marking(number: int, count: int) -> Ints:
    """Of so many rows after the one with this number, the places of those whose marks `Trail.thin` would keep."""
    ages, numbers = np.arange(count)[::-1], number + 1 + np.arange(count)
    spacings = np.int64(1) << np.frexp(ages >> _DENSITY_BITS)[1]
    return np.flatnonzero((ages < _WHOLE) | (numbers % spacings == 0) | (numbers == 1))


class Trail:
    """Each of `marks` is a row's number, its time, and a checksum of its cells."""

    def __init__(self, period: float) -> None:
        self._period = period
        self.marks: list[tuple[int, float, int]] = [(0, -math.inf, 0)]
        self.strangers: list[float] = [0, -math.inf]  # late rows in a row that match no mark, and the last one's time

    def is_set_back(self, seconds: float, checksum: int) -> bool:
        """Note a row. True if the stream must start afresh to take it."""
        number, newest, _ = self.marks[-1]
        if seconds >= newest:
            self.marks.append((number + 1, seconds, checksum))
            self.strangers[0] = 0
            if len(self.marks) > _MOST_MARKS:
                self.thin()
            return False
        if not math.isfinite(seconds):
            return False
        first, after = bisect_left(self.marks, seconds, key=_time), bisect_right(self.marks, seconds, key=_time)
        is_change = is_clock_change(newest, seconds, self._period)  # the stream follows that by itself
        if not is_change:
            if any(mark[2] == checksum for mark in self.marks[first:after]):
                self.strangers[0] = 0
                return False
            count, before = self.strangers
            self.strangers = [count + 1 if seconds >= before else 1, seconds]
            # A replay meets a mark within the rows that lie between two. After a short step, time soon catches up.
            unmarked = self.marks[first][0] - self.marks[first - 1][0] - 1
            if self.strangers[0] < unmarked + ROWS_TO_FOLLOW or newest - seconds <= SHORT_GAP * self._period:
                return False
        self.marks[first:] = [(self.marks[first - 1][0] + 1, seconds, checksum)]
        self.strangers[0] = 0
        return not is_change

    def extend(self, places: list[int], times: list[float], checksums: list[int]) -> None:
        """Note some of the rows of a file, by their places in it."""
        number = self.marks[-1][0]
        for place, seconds, checksum in zip(places, times, checksums, strict=True):
            if seconds < self.marks[-1][1]:
                del self.marks[bisect_left(self.marks, seconds, key=_time) :]
            self.marks.append((number + 1 + place, seconds, checksum))
        self.strangers[0] = 0
        self.thin()

    def thin(self) -> None:
        last, older = self.marks[-1][0], self.marks[2:-_WHOLE]
        self.marks[2:-_WHOLE] = [m for m in older if not m[0] % (1 << ((last - m[0]) >> _DENSITY_BITS).bit_length())]
