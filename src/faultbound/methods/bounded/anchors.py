"""Fill missing cells and share out blame, by comparing a row with the nearest healthy one.

The mean would not do for that: it may lie between two operating modes, or in the hole of a ring.
"""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.compiling import kernel, leaf
from faultbound.methods.imputing import Imputer, impute, imputer_for
from faultbound.methods.method import JUDGED, NO_DATA, Scores
from faultbound.sets.frame import Frame

# The share of the worst signal's part that is forgiven. With all of it, any signal of two would explain any row.
_FREED = 0.9


class Anchors(NamedTuple):
    """Offsets from the frame's centre are in units that give the frame's precision P a unit diagonal."""

    centre: Floats
    units: Floats
    precision: Floats
    offsets: Floats  # (signals, anchors) a
    pulls: Floats  # (signals, anchors) P a
    lengths: Floats  # (anchors,) aᵀ P a
    imputer: Imputer
    rows: Floats  # (2, signals) scratch
    costs: Floats  # (2, anchors) scratch


def anchors_of(frame: Frame, healthy: Floats) -> Anchors:
    units = 1 / np.linalg.norm(frame.weights, axis=0)
    precision = (frame.weights * units).T @ (frame.weights * units)
    offsets = np.ascontiguousarray(((healthy - frame.centre) / units).T)
    pulls, scratch = precision @ offsets, (np.zeros((2, len(units))), np.zeros((2, len(healthy))))
    lengths = np.sum(offsets * pulls, axis=0)
    return Anchors(frame.centre, units, precision, offsets, pulls, lengths, imputer_for(len(units)), *scratch)


@kernel
def fill_rows(anchors: Anchors, steps: Floats, filled: Floats, scores: Scores, count: int) -> None:
    """A missing cell takes its conditional mean, around the anchor that is nearest in the other cells."""
    row, costs, signals = anchors.rows[0], anchors.costs[0], steps.shape[1]
    for i in range(count):
        missing = 0
        for j in range(signals):
            filled[i, j] = steps[i, j]
            missing += np.isnan(steps[i, j])
        scores.marks[i].status = NO_DATA if missing == signals else JUDGED
        if not missing:
            continue
        costs[:] = 0.0
        for j in range(signals):
            row[j] = (steps[i, j] - anchors.centre[j]) / anchors.units[j]
            if not np.isnan(row[j]):
                for a in range(len(costs)):
                    costs[a] += (row[j] - anchors.offsets[j, a]) ** 2
        nearest = np.argmin(costs)
        for j in range(signals):
            row[j] -= anchors.offsets[j, nearest]
        impute(anchors.imputer, anchors.precision, row)
        for j in range(signals):
            if np.isnan(steps[i, j]):
                filled[i, j] = anchors.centre[j] + anchors.units[j] * (row[j] + anchors.offsets[j, nearest])


@kernel
def explain_rows(
    anchors: Anchors,
    frame: Frame,
    steps: Floats,
    filled: Floats,
    measured: Floats,
    scores: Scores,
    limit: float,
    count: int,
) -> None:
    """Moving signal j alone takes (P r)ⱼ² off the squared distance rᵀ P r from an anchor: that is its blame, and
    where it ends is its expected value (reconstruction-based contribution; Alcala and Qin, Automatica 45, 2009)."""
    row, pull, signals = anchors.rows[0], anchors.rows[1], steps.shape[1]
    for i in range(count):
        scores.marks[i].score = measured[i]
        for j in range(signals):
            row[j] = (filled[i, j] - anchors.centre[j]) / anchors.units[j]
        for j in range(signals):
            total = 0.0
            for k in range(0 if frame.whitened else j, signals if frame.whitened else j + 1):
                total += anchors.precision[j, k] * row[k]
            pull[j] = total
        nearest = _nearest_but_for_one(anchors, row, pull) if measured[i] > limit else 0
        for j in range(signals):
            residual = pull[j] - anchors.pulls[j, nearest]
            scores.weights[i, j] = 0.0 if np.isnan(steps[i, j]) else residual * residual
            scores.expected[i, j] = filled[i, j] - anchors.units[j] * residual


@leaf
def _nearest_but_for_one(anchors: Anchors, row: Floats, pull: Floats) -> int:
    """The anchor that is nearest once the worst signal is set free, so that a fault does not drag it along."""
    distances, worst, nearest = anchors.costs[0], anchors.costs[1], 0
    for a in range(len(distances)):
        distances[a], worst[a] = anchors.lengths[a], 0.0
    for j in range(len(row)):
        for a in range(len(distances)):
            distances[a] -= 2 * row[j] * anchors.pulls[j, a]
            worst[a] = max(worst[a], (pull[j] - anchors.pulls[j, a]) ** 2)
    for a in range(len(distances)):
        if distances[a] - _FREED * worst[a] < distances[nearest] - _FREED * worst[nearest]:
            nearest = a
    return nearest
