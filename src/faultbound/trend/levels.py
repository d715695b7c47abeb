"""A bounded sample of a log's scores, reduced to the medians of a few blocks."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Records

# The trend's shortest block is a thousandth of the log, so it keeps at least 16 scores.
MOST_SCORES = 2**15
# Row i draws the lot frac(i φ). Those below any share are evenly spread, yet keep step with no cycle.
_GOLDEN = np.uint32(2654435769)


class ScoreSample:
    """The judged rows whose lot is at most `highest_lot`, which halves whenever there are too many."""

    def __init__(self, columns: int) -> None:
        self.rows = 0
        self.highest_lot = 2**32 - 1
        self._entry = np.dtype([("time", "f8"), ("scores", "f8", (columns,)), ("lot", "u4")])
        self._parts = [np.empty(0, self._entry)]
        self._held = 0

    @property
    def entries(self) -> Records:
        """Each one's `time` and `scores`, from earliest to latest."""
        entries = np.concatenate(self._parts)
        return entries[np.argsort(entries["time"], kind="stable")]

    @property
    def judged(self) -> float:
        """How many judged rows the sample stands for."""
        return self._held * 2**32 / (self.highest_lot + 1)

    def add(self, times: Floats, scores: Floats) -> None:
        """The next rows, with (rows, columns) scores. A time of −∞ stands for the row's number, and NaN in the
        first column for no verdict."""
        lots = (np.arange(len(scores), dtype=np.uint32) + np.uint32(self.rows % 2**32)) * _GOLDEN
        drawn = np.flatnonzero(lots <= self.highest_lot)
        drawn = drawn[~np.isnan(scores[drawn, 0] + times[drawn])]
        part = np.empty(len(drawn), self._entry)
        part["time"] = np.where(np.isinf(times[drawn]), self.rows + drawn, times[drawn])
        part["scores"], part["lot"] = scores[drawn], lots[drawn]
        self.rows += len(scores)
        self._parts.append(part)
        self._held += len(part)
        self._keep_bounded()

    def merge(self, other: "ScoreSample") -> None:
        """Take in the sample of another log on the same clock."""
        self.rows += other.rows
        self._parts += other._parts
        self._thin(min(self.highest_lot, other.highest_lot))
        self._keep_bounded()

    def _keep_bounded(self) -> None:
        while self._held > MOST_SCORES:
            self._thin(self.highest_lot // 2)

    def _thin(self, highest_lot: int) -> None:
        entries = np.concatenate(self._parts)
        self._parts = [entries[entries["lot"] <= highest_lot]]
        self.highest_lot, self._held = highest_lot, len(self._parts[0])


FEWEST_SCORES = 100
_MOST_BLOCKS = 48
_SHORTEST_BLOCK = 5
# The latest block holds about this many scores, or this share of a long log. Earlier blocks are ever longer.
_LATEST_BLOCK = 20
_LATEST_SHARE = 0.001
# The upper half of the scores counts as at most this many times as wide as the lower. Ties can make it endless.
_MOST_SKEW = 3.0
# A jump is a move by this share of the way to the limit, and by this many times the usual move.
_JUMP_SHARE = 0.4
_JUMP_MOVES = 8.0
# The peaks are this quantile of the scatter, and at most this share of the limit above the median.
_PEAK, _MOST_SCATTER = 0.995, 0.3


class Levels(NamedTuple):
    """Block k holds the scores from `edges[k]` to before `edges[k + 1]`."""

    edges: Ints
    times: Floats
    medians: Floats


def levels_of(times: Floats, scores: Floats) -> Levels:
    count = len(scores)
    blocks = min(_MOST_BLOCKS, count // _SHORTEST_BLOCK)
    widths = np.geomspace(1, np.geomspace(1, 1 / _LATEST_SHARE, 200), blocks)
    ages = np.cumsum(widths, axis=0) / widths.sum(axis=0) * count
    chosen = ages[:, np.argmin(abs(ages[0] - max(_LATEST_BLOCK, _LATEST_SHARE * count)))]
    edges = count - np.r_[np.rint(chosen[::-1]), 0].astype(np.int64)
    middles = [(times[start:stop].mean(), np.median(scores[start:stop])) for start, stop in pairwise(edges)]
    return Levels(edges, *np.transpose(middles))


def peaks_of(times: Floats, drifts: Floats, limit: float) -> Floats:
    """Raised by their scatter, so that the median reaches the limit when the first of them do."""
    known = ~np.isnan(drifts)
    if known.sum() < FEWEST_SCORES:
        return drifts
    held = np.minimum(drifts[known], 2 * limit)
    scatter = held - np.interp(times[known], *levels_of(times[known], held)[1:])
    return drifts + min(float(np.quantile(scatter, _PEAK)), _MOST_SCATTER * limit)


def without_spikes(medians: Floats, limit: float) -> Floats:
    """Cut the medians at the limit, and bridge the one or two blocks of a passing fault."""
    medians = np.minimum(medians, limit)
    around = _smoothed(medians)
    return np.where(medians - around > _jump(medians, limit), around, medians)


def since_repair(medians: Floats, limit: float) -> int:
    """The first block after the last sudden fall, which ended a fault or an earlier decline. 0 without one."""
    around = _smoothed(medians)
    falls = around[:-2] - around[2:]  # over two blocks, since a fall may lie within one
    repairs = np.flatnonzero(falls > _jump(medians, limit))
    return int(repairs[-1]) + 2 if len(repairs) else 0


def _smoothed(medians: Floats) -> Floats:
    """A running median, which keeps a step sharp."""
    return np.asarray(np.median(np.lib.stride_tricks.sliding_window_view(np.pad(medians, 2, "reflect"), 5), axis=1))


def _jump(medians: Floats, limit: float) -> float:
    return float(max(_JUMP_SHARE * (limit - medians.min()), _JUMP_MOVES * np.median(abs(np.diff(medians)))))


def margins(medians: Floats, scores: Floats, limit: float) -> Floats:
    """How far below the limit each median is, after the shifted logarithm that makes the earlier half of the
    scores symmetric. Skewed scores scatter more as they rise, and the logarithm evens that out."""
    low, middle, high = np.quantile(scores[: len(scores) // 2], [0.1, 0.5, 0.9])
    skew = min((high - middle) / (middle - low), _MOST_SKEW) if middle > low else _MOST_SKEW
    if skew <= 1.001 or high == middle or middle >= limit:
        return limit - medians
    bend = (skew - 1) / (high - middle)
    return np.asarray(np.log1p(bend * (limit - middle)) - np.log1p(np.maximum(bend * (medians - middle), -0.9)))
