"""Fill missing cells and share out blame, by comparing a row with the nearest healthy one.

The mean would not do for that: it may lie between two operating modes, or in the hole of a ring.
"""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.numerics.imputation import Imputer, covariance_with_gaps, impute, imputer_for
from faultbound.numerics.jit import kernel, leaf
from faultbound.numerics.lanes import TILE
from faultbound.numerics.matrices import Matrix, Tile, matrix_of, multiply, tile_for
from faultbound.scoring.method import JUDGED, NO_DATA, Scores
from faultbound.sets.frame import Frame

# The share of the worst signal's part that is forgiven. With all of it, any signal of two would explain any row.
_FREED = 0.9
# Wide logs use fewer anchors, though never under so many, so that these cells stay in the processor's cache.
_MOST_CELLS, _FEWEST_ANCHORS = 16_384, 64
# With more signals, only rows in alarm get expected values: they cost more than the score itself.
_MOST_TRACED = 200
# The lowest bits of a cost give way to its anchor's number.
_PLACE_BITS, _MAGNITUDE_BITS = 2**16 - 1, 2**63 - 1


class Anchors(NamedTuple):
    """Offsets from the frame's centre are in units that give the frame's precision P a unit diagonal."""

    centre: Floats
    units: Floats
    correlated: bool  # else P is the identity
    precision: Floats
    matrix: Matrix  # P again
    offsets: Floats  # (signals, anchors) a
    pulls: Floats  # (signals, anchors) P a
    lengths: Floats  # (anchors,) aᵀ P a
    first_pull: Floats  # (signals,) that of the first anchor, which serves healthy rows


class Scratch(NamedTuple):
    imputer: Imputer
    tile: Tile
    costs: Floats  # (2, anchors)
    pull: Floats  # (signals,)


def anchors_of(frame: Frame, healthy: Floats) -> Anchors:
    units = 1 / np.linalg.norm(frame.weights, axis=0)
    scaled = frame.weights * units
    precision = scaled.T @ scaled if frame.whitened else np.eye(len(units))
    stride = -(-len(healthy) // max(_MOST_CELLS // len(units), _FEWEST_ANCHORS))
    offsets = np.ascontiguousarray(((healthy[::stride] - frame.centre) / units).T)
    pulls = precision @ offsets
    products = pulls, np.sum(offsets * pulls, axis=0), pulls[:, 0].copy()
    return Anchors(frame.centre, units, frame.whitened, precision, matrix_of(precision), offsets, *products)


def scratch_for(anchors: Anchors) -> Scratch:
    imputer = imputer_for(len(anchors.units) if anchors.correlated else 0)
    return Scratch(imputer, tile_for(anchors.matrix), np.zeros((2, len(anchors.lengths))), np.zeros(len(anchors.units)))


@leaf
def fill_rows(anchors: Anchors, scratch: Scratch, steps: Floats, filled: Floats, scores: Scores, count: int) -> None:
    """A missing cell takes its conditional mean, around the anchor that is nearest in the other cells."""
    row, signals = scratch.tile.rows[0], steps.shape[1]
    for i in range(count):
        missing = 0
        for j in range(signals):
            filled[i, j] = steps[i, j]
            missing += np.isnan(steps[i, j])
        scores.marks[i].status = NO_DATA if missing == signals else JUDGED
        if not missing:
            continue
        for j in range(signals):
            row[j] = (steps[i, j] - anchors.centre[j]) / anchors.units[j]
        nearest = _nearest(anchors, row, scratch.costs[0]) if len(anchors.lengths) > 1 else 0
        if anchors.correlated:
            for j in range(signals):
                row[j] -= anchors.offsets[j, nearest]
            impute(scratch.imputer, anchors.precision, row)
        for j in range(signals):
            offset = anchors.offsets[j, nearest] + (row[j] if anchors.correlated else 0.0)
            guess = anchors.centre[j] + anchors.units[j] * offset
            filled[i, j] = guess if np.isnan(steps[i, j]) else steps[i, j]


@leaf
def explain_rows(
    anchors: Anchors,
    scratch: Scratch,
    steps: Floats,
    filled: Floats,
    measured: Floats,
    scores: Scores,
    limit: float,
    count: int,
) -> None:
    """Moving signal j alone takes (P r)ⱼ² off the squared distance rᵀ P r from an anchor: that is its blame, and
    where it ends is its expected value (reconstruction-based contribution; Alcala and Qin, Automatica 45, 2009)."""
    tile, signals = scratch.tile, steps.shape[1]
    traced = signals <= _MOST_TRACED or not anchors.correlated
    for first in range(0, count, TILE):
        size, wanted = min(TILE, count - first), traced
        for t in range(size):
            scores.marks[first + t].score = measured[first + t]
            wanted |= measured[first + t] > limit
            for j in range(signals):
                tile.rows[t, j] = (filled[first + t, j] - anchors.centre[j]) / anchors.units[j]
        if anchors.correlated and wanted:
            multiply(anchors.matrix, tile, size)
        for t in range(size):
            i, pull, healthy = first + t, tile.products[t] if anchors.correlated else tile.rows[t], anchors.first_pull
            if not (traced or measured[i] > limit):
                for j in range(signals):
                    scores.weights[i, j], scores.expected[i, j] = 0.0, np.nan
                continue
            if measured[i] > limit and len(anchors.lengths) > 1:
                nearest, healthy = _nearest_but_for_one(anchors, tile.rows[t], pull, scratch.costs), scratch.pull
                for j in range(signals):
                    healthy[j] = anchors.pulls[j, nearest]
            for j in range(signals):
                residual = pull[j] - healthy[j]
                scores.weights[i, j] = 0.0 if np.isnan(steps[i, j]) else residual * residual
                scores.expected[i, j] = filled[i, j] - anchors.units[j] * residual


@leaf
def _nearest(anchors: Anchors, row: Floats, costs: Floats) -> int:
    """In the cells that are present."""
    for a in range(len(costs)):
        costs[a] = 0.0
    for j in range(len(row)):
        cell = row[j]
        if not np.isnan(cell):
            for a in range(len(costs)):
                costs[a] += (cell - anchors.offsets[j, a]) ** 2
    return _place_of_least(costs)


@leaf
def _nearest_but_for_one(anchors: Anchors, row: Floats, pull: Floats, costs: Floats) -> int:
    """The anchor that is nearest once the worst signal is set free, so that a fault does not drag it along."""
    distances, worst = costs[0], costs[1]
    for a in range(len(distances)):
        distances[a], worst[a] = anchors.lengths[a], 0.0
    for j in range(len(row)):
        twice, own, pulls = 2 * row[j], pull[j], anchors.pulls[j]
        for a in range(len(distances)):
            distances[a] -= twice * pulls[a]
            square = (own - pulls[a]) ** 2
            worst[a] = square if square > worst[a] else worst[a]
    for a in range(len(distances)):
        distances[a] -= _FREED * worst[a]
    return _place_of_least(distances)


@leaf
def _place_of_least(costs: Floats) -> int:
    """The costs are compared as integers in the same order, which vector instructions can do."""
    least = _MAGNITUDE_BITS
    for a in range(len(costs)):
        bits = np.float64(costs[a]).view(np.int64)
        least = min(least, int((bits ^ (bits >> 63 & _MAGNITUDE_BITS)) & ~_PLACE_BITS | a))
    return least & _PLACE_BITS


# Pairwise covariances are too noisy for a cloud's thin directions. They are widened by this, and then refined.
_FIRST_RIDGE, _LATER_RIDGE, _ROUNDS = 0.1, 1e-6, 15


def complete_rows(rows: Floats) -> Floats:
    """The rows that have every cell, or if those are under half, all rows with their gaps filled.

    Each gap gets a draw from its conditional law, as the means alone would make the cloud too thin. Draws and
    covariance are renewed in turn (stochastic EM).
    """
    present = ~np.isnan(rows)
    if 2 * (whole := present.all(axis=1)).sum() >= len(rows):
        return np.asarray(rows[whole])
    counts = np.maximum(present.sum(axis=0), 1)
    mean = np.nansum(rows, axis=0) / counts
    deviation = np.sqrt(np.nansum((rows - mean) ** 2, axis=0) / counts)
    centred = (rows - mean) / np.where(deviation > 0, deviation, 1.0)
    rng, identity = np.random.default_rng(0), np.eye(len(mean))
    covariance = covariance_with_gaps(centred) + _FIRST_RIDGE * identity
    for _ in range(_ROUNDS):
        draws = rng.normal(size=rows.shape) @ np.linalg.cholesky(covariance).T
        filled = np.ascontiguousarray(centred - draws)
        _impute_rows(imputer_for(len(mean)), np.linalg.inv(covariance).astype(np.float64), filled)
        filled += draws
        covariance = filled.T @ filled / len(rows) + _LATER_RIDGE * identity
    return np.where(present, rows, mean + deviation * filled)


@kernel
def _impute_rows(imputer: Imputer, precision: Floats, rows: Floats) -> None:
    for i in range(len(rows)):
        impute(imputer, precision, rows[i])
