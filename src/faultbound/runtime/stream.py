"""The pipeline from rows to verdicts and events. Files pass through it in blocks, and live rows one by one."""

from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Records
from faultbound.base.errors import InputError, suggestion
from faultbound.base.progress import track
from faultbound.io.table import Table, match_names
from faultbound.numerics.jit import bind
from faultbound.preprocess.steps import NO_CLOCK, Stepper, StepState
from faultbound.runtime.events import ALARMS, DRIFTS, EVENT, FROZEN, dismiss, no_events, summarise
from faultbound.runtime.verdicts import DETAILS, VerdictState, first_verdicts, judge
from faultbound.scoring.scorer import Scorer
from faultbound.storage.model import Model

_MOST_RECORDED = 200
_ACCEPTED = np.dtype([("signal", "i8"), ("row", "i8"), ("time", "f8"), ("expected", "f8"), ("actual", "f8")])


class Acceptance(NamedTuple):
    """After so many rows, the last of them at `time` (in seconds), the signal read `actual` and not `expected`."""

    signal: str
    row: int
    time: float | None
    expected: float
    actual: float


class StreamState(NamedTuple):
    """All that a stream remembers, as plain arrays."""

    steps: StepState
    method: tuple[Any, ...]
    verdicts: VerdictState
    accepted: Records  # the latest last, and unused while `signal` is -1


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
        self.state = StreamState(
            self.stepper.state,
            self.scorer.state,
            memory,
            np.full(_MOST_RECORDED, np.array((-1, 0, 0, 0, 0), _ACCEPTED)),
        )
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

    def accept(self, name: str | None = None) -> list[str]:
        """See `Monitor.accept`. The events that end gather in `closed`."""
        model, schema, events = self.model, self.model.card.job.log, self.state.verdicts.events
        names, chosen = list(model.causes), None
        if name is not None:
            if (found := match_names([name], names)[name]) is None:
                raise InputError(f"There is no signal {name!r}. {suggestion(name, names)}")
            chosen = np.array(names) == found
        clock, standing = events.clock[0], self.open_events(pending=True)
        frozen = np.zeros(len(names), np.bool_)
        for event in standing[standing["kind"] == FROZEN]:
            frozen[[cause for cause in (event["blame"], *event["also"]) if 0 <= cause < len(names)]] = True
        frozen &= True if chosen is None else chosen
        if not clock["row"]:
            return []
        taken = model.method.accept(model.layout, self.scorer.state, chosen, model.card.limit)
        if taken is None and not frozen.any():
            raise InputError(self.refusal)
        taken = frozen if taken is None else taken | frozen
        self.stepper.thaw(frozen[: len(schema.logged)])
        tallies, accepted = events.tallies, self.state.accepted
        for j in np.flatnonzero(taken)[-len(accepted) :]:
            values = tallies[ALARMS if tallies["strayed"][ALARMS, j] >= tallies["strayed"][DRIFTS, j] else DRIFTS, j]
            accepted[:-1] = accepted[1:]
            is_standing = values["number"] in standing["number"]
            readings = (values["expected"], values["actual"]) if is_standing else (np.nan, np.nan)
            accepted[-1] = j, clock["row"], self.latest_time, *readings
        clock["closed"] = 0
        dismiss(events, taken, chosen is None, self._events)
        self.closed += [self._events[: clock["closed"]].copy()] * bool(clock["closed"])
        return [names[j] for j in np.flatnonzero(taken)]

    @property
    def refusal(self) -> str:
        return (
            f"The method {self.model.card.job.method!r} cannot take a correction. Fit again with the new rows, or with "
            "the method 'auto'."
        )

    @property
    def accepted(self) -> list[Acceptance]:
        names = list(self.model.causes)
        return [
            Acceptance(names[signal], row, None if time == NO_CLOCK else time, expected, actual)
            for signal, row, time, expected, actual in self.state.accepted.tolist()
            if signal >= 0
        ]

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

    def all_events(self, with_open: bool = True) -> Records:
        """Take those that have closed, and add those that are open, in the order of their starts."""
        events = np.concatenate([self.take_events(), *[self.open_events()] * with_open])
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
