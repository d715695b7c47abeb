"""Cut a labelled history into folds of time, so that every class can be both learned and tested."""

import numpy as np

from faultbound.base.arrays import Flags, Ints
from faultbound.logs.history import History
from faultbound.logs.labels import UNLABELLED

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
