"""A bounded sample of a log's scores, which is the same however the log is cut into pieces."""

import numpy as np

from faultbound.base.arrays import Floats, Records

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
