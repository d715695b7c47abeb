"""Each row's verdict, from its step's score and from what the row itself showed, and its part in events."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Records
from faultbound.numerics.jit import inner, leaf
from faultbound.preprocess.schema import Schema
from faultbound.preprocess.steps import LATE, NO_CLOCK, REPEATED, STOPPED, UNSURE
from faultbound.runtime.events import ALARMS, DRIFTS, LOSSES, EventState, bound, end_row, hit, release, slot_for, vote
from faultbound.scoring import method
from faultbound.scoring.method import ADRIFT, IN_ALARM, Scores

STATUSES = ("ok", "alarm", "warming-up", "degraded", "no-data", "off", "cannot-judge", "drifting")
OK, ALARM, WARMING_UP, DEGRADED, NO_DATA, OFF, CANNOT_JUDGE, DRIFTING = range(len(STATUSES))
JUDGED = OK, ALARM, DEGRADED, DRIFTING
# A verdict is a row of numbers: these, then the method's details. Blame and fault are indices, or -1.
SCORE, STATUS, BLAME, FAULT, DETAILS = range(5)

# For each signal: for how many rows it has been missing, from which row and time, and how many are usual.
_ABSENCE = np.dtype([("rows", "i8"), ("first", "i8"), ("since", "f8"), ("usual", "f8")])
# For the feed: its last time, its period, the rows that it usually goes without or stands still for, how many
# signals are missing, and whether the plant ran.
_FEED = np.dtype([*[(name, "f8") for name in ("time", "period", "gap", "still")], ("absent", "i8"), ("ran", "i8")])


class VerdictState(NamedTuple):
    latest: Floats  # the last verdict, which a repeated row gets too
    feed: Records  # (1,)
    absences: Records
    events: EventState


def first_verdicts(schema: Schema, details: int, events: EventState) -> VerdictState:
    feed = (NO_CLOCK, schema.period or np.nan, schema.lost_after, schema.still_after or np.inf, 0, 0)
    absences = np.array([(0, 0, 0.0, signal.lost_after) for signal in schema.logged], _ABSENCE)
    return VerdictState(np.full(DETAILS + details, np.nan), np.array([feed], _FEED), absences, events)


@leaf
def judge(
    state: VerdictState,
    rows: Records,
    steps: Floats,
    frozen: Flags,
    scores: Scores,
    limit: float,
    verdicts: Floats,
    closed: Records,
    first: int,
    stop: int,
) -> int:
    """Fill the verdicts of rows `first` to `stop`. Returns how many events they `closed`."""
    latest, events, clock, feed = state.latest, state.events, state.events.clock[0], state.feed[0]
    clock.closed = 0
    for i in range(first, stop):
        row = rows[i]
        if row.step == REPEATED:  # it is counted, but no time passes
            for k in range(len(latest)):
                verdicts[i, k] = latest[k]
            clock.row += 1
            continue
        for k in range(len(latest)):
            verdicts[i, k] = np.nan
        verdicts[i, STATUS] = OFF if row.step == STOPPED else NO_DATA
        verdicts[i, BLAME] = verdicts[i, FAULT] = -1
        if row.step >= 0:
            _judge_step(rows, i, frozen.shape[1], scores, limit, row.still > feed.still, verdicts)
        if row.step == LATE or np.isnan(row.time):
            continue
        status = verdicts[i, STATUS]
        was_due = feed.ran and feed.time != NO_CLOCK and not row.begins  # no rows are due between batches
        if was_due and row.time - feed.time > (feed.gap + 1.5) * feed.period:
            _count_gap(state, row.time, closed)
        if row.step >= 0 and (row.missing or feed.absent or row.still > feed.still):
            _count_absences(state, rows, i, steps[row.step])
        if row.step == UNSURE or (row.step == STOPPED and feed.ran):
            _count_unsure(events, row.time, row.step == UNSURE, closed)
        if status == ALARM or (row.step >= 0 and scores.marks[row.step].flags):
            _count_departures(events, rows, i, steps, frozen, scores, limit, verdicts)
        if clock.busy and row.step != STOPPED:
            end_row(events, int(status) in JUDGED, row.restart, steps[max(row.step, 0)], closed)
        feed.time, feed.ran, clock.row = row.time, row.step != STOPPED, clock.row + 1
        for k in range(len(latest)):
            latest[k] = verdicts[i, k]
    return int(clock.closed)


@leaf
def _judge_step(
    rows: Records, i: int, logged: int, scores: Scores, limit: float, still: bool, verdicts: Floats
) -> None:
    row = rows[i]
    mark, blame = scores.marks[row.step], -1
    if row.missing == logged or mark.status == method.NO_DATA or still:
        status = NO_DATA
    elif mark.status == method.WARMING_UP:
        status = WARMING_UP
    elif mark.status == method.CANNOT_JUDGE or np.isnan(mark.score):
        status = CANNOT_JUDGE
    else:
        verdicts[i, SCORE] = mark.score
        for k in range(DETAILS, verdicts.shape[1]):
            verdicts[i, k] = scores.extras[row.step, k - DETAILS]
        status = ALARM if mark.score > limit else DRIFTING if mark.flags & ADRIFT else DEGRADED if row.missing else OK
    if status in (ALARM, DRIFTING):
        verdicts[i, FAULT], most = mark.fault if status == ALARM else -1, 0.0
        for c in range(scores.weights.shape[1]):
            if scores.weights[row.step, c] > most:
                blame, most = c, scores.weights[row.step, c]
    if row.frozen >= 0:
        if status != ALARM:
            verdicts[i, SCORE] = limit + max(abs(limit), 1e-6) * (1 - 1 / row.overdue)
        status, blame = ALARM, row.frozen
    verdicts[i, STATUS], verdicts[i, BLAME] = status, blame


@inner
def _count_departures(
    events: EventState,
    rows: Records,
    i: int,
    steps: Floats,
    frozen: Flags,
    scores: Scores,
    limit: float,
    verdicts: Floats,
) -> None:
    """Each cause that is wrong by itself has a vote in its own event. Else the row has one, split by the weights."""
    row, score = rows[i], verdicts[i, SCORE]
    step, time, mark = row.step, row.time, scores.marks[row.step]
    signals, causes, weights = steps.shape[1], scores.weights.shape[1], scores.weights[row.step]
    is_scored = mark.status == method.JUDGED and mark.score == score
    total, most, shared = 0.0, 1e-300, -1
    for c in range(causes):
        total, most = total + max(weights[c], 0.0), max(most, weights[c])
    if is_scored and score > limit and not mark.flags & IN_ALARM and row.frozen < 0:
        shared = slot_for(events, ALARMS, int(verdicts[i, BLAME]), time, False)
        _count_alarm(events, shared, time, scores, step, score, False)
    for c in range(causes):
        flag = scores.flags[step, c] if mark.flags and mark.status == method.JUDGED else 0
        is_frozen = row.frozen >= 0 and c < frozen.shape[1] and frozen[i, c]
        if not (flag or is_frozen or weights[c] > 0):
            continue
        expected = scores.expected[step, c] if is_scored else np.nan  # only sure in the method's own alarms
        actual, low, high, weight = steps[step, min(c, signals - 1)], np.nan, np.nan, score
        if c >= signals:  # an estimate is the more telling, the narrower its interval is
            extras, suspects = scores.extras[step], causes - signals
            actual, low, high = extras[c - causes - 2 * suspects], extras[c - causes - suspects], extras[c - causes]
            weight = (actual - expected) / (high - low) if high > low else 0.0
        if is_frozen or flag == IN_ALARM:
            s = slot_for(events, ALARMS, c, time, True)
            _count_alarm(events, s, time, scores, step, score, is_frozen)
            vote(events, ALARMS, s, c, 1.0 if is_frozen else (1 + 2 * weights[c] / most) / 3, weight, expected, actual)
        elif shared >= 0 and weights[c] > 0:
            vote(events, ALARMS, shared, c, weights[c] / total, weight, expected, actual)
        if c >= signals:
            bound(events, c, actual, low, high)
        if flag == ADRIFT:
            s = slot_for(events, DRIFTS, c, time, True)
            hit(events, DRIFTS, s, time, -np.inf, False)
            vote(events, DRIFTS, s, c, 1.0, 1.0, expected, actual)


@leaf
def _count_alarm(
    events: EventState, s: int, time: float, scores: Scores, step: int, score: float, frozen: bool
) -> None:
    slot, mark = events.slots[ALARMS, s], scores.marks[step]
    hit(events, ALARMS, s, time, score, mark.urgent != 0 and not frozen)
    slot.votes, slot.frozen = slot.votes + 1, slot.frozen + frozen
    if mark.fault >= 0:
        events.names[s, 0, mark.fault] += 1
    if mark.seen_by >= 0 and not frozen:
        events.names[s, 1, mark.seen_by] += 1


@inner
def _count_absences(state: VerdictState, rows: Records, i: int, step: Floats) -> None:
    """A signal is lost once it has been missing for longer than usual, and all are once they stand still."""
    events, row, feed = state.events, rows[i], state.feed[0]
    feed.absent, still = 0, row.still > feed.still and row.frozen < 0
    for j in range(len(state.absences)):
        absence = state.absences[j]
        if not absence.rows:
            absence.first, absence.since = events.clock[0].row, row.time
        absence.rows = absence.rows + 1 if still or np.isnan(step[j]) else 0
        feed.absent += absence.rows > 0
        if still or absence.rows > absence.usual:
            s = slot_for(events, LOSSES, j, row.time, True)
            hit(events, LOSSES, s, row.time, -np.inf, True)
            vote(events, LOSSES, s, j, 1.0, 0.0, np.nan, np.nan)
            if absence.first < events.slots[LOSSES, s].first:
                events.slots[LOSSES, s].first, events.slots[LOSSES, s].start = absence.first, absence.since


@inner
def _count_unsure(events: EventState, time: float, is_unsure: bool, closed: Records) -> None:
    """The `running` condition is lost, so no row is judged. Its event has no cause, and may end in a stop."""
    if is_unsure:
        hit(events, LOSSES, slot_for(events, LOSSES, -1, time, False), time, -np.inf, True)
    for s in range(0 if is_unsure else events.slots.shape[1]):
        if events.slots[LOSSES, s].number and events.slots[LOSSES, s].leader < 0:
            release(events, LOSSES, s, True, closed)


@inner
def _count_gap(state: VerdictState, time: float, closed: Records) -> None:
    """No row came for longer than usual. It shows only now that they are back, so its event ends as it opens."""
    events, feed = state.events, state.feed[0]
    busy = 0
    for s in range(events.slots.shape[1]):
        busy += events.slots[LOSSES, s].number
    if not busy:
        s = slot_for(events, LOSSES, -1, feed.time + feed.period, False)
        for j in range(len(state.absences)):
            vote(events, LOSSES, s, j, 1.0, 0.0, np.nan, np.nan)
        events.slots[LOSSES, s].last, events.slots[LOSSES, s].end = events.clock[0].row - 1, time - feed.period
        release(events, LOSSES, s, True, closed)
