import numpy as np
import pytest

from faultbound.numerics.matrices import matrix_of, multiply, tile_for


@pytest.mark.parametrize("pattern", [np.asarray, np.tril, lambda square: np.diag(square[0]), np.zeros_like])
@pytest.mark.parametrize("size", [1, 32, 75])
def test_a_row_gets_numpys_product_and_the_same_bits_alone(size, pattern):
    rng = np.random.default_rng(0)
    weights, rows = pattern(rng.normal(size=(size, size))), rng.normal(size=(7, size))
    tile = tile_for(matrix := matrix_of(weights))
    tile.rows[:7] = rows
    multiply(matrix, tile, 7)
    together = tile.products[:7, :size].copy()
    np.testing.assert_allclose(together, rows @ weights.T, atol=1e-12)
    multiply(matrix, tile, 1)
    np.testing.assert_array_equal(tile.products[0, :size], together[0])
