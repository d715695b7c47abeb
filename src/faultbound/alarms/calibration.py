"""Train a method, and set its limit on scores of rows that each model scoring them has never seen."""

from typing import Any, NamedTuple

import numpy as np

from faultbound.alarms.delays import Delays, count_events
from faultbound.alarms.limit import Limit, independent_rows, limit_for
from faultbound.alarms.promise import Promise, Target
from faultbound.alarms.rates import rate_of
from faultbound.base.arrays import Flags, Floats
from faultbound.base.errors import InputError
from faultbound.base.progress import track
from faultbound.logs.history import History
from faultbound.logs.labels import HEALTHY
from faultbound.methods.method import JUDGED, Method
from faultbound.methods.scorer import Scorer

# Runs are held out whole when there are at least this many, and none holds most of the rows.
_FEWEST_RUNS = 3
# A fit is refused when the method could judge less than this share of the held-out healthy rows.
_LEAST_JUDGED = 0.25


class Calibrated(NamedTuple):
    parameters: Any
    limit: float
    promise: Promise


class HeldOut(NamedTuple):
    """One entry for each step of the history, NaN where it was not judged."""

    scores: Floats
    details: Floats


def calibrate(method: Method[Any], history: History, target: Target, delays: Delays) -> Calibrated:
    healthy = history.labels == HEALTHY
    if method.setting.plant is not None and not history.stretches:
        parameters = method.tuned(history).train(history)
        promise = Promise(target=target, basis="equations", promised=target.events_per_row or target.far)
        return Calibrated(parameters, method.own_limit(parameters) or 0.0, promise)
    _check_length(int(healthy.sum()), target, method)

    method = method.tuned(history)
    folds = _folds(method, history)
    models = [method.train(history.where(~fold)) for fold in track([*folds, np.zeros_like(healthy)], "Training")]
    held_out = _held_out(method, models, history, folds, np.inf)
    if (adjusted := method.adjusted(models, held_out.details, history)) is not models:
        models, held_out = adjusted, _held_out(method, adjusted, history, folds, np.inf)
    floor = method.own_limit(models[-1])

    def chosen(scores: Floats) -> Limit:
        judged = healthy & ~np.isnan(scores)
        if judged.sum() < _LEAST_JUDGED * healthy.sum():
            raise InputError(
                f"Only {judged.sum():,} of the history's {healthy.sum():,} healthy rows could be judged. Check "
                "that it has long stretches without gaps, and that any equations and ranges fit it."
            )
        if floor is None:
            return limit_for(scores[judged], target, delays)
        # What equations get wrong differs from run to run, more than from row to row. So the worst fold decides.
        worst = max(np.quantile(scores[judged & fold], 1 - target.far) for fold in folds if (judged & fold).any())
        return Limit(max(floor, float(worst)), target.events_per_row or target.far, False)

    held_out = held_out._replace(scores=np.minimum(held_out.scores, 1e300))
    limit = chosen(held_out.scores)
    if method.uses_limit:
        held_out = _held_out(method, models, history, folds, limit.value)
        limit = chosen(held_out.scores)
    scores = held_out.scores[healthy & ~np.isnan(held_out.scores)]
    rows = independent_rows(scores, target.far)
    promise = Promise(
        target=target,
        basis="equations" if floor is not None else "extrapolated" if limit.extrapolated else "back-test",
        promised=limit.promised,
        backtest=rate_of(scores > limit.value, target.confidence, rows),
        rows=len(scores),
        independent_rows=round(rows),
        events=count_events(scores, limit.value, delays.on, delays.off),
    )
    return Calibrated(models[-1], limit.value, promise)


def _check_length(rows: int, target: Target, method: Method[Any]) -> None:
    needed = max(target.rows_needed, 5 * method.folds)
    if rows < needed:
        remedy = ", or fit on the equations alone" if method.setting.plant else ""
        raise InputError(
            f"The history has {rows:,} healthy rows, and a false-alarm rate of {target.asked} needs at least "
            f"{needed:,}. Give a longer history, or ask for a higher rate{remedy}."
        )


def _folds(method: Method[Any], history: History) -> list[Flags]:
    if method.setting.plant is not None and _FEWEST_RUNS <= len({s.run for s in history.stretches}) <= 20:
        runs = history.runs()
        if max(run.sum() for run in runs) <= len(history) / 2:
            return runs
    return history.blocks(method.folds)


def _held_out(method: Method[Any], models: list[Any], history: History, folds: list[Flags], limit: float) -> HeldOut:
    steps, details = len(history.values), len(method.details)
    held_out = HeldOut(np.full(steps, np.nan), np.full((steps, details), np.nan))
    for parameters, fold in track(list(zip(models, folds, strict=False)), "Back-testing"):
        for rows, scores in Scorer(method, parameters, limit).replay(history.where(fold)):
            judged = scores.marks["status"] == JUDGED
            held_out.scores[rows] = np.where(judged, scores.marks["score"], np.nan)
            held_out.details[rows] = np.where(judged[:, None], scores.extras[:, :details], np.nan)
    return held_out
