"""What known faulty rows teach: where to draw the boundary in, and what to call an alarm."""

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.methods.psvc.kernel import signature
from faultbound.methods.psvc.negatives import neighbour_distances
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY

_MOST_ROWS = 1200
_LEAST_ROWS_EACH = 40
_EXAMPLES_EACH = 12


def faulty_rows(history: History) -> Ints:
    """The places of equally many rows of each fault, where it has so many, in time order."""
    labels = np.where(history.mask(), history.labels, HEALTHY)
    faults = np.unique(labels[labels > HEALTHY])
    each = max(_MOST_ROWS // max(len(faults), 1), _LEAST_ROWS_EACH)
    return np.sort(np.concatenate([faults[:0], *(spread_out(np.flatnonzero(labels == k), each) for k in faults)]))


def spread_out(rows: Ints, most: int) -> Ints:
    """At most so many, in order. They are drawn at random, since even strides could keep step with a cycle."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def taught_to(healthy: Floats, faulty: Floats, parts: tuple[slice, slice]) -> list[Flags]:
    """For each subspace, the faulty points that are odder in it than in the other, or outside the healthy ones.

    A fault that shows in one subspace looks healthy in the other, where it would only blur the classes.
    """
    if not len(faulty):
        return [np.zeros(0, np.bool_)] * len(parts)
    ranks = []
    for part in parts:
        usual = np.sort(neighbour_distances(healthy[1::2, part], healthy[::2, part]))
        ranks.append(np.searchsorted(usual, neighbour_distances(faulty[:, part], healthy[::2, part])))
    return [rank == np.max(ranks, axis=0) for rank in ranks]


def examples_of(faulty: Floats, labels: Ints, seed: int) -> tuple[Floats, Ints]:
    """A few K-means centres of each fault's signatures, and the fault of each."""
    signatures = faulty.copy()
    for point in signatures:
        signature(point)
    centres, faults = [signatures[:0]], [labels[:0]]
    for label in np.unique(labels):
        points = np.unique(signatures[labels == label], axis=0)
        if len(points) > _EXAMPLES_EACH:
            from sklearn.cluster import KMeans

            points = KMeans(_EXAMPLES_EACH, n_init=1, random_state=seed).fit(points).cluster_centers_
        centres.append(points)
        faults.append(np.full(len(points), label - 1))
    return np.vstack(centres), np.concatenate(faults)
