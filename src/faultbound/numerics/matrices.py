"""Multiply rows by a matrix inside a kernel. Unlike BLAS, this gives a row the same bits alone as among others."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, aligned
from faultbound.numerics.jit import leaf
from faultbound.numerics.lanes import DOUBLE_LANES, TILE, four, sum_products


class Matrix(NamedTuple):
    blocks: Floats  # (blocks, inputs, DOUBLE_LANES)
    spans: Ints  # (blocks, 2) the inputs outside which a block is zero, as in a triangular or diagonal matrix


class Tile(NamedTuple):
    """Scratch for `multiply`."""

    rows: Floats  # (TILE, inputs)
    products: Floats  # (TILE, the outputs and some spare lanes)


def matrix_of(weights: Floats) -> Matrix:
    """From (outputs, inputs) weights."""
    padded = np.vstack([weights, np.zeros((-len(weights) % DOUBLE_LANES, weights.shape[1]))])
    blocks = padded.reshape(-1, DOUBLE_LANES, weights.shape[1])
    used = np.count_nonzero(blocks, axis=1) > 0
    spans = np.column_stack([used.argmax(axis=1), weights.shape[1] - used[:, ::-1].argmax(axis=1)])
    return Matrix(aligned(blocks.transpose(0, 2, 1)), spans.astype(np.int64))


def tile_for(matrix: Matrix) -> Tile:
    blocks, inputs, lanes = matrix.blocks.shape
    return Tile(np.zeros((TILE, inputs)), aligned(np.zeros((TILE, blocks * lanes))))


@leaf
def multiply(matrix: Matrix, tile: Tile, count: int) -> None:
    """Fill the products of the tile's first `count` rows."""
    for b in range(len(matrix.blocks)):
        block, lines, lane = matrix.blocks[b], (matrix.spans[b, 0], matrix.spans[b, 1]), b * DOUBLE_LANES
        for i in range(0, count - 3, 4):
            p, q, r, s = four(tile.products, i)
            sum_products(block, 0, lines, four(tile.rows, i), (p[lane:], q[lane:], r[lane:], s[lane:]))
        for i in range(count - count % 4, count):
            sum_products(block, 0, lines, (tile.rows[i],), (tile.products[i][lane:],))
