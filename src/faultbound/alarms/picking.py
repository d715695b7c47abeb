"""Pick a member of a Pareto front, and its limit, from the scores that it gave to validation rows."""

from typing import Any, NamedTuple

import numpy as np

from faultbound.alarms.calibration import Calibrated, check_length, promise_of
from faultbound.alarms.confusion import confusion_of
from faultbound.alarms.delays import Delays
from faultbound.alarms.labelled import lowest_limit
from faultbound.alarms.limit import Limit
from faultbound.alarms.promise import Target, percent
from faultbound.alarms.validation import Validation, curve_of
from faultbound.base.errors import InputError
from faultbound.logs.history import History
from faultbound.logs.labels import HEALTHY
from faultbound.methods.method import Method
from faultbound.methods.pareto.choice import Choice
from faultbound.methods.pareto.objectives import f1_of
from faultbound.methods.pareto.training import Members, Rehearsal
from faultbound.methods.tradeoff import tradeoff


class Offer(NamedTuple):
    """A member at its best limit, with its errors on the validation rows. The rule wants the least `loss`."""

    outside: bool  # no limit that keeps the promise lies in the region of interest
    loss: float
    limit: float
    false_alarms: int
    misses: int
    lowest: Limit


def offer_of(rows: Rehearsal, member: int, choice: Choice, target: Target, delays: Delays) -> Offer:
    scores, healthy = rows.scores[member].astype(np.float64), rows.labels == HEALTHY
    lowest = lowest_limit(scores, healthy, [rows.folds == k for k in np.unique(rows.folds)], target, delays)
    errors, count = tradeoff(scores, ~healthy), int(np.sum(~healthy))
    higher, alarm = errors.limits > lowest.value, scores > lowest.value
    # `lowest` comes last: it may touch a healthy score, so a limit between two scores wins a tie.
    limits = np.append(errors.limits[higher], lowest.value)
    false_alarms = np.append(errors.false_alarms[higher], np.sum(alarm & healthy))
    misses = np.append(errors.misses[higher], np.sum(~alarm & ~healthy))
    if choice.pick == "f1":
        loss = 1 - f1_of(false_alarms, misses, count)
    else:  # with no ratio, one miss outweighs all the false alarms
        loss = false_alarms + (choice.cost_ratio or float(len(scores))) * misses
    most_alarms, most_misses = choice.region or (1, 1)
    outside = (false_alarms / healthy.sum() > most_alarms) | (misses / count > most_misses)
    k = np.lexsort((loss, outside))[0]
    return Offer(bool(outside[k]), float(loss[k]), float(limits[k]), int(false_alarms[k]), int(misses[k]), lowest)


def calibrate_front(
    method: Method[Any], history: History, target: Target, delays: Delays
) -> tuple[Calibrated, Validation]:
    check_length(int(np.sum(history.labels == HEALTHY)), target, method)
    return pick_from(method, method.train(history), target, delays)


def pick_from(method: Method[Any], members: Members, target: Target, delays: Delays) -> tuple[Calibrated, Validation]:
    """The pick that the method's options ask for. It needs no history, so it can be made again at any time."""
    choice, rows, count = method.options, members.validation, len(members.coefficients)
    if choice.member is not None and choice.member > count:
        raise InputError(f"There is no member {choice.member}: the front has {count}, numbered from 1.")
    candidates = range(count) if choice.member is None else [choice.member - 1]
    offers = {k: offer_of(rows, k, choice, target, delays) for k in candidates}
    picked = min(offers, key=lambda k: offers[k][:2])
    offer, scores, healthy = offers[picked], rows.scores[picked].astype(np.float64), rows.labels == HEALTHY
    if offer.outside:
        raise InputError(
            f"No {'member' if choice.member is None else f'limit of member {choice.member}'} lies in the region of "
            f"at most {percent(choice.region[0])} false alarms and {percent(choice.region[1])} missed while it keeps "
            f"far={target.asked}. The best pick without it has {percent(offer.false_alarms / healthy.sum())} and "
            f"{percent(offer.misses / np.sum(~healthy))}. Widen the region, or raise far."
        )
    labels, named = rows.labels.astype(np.int64), rows.named.astype(np.int64)
    validation = Validation(
        folds=len(np.unique(rows.folds)),
        lowest_limit=offer.lowest.value,
        confusion=confusion_of(labels, method.faults, scores > offer.limit, named, method.faults),
        curve=curve_of(tradeoff(scores, ~healthy), int(healthy.sum()), offer.limit),
    )
    promise = promise_of(scores[healthy], offer.lowest._replace(value=offer.limit), target, delays)
    return Calibrated(members._replace(picked=picked), offer.limit, promise), validation
