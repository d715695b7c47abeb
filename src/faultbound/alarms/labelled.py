"""Set the limit of a method that learns from labels. `far` is a ceiling: the limit goes higher where that pays."""

from typing import Any

import numpy as np

from faultbound.alarms.calibration import Calibrated, check_length, promise_of
from faultbound.alarms.confusion import confusion_of
from faultbound.alarms.delays import Delays
from faultbound.alarms.limit import Limit, limit_for
from faultbound.alarms.promise import Target
from faultbound.alarms.validation import Validation, curve_of
from faultbound.base.arrays import Flags, Floats
from faultbound.logs.folds import labelled_folds
from faultbound.logs.history import History
from faultbound.logs.labels import HEALTHY
from faultbound.methods.held_out import cross_validate, judged_among, score_folds
from faultbound.methods.method import Method
from faultbound.methods.tradeoff import Tradeoff, tradeoff


def calibrate_labelled(
    method: Method[Any], history: History, target: Target, delays: Delays
) -> tuple[Calibrated, Validation]:
    healthy, faulty = history.labels == HEALTHY, history.labels > HEALTHY
    check_length(int(healthy.sum()), target, method)
    method = method.tuned(history)
    folds = labelled_folds(history, method.folds)
    models, held_out = cross_validate(method, history, folds)
    floor, miss_cost = method.own_limit(models[-1]), method.miss_cost

    def chosen(scores: Floats) -> tuple[Limit, float, Tradeoff]:
        judged = judged_among(healthy, scores)
        lowest = _lowest_limit(scores, judged, folds, target, delays)
        # A faulty row that could not be judged is missed at any limit.
        filled = np.where(np.isnan(scores), scores[judged].min(), scores)
        errors = tradeoff(filled[judged | faulty], faulty[judged | faulty])
        limit = lowest.value if floor is None else max(lowest.value, floor)
        return lowest, limit if miss_cost == np.inf else errors.best(limit, miss_cost), errors

    lowest, limit, errors = chosen(held_out.scores)
    if method.uses_limit:
        held_out = score_folds(method, models, history, folds, limit)
        lowest, limit, errors = chosen(held_out.scores)
    judged = judged_among(healthy, held_out.scores)
    counted = judged | faulty
    alarm, fault = held_out.scores[counted] > limit, held_out.faults[counted]
    if len(method.setting.faults) == 1:
        fault = np.maximum(fault, 0)
    validation = Validation(
        folds=len(folds),
        lowest_limit=lowest.value,
        confusion=confusion_of(history.labels[counted], method.setting.faults, alarm, fault, method.faults),
        curve=curve_of(errors, int(judged.sum()), limit),
    )
    promise = promise_of(held_out.scores[judged], lowest._replace(value=limit), target, delays)
    return Calibrated(models[-1], limit, promise), validation


def _lowest_limit(scores: Floats, judged: Flags, folds: list[Flags], target: Target, delays: Delays) -> Limit:
    """A classifier's false alarms come in spells, when the plant is run in a new way. So each fold keeps the rate."""
    limit = limit_for(scores[judged], target, delays)
    if target.events_per_row:
        return limit
    worst = max(np.quantile(scores[judged & fold], 1 - target.far) for fold in folds if (judged & fold).any())
    return limit._replace(value=max(limit.value, float(worst)))
