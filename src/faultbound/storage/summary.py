"""A bounded sample of the healthy steps that a model learned from, so that it can learn more without them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints, Singles
from faultbound.base.records import GAPS
from faultbound.preprocess.history import History, Stretch
from faultbound.preprocess.labels import HEALTHY, UNLABELLED

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 20_000, 300_000, 2000
# Each lesson is dealt into so many blocks of time, so that every fold of a back-test has seen the rest of it.
_BLOCKS = 10


class Summary(NamedTuple):
    centre: Annotated[Floats, "signals"]
    deviations: Annotated[Singles, "rows signals", GAPS]  # from the centre, which keeps their digits
    restarts: Annotated[Flags, "rows"]
    lessons: Annotated[Ints, "rows"]  # 0 for the first fit, and one more for each `learn`

    @property
    def values(self) -> Floats:
        return self.centre + self.deviations

    def is_sound(self) -> bool:
        return bool((abs(self.centre) < np.finfo(np.float32).max).all()) and not np.isinf(self.deviations).any()

    def thinned(self, least: int = 0) -> "Summary":
        """Half of the room is for the first fit, and the later lessons share the rest."""
        most = max(min(_MOST_ROWS, _MOST_CELLS // len(self.centre)), _FEWEST_ROWS, min(least, 5 * _MOST_ROWS))
        lessons, counts = np.unique(self.lessons, return_counts=True)
        later = min(counts[1:].sum(), max(most // 2, most - counts[:1].sum()))
        kept: list[Ints] = []
        restarts: list[Flags] = []
        for lesson, room in zip(lessons, [most - later, *later * counts[1:] // max(counts[1:].sum(), 1)], strict=False):
            rows = np.flatnonzero(self.lessons == lesson)
            chosen, starts = _history_of(self.deviations[rows], self.restarts[rows]).sample(max(room, 200))
            kept, restarts = [*kept, rows[chosen]], [*restarts, starts]
        rows = np.concatenate([np.empty(0, np.int64), *kept])
        return Summary(
            self.centre, self.deviations[rows], np.concatenate([self.restarts[:0], *restarts]), self.lessons[rows]
        )

    def history(self) -> History:
        lessons = [np.array_split(np.flatnonzero(self.lessons == k), _BLOCKS) for k in np.unique(self.lessons)]
        rows = np.concatenate([piece for block in zip(*lessons, strict=True) for piece in block])
        return _history_of(self.values[rows], self.restarts[rows] | (np.diff(rows, prepend=-2) != 1))


def _history_of(values: Floats | Singles, restarts: Flags) -> History:
    starts = sorted({0, *np.flatnonzero(restarts).tolist(), len(values)})
    labels = np.where(np.isnan(values).all(axis=1), UNLABELLED, HEALTHY)
    stretches = tuple(Stretch(start, stop, 0, start) for start, stop in pairwise(starts))
    return History(np.asarray(values, np.float64), labels, stretches, np.full(len(values), -1), is_taught=True)


def summary_of(values: Floats, restarts: Flags, lessons: Ints) -> Summary:
    centre = np.array(
        [np.median(column[column == column][:1000]) if (column == column).any() else 0 for column in values.T],
        np.float64,
    )
    return Summary(centre, (values - centre).astype(np.float32), restarts, lessons)


def sampled(history: History, least: int, lesson: int = 0) -> Summary:
    rows, restarts = history.sample(max(_MOST_ROWS, min(least, 5 * _MOST_ROWS)))
    return summary_of(history.values[rows], restarts, np.full(len(rows), lesson)).thinned(least)


def joined(parts: Sequence[Summary]) -> Summary:
    values = np.vstack([part.values for part in parts])
    return summary_of(values, np.concatenate([p.restarts for p in parts]), np.concatenate([p.lessons for p in parts]))
