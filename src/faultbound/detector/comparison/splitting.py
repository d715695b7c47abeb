"""Hold part of the user's logs out. Rows are never shuffled: a row's neighbours would give it away."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Ints
from faultbound.base.errors import InputError
from faultbound.base.spans import spans_of
from faultbound.logs.labels import HEALTHY, Labels
from faultbound.logs.stamps import seconds_of
from faultbound.logs.table import Table
from faultbound.logs.timeline import time_order

_HELD_OUT = 0.3
# With at least this many logs, whole ones are held out.
_FEWEST_RUNS = 3
# As a last resort each log is cut into so many blocks of time, and every third is held out.
_BLOCKS = 30


class Log(NamedTuple):
    """Rows in time order, with each one's class as `Labels.codes` gives it."""

    table: Table
    classes: Ints

    def part(self, start: int, stop: int) -> "Log":
        return self.rows(slice(start, stop))

    def rows(self, which: slice | Ints) -> "Log":
        lines = None if self.table.lines is None else self.table.lines[which]
        return Log(replace(self.table, frame=self.table.frame[which], lines=lines), self.classes[which])

    def parts(self, chosen: Flags) -> list["Log"]:
        return [self.part(start, stop) for start, stop in spans_of(chosen).tolist()]


def log_of(table: Table, labels: Labels | None) -> Log:
    classes = labels.codes(table) if labels else np.full(table.frame.height, HEALTHY)
    if table.time and (order := time_order(seconds_of(table.frame[table.time]))) is not None:
        return Log(table, classes).rows(order)
    return Log(table, classes)


def split(logs: Sequence[Log]) -> tuple[list[Log], list[Log], str]:
    """The part to learn from, the part to measure on, and its description. Of the ways to cut, it takes the
    first that learns every class it holds out and holds out healthy and faulty rows, or else the first that
    leaves both kinds on each side."""
    classes = np.concatenate([log.classes for log in logs])
    kinds = np.minimum(classes, 1)

    def present(values: Ints) -> set[int]:
        return set(np.unique(values[values >= HEALTHY]).tolist())

    cuts = [(np.concatenate(masks), masks, words) for masks, words in _cuts(logs)]
    cuts = [cut for cut in cuts if present(kinds[cut[0]]) == present(kinds[~cut[0]]) == present(kinds)]
    if not cuts or not len(classes):
        raise InputError(
            "The logs cannot be cut so that both parts have every kind of row. Give longer logs, or the logs "
            "to measure on with test= (--test)."
        )
    _, masks, words = next((cut for cut in cuts if present(classes[~cut[0]]) == present(classes)), cuts[0])
    pairs = list(zip(logs, masks, strict=True))
    learning = [part for log, held_out in pairs for part in log.parts(~held_out)]
    return learning, [part for log, held_out in pairs for part in log.parts(held_out)], words


def _cuts(logs: Sequence[Log]) -> Iterator[tuple[list[Flags], str]]:
    """Masks of the held-out rows, from the most like later use to the least."""
    sizes = [len(log.classes) for log in logs]
    firsts = np.cumsum([0, *sizes])
    position = np.arange(firsts[-1])
    kept = len(logs) - max(round(_HELD_OUT * len(logs)), 1)
    if len(logs) >= _FEWEST_RUNS and firsts[kept] >= firsts[-1] / 2:
        yield np.split(position >= firsts[kept], firsts[1:-1]), f"the last {len(logs) - kept} of {len(logs)} logs"

    def tail(log: Log) -> Flags:
        start = round((1 - _HELD_OUT) * len(log.classes))
        incidents = spans_of(log.classes > HEALTHY)
        straddling = incidents[(incidents[:, 0] < start) & (start < incidents[:, 1])]
        return np.arange(len(log.classes)) >= (straddling[0, 0] if len(straddling) else start)

    yield [tail(log) for log in logs], f"about the last {_HELD_OUT:.0%} of each log"
    if len(incidents := spans_of(np.concatenate([log.classes > HEALTHY for log in logs]))) > 1:
        later = max(round(_HELD_OUT * len(incidents)), 1)
        start = (incidents[-later - 1, 1] + incidents[-later, 0]) // 2
        yield (
            np.split(position >= start, firsts[1:-1]),
            f"the time around the last {later} of {len(incidents)} incidents",
        )
    blocks = [np.arange(size) * _BLOCKS // max(size, 1) % 3 == 2 for size in sizes]
    yield blocks, "every third block of time (an incident lies on both sides, which flatters labelled methods)"
