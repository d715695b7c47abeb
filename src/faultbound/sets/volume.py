"""The volume of any set within a box, from a test of membership (Ritsma 2019, appendix B)."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.base.errors import InputError

# Takes (count, dimensions) points, and says which are in the set.
Contains: TypeAlias = Callable[[Floats], Flags]

_BATCH = 16_384
MOST_POINTS = 2**21
# A coarser grid says nothing about a shape.
_FEWEST_PER_AXIS = 4
# The standard error of fewer hits is itself too uncertain to stop on.
_FEWEST_HITS = 100
# Student's t with tails this heavy, and this much wider than standardised points, covers any set around them.
_FREEDOM, _WIDTH = 4.0, 1.3


class Volume(NamedTuple):
    """`error` is a standard error, or for a grid the change from the next coarser one. `points` were tested."""

    value: float
    error: float
    points: int


def ball_volume(dimensions: int, radius: float = 1.0) -> float:
    with np.errstate(over="ignore", divide="ignore"):
        return float(np.exp(dimensions * np.log(math.sqrt(math.pi) * radius) - math.lgamma(dimensions / 2 + 1)))


def monte_carlo_volume(
    contains: Contains,
    low: Floats,
    high: Floats,
    *,
    tolerance: float = 0.005,
    most_points: int = MOST_POINTS,
    seed: int = 0,
    centred: bool = False,
) -> Volume:
    """Draw points until the standard error is at most `tolerance` of the volume, or `most_points` are spent.

    In many dimensions a set fills next to none of its box. If it is `centred`, lying around points of zero mean
    and unit spread, half of the draws are made there and weighted to match.
    """
    rng, total, squares, hits, count = np.random.default_rng(seed), 0.0, 0.0, 0, 0
    while True:
        points, weights = probes(low, high, min(_BATCH, most_points - count), rng, centred)
        weights = weights * contains(points)
        total, squares = total + float(weights.sum()), squares + float(weights @ weights)
        hits, count = hits + int(np.count_nonzero(weights)), count + len(points)
        value = total / count
        error = math.sqrt(max(squares / count - value**2, 0.0) / count)
        if count >= most_points or (hits >= _FEWEST_HITS and error <= tolerance * value):
            return Volume(float(value), error if hits else float(np.prod(high - low)) / count, count)


def probes(low: Floats, high: Floats, count: int, rng: np.random.Generator, centred: bool) -> tuple[Floats, Floats]:
    """Random points, and weights whose mean over those in a set is its volume within the box."""
    points, d = rng.uniform(low, high, (count, len(low))), len(low)
    if not centred:
        return points, np.full(count, np.prod(high - low))
    near = count // 2
    points[:near] = _WIDTH * rng.normal(size=(near, d)) * np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (near, 1)))
    power, spread = (_FREEDOM + d) / 2, _FREEDOM * _WIDTH**2
    peak = math.lgamma(power) - math.lgamma(_FREEDOM / 2) - d / 2 * math.log(math.pi * spread)
    student = peak - power * np.log1p(np.sum(points**2, axis=1) / spread)
    density = np.logaddexp(student, -np.log(high - low).sum()) - math.log(2)
    within = np.all((points >= low) & (points <= high), axis=1)
    return points, np.exp(np.minimum(-density, 300.0)) * within  # capped so that its square stays finite


def grid_volume(contains: Contains, low: Floats, high: Floats, *, most_points: int = MOST_POINTS) -> Volume:
    """The share of a regular grid's cells whose centre is in the set (B-2)."""
    finest, d = _per_axis(most_points // 2, len(low), _FEWEST_PER_AXIS), len(low)
    fine, coarse = (
        sum(int(contains(low + (high - low) * (cells + 0.5) / side).sum()) for cells in _lattice(side, d)) / side**d
        for side in (finest, finest - 1)
    )
    box = float(np.prod(high - low))
    return Volume(box * fine, box * abs(fine - coarse), finest**d + (finest - 1) ** d)


def adaptive_volume(
    contains: Contains, low: Floats, high: Floats, *, most_points: int = MOST_POINTS, seed: int = 0
) -> Volume:
    """Halve the cells whose corners disagree (B-8), and sample those that still do when the points run out.

    A part of the set that slips between the corners of the first cells is lost, and is not in the error.
    """
    d = len(low)
    side = _per_axis(most_points // 2 ** (d + 1), d, 2)
    side = 2 * max(side // 4, 1)  # even, so that the middle of the box is a corner
    corners, cells = np.vstack(list(_lattice(2, d))), np.vstack(list(_lattice(side, d)))
    share, spent = 0.0, 0

    def count_inside(offsets: Callable[[int], Floats], each: int) -> Floats:
        parts = np.array_split(cells, min(len(cells) * each // _BATCH + 1, len(cells)))
        places = ((part[:, None] + offsets(len(part))).reshape(-1, d) / side for part in parts)
        return np.concatenate([contains(low + (high - low) * at).reshape(-1, each).sum(axis=1) for at in places])

    while True:
        inside = count_inside(lambda _: corners, len(corners))
        spent += len(cells) * len(corners)
        share += np.sum(inside == len(corners)) / side**d
        cells = cells[(inside > 0) & (inside < len(corners))]
        if not len(cells) or side > 2**40 or spent + 2 * len(cells) * len(corners) ** 2 > most_points:
            break
        cells, side = (2 * cells[:, None] + corners).reshape(-1, d), 2 * side
    variance = 0.0
    if len(cells):
        rng, each = np.random.default_rng(seed), min(max((most_points - spent) // len(cells), 2), _BATCH)
        filled = count_inside(lambda count: rng.random((count, each, d)), each) / each
        share, spent = share + filled.sum() / side**d, spent + each * len(cells)
        variance = np.sum(filled * (1 - filled)) / (each - 1)
    box = float(np.prod(high - low))
    return Volume(float(box * share), box * math.sqrt(variance) / side**d, spent)


def _per_axis(cells: int, dimensions: int, fewest: int) -> int:
    side = int(cells ** (1 / dimensions) + 1e-9)
    if side < fewest:
        raise InputError(f"A grid in {dimensions} dimensions needs too many points. Use the 'monte-carlo' volume.")
    return side


def _lattice(side: int, dimensions: int) -> Iterator[Floats]:
    """Every point of {0, ..., side − 1}^dimensions, in batches."""
    for first in range(0, side**dimensions, _BATCH):
        numbers = np.arange(first, min(first + _BATCH, side**dimensions))
        yield (numbers[:, None] // side ** np.arange(dimensions) % side).astype(np.float64)
