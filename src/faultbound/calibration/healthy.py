"""Train a method, and set its limit on scores of rows that each model scoring them has never seen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.base.errors import InputError
from faultbound.calibration.delays import Delays, count_events
from faultbound.calibration.folds import HeldOut, Train, Trained, judged_among, score_folds
from faultbound.calibration.limit import Limit, independent_rows, limit_for, rate_of, with_swings
from faultbound.calibration.promise import Promise, Target
from faultbound.calibration.upsets import find_upsets, upsets_note
from faultbound.calibration.validation import Validation
from faultbound.numerics.tolerance import upper_bound
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY
from faultbound.scoring.method import Method

# Runs are held out whole when there are at least this many, and none holds most of the rows.
_FEWEST_RUNS = 3
# Where scores depend on the limit, trials start with this share of rows above it, and end within this much of it.
_FIRST_TRIAL = 0.01
_CLOSE_ENOUGH = 0.05
_MOST_TRIALS = 4


class Calibrated(NamedTuple):
    parameters: Any
    limit: float
    promise: Promise
    notes: Sequence[str] = ()
    validation: Validation | None = None
    history: History | None = None  # without its upsets


def calibrate_healthy(
    method: Method[Any], train: Train, count: int, history: History, target: Target, delays: Delays
) -> Calibrated:
    """`count` is the number of folds."""
    healthy = history.labels == HEALTHY
    if method.setting.plant is not None and not history.stretches:
        (parameters,), floor, notes = train(history, [])
        promise = Promise(target=target, basis="equations", promised=target.events_per_row or target.far)
        return Calibrated(parameters, floor or 0.0, promise, notes)
    check_length(int(healthy.sum()), target, method, count)

    history, folds, (models, floor, notes), held_out = back_test(method, train, count, history, target, np.inf)
    healthy = history.labels == HEALTHY

    def chosen(scores: Floats) -> Limit:
        judged = judged_among(healthy, scores)
        if floor is None:
            return limit_for(scores[judged], target, delays)
        # What equations get wrong differs from run to run, more than from row to row. So the worst fold decides.
        worst = max(np.quantile(scores[judged & fold], 1 - target.far) for fold in folds if (judged & fold).any())
        return Limit(max(floor, float(worst)), target.events_per_row or target.far, False)

    limit = chosen(held_out.scores)
    if method.uses_limit:
        # A lower limit makes alarms clear sooner, and so supports a lower one. Climb to the least that holds.
        trial = float(
            np.quantile(held_out.scores[judged_among(healthy, held_out.scores)], 1 - max(target.far, _FIRST_TRIAL))
        )
        for _ in range(_MOST_TRIALS):
            held_out = score_folds(method, models, history, folds, trial)
            limit = chosen(held_out.scores)
            if limit.value <= trial + _CLOSE_ENOUGH * abs(trial):
                break
            trial = limit.value + _CLOSE_ENOUGH * abs(limit.value)
    scores, whole = counted_scores(history, held_out.scores), history.values[healthy & ~np.isnan(history.values).any(1)]
    if method.setting.plant is None and len(whole) >= target.rows_needed:
        limit = with_swings(limit, whole, target)  # a slow shift shows in the signals long before it does in a score
    return Calibrated(
        models[-1], limit.value, promise_of(scores, limit, target, delays, floor is not None), notes, None, history
    )


def back_test(
    method: Method[Any], train: Train, count: int, history: History, target: Target, limit: float
) -> tuple[History, list[Flags], Trained, HeldOut]:
    """Train on folds and score them, and do so again without any upsets that this shows."""
    trained = train(history, folds := _folds(method, history, count))
    held_out, healthy = score_folds(method, trained.models, history, folds, limit), history.labels == HEALTHY
    is_scaled = limit < np.inf
    columns = [method.details.index(name) for name in method.trended if not is_scaled]
    upsets = find_upsets(held_out.details[:, columns] if columns else held_out.scores[:, None], trained.floor, limit)
    upsets = [] if history.is_taught else upsets
    if upsets and healthy.sum() - sum(healthy[rows].sum() for rows in upsets) >= target.rows_needed:
        left_out, labels = upsets_note(history, upsets), history.labels.copy()
        labels[np.r_[*upsets]] = HEALTHY + 1
        history = replace(history, labels=labels).without_faults()
        trained = train(history, folds := _folds(method, history, count))
        trained = trained._replace(notes=[left_out, *trained.notes])
        held_out = score_folds(method, trained.models, history, folds, limit)
    return history, folds, trained, held_out


def counted_scores(history: History, scores: Floats) -> Floats:
    """Those of the healthy rows. A frozen or wild reading was kept from the method, but it is an alarm all the same."""
    if history.blanked is not None:
        scores = np.where(history.blanked & history.mask(), np.finfo(np.float32).max, scores)
    return scores[judged_among(history.labels == HEALTHY, scores)]


def promise_of(
    scores: Floats, limit: Limit, target: Target, delays: Delays, by_equations: bool = False, rows: float | None = None
) -> Promise:
    """What the held-out healthy `scores` say of a limit."""
    rows = rows or independent_rows(scores, target.far)
    if not (by_equations or target.events_per_row) and (share := float(np.mean(scores > limit.value))) > target.far:
        limit = Limit(limit.value, max(limit.promised, upper_bound(share, rows, target.confidence)), True)
    return Promise(
        target=target,
        basis="equations" if by_equations else "extrapolated" if limit.extrapolated else "back-test",
        promised=limit.promised,
        backtest=rate_of(scores > limit.value, target.confidence, rows),
        rows=len(scores),
        independent_rows=round(rows),
        events=count_events(scores, limit.value, delays.on, delays.off),
    )


def check_length(rows: int, target: Target, method: Method[Any], folds: int) -> None:
    needed = max(target.rows_needed, 5 * folds)
    if rows < needed:
        remedy = ", or fit on the equations alone" if method.setting.plant else ""
        raise InputError(
            f"The history has {rows:,} healthy rows, and a false-alarm rate of {target.asked} needs at least "
            f"{needed:,}. Give a longer history, or ask for a higher rate{remedy}."
        )


def _folds(method: Method[Any], history: History, count: int) -> list[Flags]:
    if method.setting.plant is not None and _FEWEST_RUNS <= len({s.run for s in history.stretches}) <= 20:
        runs = history.runs()
        if max(run.sum() for run in runs) <= len(history) / 2:
            return runs
    return history.blocks(count)
