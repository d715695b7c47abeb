"""The pipeline from rows to verdicts and events. Files pass through it in blocks, and live rows one by one."""

from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Records
from faultbound.base.progress import track
from faultbound.io.table import Table
from faultbound.numerics.jit import bind
from faultbound.preprocess.steps import NO_CLOCK, Stepper, StepState
from faultbound.runtime.events import ALARMS, EVENT, no_events, summarise
from faultbound.runtime.verdicts import DETAILS, VerdictState, first_verdicts, judge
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
        events = no_events(card.delays, len(model.causes), max(len(method.faults), len(method.views)))
        memory = first_verdicts(card.job.log, len(method.details), events)
        self.state = StreamState(self.stepper.state, self.scorer.state, memory)
        # A row closes an event or two on average at the very most, beyond those that were open.
        self._events = np.zeros(2 * capacity + events.slots.size + 1, EVENT)
        stepper = self.stepper
        fixed = memory, stepper.rows, stepper.steps, stepper.frozen, self.scorer.scores, card.limit, self.verdicts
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

    def open_events(self, pending: bool = False) -> Records:
        """The events that are open, as they stand, oldest first. With `pending`, also those in their on-delay."""
        state = self.state.verdicts.events
        slots = np.argwhere(state.slots["number"] > 0 if pending else state.slots["open"])
        events = np.zeros(len(slots), EVENT)
        for index, (family, slot) in enumerate(slots.tolist()):
            summarise(state, family, slot, events, index)
        return events[np.argsort(events["number"])]

    def all_events(self) -> Records:
        """Take those that have closed, and add those that are open, in the order of their starts."""
        events = np.concatenate([self.take_events(), self.open_events()])
        return events[np.lexsort((events["number"], events["first"]))]

    @property
    def in_event(self) -> bool:
        """Whether an event of alarms is open."""
        return bool(self.state.verdicts.events.slots["open"][ALARMS].any())

    @property
    def rows_taken(self) -> int:
        return int(self.state.verdicts.events.clock["row"][0])

    @property
    def latest_time(self) -> float:
        return float(self.state.steps.clock["time"][0])

    def start_afresh(self) -> None:
        """Take the next row, whatever its time, as the first after a long gap."""
        clock = self.state.steps.clock
        clock["time"], clock["restart"] = NO_CLOCK, True
