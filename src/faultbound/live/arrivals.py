"""Give a time to values that come without one.

That is their arrival, except in a backlog: values that pour in after a silence were sent during it. They are dated
onwards from the last row, each tag at its usual pace.
"""

import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from faultbound.live.samples import Sample, restored
from faultbound.live.tally import Tally

# In periods. A tag that is sent at least this far apart has one value for each row.
_ONE_A_ROW = 0.6
# No sender is this much quicker than the model. The pace of one that is quicker is learnt over `_MEMORY`.
_CROWDED, _MEMORY = 0.01, 5.0
_SILENCE = 1.5
_LONGEST_BURST_SECONDS = 2.0


class Arrivals:
    def __init__(self, names: Sequence[str], period: float, tally: Tally) -> None:
        self._names, self._period, self._tally = names, period, tally
        self._burst = min(period / 2, _LONGEST_BURST_SECONDS)
        self._paces = [period] * len(names)
        self._seen = [-math.inf] * len(names)  # each tag's last arrival
        self._dated = [-math.inf] * len(names)  # and the time that it was given
        self._clock = -math.inf
        self._in_backlog = False
        self._doubtful: list[Sample] = []  # the first values after a silence, until it is clear whether more follow

    def dated(self, sample: Sample) -> list[Sample]:
        sample = sample._replace(seconds=time.time() - time.monotonic() + sample.arrived)
        ready = self.settled(sample.arrived) if self._doubtful else []
        is_regular = self._is_regular(sample.column)
        if is_regular and sample.seconds - self._seen[sample.column] > self._burst:
            self._in_backlog = False
        if self._in_backlog or not (
            self._doubtful or math.inf > sample.seconds - self._clock > _SILENCE * self._period
        ):
            return [*ready, self._date(sample)]
        is_again = any(other.column == sample.column for other in self._doubtful)
        self._in_backlog = is_again and (is_regular or self._is_hurried(sample))
        self._doubtful.append(sample)
        return ready + (self.settled(math.inf) if self._in_backlog else [])

    def settled(self, now: float) -> list[Sample]:
        """The doubtful values, once a backlog would have shown."""
        if not self._doubtful or now - self._doubtful[0].arrived <= self._burst:
            return []
        samples, self._doubtful = self._doubtful, []
        return list(map(self._date, samples))

    def postpone(self, now: float) -> None:
        self._doubtful = [sample._replace(arrived=now) for sample in self._doubtful]

    def memory(self) -> dict[str, Any]:
        return {"paces": self._paces, "dated": self._dated, "doubtful": [s.stored() for s in self._doubtful]}

    def recall(self, memory: dict[str, Any]) -> None:
        self._paces, self._dated, self._clock = memory["paces"], memory["dated"], max(memory["dated"])
        self._doubtful = list(map(restored, memory["doubtful"]))

    def _is_regular(self, column: int) -> bool:
        return self._paces[column] > _ONE_A_ROW * self._period

    def _is_hurried(self, sample: Sample) -> bool:
        """Whether a quick tag has sent several times more values than its pace explains."""
        count = sum(other.column == sample.column for other in self._doubtful)
        return count > 4 * (1 + (sample.arrived - self._doubtful[0].arrived) / self._paces[sample.column])

    def _date(self, sample: Sample) -> Sample:
        column, seconds = sample.column, sample.seconds
        step, is_regular = seconds - self._seen[column], self._is_regular(column)
        if self._in_backlog:
            pace = self._period if is_regular else self._paces[column]
            seconds = min(max(self._clock, self._dated[column] + pace), seconds)
        elif 0 < step < math.inf:
            step = min(step, self._period)
            self._paces[column] += (step - self._paces[column]) * step / (_MEMORY * self._period)
        if is_regular and 0 <= seconds - self._dated[column] < _CROWDED * self._period:
            reason = f"Values of {self._names[column]!r} came at once, and their times are unknown. Send their times."
            self._tally.skip("crowded", reason)
        self._seen[column], self._dated[column], self._clock = sample.seconds, seconds, seconds
        return sample._replace(seconds=seconds, stamp=datetime.fromtimestamp(seconds, UTC))
