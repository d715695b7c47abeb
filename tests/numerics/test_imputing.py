import numpy as np
import pytest

from faultbound.numerics.imputation import impute, imputer_for


@pytest.mark.parametrize(("kind", "error"), [(np.float64, 1e-9), (np.float32, 1e-3)])
@pytest.mark.parametrize("size", [1, 5, 32, 100])
def test_gaps_get_their_conditional_mean(size, kind, error):
    rng, imputer = np.random.default_rng(0), imputer_for(size)
    covariance = np.cov(rng.normal(size=(size, 3 * size))).reshape(size, size)
    precision = np.linalg.inv(covariance).astype(kind)
    for share in (1.0, 0.1, 0.9, 0.0, 0.5):
        lost, row = rng.random(size) < share, rng.normal(size=size)
        gappy = np.where(lost, np.nan, row).astype(kind)
        row[lost] = covariance[lost][:, ~lost] @ np.linalg.solve(covariance[~lost][:, ~lost], row[~lost])
        assert impute(imputer, precision, gappy) == lost.sum()
        np.testing.assert_allclose(gappy, row, atol=error)
