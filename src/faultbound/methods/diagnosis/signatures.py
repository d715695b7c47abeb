"""Blame the signals of a row in alarm, and name its fault: one from the labels, or unknown if none of them fits.

A row's direction is the unit vector of d |d|, where d is its features' distance from health in healthy spreads. It
changes little with a fault's size. Each fault keeps a few directions, the centres of a spherical k-means (Dhillon and
Modha, Mach. Learn. 42, 2001), and a row's misfit is 1 − the cosine to the nearest.
"""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.numerics.jit import leaf
from faultbound.preprocess.labels import HEALTHY

# Added to a feature's healthy spread, as a feature may have none.
_LEAST_SPREAD = 0.1
_DIRECTIONS, _ROUNDS, _MOST_ROWS = 12, 6, 1000
# A fault allows this many times the median misfit of each third of its rows to the other two, and this much more.
_BLOCKS, _MISFIT_GAIN, _LEAST_ALLOWED = 3, 2.0, 0.08


class Voting(NamedTuple):
    """Each row in alarm gives every labelled fault the trees' vote for it, which add up to at most 1."""

    misfit: float = 1.5  # for unknown, from a row that does not fit the leading fault
    onset: float = 6.0  # but not in so many first rows of an alarm, while the features' averages catch up
    unseen: float = 0.5  # if only the novelty is in alarm, unknown gets this share of the trees' vote for health
    # No name falls further behind the leader, so that a second fault can take over. Unknown may fall further, or a
    # named fault would be renamed as soon as it tripped the plant.
    lead: float = 15.0
    lead_on_unknown: float = 200.0


class Signatures(NamedTuple):
    """How each fault looked. Feature f belongs to signal f % signals. The leaders of `changes` are left out."""

    centre: Annotated[Singles, "own_features"]  # of the healthy rows
    spread: Annotated[Singles, "own_features"]
    allowed: Annotated[Floats, "known"]  # each fault's largest misfit
    directions: Annotated[Singles, "known directions own_features"]
    voting: Voting


def signatures_of(features: Singles, labels: Ints) -> Signatures:
    """The rows are in time order."""
    centre, spread = features[labels == HEALTHY].mean(axis=0), features[labels == HEALTHY].std(axis=0)
    allowed, directions = [], []
    for label in range(HEALTHY + 1, labels.max() + 1):
        rows = np.flatnonzero(labels == label)
        distances = (features[rows[:: 1 + len(rows) // _MOST_ROWS]] - centre) / (spread + _LEAST_SPREAD)
        points = _unit(distances * abs(distances))
        block = np.arange(len(points)) * _BLOCKS // len(points)
        cosines = [
            (points[block == k] @ _centres(points[block != k]).T).max(axis=1)
            for k in range(_BLOCKS if len(points) >= _BLOCKS else 0)
        ]
        allowed.append(_MISFIT_GAIN * (1 - np.median(np.concatenate(cosines or [[0.0]]))) + _LEAST_ALLOWED)
        directions.append(_centres(points))
    return Signatures(centre, spread, np.array(allowed, np.float64), np.array(directions, np.float32), Voting())


def _unit(points: Singles) -> Singles:
    return np.asarray(points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-30), np.float32)


def _centres(points: Singles) -> Singles:
    centres = points[np.linspace(0, len(points) - 1, _DIRECTIONS).astype(np.int64)]
    for _ in range(_ROUNDS):
        members = np.argmax(points @ centres.T, axis=1) == np.arange(_DIRECTIONS)[:, None]
        centres = np.where(members.any(axis=1, keepdims=True), _unit(members.astype(np.float32) @ points), centres)
    return centres


@leaf
def blame(centres: Singles, spreads: Singles, families: int, features: Singles, shares: Floats) -> None:
    """Fill each signal's share: the square of its features' squared distance from health, so that few stand out."""
    total, signals = 1e-300, len(shares)
    for j in range(signals):
        shares[j] = 0.0
    for family in range(families):
        part = slice(family * signals, (family + 1) * signals)
        values, centre, spread = features[part], centres[part], spreads[part]
        for j in range(signals):
            shares[j] += ((values[j] - centre[j]) / (spread[j] + np.float32(_LEAST_SPREAD))) ** 2
    for j in range(signals):
        shares[j] *= shares[j]
        total += shares[j]
    for j in range(len(shares)):
        shares[j] /= total


@leaf
def _misfit(signatures: Signatures, fault: int, features: Singles, point: Singles) -> float:
    squares, nearest = np.float32(1e-30), np.float32(-np.inf)
    for f in range(len(point)):
        distance = (features[f] - signatures.centre[f]) / (signatures.spread[f] + np.float32(_LEAST_SPREAD))
        point[f] = distance * abs(distance)
        squares += point[f] * point[f]
    for direction in signatures.directions[fault]:
        product = np.float32(0.0)
        for f in range(len(point)):
            product += direction[f] * point[f]
        nearest = max(nearest, product)
    return float(1 - nearest / np.sqrt(squares))


@leaf
def name_fault(
    signatures: Signatures,
    votes: Floats,
    features: Singles,
    point: Singles,
    probabilities: Singles,
    recognised: bool,
    age: float,
) -> int:
    """Add the alarm's row number `age` to its `votes`, and give the leader. The last of them is unknown."""
    voting, unknown, best = signatures.voting, len(votes) - 1, 0
    for k in range(unknown):
        votes[k] += probabilities[k + 1]
        best = k if votes[k] > votes[best] else best
    if age > voting.onset and _misfit(signatures, best, features, point) > signatures.allowed[best]:
        votes[unknown] += voting.misfit
    elif not recognised:
        votes[unknown] += voting.unseen * probabilities[HEALTHY]
    best = unknown if votes[unknown] > votes[best] else best
    most = votes[best]
    for k in range(len(votes)):
        votes[k] = max(votes[k] - most, -voting.lead_on_unknown if k == unknown else -voting.lead)
    return best
