"""Train a method once for each fold, and score each fold with the model that never saw it."""

from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.base.errors import InputError
from faultbound.base.progress import track
from faultbound.logs.history import History
from faultbound.methods.method import JUDGED, Method
from faultbound.methods.scorer import Scorer

# A fit is refused when the method could judge less than this share of the held-out healthy rows.
_LEAST_JUDGED = 0.25
# Infinite scores are cut to this, so that limits stay finite.
_HIGHEST_SCORE = 1e300


class HeldOut(NamedTuple):
    """One entry for each step of the history. Scores and details are NaN where it was not judged."""

    scores: Floats
    details: Floats
    faults: Ints


def cross_validate(method: Method[Any], history: History, folds: list[Flags]) -> tuple[list[Any], HeldOut]:
    """The parameters of each fold and then of the whole history, and the held-out scores with no limit."""
    models = method.train_folds(history, folds)
    held_out = score_folds(method, models, history, folds, np.inf)
    if (adjusted := method.adjusted(models, held_out.details, history)) is not models:
        return adjusted, score_folds(method, adjusted, history, folds, np.inf)
    return models, held_out


def score_folds(method: Method[Any], models: list[Any], history: History, folds: list[Flags], limit: float) -> HeldOut:
    steps, details = len(history.values), len(method.details)
    held_out = HeldOut(np.full(steps, np.nan), np.full((steps, details), np.nan), np.full(steps, -1))
    for parameters, fold in track(list(zip(models, folds, strict=False)), "Back-testing"):
        for rows, scores in Scorer(method, parameters, limit).replay(history.where(fold)):
            judged = scores.marks["status"] == JUDGED
            held_out.scores[rows] = np.where(judged, np.minimum(scores.marks["score"], _HIGHEST_SCORE), np.nan)
            held_out.details[rows] = np.where(judged[:, None], scores.extras[:, :details], np.nan)
            held_out.faults[rows] = scores.marks["fault"]
    return held_out


def judged_among(healthy: Flags, scores: Floats) -> Flags:
    """The healthy rows that have a score. Too few are refused."""
    judged = healthy & ~np.isnan(scores)
    if judged.sum() < _LEAST_JUDGED * healthy.sum():
        raise InputError(
            f"Only {judged.sum():,} of the history's {healthy.sum():,} healthy rows could be judged. Check "
            "that it has long stretches without gaps, and that any equations and ranges fit it."
        )
    return judged
