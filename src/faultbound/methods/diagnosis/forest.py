"""Extremely randomised trees (Geurts, Ernst and Wehenkel, Mach. Learn. 63, 2006) that know the labelled faults."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints, Singles
from faultbound.methods.diagnosis.features import LONGEST_MEMORY, Banks, describe, first_memory, space_for
from faultbound.methods.diagnosis.signatures import Signatures, signatures_of
from faultbound.numerics.imputation import covariance_with_gaps
from faultbound.numerics.trees import Forest, forest_of, sum_trees, trees_of_forest
from faultbound.preprocess.classes import LEAST_SCALE, examples_of, healthy_scale, mean_of_present
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY

# More rows than these make larger trees, not better ones.
_MOST_HEALTHY, _MOST_FAULTY = 20_000, 30_000
_LEAF_ROWS = 3
# Near-exact relations between signals are telling, but only a history with several rows for each signal shows them.
_RIDGE, _SHORT_RIDGE, _ROWS_PER_SIGNAL = 1e-5, 0.1, 4
_BLOCK_ROWS = 2048


class Known(NamedTuple):
    """Class 0 is healthy."""

    banks: Banks
    importances: Annotated[Floats, "features"]  # Gini's
    signatures: Annotated[Signatures, "known=classes+-1"]
    forest: Annotated[Forest, "outputs=classes"]

    def is_sound(self) -> bool:
        banks = self.banks
        return (len(self.importances), len(self.signatures.centre)) == (banks.width, banks.families * len(banks.mean))

    def shares(self) -> Floats:
        """Each signal's importance."""
        families = self.banks.families
        return np.asarray(self.importances[: families * len(self.banks.mean)].reshape(families, -1).sum(axis=0))


def learn_known(history: History, levels: bool, changes: bool, trees: int, seed: int) -> Known:
    from sklearn.ensemble import ExtraTreesClassifier

    rows = examples_of(history, _MOST_HEALTHY, _MOST_FAULTY, seed)
    labels = history.labels[rows]
    banks = _scaled_banks(history.values, rows, labels == HEALTHY, levels, changes)
    features = features_at(banks, history, rows)
    learner = ExtraTreesClassifier(trees, min_samples_leaf=_LEAF_ROWS, random_state=seed)
    learner.fit(np.asfortranarray(features), labels)  # a split reads one feature of many rows
    signatures = signatures_of(features[:, : banks.families * len(banks.mean)], labels)
    return Known(banks, learner.feature_importances_, signatures, forest_of(trees_of_forest(learner)))


def probabilities_at(known: Known, history: History, rows: Ints) -> Singles:
    sums = np.empty((len(rows), 1 + len(known.signatures.allowed)), np.float32)
    sum_trees(known.forest, features_at(known.banks, history, rows), sums, len(rows))
    return sums


def features_at(banks: Banks, history: History, rows: Ints) -> Singles:
    """The features of some of the history's rows, which are in order."""
    features, block = (np.empty((count, banks.width), np.float32) for count in (len(rows), _BLOCK_ROWS))
    space = space_for(banks)
    for stretch in history.stretches:
        memory = first_memory(banks)
        for first in range(max(stretch.origin, stretch.start - LONGEST_MEMORY), stretch.stop, _BLOCK_ROWS):
            stop = min(first + _BLOCK_ROWS, stretch.stop)
            describe(banks, memory, space, history.values[first:stop], block)
            wanted = slice(*np.searchsorted(rows, [max(first, stretch.start), stop]))
            features[wanted] = block[rows[wanted] - first]
    return features


def _scaled_banks(values: Floats, rows: Ints, healthy: Flags, levels: bool, changes: bool) -> Banks:
    mean, deviation = healthy_scale(values[rows], healthy)
    usual, before = values[rows[healthy]], values[np.maximum(rows[healthy] - 1, 0)]
    z, step = (usual - mean) / deviation, (usual - before) / deviation
    covariance = covariance_with_gaps(z)
    ridge = _RIDGE if len(z) >= _ROWS_PER_SIGNAL * len(mean) else _SHORT_RIDGE
    precision = np.linalg.inv(covariance + np.diag(np.maximum(ridge, 1 - np.diag(covariance))))
    residual_scale = 1 / np.sqrt(np.diag(precision))
    both = np.hstack([step, np.nan_to_num(step) @ precision * residual_scale])
    steps = np.maximum(mean_of_present(abs(both)), LEAST_SCALE)
    return Banks(levels, changes, mean, deviation, precision, residual_scale, steps, steps[: len(mean)] * deviation)
