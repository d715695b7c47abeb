"""The limit of a method whose charts each have their own scale, with a margin that suits a rate of 1%.

One wild signal must not raise the limit for all. So the back-test, in which each fold meets scales that were learned
without it, says what can be promised. The limit rises only where the final scales break the rate on the history itself.
"""

from typing import Any

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.calibration.delays import Delays, count_events
from faultbound.calibration.folds import Train, judged_among, score_folds
from faultbound.calibration.healthy import Calibrated, back_test, check_length, counted_scores, promise_of
from faultbound.calibration.limit import Limit, correlation_time, events_bound, independent_rows
from faultbound.calibration.promise import Target
from faultbound.calibration.upsets import alarms_note
from faultbound.numerics.tolerance import upper_bound
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY
from faultbound.scoring.method import Method

_USUAL_RATE, _USUAL_SIGNALS = 0.01, 64
# A limit grows with the logarithm of the rate to this power: between a normal tail's ½ and an exponential one's 1.
_TAIL_POWER = 0.75
_STEP = 1.05
# A history promises nothing unless its slowest statistic has swung about so many times.
_FEWEST_SWINGS = 30


def nominal_limit(far: float, signals: int) -> float:
    """The rate is shared among the signals, of which the margin allows for so many."""
    return float((np.log(far / max(signals / _USUAL_SIGNALS, 1)) / np.log(_USUAL_RATE)) ** _TAIL_POWER)


def calibrate_scaled(
    method: Method[Any], train: Train, count: int, history: History, target: Target, delays: Delays
) -> Calibrated:
    check_length(int(np.sum(history.labels == HEALTHY)), target, method, count)
    limit = nominal = nominal_limit(target.far, len(method.setting.signals))
    history, folds, (models, _, notes), held_out = back_test(method, train, count, history, target, limit)
    if _rate(held_out.scores[judged_among(history.labels == HEALTHY, held_out.scores)], limit, target, delays) > 1:
        known = score_folds(method, models[-1:], history, [history.mask()], limit).scores
        known = known[judged_among(history.labels == HEALTHY, known)]
        while _rate(known, limit, target, delays) > 1:
            limit *= _STEP
        held_out = score_folds(method, models, history, folds, limit) if limit > nominal else held_out
    scores = counted_scores(history, held_out.scores)
    if asked := target.events_per_row:
        proven = events_bound(count_events(scores, limit, delays.on, delays.off), len(scores), target.confidence)
    else:
        asked, share = target.far, float(np.mean(scores > limit))
        proven = upper_bound(share, independent_rows(scores, target.far), target.confidence)
    # The charts' baselines take a slow component out of the score. It still shows in the drift.
    slow = held_out.details[:, method.details.index(method.trended[0])]
    slow = slow[~np.isnan(slow)]
    if len(slow) < _FEWEST_SWINGS * correlation_time(slow):
        proven = max(proven, asked * _FEWEST_SWINGS * correlation_time(slow) / len(slow))
    found = Limit(limit, min(max(proven, asked), 1.0), proven > asked)
    notes = [*notes, *alarms_note(history, held_out.scores > limit)] if proven > asked else notes
    return Calibrated(models[-1], limit, promise_of(scores, found, target, delays), notes, None, history)


def _rate(scores: Floats, limit: float, target: Target, delays: Delays) -> float:
    """Over the one that was asked for."""
    if target.events_per_row:
        return count_events(scores, limit, delays.on, delays.off) / len(scores) / target.events_per_row
    return float(np.mean(scores > limit)) / target.far
