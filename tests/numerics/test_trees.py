"""The kernels against the libraries that trained the models."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from faultbound.base.records import UnsoundError, arrays_in, rebuilt
from faultbound.methods.stacking.learners import StackingOptions, learners_of, opinions_of, train_learner
from faultbound.numerics.trees import Forest, forest_of, sum_trees, trees_of_forest


def sample(classes, seed):
    """On a grid, so that many new rows lie exactly on a threshold. The count is no multiple of the kernel's stride."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=403)
    return np.round(rng.normal(size=(403, 5)) + np.eye(5)[labels] * 2, 1).astype(np.float32), labels


@pytest.fixture(scope="module")
def extra_trees():
    return ExtraTreesClassifier(7, min_samples_leaf=3, random_state=0).fit(*sample(3, 0))


def test_extra_trees_give_scikit_learns_probabilities(extra_trees):
    rows, sums = sample(3, 1)[0], np.empty((403, 3), np.float32)
    sum_trees(forest_of(trees_of_forest(extra_trees)), rows, sums, len(rows))
    np.testing.assert_allclose(sums, extra_trees.predict_proba(rows), atol=1e-6)


@pytest.mark.parametrize("classes", [2, 4])
def test_each_learner_gives_its_librarys_answers(classes):
    options = StackingOptions(boosting_rounds=8, stumps=9, forest_trees=5)
    forest, boosted, xgboost, svm = trained = [train_learner(k, *sample(classes, 0), options, 0) for k in range(4)]
    rows = sample(classes, 1)[0]
    ours = opinions_of(learners_of(trained), rows).reshape(len(rows), 4, classes).transpose(1, 0, 2)
    np.testing.assert_allclose(ours[0], forest.predict_proba(rows), atol=1e-6)
    # scikit-learn counts a vote against a class as -1 / (classes - 1), and gives the difference of two classes.
    votes = (classes * ours[1] - 1) / (classes - 1)
    np.testing.assert_allclose(
        votes if classes > 2 else np.diff(votes)[:, 0], boosted.decision_function(rows), atol=1e-5
    )
    np.testing.assert_allclose(ours[2], xgboost.predict_proba(rows), atol=1e-5)
    np.testing.assert_allclose(ours[3] if classes > 2 else ours[3, :, 1], svm.decision_function(rows), atol=1e-4)


@pytest.mark.parametrize(
    ("array", "place", "value"),
    [
        ("child", 1, lambda forest: 0),  # a cycle
        ("child", 0, lambda forest: 0),  # a split that never ends
        ("child", 0, lambda forest: len(forest.child) - 1),  # a second child past the end
        ("threshold", -1, lambda forest: -1.0),  # a leaf that steps past the end
        ("feature", 0, lambda forest: 5),
        ("roots", 1, lambda forest: 0),
        ("outputs", 0, lambda forest: 3),
        ("entries", -1, lambda forest: len(forest.values) + 1),
        ("entries", 0, lambda forest: len(forest.values)),
        ("values", 0, lambda forest: np.nan),
    ],
)
def test_a_forest_that_could_hang_or_overrun_the_kernel_is_refused(extra_trees, array, place, value):
    forest = forest_of(trees_of_forest(extra_trees))
    rebuilt(Forest, arrays_in(forest), {"features": 5, "outputs": 3})
    getattr(forest, array)[place] = value(forest)
    with pytest.raises(UnsoundError):
        rebuilt(Forest, arrays_in(forest), {"features": 5, "outputs": 3})
