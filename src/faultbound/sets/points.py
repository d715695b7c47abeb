"""Choose the points that a shape is fitted on, and those that set its limit."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints
from faultbound.base.tolerance import most_beyond
from faultbound.sets.shapes.neighbours import MOST_NEIGHBOURS

# More stored points slow every later row, and hardly tighten a set.
MOST_FITTED = 4096
# A row that makes up this share of all is a state of the process, such as rest. Rarer repeats may be copies.
_STATE_SHARE = 0.05
# A value is wild when it lies this many widths outside the range of all but the outermost 0.5% on each side.
_WILD_WIDTHS, _TAILS = 10.0, (0.005, 0.995)
# Scores are computed in single precision. A limit stands clear of a score by this share of it.
_CLEARANCE = 1e-5


class Distinct(NamedTuple):
    """Rows in order of first appearance, and how often each occurs."""

    rows: Floats
    counts: Ints
    states: Floats  # the commonest rows, each repeated so often that it is its own k-th neighbour

    def fitted(self, chosen: Ints) -> Floats:
        """A copy counts once: it tells nothing new, and would make its surroundings look crowded."""
        return np.vstack([self.rows[chosen], self.states])


def distinct(points: Floats) -> Distinct:
    rows = np.ascontiguousarray(points + 0.0)  # -0.0 becomes 0.0
    keys = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    order = np.argsort(first)
    rows, counts = rows[first[order]], counts[order]
    common = counts > max(_STATE_SHARE * len(points), 2)
    return Distinct(rows, counts, np.repeat(rows[common], MOST_NEIGHBOURS, axis=0))


def tame(points: Floats) -> Floats:
    """Without wild rows: one of them would stretch its column's scale until the set was blind along it."""
    low, high = np.quantile(points, _TAILS, axis=0, method="nearest")
    margin = np.where(high > low, _WILD_WIDTHS * (high - low), np.inf)
    usual = np.all((points >= low - margin) & (points <= high + margin), axis=1)
    return points[usual] if usual.any() else points


def limit_of(scores: Floats, counts: Ints, far: float, confidence: float) -> float:
    """The tolerance limit of distinct held-out points that occur `counts` times, or else a bound on them all."""
    ordered = np.sort(np.repeat(scores, counts))
    beyond = most_beyond(len(ordered), far, confidence, len(scores))
    if beyond < 0 or beyond + 1 == len(ordered):
        return float(ordered[-1] * (1 + _CLEARANCE))
    # The point that marks the limit is not needed inside, unless it ties with the one before.
    return float(max(ordered[-1 - beyond] * (1 - _CLEARANCE), ordered[-2 - beyond] * (1 + _CLEARANCE)))
