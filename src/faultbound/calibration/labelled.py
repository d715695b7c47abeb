"""Set the limit of a method that learns from labels. `far` is a ceiling: the limit goes higher where that pays."""

from typing import Any

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.calibration.confusion import confusion_of
from faultbound.calibration.delays import Delays
from faultbound.calibration.folds import Train, judged_among, labelled_folds, score_folds
from faultbound.calibration.healthy import Calibrated, check_length, promise_of
from faultbound.calibration.limit import Limit, correlation_time, limit_for, share_limit
from faultbound.calibration.promise import Promise, Target
from faultbound.calibration.validation import Tradeoff, Validation, curve_of, tradeoff
from faultbound.numerics.tolerance import upper_bound
from faultbound.preprocess.classes import clear_of_faults
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY
from faultbound.scoring.method import Method

# It takes this many high scores to show how they cluster.
_SPELL = 20
_CANDIDATES = 200
# The exponential tail is gauged from this share of the scores up.
_TAIL = 0.1
# The share of the faulty rows that may be given up to keep the promise on rows whose labels are in doubt.
_BEARABLE_MISSES = 0.05
# And the share that may be given up for a margin, where the history is too short to prove the rate.
_CHEAP_MISSES = 0.005


def calibrate_labelled(
    method: Method[Any], train: Train, count: int, history: History, target: Target, delays: Delays
) -> Calibrated:
    healthy, faulty = history.labels == HEALTHY, history.labels > HEALTHY
    check_length(int(healthy.sum()), target, method, count)
    models, floor, notes = train(history, folds := labelled_folds(history, count))
    held_out = score_folds(method, models, history, folds, np.inf)

    def chosen(scores: Floats) -> tuple[Limit, float, Tradeoff]:
        judged = judged_among(healthy, scores)
        lowest = lowest_limit(scores, judged, folds, target, delays)
        clear = lowest_limit(scores, judged_among(clear_of_faults(history), scores), folds, target, delays)
        lowest = _forgiving_edges(lowest, clear, scores[judged], scores[faulty], target)
        lowest = _with_margin(lowest, scores[judged], scores[faulty], target)
        # A faulty row that could not be judged is missed at any limit.
        filled = np.where(np.isnan(scores), scores[judged].min(), scores)
        errors = tradeoff(filled[judged | faulty], faulty[judged | faulty])
        return lowest, errors.best(lowest.value) if floor is None else max(lowest.value, floor), errors

    lowest, limit, errors = chosen(held_out.scores)
    if method.uses_limit:
        held_out = score_folds(method, models, history, folds, limit)
        trial, (lowest, limit, errors) = limit, chosen(held_out.scores)
        held_out = held_out if limit == trial else score_folds(method, models, history, folds, limit)
    judged = judged_among(healthy, held_out.scores)
    counted = judged | faulty
    alarm, fault = held_out.scores[counted] > limit, held_out.faults[counted]
    if len(method.setting.faults) == 1:
        fault = np.zeros_like(fault)
    validation = Validation(
        folds=len(folds),
        lowest_limit=lowest.value,
        confusion=confusion_of(history.labels[counted], method.setting.faults, alarm, fault, method.faults),
        curve=curve_of(errors, int(judged.sum()), limit),
    )
    promise = labelled_promise(held_out.scores[judged], lowest._replace(value=limit), target, delays)
    return Calibrated(models[-1], limit, promise, notes, validation)


def lowest_limit(scores: Floats, judged: Flags, folds: list[Flags], target: Target, delays: Delays) -> Limit:
    """The lowest limit that keeps the rate on the `judged` healthy rows.

    A few rows labelled healthy always look faulty, as at the edges of incidents. So, unlike the limit for healthy
    history, one that is extrapolated does not start from the highest score, which would leave the detector blind.
    """
    healthy, far = scores[judged], target.far
    if target.events_per_row:
        return limit_for(healthy, target, delays)
    rows = _independent_rows(healthy, far)
    limit = share_limit(healthy, far, target.confidence, rows)
    spells = _over_folds([scores[judged & fold] for fold in folds if np.sum(judged & fold) * far >= _SPELL], target)
    if not limit.extrapolated:
        return limit._replace(value=max(limit.value, spells))
    start, edge = np.quantile(healthy, [1 - max(_TAIL, 2 * far), 1 - far])
    scale = (edge - start) / np.log(max(_TAIL, 2 * far) / far)
    value = max(float(edge + scale * np.log(limit.promised / far)), spells)
    return Limit(value, upper_bound(float(np.mean(healthy > value)), rows, target.confidence), True)


def _over_folds(folds: list[Floats], target: Target) -> float:
    """False alarms come in spells, when the plant is run in a new way. So each long fold's rate is one sample, and this
    is the lowest limit from which Student's upper bound on their mean keeps the rate (the method of batch means)."""
    from scipy.special import stdtrit

    if len(folds) < 2:
        return float(np.quantile(folds[0], 1 - target.far)) if folds else -np.inf
    limits = np.quantile(np.concatenate(folds), 1 - np.linspace(0, target.far, _CANDIDATES))
    rates = np.array([1 - np.searchsorted(np.sort(fold), limits, "right") / len(fold) for fold in folds])
    margin = stdtrit(len(folds) - 1, target.confidence) * rates.std(axis=0, ddof=1) / np.sqrt(len(folds))
    return float(limits[np.cumprod(rates.mean(axis=0) + margin <= target.far).sum() - 1])


def _forgiving_edges(strict: Limit, clear: Limit, healthy: Floats, faulty: Floats, target: Target) -> Limit:
    """The `strict` limit, unless proving the rate for the rows beside incidents would blind the detector.

    Then the rate is proven for the rows `clear` of them and only met for all, and the promise says what all prove.
    """
    value = max(clear.value, float(np.quantile(healthy, 1 - target.far)))
    if target.events_per_row or np.mean((faulty > value) & (faulty <= strict.value)) <= _BEARABLE_MISSES:
        return strict
    rows = _independent_rows(healthy, target.far)
    return Limit(value, upper_bound(float(np.mean(healthy > value)), rows, target.confidence), True)


def _with_margin(limit: Limit, healthy: Floats, faulty: Floats, target: Target) -> Limit:
    """An unproven limit goes on towards the one that healthy history would get, for as long as that costs little."""
    found = faulty[faulty > limit.value]
    if not limit.extrapolated or target.events_per_row or not len(found):
        return limit
    cautious = share_limit(healthy, target.far, target.confidence, _independent_rows(healthy, target.far)).value
    return limit._replace(value=max(limit.value, min(cautious, float(np.quantile(found, _CHEAP_MISSES)))))


def labelled_promise(healthy: Floats, limit: Limit, target: Target, delays: Delays) -> Promise:
    return promise_of(healthy, limit, target, delays, rows=_independent_rows(healthy, target.far))


def _independent_rows(scores: Floats, far: float) -> float:
    """Only the highest scores count. A classifier's low ones may wander for weeks and never come near an alarm."""
    shares = (min(share, 0.5) for share in (far, max(2 * far, _SPELL / len(scores))))
    return len(scores) / max(correlation_time(scores > np.quantile(scores, 1 - share)) for share in shares)
