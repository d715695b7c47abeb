"""Train the stack on folds of time: its two layers, the grid search, and the learning curves."""

from itertools import product
from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints, Singles
from faultbound.base.progress import track
from faultbound.methods.stacking.learners import (
    LEARNERS,
    Learners,
    StackingOptions,
    learners_of,
    opinions_of,
    train_learner,
)
from faultbound.methods.stacking.reduction import Reduction, learn_reduction, reduced

# For each learner, the options that the search tries. The paper's own results are among them.
GRIDS: tuple[dict[str, tuple[float, ...]], ...] = (
    {"forest_depth": (2, 4, 8), "forest_trees": (10, 30, 50)},
    {"stumps": (11, 31, 51, 101)},
    {"boosting_depth": (3, 6), "boosting_rounds": (30, 100)},
    {"svm_c": (1.0, 10.0, 100.0)},
)
CANDIDATES = [
    (which, dict(zip(grid, values, strict=True)))
    for which, grid in enumerate(GRIDS)
    for values in product(*grid.values())
]
_CURVE_SHARES = (0.1, 0.2, 0.4, 0.7, 1.0)
_META_ITERATIONS = 1000
# The opinions are much alike. With scikit-learn's weaker penalty of C = 1, the regression sets them against each
# other, and overrules all four learners on rows unlike the training ones.
_META_C = 0.1


class Examples(NamedTuple):
    """Labelled rows in time order. Each class is in at least two of the folds, which `fold` numbers from 0."""

    values: Floats
    labels: Ints
    fold: Ints
    used: Flags  # (signals,)


class Layers(NamedTuple):
    """The classes' logits are weights · opinions + intercepts."""

    chosen: Annotated[Ints, "features"]  # the principal components that the learners see
    reduction: Reduction
    learners: Learners
    weights: Annotated[Floats, "classes 4*classes"]
    intercepts: Annotated[Floats, "classes"]


class Stacked(NamedTuple):
    layers: list[Layers]  # without each fold in turn, and then with all
    accuracies: Floats  # (2, 5) on training and on held-out rows, of each learner and then of the stack


def train_stack(examples: Examples, folds: int, options: StackingOptions, seed: int) -> Stacked:
    """The second layer learns from opinions of rows that their learners never saw."""
    values, labels, fold, used = examples
    firsts, opinions = [], np.empty((len(labels), len(LEARNERS) * (labels.max() + 1)), np.float32)
    for k in track(range(folds + 1), "Training"):
        chosen, reduction = learn_reduction(values[fold != k], labels[fold != k], used, options, seed)
        features = reduced(reduction, values)
        seen = features[fold != k], labels[fold != k]
        learners = learners_of([train_learner(which, *seen, options, seed) for which in range(len(LEARNERS))])
        opinions[fold == k] = opinions_of(learners, features[fold == k])
        firsts.append((chosen, reduction, learners))
    layers = [Layers(*first, *_regression(opinions[fold != k], labels[fold != k])) for k, first in enumerate(firsts)]
    held_out = np.empty((len(labels), len(LEARNERS) + 1), np.int64)
    for k in range(folds):
        held_out[fold == k] = _predictions(layers[k], opinions[fold == k])
    training = _predictions(layers[-1], opinions_of(learners, features))
    return Stacked(layers, np.mean(np.array([training, held_out]) == labels[:, None], axis=1))


def _regression(opinions: Singles, labels: Ints) -> tuple[Floats, Floats]:
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(C=_META_C, max_iter=_META_ITERATIONS).fit(opinions.astype(np.float64), labels)
    # Of two classes, the first has the logit 0.
    spare = len(fitted.classes_) - len(fitted.intercept_)
    return np.ascontiguousarray(np.pad(fitted.coef_, ((spare, 0), (0, 0)))), np.pad(fitted.intercept_, (spare, 0))


def _predictions(layers: Layers, opinions: Singles) -> Ints:
    """(rows, 5) the class by each learner, and by the stack."""
    both = np.hstack([opinions, opinions @ layers.weights.T + layers.intercepts])
    return np.asarray(both.reshape(len(both), len(LEARNERS) + 1, len(layers.intercepts)).argmax(axis=2))


def search_grid(examples: Examples, options: StackingOptions, seed: int) -> Floats:
    """The held-out accuracy of each of the CANDIDATES."""
    values, labels, fold, used = examples
    right = np.zeros(len(CANDIDATES))
    for k in track(np.unique(fold).tolist(), "Searching"):
        _, reduction = learn_reduction(values[fold != k], labels[fold != k], used, options, seed)
        features = reduced(reduction, values)
        for c, (which, choice) in enumerate(CANDIDATES):
            tried = options.model_copy(update=choice)
            learner = train_learner(which, features[fold != k], labels[fold != k], tried, seed)
            right[c] += np.sum(learner.predict(features[fold == k]) == labels[fold == k])
    return right / len(labels)


def best_choices(accuracies: Floats) -> dict[str, float]:
    """Each learner's best options. The smallest model wins a tie."""
    order = sorted(range(len(accuracies)), key=lambda c: (accuracies[c], -c))
    return {name: value for c in order for name, value in CANDIDATES[c][1].items()}


def learning_curves(examples: Examples, folds: int, options: StackingOptions, seed: int) -> tuple[Ints, Floats]:
    """The rows and the (2, 5) accuracies, with only the first part of each class in each fold."""
    values, labels, fold, used = examples
    place = np.zeros(len(labels))
    for group in np.unique(groups := labels * folds + fold):
        place[groups == group] = np.linspace(0, 1, np.sum(groups == group), endpoint=False)
    parts = [Examples(values[rows], labels[rows], fold[rows], used) for rows in place < np.c_[_CURVE_SHARES].T]
    accuracies = [train_stack(part, folds, options, seed).accuracies for part in parts]
    return np.array([len(part.labels) for part in parts]), np.array(accuracies)
