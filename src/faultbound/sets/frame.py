"""The points that a shape is fitted on, and their coordinates: centred, of unit spread, and mostly uncorrelated."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.numerics.jit import leaf
from faultbound.numerics.lanes import TILE
from faultbound.numerics.matrices import Matrix, Tile, matrix_of, multiply, tile_for
from faultbound.numerics.tolerance import most_beyond
from faultbound.sets.shapes.neighbours import MOST_NEIGHBOURS

# Coordinates are cut to this, so that their squares fit in single precision.
_FARTHEST = 1e15
# A constant column's spread, as a share of its value (or of 1, for zero): any real change is then far out.
_RESOLUTION = 1e-6
# A direction in which the fitted points have less than this share of all the points' variance gets all of it.
# Else a valve that moved only in the held-out points would raise the limit until the set saw nothing.
_LEAST_VARIANCE = 0.1
# Correlations shrink by at least this, which gives a column that follows from others a little thickness.
_LEAST_SHRINKAGE = 1e-8


class Frame(NamedTuple):
    """z = W (x − centre), for a lower triangular W that is diagonal unless `whitened`."""

    centre: Annotated[Floats, "signals"]
    weights: Annotated[Floats, "signals signals"]
    whitened: bool

    def place(self, points: Floats) -> Singles:
        placed, matrix = np.empty(points.shape, np.float32), matrix_of(self.weights)
        points = np.require(points, np.float64, ["C", "W"])
        place_points(self.centre, matrix, tile_for(matrix), points, placed, len(points))
        return placed

    def restore(self, placed: Floats) -> Floats:
        return np.asarray(self.centre + np.linalg.solve(self.weights, placed.T).T, np.float64)

    def in_units(self, volume: float) -> float:
        with np.errstate(all="ignore"):
            return float(np.exp(np.log(volume) - np.log(np.diag(self.weights)).sum()))


class Spread(NamedTuple):
    """The deviations and correlations of all the points, fitted and held out alike. It only sets floors."""

    deviations: Floats
    correlations: Floats


def spread_of(points: Floats) -> Spread:
    offsets, size = points - points[0], abs(points[0])
    spans = np.ptp(offsets, axis=0)
    varies = spans > 1e-14 * size
    scaled = (offsets - offsets.mean(axis=0)) / np.where(varies, spans, np.inf)
    deviations = np.where(varies, scaled.std(axis=0), 1.0)
    scaled /= deviations
    shrinkage = np.clip((points.shape[1] / len(points)) ** 2, _LEAST_SHRINKAGE, 1.0)
    correlations = (1 - shrinkage) * scaled.T @ scaled / len(points)
    np.fill_diagonal(correlations, 1.0)
    return Spread(np.where(varies, deviations * spans, _RESOLUTION * np.where(size > 0, size, 1.0)), correlations)


def frame_of(points: Floats, spread: Spread, whiten: bool) -> Frame:
    centre = points[0] + np.mean(points - points[0], axis=0)
    scaled = (points - centre) / spread.deviations
    if not whiten:
        return Frame(centre, np.diag(_floored(scaled.var(axis=0)) ** -0.5 / spread.deviations), False)
    root = np.linalg.cholesky(spread.correlations)
    white = np.linalg.solve(root, scaled.T)
    variances, directions = np.linalg.eigh(white @ white.T / len(points))
    root = root @ np.linalg.cholesky(directions * _floored(variances) @ directions.T)
    return Frame(centre, np.ascontiguousarray(np.tril(np.linalg.inv(root)) / spread.deviations), True)


def _floored(variances: Floats) -> Floats:
    return np.where(variances < _LEAST_VARIANCE, 1.0, variances)


@leaf
def place_points(centre: Floats, weights: Matrix, tile: Tile, points: Floats, placed: Singles, count: int) -> None:
    for first in range(0, count, TILE):
        size = min(TILE, count - first)
        for i in range(size):
            for j in range(len(centre)):
                tile.rows[i, j] = points[first + i, j] - centre[j]
        multiply(weights, tile, size)
        for i in range(size):
            for j in range(len(centre)):
                total = tile.products[i, j]
                placed[first + i, j] = -_FARTHEST if total < -_FARTHEST else total if total < _FARTHEST else _FARTHEST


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
