"""Fill missing cells with their conditional mean under a Gaussian: z_M = −P_MM⁻¹ P_MO z_O, for precision P."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from faultbound.base.arrays import Floats, Ints
from faultbound.base.compiling import kernel, leaf

# Pairwise covariances need not fit together. Eigenvalues are raised to this share of the mean variance.
_LEAST_EIGENVALUE = 1e-6


class Imputer(NamedTuple):
    """Scratch for `impute`."""

    missing: Ints  # (size,)
    factor: Floats  # (size + 1, size) the Cholesky factor of P_MM, then the solution


def imputer_for(size: int) -> Imputer:
    return Imputer(np.zeros(size, np.int64), np.zeros((size + 1, size)))


@leaf
def impute(imputer: Imputer, precision: NDArray[Any], row: NDArray[Any]) -> int:
    """Replace each NaN of a centred row, in single or double precision. Returns how many there were."""
    missing, factor, count = imputer.missing, imputer.factor, 0
    for j in range(len(row)):
        if np.isnan(row[j]):
            missing[count], row[j] = j, 0.0
            count += 1
    solution = factor[-1]
    for a in range(count):
        line, pull = precision[missing[a]], row.dtype.type(0)
        for j in range(len(row)):
            pull -= line[j] * row[j]
        total = np.float64(pull)
        for b in range(a + 1):
            rest = np.float64(line[missing[b]])
            for c in range(b):
                rest -= factor[a, c] * factor[b, c]
            if b < a:
                factor[a, b] = rest * factor[b, b]
                total -= factor[a, b] * solution[b]
            else:  # the diagonal holds inverses
                factor[a, a] = 1 / np.sqrt(max(rest, 1e-7 * line[missing[a]], 1e-30))
        solution[a] = total * factor[a, a]
    for a in range(count - 1, -1, -1):
        row[missing[a]] = value = solution[a] * factor[a, a]
        for b in range(a):
            solution[b] -= factor[a, b] * value
    return count


def covariance_with_gaps(centred: NDArray[Any]) -> Floats:
    """The covariance of (rows, signals) values with NaN, from the pairs that are present. Positive definite."""
    present = ~np.isnan(centred)
    if present.all():
        pairs, filled = np.float64(len(centred)), centred.astype(np.float64)
    else:
        flags = present.astype(np.float32)
        pairs, filled = flags.T @ flags, np.where(present, centred, 0.0).astype(np.float64)
    values, vectors = np.linalg.eigh(filled.T @ filled / np.maximum(pairs, 1))
    # Negative eigenvalues show how wrong the small positive ones may be.
    floor = max(-values[0], _LEAST_EIGENVALUE * (values.mean() or 1.0))
    return np.asarray((vectors * np.maximum(values, floor)) @ vectors.T)


def fill_history(centred: NDArray[Any], precision: Floats) -> None:
    """Fill the gaps of (rows, signals) values in time order, in place, for training.

    Conditional means alone would be too regular. So each signal keeps its last residual on the others.
    """
    _fill_history(imputer_for(len(precision)), precision, centred)


@kernel
def _fill_history(imputer: Imputer, precision: Floats, centred: NDArray[Any]) -> None:
    row, residuals = np.empty(len(precision)), np.zeros(len(precision))
    for i in range(len(centred)):
        for j in range(len(row)):
            row[j] = centred[i, j]
        impute(imputer, precision, row)
        for j in range(len(row)):
            if np.isnan(centred[i, j]):
                centred[i, j] = row[j] + residuals[j]
            elif i + 1 < len(centred) and np.isnan(centred[i + 1, j]):
                total = 0.0
                for k in range(len(row)):
                    total += precision[j, k] * row[k]
                residuals[j] = total / precision[j, j]
