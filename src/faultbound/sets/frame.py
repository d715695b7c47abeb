"""The coordinates in which a shape is fitted: centred, of unit spread, and for most shapes uncorrelated."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.base.compiling import leaf
from faultbound.base.lanes import TILE
from faultbound.base.matrices import Matrix, Tile, matrix_of, multiply, tile_for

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
