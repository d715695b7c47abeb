"""Cut a history into folds of time, and score each fold with the model that never saw it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.base.errors import InputError
from faultbound.base.progress import track
from faultbound.base.threads import side_by_side
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import UNLABELLED
from faultbound.scoring.method import JUDGED, Method
from faultbound.scoring.scorer import Scorer

# Runs are held out whole when there are at least this many.
_FEWEST_RUNS = 3
# With more than this share of a class in one fold, the other folds cannot teach it.
_MOST_IN_ONE_FOLD = 0.7


def labelled_folds(history: History, count: int) -> list[Flags]:
    """Masks of at most `count` folds, never of shuffled rows: neighbours are too alike to test each other.

    The folds are whole runs if each class is in several, and otherwise consecutive blocks of each run. A class
    that one block would nearly hold, such as a single incident, is cut into consecutive parts of its own.
    """
    inside = history.mask()
    labels = np.where(inside, history.labels, UNLABELLED)
    stretches: dict[int, list[Ints]] = {}
    for stretch in history.stretches:
        stretches.setdefault(stretch.run, []).append(np.arange(stretch.start, stretch.stop))
    runs = [np.concatenate(parts) for parts in stretches.values()]
    fold = np.full(len(labels), -1)
    # Dealt in the order of their faults, so that runs of one fault go to different folds.
    for place, rows in enumerate(sorted(runs, key=lambda rows: labels[rows].max())):
        fold[rows] = place % count
    if len(runs) < _FEWEST_RUNS or _lopsided(labels, fold):
        for rows in runs:
            fold[rows] = _blocks(labels[rows] != UNLABELLED, count)
        for label in _lopsided(labels, fold):
            fold[labels == label] = _blocks(labels[labels == label] == label, count)
    return [fold == k for k in np.unique(fold[labels != UNLABELLED])]


def _blocks(counted: Flags, count: int) -> Ints:
    """Each row's block, with equally many counted rows in each."""
    return np.asarray(np.maximum(np.cumsum(counted) - 1, 0) * count // max(counted.sum(), 1))


def _lopsided(labels: Ints, fold: Ints) -> list[int]:
    shares = {label: np.bincount(fold[labels == label]) for label in np.unique(labels[labels != UNLABELLED]).tolist()}
    return [label for label, rows in shares.items() if rows.max() > _MOST_IN_ONE_FOLD * rows.sum()]


# A fit is refused when the method could judge less than this share of the held-out healthy rows.
_LEAST_JUDGED = 0.25
# Infinite scores are cut to this, so that limits stay finite.
_HIGHEST_SCORE = 1e300


class HeldOut(NamedTuple):
    """One entry for each step of the history. Scores and details are NaN where it was not judged."""

    scores: Floats
    details: Floats
    faults: Ints


class Trained(NamedTuple):
    """`models` are the parameters without each fold, and then with all. `floor` is a limit that keeps the promise
    with no log, as equations can give, or that has weighed the labels already. A back-test may only raise it."""

    models: list[Any]
    floor: float | None = None
    notes: Sequence[str] = ()


Train: TypeAlias = Callable[[History, list[Flags]], Trained]


def train_each(train: Callable[[History], Any], history: History, folds: list[Flags]) -> list[Any]:
    """`train` must learn from its own rows only, as the limit is set on the others."""
    return [train(part) for part in track([*(history.where(~fold) for fold in folds), history], "Training")]


def score_folds(method: Method[Any], models: list[Any], history: History, folds: list[Flags], limit: float) -> HeldOut:
    steps, details = len(history.values), len(method.details)
    held_out = HeldOut(np.full(steps, np.nan), np.full((steps, details), np.nan), np.full(steps, -1))

    def score(k: int) -> None:
        for rows, scores in Scorer(method, method.layout(models[k]), limit).replay(history.where(folds[k])):
            judged = scores.marks["status"] == JUDGED
            held_out.scores[rows] = np.where(judged, np.minimum(scores.marks["score"], _HIGHEST_SCORE), np.nan)
            held_out.details[rows] = np.where(judged[:, None], scores.extras[:, :details], np.nan)
            held_out.faults[rows] = scores.marks["fault"]

    side_by_side(score, range(min(len(models), len(folds))), "Back-testing")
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
