"""The first layer: a random forest, AdaBoost, XGBoost and an SVM. Libraries train them, and kernels score them."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.base.errors import InputError
from faultbound.base.schemas import Strict
from faultbound.numerics.jit import kernel
from faultbound.numerics.lanes import LANES
from faultbound.numerics.trees import Forest, forest_of, sum_trees, trees_of_adaboost, trees_of_forest, trees_of_xgboost
from faultbound.preprocess.classes import thinned
from faultbound.sets.radial import Radial, block_sum, radial_of_svm


class StackingOptions(Strict):
    fill: Literal["mean", "zero"] = "mean"
    most_missing: float = Field(default=0.5, ge=0, lt=1)
    variance: float = Field(default=0.95, gt=0, le=1)
    components: int | None = Field(default=None, ge=1, le=100_000)
    importance: float = Field(default=0.95, gt=0, le=1)
    forest_trees: int = Field(default=30, ge=1, le=2000)
    forest_depth: int = Field(default=2, ge=1, le=64)
    stumps: int = Field(default=51, ge=1, le=2000)
    boosting_rounds: int = Field(default=100, ge=1, le=2000)
    boosting_depth: int = Field(default=6, ge=1, le=16)
    svm_c: float = Field(default=1.0, ge=1e-3, le=1e4)
    search: bool = False
    curves: bool = False


LEARNERS = ("random forest", "AdaBoost", "XGBoost", "SVM")
FOREST, ADABOOST, XGBOOST, SVM = range(len(LEARNERS))
# An SVM's training grows with the square of its rows, so it gets at most this many healthy and faulty ones.
_SVM_ROWS = 2000


class Learners(NamedTuple):
    """They give a row four opinions of each class: a probability, a share of the votes, a probability, a margin.

    Each class has an SVM against the rest. Their blocks of support vectors lie end to end, each with its `owner`.
    """

    trees: Annotated[Forest, "outputs=3*classes"]
    machines: Annotated[Radial, "dimensions=features"]
    owner: Annotated[Ints, "owned", "<classes"]
    biases: Annotated[Floats, "classes"]

    def is_sound(self) -> bool:
        return len(self.owner) == len(self.machines.weights)


def xgboost_classifier() -> Any:
    try:
        from xgboost import XGBClassifier
    except ImportError:
        raise InputError('The method "stacking" trains with XGBoost. Run: pip install "faultbound[stacking]"') from None
    return XGBClassifier


def train_learner(which: int, features: Singles, labels: Ints, options: StackingOptions, seed: int) -> Any:
    """The library's own classifier. `labels` hold every class."""
    from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.svm import SVC

    if which == FOREST:
        forest = RandomForestClassifier(options.forest_trees, max_depth=options.forest_depth, random_state=seed)
        return forest.fit(features, labels)
    if which == ADABOOST:
        try:
            return AdaBoostClassifier(n_estimators=options.stumps, random_state=seed).fit(features, labels)
        except ValueError:
            raise InputError("No signal tells the classes apart at all. Check the labels and the signals.") from None
    if which == XGBOOST:
        # With a softmax even for two classes, the base score is the same for all of them and drops out.
        softmax = {"objective": "multi:softmax", "num_class": int(labels.max()) + 1, "base_score": 0.5}
        size = {"n_estimators": options.boosting_rounds, "max_depth": options.boosting_depth}
        return xgboost_classifier()(**softmax, **size, random_state=seed, n_jobs=1).fit(features, labels)
    rows = thinned(labels, _SVM_ROWS, _SVM_ROWS, seed)
    gamma = 1 / max(float(features[rows].var(axis=0).sum()), 1e-12)
    return OneVsRestClassifier(SVC(C=options.svm_c, gamma=gamma)).fit(features[rows], labels[rows])


def learners_of(trained: Sequence[Any]) -> Learners:
    """From the four classifiers. Of two classes, only the second has an SVM."""
    classes = len(trained[FOREST].classes_)
    trees = trees_of_forest(trained[FOREST]) + trees_of_adaboost(trained[ADABOOST], ADABOOST * classes)
    trees += trees_of_xgboost(trained[XGBOOST].get_booster(), XGBOOST * classes)
    each = [radial_of_svm(machine) for machine in trained[SVM].estimators_]
    centres, weights = np.concatenate([one.centres for one in each]), np.concatenate([one.weights for one in each])
    owner = np.repeat(np.arange(classes - len(each), classes), [len(one.weights) for one in each])
    biases = np.array([0.0] * (classes - len(each)) + [one.bias for one in each])
    return Learners(forest_of(trees), Radial(centres, weights, each[0].gamma, 0.0), owner, biases)


@kernel
def give_opinions(learners: Learners, features: Singles, opinions: Singles, scratch: Singles, count: int) -> None:
    """Fill the first `count` rows of `opinions`, (rows, 4 classes). `scratch` has LANES entries."""
    sum_trees(learners.trees, features, opinions, count)
    classes = len(learners.biases)
    for i in range(count):
        margins, total = opinions[i, XGBOOST * classes : SVM * classes], np.float32(0.0)
        highest = margins.max()
        for k in range(classes):
            margins[k] = np.exp(margins[k] - highest)
            total += margins[k]
        for k in range(classes):
            margins[k] /= total
            opinions[i, SVM * classes + k] = learners.biases[k]
        point = features[i]
        for block in range(len(learners.owner)):
            opinions[i, SVM * classes + learners.owner[block]] += block_sum(learners.machines, block, point, scratch)


def opinions_of(learners: Learners, features: Singles) -> Singles:
    opinions = np.empty((len(features), len(LEARNERS) * len(learners.biases)), np.float32)
    give_opinions(learners, features, opinions, np.empty(LANES, np.float32), len(features))
    return opinions
