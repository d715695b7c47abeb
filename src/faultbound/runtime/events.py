"""Gather rows into events: one incident is one event, and events may overlap.

Each event in the making has a slot with on- and off-delays. A cause belongs to one slot of each family at a time.
Causes that go wrong within the off-delay of each other share a slot, and a later one takes its own.
"""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Records
from faultbound.calibration.delays import Delays, tick
from faultbound.numerics.jit import inner, leaf

KINDS = ("process", "frozen", "drift", "lost")
PROCESS, FROZEN, DRIFT, LOST = range(len(KINDS))
# Process and frozen events are one family.
ALARMS, DRIFTS, LOSSES = range(3)
MOST_ALSO = 11
# With more events of a family open than this, a further cause joins the latest.
MOST_OPEN = 32
# A further cause is named when it has this share of the first one's blame.
_ALSO_SHARE = 0.25
# A cause stays with its event for so many off-delays after it last strayed, so that flicker opens no others.
_LOYALTY = 5

# `number` tells a stream's events apart. `first` and `last` count rows from the start of the log. `blame` and `also`
# index the causes, with -1 for none, and `others` counts those that `also` has no room for.
EVENT = np.dtype(
    [
        *[(name, "i8") for name in ("number", "kind", "first", "last", "blame", "fault", "seen_by", "others")],
        ("also", "i8", (MOST_ALSO,)),
        *[(name, "f8") for name in ("start", "end", "peak", "expected", "actual", "low", "high")],
        ("open", "?"),
    ],
    align=True,
)
# `row` counts the rows, `begun` the slots that were ever taken, and `busy` those that are.
_CLOCK = np.dtype([(name, "i8") for name in ("on", "off", "row", "begun", "busy", "closed")])
# A slot is free while its `number` is 0. `joined` is the last row in which it gained a cause.
_SLOT = np.dtype(
    [
        *[(name, "i8") for name in ("number", "streak", "first", "last", "joined", "votes", "frozen", "leader")],
        *[(name, "f8") for name in ("start", "end", "peak")],
        ("open", "?"),
    ],
    align=True,
)
# A cause's votes in the event `number`. Its values are from the row in which it strayed most tellingly.
_TALLY = np.dtype(
    [
        *[(name, "i8") for name in ("number", "slot", "strayed")],
        *[(name, "f8") for name in ("blame", "peak", "expected", "actual", "low", "high")],
    ]
)


class EventState(NamedTuple):
    clock: Records  # (1,)
    slots: Records  # (families, slots)
    tallies: Records  # (families, causes)
    names: Floats  # (slots, 2, names) the votes of an alarm for each fault, and for each view


def no_events(delays: Delays, causes: int, names: int) -> EventState:
    clock, slots = np.zeros(1, _CLOCK), min(causes + 1, MOST_OPEN)
    clock["on"], clock["off"] = delays.on, delays.off
    return EventState(clock, np.zeros((3, slots), _SLOT), np.zeros((3, causes), _TALLY), np.zeros((slots, 2, names)))


def alarms_among(events: Records) -> Records:
    return events[events["kind"] <= FROZEN]


@inner
def slot_for(state: EventState, family: int, cause: int, time: float, alone: bool) -> int:
    """The slot that this row counts for. A cause that is not wrong `alone` belongs to whatever is open."""
    clock, slots = state.clock[0], state.slots[family]
    latest = free = -1
    if cause >= 0:
        tally = state.tallies[family, cause]
        slot, loyal = slots[tally.slot], clock.row - tally.strayed <= _LOYALTY * clock.off
        if 0 < tally.number == slot.number and (loyal or _is_named(state, family, tally.slot, cause)):
            tally.strayed = clock.row if alone else tally.strayed
            return int(tally.slot)
    for s in range(len(slots)):
        free = s if free < 0 and not slots[s].number else free
        latest = s if slots[s].number > (slots[latest].number if latest >= 0 else 0) else latest
    is_young = latest >= 0 and family != DRIFTS and clock.row - slots[latest].joined <= clock.off
    if latest < 0 or (alone and not is_young and free >= 0):
        slot, latest = slots[free], free
        clock.begun, clock.busy = clock.begun + 1, clock.busy + 1
        slot.number, slot.first, slot.start, slot.peak, slot.leader = clock.begun, clock.row, time, -np.inf, -1
        slot.streak, slot.votes, slot.frozen, slot.open, slot.joined = 0, 0, 0, False, clock.row
        if family == ALARMS:
            for k in range(state.names.shape[2]):
                state.names[free, 0, k] = state.names[free, 1, k] = 0.0
    if alone:
        _enter(state, family, latest, cause)
        slots[latest].joined = state.tallies[family, cause].strayed = clock.row
    return latest


@leaf
def _is_named(state: EventState, family: int, s: int, cause: int) -> bool:
    slot, tallies = state.slots[family, s], state.tallies[family]
    return bool(
        tallies[cause].number == slot.number and tallies[cause].blame > _ALSO_SHARE * tallies[slot.leader].blame
    )


@leaf
def _enter(state: EventState, family: int, s: int, cause: int) -> None:
    tally, number = state.tallies[family, cause], state.slots[family, s].number
    if tally.number != number:
        tally.number, tally.slot, tally.strayed, tally.blame, tally.peak = number, s, -(2**60), 0.0, -1.0


@leaf
def hit(state: EventState, family: int, s: int, time: float, score: float, at_once: bool) -> None:
    """This row belongs to the slot's event."""
    slot = state.slots[family, s]
    slot.last, slot.end, slot.peak = state.clock[0].row, time, max(slot.peak, score)
    if at_once and not slot.open:
        slot.open, slot.streak = True, 0


@leaf
def vote(
    state: EventState, family: int, s: int, cause: int, share: float, weight: float, expected: float, actual: float
) -> None:
    """Blame a cause, unless it is another event's. `weight` is how telling its values in this row are."""
    slot, tallies = state.slots[family, s], state.tallies[family]
    tally = tallies[cause]
    if tally.slot != s and 0 < tally.number == state.slots[family, tally.slot].number:
        return
    _enter(state, family, s, cause)
    tally.blame += share
    if slot.leader < 0 or tally.blame > tallies[slot.leader].blame:
        slot.leader = cause
    telling = 0.0 if np.isnan(actual - expected) else share * abs(weight * (actual - expected))
    if telling > tally.peak:
        tally.peak, tally.expected, tally.actual = telling, expected, actual
        tally.low = tally.high = np.nan


@leaf
def bound(state: EventState, cause: int, actual: float, low: float, high: float) -> None:
    """Give a suspect's estimate its interval, if that estimate was kept by the last vote."""
    tally = state.tallies[ALARMS, cause]
    if tally.actual == actual:
        tally.low, tally.high = low, high


@inner
def end_row(state: EventState, judged: bool, after_gap: bool, step: Floats, closed: Records) -> None:
    """Move the delays on. They wait while the blamed signal cannot be seen, and a long gap uses up the off-delay."""
    clock = state.clock[0]
    for family in range(3):
        on, off = (1, 1) if family == LOSSES else (clock.on, clock.off)
        for s in range(state.slots.shape[1]):
            slot = state.slots[family, s]
            if not slot.number:
                continue
            if after_gap and slot.open:
                slot.streak = off - 1
            is_hit, is_unseen = slot.last == clock.row, 0 <= slot.leader < len(step) and np.isnan(step[slot.leader])
            if is_hit or family == LOSSES or (judged and not is_unseen):
                was_open = slot.open
                slot.open, slot.streak = tick(slot.open, slot.streak, is_hit, on, off)
                if not slot.open and not is_hit:
                    release(state, family, s, was_open, closed)


@inner
def release(state: EventState, family: int, s: int, was_open: bool, closed: Records) -> None:
    clock = state.clock[0]
    if was_open and clock.closed < len(closed):
        summarise(state, family, s, closed, clock.closed)
        closed[clock.closed].open = False
        clock.closed += 1
    state.slots[family, s].number, state.slots[family, s].open = 0, False
    clock.busy -= 1


@leaf
def dismiss(state: EventState, causes: Flags, every: bool, closed: Records) -> None:
    """End the alarms and drifts of these causes at once, or `every` one. An event goes on for its other causes."""
    clock = state.clock[0]
    for family in (ALARMS, DRIFTS):
        for s in range(state.slots.shape[1]):
            slot, is_theirs, has_others = state.slots[family, s], False, False
            for c in range(len(causes) if slot.number else 0):
                tally = state.tallies[family, c]
                is_theirs |= causes[c] and tally.number == slot.number
                has_others |= not causes[c] and tally.number == slot.number and tally.strayed >= clock.row - 1
            if slot.number and (every or (is_theirs and not has_others)):
                release(state, family, s, slot.open, closed)
        for c in range(len(causes)):
            if causes[c]:
                state.tallies[family, c].strayed = -(2**60)


@leaf
def summarise(state: EventState, family: int, s: int, events: Records, index: int) -> None:
    """Write a slot's event so far into `events[index]`."""
    slot, tallies, event = state.slots[family, s], state.tallies[family], events[index]
    event.number, event.first, event.last, event.start, event.end = (
        slot.number,
        slot.first,
        slot.last,
        slot.start,
        slot.end,
    )
    event.kind = family + 1 if family != ALARMS else FROZEN if 2 * slot.frozen >= slot.votes else PROCESS
    event.peak, event.open, event.blame = slot.peak if slot.peak > -np.inf else np.nan, slot.open, slot.leader
    event.expected = event.actual = event.low = event.high = np.nan
    if slot.leader >= 0:
        event.expected, event.actual = tallies[slot.leader].expected, tallies[slot.leader].actual
        event.low, event.high = tallies[slot.leader].low, tallies[slot.leader].high
    event.fault, event.seen_by = _most_voted(state, family, s, 0), _most_voted(state, family, s, 1)
    count = 0
    for place in range(MOST_ALSO):
        event.also[place] = -1
    for cause in range(len(tallies) if slot.leader >= 0 else 0):
        if cause != slot.leader and _is_named(state, family, s, cause):
            moving, count = cause, count + 1
            for place in range(MOST_ALSO):
                if moving >= 0 and (event.also[place] < 0 or tallies[moving].blame > tallies[event.also[place]].blame):
                    event.also[place], moving = moving, event.also[place]
    event.others = max(count - MOST_ALSO, 0)


@leaf
def _most_voted(state: EventState, family: int, s: int, what: int) -> int:
    best, most = -1, 0.0
    for k in range(state.names.shape[2] if family == ALARMS else 0):
        if state.names[s, what, k] > most:
            best, most = k, state.names[s, what, k]
    return best
