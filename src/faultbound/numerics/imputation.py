"""Fill missing cells with their conditional mean under a Gaussian: z_M = −P_MM⁻¹ P_MO z_O, for precision P."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from faultbound.base.arrays import Floats, Ints, aligned
from faultbound.numerics.jit import kernel, leaf
from faultbound.numerics.lanes import DOUBLE_LANES, sum_products

# Pairwise covariances need not fit together. Eigenvalues are raised to this share of the mean variance.
_LEAST_EIGENVALUE = 1e-6
# So many doubles fill a cache line.
_LINE = 8


class Imputer(NamedTuple):
    """Scratch for `impute`."""

    missing: Ints  # (size,)
    factor: Floats  # (size, size and spare lanes) U of P_MM = UᵀU, with inverses on its diagonal
    vectors: Floats  # (2, size and spare lanes) the solution, and one line's sums


def imputer_for(size: int) -> Imputer:
    width = size + -size % _LINE + DOUBLE_LANES + _LINE
    return Imputer(np.zeros(size, np.int64), aligned(np.zeros((size, width))), aligned(np.zeros((2, width))))


@leaf
def impute(imputer: Imputer, precision: NDArray[Any], row: NDArray[Any]) -> int:
    """Replace each NaN of a centred row, in single or double precision. Returns how many there were."""
    missing, factor, solution, count = imputer.missing, imputer.factor, imputer.vectors[0], 0
    for j in range(len(row)):
        count += np.isnan(row[j])
    if not count:
        return 0
    count = 0
    for j in range(len(row)):  # with no branch to mispredict
        absent = np.isnan(row[j])
        missing[count], row[j] = j, 0.0 if absent else row[j]
        count += absent
    for a in range(count):
        line, pull = precision[missing[a]], row.dtype.type(0)
        for j in range(len(row)):
            pull -= line[j] * row[j]
        _factor_line(imputer, line, pull, a, count)
    for a in range(count - 1, -1, -1):
        total, upper, later = factor[a, count], factor[a, a + 1 : count], solution[a + 1 : count]
        for b in range(len(later)):
            total -= upper[b] * later[b]
        row[missing[a]] = solution[a] = total * factor[a, a]
    return count


@leaf
def _factor_line(imputer: Imputer, line: NDArray[Any], pull: float, a: int, count: int) -> None:
    """Line a of Cholesky's factor. The right-hand side rides along as one more column, and so is solved forwards."""
    factor, sums, missing = imputer.factor, imputer.vectors[1], imputer.missing[a:count]
    for column in range(a - a % _LINE, count + 1, DOUBLE_LANES):
        sum_products(factor, column, (0, a), (factor[:, a],), (sums[column:],))
    diagonal, upper, taken = line[missing[0]], factor[a, a:], sums[a:]
    inverse = 1 / np.sqrt(max(diagonal - taken[0], 1e-7 * diagonal, 1e-30))
    for b in range(len(missing)):
        upper[b] = (line[np.uint64(missing[b])] - taken[b]) * inverse
    upper[0], factor[a, count] = inverse, (pull - sums[count]) * inverse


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
