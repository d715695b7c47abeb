"""The paper's two objectives, for many sets of coefficients at once, and good coefficients to start from."""

import warnings
from typing import Any

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.numerics.jit import kernel, leaf
from faultbound.sets.radial import exp_minus

# −log ε. No row's loss counts for more, so the scaled cross-entropy lies in [0, 1].
WORST_LOSS = float(-np.log(np.finfo(np.float64).eps))
# Rows in a tile, which stays in the processor's cache while every candidate is tried on it.
_TILE = 512
# Beyond this logit, the loss is a straight line to single precision.
_STRAIGHT = 16.0
# The ordinary fits see this many rows of each class, and weigh all the faulty ones against all the healthy ones
# over this range.
_FITTED_ROWS = 5000
_FAULTY_WEIGHTS = 0.003, 10.0
f32 = np.float32


class Objectives:
    """J(β) = [FP + CE, FN + CE], equations 13 and 14. β is the intercept, then a coefficient for each feature.

    The cross-entropy CE is below 1, so it only breaks ties between equal counts.
    """

    def __init__(self, healthy: Floats, faulty: Floats) -> None:
        self._classes = [(_tiled(healthy), len(healthy), 1), (_tiled(faulty), len(faulty), -1)]

    def __call__(self, coefficients: Floats) -> Floats:
        """(candidates, features + 1) to (candidates, 2)."""
        counts, losses = np.zeros((2, len(coefficients))), np.zeros(len(coefficients))
        for wrong, (tiles, rows, sign) in zip(counts, self._classes, strict=True):
            _add_errors(tiles, rows, np.ascontiguousarray(sign * coefficients, f32), sign < 0, wrong, losses)
        return (counts + losses / (WORST_LOSS * sum(rows for _, rows, _ in self._classes))).T


def f1_of(false_alarms: Any, misses: Any, faulty: Any) -> Floats:
    """Equation 2, from the counts of errors and of faulty rows."""
    return np.asarray(2 * (faulty - misses) / (2 * faulty - misses + false_alarms))


def _tiled(rows: Floats) -> Singles:
    """(tiles, features, rows of a tile), so that the inner loops run along rows."""
    padded = np.pad(rows.astype(f32), ((0, -len(rows) % _TILE), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, _TILE, rows.shape[1]).transpose(0, 2, 1))


@leaf
def _loss(margin: np.float32) -> np.float32:
    """log(1 + exp(margin)) within 1e-5, in plain arithmetic, which the compiler can vectorise."""
    e = exp_minus(min(abs(margin), f32(_STRAIGHT)))
    s = e / (f32(2) + e)  # log(1 + e) = 2 artanh s
    q = s * s
    bend = s * (f32(2) + q * (f32(2 / 3) + q * (f32(2 / 5) + q * (f32(2 / 7) + q * f32(2 / 9)))))
    return f32(min(max(margin, f32(0)), f32(WORST_LOSS)) + bend)


@kernel
def _add_errors(
    tiles: Singles, rows: int, coefficients: Singles, zero_is_wrong: bool, wrong: Floats, losses: Floats
) -> None:
    """For one class, whose rows are wrong where the logit is positive. A logit of zero is no alarm."""
    margins, edge = np.empty(_TILE, f32), f32(-1e-30 if zero_is_wrong else 0)
    for tile in range(len(tiles)):
        count = min(_TILE, rows - tile * _TILE)
        for k in range(len(coefficients)):
            margins[:] = coefficients[k, 0]
            for j in range(tiles.shape[1]):
                beta = coefficients[k, j + 1]
                for i in range(_TILE):
                    margins[i] += beta * tiles[tile, j, i]
            errors, loss = f32(0), f32(0)
            for i in range(count):
                errors += f32(1) if margins[i] > edge else f32(0)
                loss += _loss(margins[i])
            wrong[k] += errors
            losses[k] += loss


def logistic_fits(healthy: Floats, faulty: Floats, count: int, largest: float) -> Floats:
    """Ordinary logistic regressions, from one that shuns false alarms to one that shuns misses.

    Each is scaled so that its largest coefficient is `largest`, which does not move its boundary.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    healthy, faulty = thinned(healthy, _FITTED_ROWS), thinned(faulty, _FITTED_ROWS)
    rows = np.vstack([healthy, faulty])
    is_faulty = np.arange(len(rows)) >= len(healthy)
    machine, fits = LogisticRegression(solver="newton-cholesky", warm_start=True, tol=1e-3), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the search goes on from wherever they stop
        for weight in np.geomspace(*_FAULTY_WEIGHTS, count) * len(healthy) / len(faulty):
            machine.fit(rows, is_faulty, sample_weight=np.where(is_faulty, weight, 1.0))
            fits.append(np.append(machine.intercept_, machine.coef_))
    return np.array([largest * fit / (abs(fit).max() or 1.0) for fit in fits])


def thinned(rows: Floats, most: int) -> Floats:
    return rows if len(rows) <= most else rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]
