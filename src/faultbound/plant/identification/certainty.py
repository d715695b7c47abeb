"""How well the logs fix each parameter, and which parameters they cannot tell apart."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.plant.identification.likelihood import Likelihood
from faultbound.plant.identification.replay import windows

# Errors of real logs are alike from row to row, so the gradient's variance is taken over this many blocks.
_BLOCKS = 24
# A parameter is open when its standard error passes this share of its size.
_OPEN = 0.2
# Or this share, when its error is this many times what it would be with the others known.
_OPEN_IF_TANGLED, _TANGLED = 0.05, 50.0
# Tolerances form a box, which is far too large around errors that cancel. So those widen it at most this much.
_MOST_WIDENING = 5.0
# Two parameters are confounded when both are open and their errors correlate this much, or one is and this much.
_BOTH_OPEN, _ONE_OPEN = 0.2, 0.98


class Certainty(NamedTuple):
    """Errors are in the parameters' units, and zero for those that were held."""

    errors: Floats
    doubts: Floats  # the part of each error that the tolerances must allow for
    groups: list[list[int]]  # of confounded parameters
    unseen: Flags  # open, though every other parameter were known


def certainty_of(likelihood: Likelihood, point: Floats) -> Certainty:
    """The larger of the inverse information and its sandwich form. The noise counts as unknown too."""
    from scipy.sparse.csgraph import connected_components

    unknowns, p = likelihood.unknowns, len(likelihood.unknowns.sizes)
    slope = likelihood.slope(point, likelihood.errors(point), unknowns.free)
    sums = windows(slope.gradients, -(-len(slope.gradients) // _BLOCKS)).sum(axis=1)
    index, slopes = np.flatnonzero(unknowns.free), unknowns.slopes(point)

    def spread(among: Flags, robust: bool) -> tuple[Floats, Floats]:
        """Standard errors and their correlations, when only these entries are unknown."""
        kept, covariance, variances = among[index], np.eye(len(point)), np.zeros(len(point))
        inverse = np.linalg.inv(slope.information[np.ix_(kept, kept)] * (1 + 1e-13 * np.eye(int(kept.sum()))))
        covariance[np.ix_(index[kept], index[kept])] = inverse
        variances[index[kept]] = np.maximum(np.diag(inverse), robust * np.sum((sums[:, kept] @ inverse) ** 2, axis=0))
        deviations = np.sqrt(np.diag(covariance))
        return slopes * np.sqrt(variances[:p]), abs(covariance / np.outer(deviations, deviations))[:p, :p]

    def each_with(others: Flags, robust: bool) -> Floats:
        """Each parameter's error, when only the noise and these `others` are unknown too."""
        among = np.r_[others, np.ones(len(point) - p, dtype=np.bool_)]
        return np.array([spread(among | (np.arange(len(point)) == j), robust)[0][j] for j in range(p)])

    errors, correlations = spread(unknowns.free, robust=True)
    alone = each_with(np.zeros(p, dtype=np.bool_), robust=False)
    # Near zero, the prior alone would make a parameter look known. So its size is also bounded by the prior's.
    sizes = np.minimum(np.maximum(abs(unknowns.numbers(point).values), unknowns.sizes), 4 * slopes)
    is_open = (errors > _OPEN * sizes) | ((errors > _TANGLED * alone) & (errors > _OPEN_IF_TANGLED * sizes))
    unseen = alone > _OPEN * sizes
    vague = is_open & ~unseen
    linked = (np.outer(vague, vague) & (correlations > _BOTH_OPEN)) | (vague[:, None] & (correlations > _ONE_OPEN))
    labels = connected_components(linked, directed=False)[1] if p else np.zeros(0, dtype=np.int64)
    groups = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels[vague])]
    jointly = np.minimum(each_with(~is_open, robust=False), _MOST_WIDENING * alone)
    doubts = np.maximum(jointly, each_with(np.zeros(p, dtype=np.bool_), robust=True))
    return Certainty(errors, doubts, groups, unseen)
