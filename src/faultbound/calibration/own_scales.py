"""The limit of a method whose charts each have their own scale, with a margin that suits a rate of 1%.

One wild signal must not raise the limit for all. So the back-test, in which each fold meets scales that were learned
without it, says what can be promised. Where the final scales break the rate on the history itself, those of the signals
to blame are widened.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from faultbound.base.arrays import Floats, Ints
from faultbound.calibration.delays import Delays, count_events
from faultbound.calibration.folds import Train, judged_among, score_folds
from faultbound.calibration.healthy import Calibrated, back_test, check_length, counted_scores, promise_of
from faultbound.calibration.limit import Limit, events_bound, independent_rows, with_swings
from faultbound.calibration.promise import Target
from faultbound.calibration.upsets import alarms_note
from faultbound.numerics.tolerance import upper_bound
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY
from faultbound.scoring.method import JUDGED, Method
from faultbound.scoring.scorer import Scorer

# A model with each signal's scales so many times wider.
Widen: TypeAlias = Callable[[Any, Floats], Any]

_USUAL_RATE = 0.01
# A limit grows with the logarithm of the rate to this power: between a normal tail's ½ and an exponential one's 1.
_TAIL_POWER = 0.75
# Scales widen in rounds, by this share of their alarms' scores, which the deadband has raised, and at least so much.
_MOST_ROUNDS, _STANDING, _LEAST_STEP = 12, 0.7, 1.25


def nominal_limit(far: float) -> float:
    return float((np.log(far) / np.log(_USUAL_RATE)) ** _TAIL_POWER)


def calibrate_scaled(
    method: Method[Any], train: Train, count: int, history: History, target: Target, delays: Delays, widen: Widen
) -> Calibrated:
    check_length(int(np.sum(history.labels == HEALTHY)), target, method, count)
    limit = nominal_limit(target.far)
    history, folds, (models, _, notes), held_out = back_test(method, train, count, history, target, limit)
    if _rate(held_out.scores[judged_among(history.labels == HEALTHY, held_out.scores)], limit, target, delays) > 1:
        factors = np.ones(len(method.setting.signals))
        for _ in range(_MOST_ROUNDS):
            scores, blamed = _on_history(method, widen(models[-1], factors), history, limit)
            if _rate(scores, limit, target, delays) <= 1:
                break
            alarms = np.bincount(blamed[scores > limit], minlength=len(factors))
            for j in np.flatnonzero(alarms > alarms.max() / 2):
                factors[j] *= max(np.median(scores[(scores > limit) & (blamed == j)]) / limit * _STANDING, _LEAST_STEP)
        if factors.max() > 1:
            models = [widen(model, factors) for model in models]
            held_out = score_folds(method, models, history, folds, limit)
    scores = counted_scores(history, held_out.scores)
    if asked := target.events_per_row:
        proven = events_bound(count_events(scores, limit, delays.on, delays.off), len(scores), target.confidence)
    else:
        asked, share = target.far, float(np.mean(scores > limit))
        proven = upper_bound(share, independent_rows(scores, target.far), target.confidence)
    # The charts' baselines take a slow component out of the score. It still shows in the drift.
    slow = held_out.details[:, method.details.index(method.trended[0])]
    found = with_swings(Limit(limit, min(max(proven, asked), 1.0), proven > asked), slow[~np.isnan(slow)], target)
    notes = [*notes, *alarms_note(history, held_out.scores > limit)] if found.extrapolated else notes
    return Calibrated(models[-1], limit, promise_of(scores, found, target, delays), notes, None, history)


def _on_history(method: Method[Any], model: Any, history: History, limit: float) -> tuple[Floats, Ints]:
    """The judged rows' scores, and the signal that is most to blame in each."""
    signals, parts = len(method.setting.signals), []
    for rows, found in Scorer(method, method.layout(model), limit).replay(history):
        judged = (found.marks["status"] == JUDGED) & (history.labels[rows] == HEALTHY)
        parts.append((found.marks["score"][judged], found.weights[judged, :signals].argmax(axis=1)))
    scores, blamed = map(np.concatenate, zip(*parts, strict=True))
    return scores, blamed


def _rate(scores: Floats, limit: float, target: Target, delays: Delays) -> float:
    """Over the one that was asked for."""
    if target.events_per_row:
        return count_events(scores, limit, delays.on, delays.off) / len(scores) / target.events_per_row
    return float(np.mean(scores > limit)) / target.far
