import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from faultbound.charts.bins import Binner


@given(st.integers(1, 3000), st.integers(1, 500), st.integers(0, 100))
def test_bins_keep_every_rows_extremes_however_the_rows_are_cut(rows, piece, seed):
    rng = np.random.default_rng(seed)
    places, values = 1.7e9 + np.cumsum(rng.exponential(60, rows)), rng.normal(size=(rows, 2))
    values[1:][rng.random(rows - 1) < 0.2, 1] = np.nan
    whole, pieces = Binner(2, 50), Binner(2, 50)
    whole.add(places, values)
    for start in range(0, rows, piece):
        pieces.add(places[start : start + piece], values[start : start + piece])
    bins = pieces.bins()
    assert len(bins.first) <= 50
    for one, other in zip(whole.bins(), bins, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-9)
    for k, (first, last) in enumerate(zip(bins.first, bins.last, strict=True)):
        inside = values[(places >= first) & (places <= last)]
        np.testing.assert_array_equal([bins.low[k], bins.high[k]], [np.fmin.reduce(inside), np.fmax.reduce(inside)])
        np.testing.assert_allclose(bins.mean[k, 0], inside[:, 0].mean(), atol=1e-9)
