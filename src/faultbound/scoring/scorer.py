"""A trained method with its memory and its buffers, ready to score block after block."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.records import arrays_in
from faultbound.numerics.jit import bind
from faultbound.preprocess.history import History
from faultbound.scoring.method import JUDGED, MARK, Method, Scores

_BLOCK_STEPS = 512


def scores_for(method: Method[Any], count: int) -> Scores:
    signals, suspects = len(method.setting.signals), len(method.suspects)
    return Scores(
        np.full(count, np.array((np.nan, JUDGED, -1, -1, 0, 0), MARK)),
        np.zeros((count, signals + suspects)),
        np.full((count, signals + suspects), np.nan),
        np.full((count, len(method.details) + 3 * suspects), np.nan),
        np.zeros((count, signals + suspects), np.int8),
        np.full((count, signals + suspects), np.nan, np.float32),
    )


class Scorer:
    """Fill `steps`, call `score(count)`, and read `scores`."""

    def __init__(self, method: Method[Any], layout: Any, limit: float, steps: Floats | None = None) -> None:
        self.steps = np.empty((_BLOCK_STEPS, len(method.setting.signals))) if steps is None else steps
        self.scores = scores_for(method, len(self.steps))
        self.state, self.workspace = method.start(layout), method.workspace(layout)
        self._fresh = [
            ("lasting" in name.split("."), part, part.copy()) for name, part in arrays_in(self.state).items()
        ]
        self._lead_in = method.lead_in
        fixed = layout, self.state, self.workspace, self.steps, self.scores, float(limit)
        self.score = bind(method.score, *fixed, counts=1)

    def restart(self, wholly: bool = False) -> None:
        for lasts, array, fresh in self._fresh:
            if wholly or not lasts:
                array[...] = fresh

    def replay(self, history: History) -> Iterator[tuple[slice, Scores]]:
        """Score each stretch of a history, warmed up on the steps before it. The buffers are reused."""
        for stretch in history.stretches:
            self.restart(wholly=True)
            for first in range(max(stretch.origin, stretch.start - self._lead_in), stretch.stop, len(self.steps)):
                count = min(len(self.steps), stretch.stop - first)
                self.steps[:count] = history.values[first : first + count]
                self.score(count)
                if (skip := max(stretch.start - first, 0)) < count:
                    yield (slice(first + skip, first + count), Scores._make(part[skip:count] for part in self.scores))
