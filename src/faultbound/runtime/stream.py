"""The pipeline from rows to verdicts and events. Files pass through it in blocks, and live rows one by one."""

from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Records
from faultbound.base.progress import track
from faultbound.io.table import Table
from faultbound.numerics.jit import bind
from faultbound.preprocess.steps import NO_CLOCK, Stepper, StepState
from faultbound.runtime.events import EVENT, no_event, summarise
from faultbound.runtime.verdicts import DETAILS, VerdictState, judge
from faultbound.scoring.scorer import Scorer
from faultbound.storage.model import Model


class StreamState(NamedTuple):
    """All that a stream remembers, as plain arrays."""

    steps: StepState
    method: tuple[Any, ...]
    verdicts: VerdictState


class Stream:
    """Load `stepper`, call `push`, and read `verdicts`. Events gather in `closed` until they are taken."""

    def __init__(self, model: Model, capacity: int) -> None:
        self.model, card, method = model, model.card, model.method
        self.stepper = Stepper(card.job.log, capacity)
        self.scorer = Scorer(method, model.layout, card.limit, self.stepper.steps)
        self.verdicts = np.empty((capacity, DETAILS + len(method.details)))
        self.closed: list[Records] = []
        tallies = max(len(model.causes), len(method.faults), len(method.views))
        memory = VerdictState(np.full(self.verdicts.shape[1], np.nan), no_event(card.delays, tallies))
        self.state = StreamState(self.stepper.state, self.scorer.state, memory)
        self._events = np.zeros(capacity, EVENT)
        fixed = memory, self.stepper.rows, self.stepper.steps, self.scorer.scores, card.limit, self.verdicts
        self._judge = bind(judge, *fixed, self._events, counts=2)

    def push(self, count: int) -> None:
        """Judge the first `count` rows that are loaded."""
        first = 0
        while first < count:
            first = self.push_part(first, count)

    def push_part(self, first: int, count: int) -> int:
        """Judge rows up to the next restart, and return the first that is left. `scorer` holds their steps."""
        stop, steps, restart = self.stepper.advance(first, count)
        if restart:
            self.scorer.restart()
        self.scorer.score(steps)
        if closed := self._judge(first, stop):
            self.closed.append(self._events[:closed].copy())
        return int(stop)

    def run(self, table: Table) -> Floats:
        """The verdicts of a table's rows, in the table's order."""
        verdicts = np.empty((table.frame.height, self.verdicts.shape[1]))
        blocks = track(range(0, table.frame.height, len(self.verdicts)), "Detecting")
        for _, (which, count) in zip(blocks, self.stepper.load(table), strict=True):
            self.push(count)
            verdicts[which] = self.verdicts[:count]
        return verdicts

    def take_events(self) -> Records:
        """The events that have closed since the last call."""
        events, self.closed = np.concatenate([self._events[:0], *self.closed]), []
        return events

    def open_event(self) -> Records:
        """The event that is open, as it stands: an array of one, or of none."""
        state = self.state.verdicts.events
        events = np.zeros(int(self.in_event), EVENT)
        if len(events):
            summarise(state, events, 0)
        return events

    @property
    def in_event(self) -> bool:
        return bool(self.state.verdicts.events.timer["open"][0])

    @property
    def rows_taken(self) -> int:
        return int(self.state.verdicts.events.timer["row"][0])

    @property
    def latest_time(self) -> float:
        return float(self.state.steps.clock["time"][0])

    def start_afresh(self) -> None:
        """Take the next row, whatever its time, as the first after a long gap."""
        clock = self.state.steps.clock
        clock["time"], clock["restart"] = NO_CLOCK, True
