"""Each row's verdict, from its step's score and from what the row itself showed."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Records
from faultbound.numerics.jit import leaf
from faultbound.preprocess.steps import LATE, REPEATED, STOPPED
from faultbound.runtime.events import EventState, add_alarm, pass_repeat, pass_row
from faultbound.scoring import method
from faultbound.scoring.method import Scores

STATUSES = ("ok", "alarm", "warming-up", "degraded", "no-data", "off", "cannot-judge")
OK, ALARM, WARMING_UP, DEGRADED, NO_DATA, OFF, CANNOT_JUDGE = range(len(STATUSES))
# A verdict is a row of numbers: these, then the method's details. Blame and fault are indices, or -1.
SCORE, STATUS, BLAME, FAULT, DETAILS = range(5)


class VerdictState(NamedTuple):
    latest: Floats  # the last verdict, which a repeated row gets too
    events: EventState


@leaf
def judge(
    state: VerdictState,
    rows: Records,
    steps: Floats,
    scores: Scores,
    limit: float,
    verdicts: Floats,
    closed: Records,
    first: int,
    stop: int,
) -> int:
    """Fill the verdicts of rows `first` to `stop`. Returns how many events they `closed`."""
    latest, count = state.latest, 0
    for i in range(first, stop):
        row = rows[i]
        if row.step == REPEATED:
            for k in range(len(latest)):
                verdicts[i, k] = latest[k]
            pass_repeat(state.events)
            continue
        for k in range(len(latest)):
            verdicts[i, k] = np.nan
        verdicts[i, STATUS] = OFF if row.step == STOPPED else NO_DATA
        verdicts[i, BLAME] = verdicts[i, FAULT] = -1
        if row.step >= 0:
            _judge_step(rows, i, steps, scores, limit, verdicts)
        if row.step == LATE or np.isnan(row.time):
            continue
        alarm = verdicts[i, STATUS] == ALARM
        count = pass_row(state.events, alarm, row.time, row.restart, closed, count)
        if alarm:
            add_alarm(state.events, verdicts[i, SCORE], row.frozen, steps, scores, row.step)
        for k in range(len(latest)):
            latest[k] = verdicts[i, k]
    return count


@leaf
def _judge_step(rows: Records, i: int, steps: Floats, scores: Scores, limit: float, verdicts: Floats) -> None:
    row = rows[i]
    mark, blame = scores.marks[row.step], -1
    if row.missing == steps.shape[1] or mark.status == method.NO_DATA:
        status = NO_DATA
    elif mark.status == method.WARMING_UP:
        status = WARMING_UP
    elif mark.status == method.CANNOT_JUDGE or np.isnan(mark.score):
        status = CANNOT_JUDGE
    else:
        verdicts[i, SCORE] = mark.score
        for k in range(DETAILS, verdicts.shape[1]):
            verdicts[i, k] = scores.extras[row.step, k - DETAILS]
        status = ALARM if mark.score > limit else DEGRADED if row.missing else OK
    if status == ALARM:
        verdicts[i, FAULT], most = mark.fault, 0.0
        for c in range(scores.weights.shape[1]):
            if scores.weights[row.step, c] > most:
                blame, most = c, scores.weights[row.step, c]
    if row.frozen >= 0:
        if status != ALARM:
            verdicts[i, SCORE] = limit + max(abs(limit), 1e-6) * (1 - 1 / row.overdue)
        status, blame = ALARM, row.frozen
    verdicts[i, STATUS], verdicts[i, BLAME] = status, blame
