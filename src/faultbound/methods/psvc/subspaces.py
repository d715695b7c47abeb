"""Split the standardised signals into a model subspace and a residual subspace, and whiten both."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.numerics.imputation import covariance_with_gaps, fill_history

# Added to each component's variance. Collinear signals leave components with none, and they cannot be whitened.
_LEAST_VARIANCE = 1e-5
# A signal that never moved is given this share of its value as a spread.
_CONSTANT_SPREAD = 1e-3


class Components(NamedTuple):
    """A row x becomes the point `axes` z, for z = (x − `mean`) / `spread`. The strongest axes come first."""

    mean: Annotated[Floats, "signals"]
    spread: Annotated[Floats, "signals"]
    variances: Annotated[Floats, "signals"]
    axes: Annotated[Floats, "signals signals"]

    @property
    def precision(self) -> Floats:
        return np.asarray(self.axes.T @ self.axes)

    def points(self, rows: Floats) -> Floats:
        """Of training rows in time order, which may have gaps."""
        standardised = (rows - self.mean) / self.spread
        if np.isnan(standardised).any():
            fill_history(standardised, self.precision)
        return np.asarray(standardised @ self.axes.T)


def principal_components(rows: Floats, whole: Components | None = None) -> Components:
    """A signal that has no values in `rows`, or never moves in them, takes its scale from the `whole` history."""
    counts = np.maximum(np.sum(~np.isnan(rows), axis=0), 1)
    mean = np.nansum(rows, axis=0) / counts
    spread = np.sqrt(np.nansum((rows - mean) ** 2, axis=0) / counts)
    still = ~(np.fmax.reduce(rows) > np.fmin.reduce(rows))
    if whole is None:
        spread = np.where(still, _CONSTANT_SPREAD * np.where(mean == 0, 1.0, abs(mean)), spread)
    else:
        mean, spread = np.where(still, whole.mean, mean), np.where(still, whole.spread, spread)
    covariance = covariance_with_gaps((rows - mean) / spread)
    if whole is not None:  # or a switch that is thrown in one block only would put the limit out of all reach
        covariance[still, still] = np.diag(np.linalg.inv(whole.precision))[still]
    variances, vectors = np.linalg.eigh(covariance)
    variances = variances[::-1] + _LEAST_VARIANCE
    return Components(mean, spread, variances, np.ascontiguousarray((vectors[:, ::-1] / np.sqrt(variances)).T))


def model_size(variances: Floats, wanted: float | None) -> int:
    """How many components make the model: so many, that share of the variance, or those above the mean (Kaiser)."""
    if wanted is None:
        size = np.sum(variances > variances.mean())
    else:
        size = wanted if wanted >= 1 else 1 + np.searchsorted(np.cumsum(variances), wanted * variances.sum())
    return int(np.clip(size, 1, len(variances) - 1))
