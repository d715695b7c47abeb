"""Stand in for an SVM's hundreds of support vectors with a block or two of centres."""

from typing import Any

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.lanes import LANES
from faultbound.sets.radial import Radial, radial_of, radial_of_svm

# Blocks of centres are added until the error is this share of the outputs' deviation.
_TOLERANCE = 0.2
_MOST_BLOCKS = 4
_MOST_CANDIDATES = 400
# Keeps the weights small enough for their sum to survive single precision.
_RIDGE = 1e-7


def reduced(svm: Any, points: Floats) -> Radial:
    """Match the decision function at `points` by least squares, taking at each turn the centre that helps most
    (orthogonal least squares). The origin is a candidate too: it alone makes a sphere, in any dimension."""
    from sklearn.metrics.pairwise import rbf_kernel

    vectors = svm.support_vectors_
    if len(vectors) <= LANES:
        return radial_of_svm(svm)
    bumps = rbf_kernel(points, np.vstack([np.zeros(points.shape[1]), vectors]), gamma=svm.gamma)
    target = bumps[:, 1:] @ svm.dual_coef_[0] + svm.intercept_[0]
    thinned = np.unique(np.linspace(0, len(vectors), _MOST_CANDIDATES).astype(np.int64))
    candidates, means = np.vstack([np.zeros(points.shape[1]), vectors])[thinned], bumps[:, thinned].mean(axis=0)
    design = (bumps[:, thinned] - means) / np.sqrt(len(points))
    gram = design.T @ design + _RIDGE * np.eye(len(thinned))
    moments = design.T @ target / np.sqrt(len(points))

    chosen = _chosen(gram, moments, float(target.var()))
    weights = np.linalg.solve(gram[np.ix_(chosen, chosen)], moments[chosen])
    return radial_of(candidates[chosen], weights, svm.gamma, target.mean() - means[chosen] @ weights)


def _chosen(gram: Floats, moments: Floats, variance: float) -> list[int]:
    """A Cholesky factorisation whose pivots are the columns that explain most of what is left."""
    most = min(_MOST_BLOCKS * LANES, len(gram))
    factor, norms, pulls, error = np.zeros((most, len(gram))), np.diag(gram).copy(), moments.copy(), variance
    chosen: list[int] = []
    for turn in range(most):
        gains = pulls**2 / np.maximum(norms, _RIDGE)
        gains[chosen] = -1.0
        chosen.append(best := int(np.argmax(gains)))
        length = np.sqrt(max(norms[best], _RIDGE))
        factor[turn] = column = (gram[best] - factor[:turn, best] @ factor[:turn]) / length
        pulls, norms, error = pulls - column * pulls[best] / length, norms - column**2, error - gains[best]
        if len(chosen) % LANES == 0 and error <= _TOLERANCE**2 * variance:
            break
    return chosen
