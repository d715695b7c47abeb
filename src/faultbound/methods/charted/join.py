"""Add another part's scores to those of the equations, on the scale of their limit."""

import numpy as np

from faultbound.numerics.jit import leaf
from faultbound.scoring.method import ADRIFT, CANNOT_JUDGE, IN_ALARM, JUDGED, Scores

VIEWS = ("equations", "quick residual", "slow residual", "history")
_EQUATIONS, _QUICK, _SLOW, _HISTORY = range(len(VIEWS))
# A slow residual cannot tell its sensor from what drives it, so the inputs and parameters get this share of its blame.
_SHARED_BLAME = 0.5


@leaf
def join(
    scores: Scores, part: Scores, limit: float, its_limit: float, u: int, modelled: int, is_history: bool, count: int
) -> None:
    """An earlier part's blame stands, as it is the more telling. But it hides no signal beyond the `modelled` ones."""
    signals, causes = part.weights.shape[1], scores.weights.shape[1]
    for i in range(count):
        mark, its = scores.marks[i], part.marks[i]
        was_alarm, is_judged = mark.status == JUDGED and mark.score > limit, its.status == JUDGED
        is_alarm = is_judged and its.score > its_limit
        if is_alarm or (is_judged and mark.status == JUDGED):
            before = mark.score if mark.status == JUDGED else 0.0
            mark.score, mark.status = max(before, limit * its.score / its_limit), JUDGED
        elif its.status == CANNOT_JUDGE and mark.status == JUDGED and not was_alarm:
            mark.status = CANNOT_JUDGE
        mark.urgent |= is_alarm and its.urgent != 0
        mark.seen_by = max(mark.seen_by, _EQUATIONS)
        if is_history:
            _flag(scores, part, i, modelled, was_alarm)
        if was_alarm or not (is_alarm or (is_history and mark.flags)):
            continue
        mark.seen_by, most = _HISTORY if is_history else _QUICK + its.seen_by, 0.0
        for c in range(signals):
            scores.weights[i, c], scores.expected[i, c] = part.weights[i, c], part.expected[i, c]
            most = max(most, part.weights[i, c])
        for c in range(causes):
            if c >= signals or (c < u and not is_history):
                scores.weights[i, c], scores.expected[i, c] = _SHARED_BLAME * most * (mark.seen_by == _SLOW), np.nan


@leaf
def _flag(scores: Scores, history: Scores, i: int, modelled: int, was_alarm: bool) -> None:
    """Drifts keep their own events, and so do the alarms of signals that only the history watches."""
    mark, signals, blamed = scores.marks[i], history.weights.shape[1], 0
    is_flagged, mark.flags = history.marks[i].status == JUDGED and history.marks[i].flags != 0, 0
    for c in range(scores.weights.shape[1]):
        flag = history.flags[i, c] if is_flagged and c < signals else 0
        scores.flags[i, c] = flag = flag if c >= modelled else flag & ADRIFT
        mark.flags |= flag
        if modelled <= c < signals:
            scores.weights[i, c], scores.expected[i, c] = 0.0, history.expected[i, c]
            scores.bands[i, c] = history.bands[i, c]
        if scores.weights[i, c] > scores.weights[i, blamed]:
            blamed = c
    if was_alarm and mark.flags & IN_ALARM:
        scores.flags[i, blamed] = IN_ALARM
