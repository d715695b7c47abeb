"""Gather rows in alarm into events: one incident is one event."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Records
from faultbound.calibration.delays import Delays, tick
from faultbound.numerics.jit import kernel, leaf
from faultbound.scoring.method import Scores

MOST_ALSO = 3
# A further cause is named when it has this share of the first one's blame.
_ALSO_SHARE = 0.25

# `first` and `last` count rows from the start of the log. `blame` and `also` index the causes; -1 is none.
EVENT = np.dtype(
    [
        *[(name, "i8") for name in ("first", "last", "blame", "fault", "seen_by")],
        ("also", "i8", (MOST_ALSO,)),
        *[(name, "f8") for name in ("start", "end", "peak", "expected", "actual")],
        ("frozen", "?"),
    ],
    align=True,
)
_TIMER = np.dtype(
    [
        *[(name, "i8") for name in ("on", "off", "streak", "row", "first", "last", "alarms", "frozen")],
        *[(name, "f8") for name in ("start", "end", "peak")],
        ("open", "?"),
    ],
    align=True,
)
# Entry k holds the tallies of cause k, of fault k and of view k. A cause's values are kept from the row in
# which it strayed most tellingly: by its distance, its share of the blame and the score.
_TALLY = np.dtype([(name, "f8") for name in ("blame", "peak", "expected", "actual", "fault", "seen_by")])


class EventState(NamedTuple):
    timer: Records  # (1,)
    tallies: Records


def no_event(delays: Delays, tallies: int) -> EventState:
    timer = np.zeros(1, _TIMER)
    timer["on"], timer["off"] = delays.on, delays.off
    return EventState(timer, np.zeros(tallies, _TALLY))


@leaf
def pass_row(state: EventState, alarm: bool, time: float, restart: bool, closed: Records, count: int) -> int:
    """Move the timer on by a row. An event that closes goes into `closed[count]`; returns the new count."""
    timer = state.timer[0]
    was_open = timer.open
    if restart:
        timer.open, timer.streak = False, 0
    begins = alarm and not timer.open and timer.streak == 0
    timer.open, timer.streak = tick(timer.open, timer.streak, alarm, timer.on, timer.off)
    if was_open and (restart or not timer.open):
        summarise(state, closed, count)
        count += 1
    if begins:
        timer.first, timer.start, timer.peak, timer.alarms, timer.frozen = timer.row, time, -np.inf, 0, 0
        for k in range(len(state.tallies)):
            tally = state.tallies[k]
            tally.blame, tally.peak, tally.fault, tally.seen_by = 0.0, -1.0, 0.0, 0.0
    if alarm:
        timer.last, timer.end = timer.row, time
    timer.row += 1
    return count


@leaf
def pass_repeat(state: EventState) -> None:
    """A repeated row is counted, but no time passes."""
    state.timer[0].row += 1


@leaf
def add_alarm(state: EventState, score: float, frozen: int, steps: Floats, scores: Scores, step: int) -> None:
    """Count a step in alarm towards its event. Each has one vote, split by the method's weights."""
    timer, tallies, mark = state.timer[0], state.tallies, scores.marks[step]
    timer.alarms += 1
    timer.frozen += frozen >= 0
    timer.peak = max(timer.peak, score)
    if mark.fault >= 0:
        tallies[mark.fault].fault += 1
    if mark.seen_by >= 0 and frozen < 0:
        tallies[mark.seen_by].seen_by += 1
    signals, causes = steps.shape[1], scores.weights.shape[1]
    total = 0.0
    for c in range(causes):
        total += scores.weights[step, c] if scores.weights[step, c] > 0 else 0.0
    for c in range(causes):
        share = (c == frozen) * 1.0 if frozen >= 0 else scores.weights[step, c] / total
        if share > 0:
            tally = tallies[c]
            tally.blame += share
            expected = scores.expected[step, c] if mark.score == score else np.nan  # only sure in the method's alarms
            actual = steps[step, c] if c < signals else scores.extras[step, c - causes]
            telling = 0.0 if np.isnan(actual - expected) else share * abs(score * (actual - expected))
            if telling > tally.peak:
                tally.peak, tally.expected, tally.actual = telling, expected, actual


@kernel
def summarise(state: EventState, events: Records, index: int) -> None:
    """Write the event so far into `events[index]`."""
    timer, tallies, event = state.timer[0], state.tallies, events[index]
    event.first, event.last, event.start, event.end = timer.first, timer.last, timer.start, timer.end
    event.peak, event.frozen = timer.peak, 2 * timer.frozen >= timer.alarms
    event.blame = event.fault = event.seen_by = -1
    event.expected = event.actual = np.nan
    for k in range(len(tallies)):
        if tallies[k].fault > (tallies[event.fault].fault if event.fault >= 0 else 0):
            event.fault = k
        if tallies[k].seen_by > (tallies[event.seen_by].seen_by if event.seen_by >= 0 else 0):
            event.seen_by = k
        if tallies[k].blame > (tallies[event.blame].blame if event.blame >= 0 else 0):
            event.blame, event.expected, event.actual = k, tallies[k].expected, tallies[k].actual
    for place in range(MOST_ALSO):
        event.also[place], most = -1, _ALSO_SHARE * tallies[event.blame].blame
        for k in range(len(tallies)):
            named = k == event.blame
            for earlier in range(place):
                named |= k == event.also[earlier]
            if not named and tallies[k].blame > most:
                event.also[place], most = k, tallies[k].blame
