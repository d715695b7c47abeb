"""Complete rows to fit a set on, from a history with missing cells."""

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.compiling import kernel
from faultbound.methods.imputing import Imputer, covariance_with_gaps, impute, imputer_for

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
