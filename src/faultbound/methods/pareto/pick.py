"""Pick a member of a Pareto front, and its limit, from the scores that it gave to validation rows."""

from typing import Any, NamedTuple

import numpy as np

from faultbound.base.errors import InputError
from faultbound.calibration.confusion import confusion_of
from faultbound.calibration.delays import Delays
from faultbound.calibration.healthy import Calibrated
from faultbound.calibration.labelled import labelled_promise, lowest_limit
from faultbound.calibration.limit import Limit
from faultbound.calibration.promise import Target, percent
from faultbound.calibration.validation import Validation, curve_of, tradeoff
from faultbound.methods.pareto.fit import Members
from faultbound.methods.pareto.objectives import f1_of
from faultbound.methods.pareto.options import Choice
from faultbound.preprocess.labels import HEALTHY
from faultbound.scoring.method import Method


class Offer(NamedTuple):
    """A member as it would be used, with its errors on the validation rows. The first three fields rank it."""

    outside: bool  # the region of interest
    # It was trained for more false alarms than `far`. At a raised limit it may look good on the validation rows,
    # but nothing has taught it to avoid the rare healthy rows that lie that far out.
    over_ceiling: bool
    loss: float
    limit: float
    false_alarms: int
    misses: int
    lowest: Limit


def offer_of(members: Members, member: int, choice: Choice, target: Target, delays: Delays) -> Offer:
    """The limit is the member's own boundary, raised as far as the promise needs. A pick by `far` may lower it."""
    rows = members.validation
    scores, healthy = rows.scores[member].astype(np.float64), rows.labels == HEALTHY
    lowest = lowest_limit(scores, healthy, [rows.folds == k for k in np.unique(rows.folds)], target, delays)
    limit = lowest.value if choice.pick == "far" else max(lowest.value, 0.0)
    false_alarms, misses, faulty = np.sum(scores[healthy] > limit), np.sum(scores[~healthy] <= limit), np.sum(~healthy)
    if choice.pick == "f1":
        loss = 1 - f1_of(false_alarms, misses, faulty)
    else:  # with no ratio, one miss outweighs all the false alarms
        loss = false_alarms + (choice.cost_ratio or len(scores)) * misses
    most_alarms, most_misses = choice.region or (1, 1)
    outside = false_alarms / healthy.sum() > most_alarms or misses / faulty > most_misses
    trained_for = members.errors[:, 0] / members.trained_on[0]
    over_ceiling = trained_for[member] > max(target.far, trained_for.min())
    return Offer(bool(outside), bool(over_ceiling), float(loss), limit, int(false_alarms), int(misses), lowest)


def pick_from(method: Method[Any], members: Members, target: Target, delays: Delays) -> Calibrated:
    """The pick that the method's options ask for. It needs no history, so it can be made again at any time."""
    choice, rows, count = method.options, members.validation, len(members.coefficients)
    if choice.member is not None and choice.member > count:
        raise InputError(f"There is no member {choice.member}: the front has {count}, numbered from 1.")
    candidates = range(count) if choice.member is None else [choice.member - 1]
    offers = {k: offer_of(members, k, choice, target, delays) for k in candidates}
    picked = min(offers, key=lambda k: offers[k][:3])
    offer, scores, healthy = offers[picked], rows.scores[picked].astype(np.float64), rows.labels == HEALTHY
    if offer.outside:
        raise InputError(
            f"Nothing that keeps far={target.asked} lies in the region of at most {percent(choice.region[0])} false "
            f"alarms and {percent(choice.region[1])} missed. Member {picked + 1} has "
            f"{percent(offer.false_alarms / healthy.sum())} and {percent(offer.misses / np.sum(~healthy))}. "
            "Widen the region, or raise far."
        )
    labels, named = rows.labels.astype(np.int64), rows.named.astype(np.int64)
    validation = Validation(
        folds=len(np.unique(rows.folds)),
        lowest_limit=offer.lowest.value,
        confusion=confusion_of(labels, method.faults, scores > offer.limit, named, method.faults),
        curve=curve_of(tradeoff(scores, ~healthy), int(healthy.sum()), offer.limit),
    )
    promise = labelled_promise(scores[healthy], offer.lowest._replace(value=offer.limit), target, delays)
    return Calibrated(members._replace(picked=picked), offer.limit, promise, validation=validation)
