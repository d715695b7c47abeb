"""Resample live rows as the model's history was resampled."""

import math

import numpy as np
import polars as pl

from faultbound.live.messages import Row
from faultbound.live.tally import Tally
from faultbound.logs.reading.aligning import Aligner
from faultbound.logs.steps import NO_CLOCK

# A step back of about an hour is no straggler, and no value is held over this many periods. Both start anew.
_MOST_SECONDS_BACK = 3000.0
_MOST_PERIODS_AHEAD = 1000


class Resampler:
    """A resampled row is ready once a later row has come."""

    def __init__(self, period: float, tally: Tally) -> None:
        self._period, self._tally = period, tally
        self._aligner = Aligner(period, "The live feed")
        self._latest: Row | None = None

    def resampled(self, rows: list[Row]) -> list[Row]:
        ready: list[Row] = []
        stretch: list[Row] = []
        for row in rows:
            step = row.seconds - self._latest.seconds if self._latest else 0.0
            if row.seconds == NO_CLOCK:
                self._tally.skip("malformed", "It has no time, which the model needs for resampling.")
            elif -_MOST_SECONDS_BACK < step < 0:
                self._tally.skip("late", f"The row at {row.stamp} is older than the one before it.")
            elif self._latest and step == 0 and np.array_equal(row.cells, self._latest.cells, equal_nan=True):
                self._tally.skip("repeated", f"The row at {row.stamp} came twice.")
            else:
                if not 0 <= step <= _MOST_PERIODS_AHEAD * self._period:
                    ready += self._aligned(stretch)
                    stretch, self._aligner = [], Aligner(self._period, "The live feed")
                stretch.append(row)
                self._latest = row
        return ready + self._aligned(stretch)

    def _aligned(self, rows: list[Row]) -> list[Row]:
        if not rows:
            return []
        times = [row.seconds for row in rows]
        tags = {
            str(column): pl.DataFrame({"time": times, "value": values}).drop_nans()
            for column, values in enumerate(np.array([row.cells for row in rows]).T)
        }
        grid = self._aligner.aligned(tags, "time", is_last=False).fill_null(math.nan)
        return [Row(cells, seconds, rows[-1].stamp) for seconds, *cells in grid.iter_rows()]
