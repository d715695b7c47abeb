"""Decision trees as plain arrays. Libraries train them, and one kernel scores forests and boosted trees alike."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.numerics.jit import leaf

# Rows are best scored so many at a time: enough to reuse each tree while it is in the processor's cache.
CHUNK = 512
# Unsigned, which spares the kernel Numba's test for a negative index.
Indices = NDArray[np.uint32]


class Forest(NamedTuple):
    """A row goes from a split to its `child`, or to the node after that if its feature is above the threshold.

    A leaf is its own child, under an infinite threshold. It adds the `values` from `entries[node]` up to
    `entries[node + 1]` to their `outputs`. The holder of a forest sets the lengths `features` and `outputs`.
    """

    feature: Annotated[Indices, "nodes", "<features"]
    threshold: Annotated[Singles, "nodes"]
    child: Annotated[Indices, "nodes", "<nodes"]
    roots: Annotated[Indices, "trees", "<nodes"]
    entries: Annotated[Indices, "nodes+1", "<values+1"]
    values: Annotated[Singles, "values"]
    outputs: Annotated[Indices, "values", "<outputs"]

    def is_sound(self) -> bool:
        """Every step leads to a later node that exists, so every walk ends, and in a leaf of its own tree."""
        node, child = np.arange(len(self.child)), self.child.astype(np.int64)
        ends = np.append(self.roots, len(node)).astype(np.int64)
        if ends[0] != 0 or np.any(np.diff(ends) <= 0) or np.any(np.diff(self.entries.astype(np.int64)) < 0):
            return False
        splits = (child > node) & (child + 1 < np.repeat(ends[1:], np.diff(ends)))
        leaves = (child == node) & (self.threshold == np.inf)
        return bool(np.all(splits | leaves) and np.isfinite(self.values).all())


class Tree(NamedTuple):
    """One tree as libraries hold it. `left` is -1 in a leaf, and takes the rows at or below the threshold."""

    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    values: Floats  # (nodes, k), which leaves add to outputs `first_output` to `first_output + k`
    first_output: int


def trees_of_forest(forest: Any, first_output: int = 0) -> list[Tree]:
    """The class probabilities of a scikit-learn random forest or extra trees."""
    trees = [member.tree_ for member in forest.estimators_]
    return [_of_scikit(tree, tree.value[:, 0] / len(trees), first_output) for tree in trees]


def trees_of_adaboost(boosted: Any, first_output: int = 0) -> list[Tree]:
    """Each class's share of the weighted votes of a scikit-learn AdaBoost."""
    votes, shares = np.eye(boosted.n_classes_), boosted.estimator_weights_ / boosted.estimator_weights_.sum()
    return [
        _of_scikit(member.tree_, share * votes[member.tree_.value[:, 0].argmax(axis=1)], first_output)
        for member, share in zip(boosted.estimators_, shares, strict=False)
    ]


def trees_of_xgboost(booster: Any, first_output: int = 0) -> list[Tree]:
    """Each class's margin, but for the base score."""
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    trees = []
    for tree, output in zip(model["trees"], model["tree_info"], strict=True):
        left, right, feature = (np.array(tree[key]) for key in ("left_children", "right_children", "split_indices"))
        # In a leaf the condition is its value. In a split, XGBoost sends a row that equals it to the right.
        condition = np.array(tree["split_conditions"], np.float32)
        below = np.nextafter(condition, np.float32(-np.inf)).astype(float)
        trees.append(Tree(left, right, feature, below, condition.astype(float)[:, None], first_output + output))
    return trees


def _of_scikit(tree: Any, values: Floats, first_output: int) -> Tree:
    return Tree(tree.children_left, tree.children_right, tree.feature, tree.threshold, values, first_output)


def forest_of(trees: Sequence[Tree]) -> Forest:
    parts, roots = [], [0]
    for tree in trees:
        # Level by level, so that two children lie side by side.
        levels = [np.zeros(1, np.int64)]
        while len(splits := levels[-1][tree.left[levels[-1]] >= 0]):
            levels.append(np.column_stack([tree.left[splits], tree.right[splits]]).ravel())
        order = np.concatenate(levels)
        is_split = tree.left[order] >= 0
        child = roots[-1] + np.where(is_split, 2 * np.cumsum(is_split) - 1, np.arange(len(order)))
        threshold = np.where(is_split, tree.threshold[order], np.inf)
        values = tree.values[order] * ~is_split[:, None]
        node, output = np.nonzero(values)
        leaves = np.count_nonzero(values, axis=1), values[node, output], output + tree.first_output
        parts.append((tree.feature[order] * is_split, threshold, child, *leaves))
        roots.append(roots[-1] + len(order))
    feature, threshold, child, counts, values, outputs = map(np.concatenate, zip(*parts, strict=True))
    # Rounded down, a single-precision threshold sorts single-precision features just as the exact one does.
    single = threshold.astype(np.float32)
    single = np.where(single > threshold, np.nextafter(single, np.float32(-np.inf)), single)
    return Forest(
        feature=feature.astype(np.uint32),
        threshold=single,
        child=child.astype(np.uint32),
        roots=np.array(roots[:-1], np.uint32),
        entries=np.append(0, np.cumsum(counts)).astype(np.uint32),
        values=values.astype(np.float32),
        outputs=outputs.astype(np.uint32),
    )


@leaf
def _next(forest: Forest, features: Singles, row: int, node: int) -> Any:
    return np.uint32(forest.child[node] + (features[row, forest.feature[node]] > forest.threshold[node]))


@leaf
def _add_leaf(forest: Forest, node: int, sums: Singles, row: int) -> None:
    for entry in range(forest.entries[node], forest.entries[node + 1]):
        sums[row, forest.outputs[entry]] += forest.values[entry]


@leaf
def sum_trees(forest: Forest, features: Singles, sums: Singles, count: int) -> None:
    """Fill the first `count` rows of `sums`, (rows, outputs), from those of `features`."""
    for i in range(count):
        for k in range(sums.shape[1]):
            sums[i, k] = 0.0
    # Four rows walk each tree together and without branches, so that their waits for memory overlap.
    together = count - count % 4
    for root in forest.roots:
        for i in range(0, together, 4):
            a = b = c = d = root
            while True:
                before = a + b + c + d
                a, b = _next(forest, features, i, a), _next(forest, features, i + 1, b)
                c, d = _next(forest, features, i + 2, c), _next(forest, features, i + 3, d)
                if a + b + c + d == before:
                    break
            _add_leaf(forest, a, sums, i)
            _add_leaf(forest, b, sums, i + 1)
            _add_leaf(forest, c, sums, i + 2)
            _add_leaf(forest, d, sums, i + 3)
        for i in range(together, count):
            node = root
            while forest.child[node] != node:
                node = _next(forest, features, i, node)
            _add_leaf(forest, node, sums, i)
