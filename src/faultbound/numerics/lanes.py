"""Sums down the columns of a matrix, for one vector or for four at once, kept in vector registers.

Written as loops, the sums would go through memory at every line, as the compiler cannot know that the arrays do
not overlap. Each sum is added up in the same order however many vectors there are, so batch and live agree.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from faultbound.base.arrays import Flags, Floats, Halves, Ints
from faultbound.numerics.jit import leaf

# Columns that are summed side by side, in single and in double precision. Both fill four of the widest registers.
LANES, DOUBLE_LANES = 64, 32
# Rows that share one pass over a large matrix, while each part of it is in the processor's cache.
TILE = 32


def to_bfloat16(matrix: NDArray[Any]) -> tuple[Halves, Floats]:
    """A matrix in half the bytes of single precision (bfloat16), which the sums take too, and what it then holds."""
    halves = ((matrix.astype(np.float32).view(np.uint32) + 0x8000) >> 16).astype(np.uint16)
    return halves, (halves.astype(np.uint32) << 16).view(np.float32).astype(np.float64)


def lane_mask(sizes: Ints) -> Flags:
    """(blocks, LANES) which lanes are in use."""
    return np.asarray(np.arange(LANES) < sizes[:, None])


def in_lanes(rows: NDArray[Any], sizes: Ints, spare: float = 0.0) -> NDArray[Any]:
    """(count, ...) rows as (blocks, ..., LANES), with `sizes` of them in each block."""
    blocks = np.full((len(sizes), LANES, *rows.shape[1:]), spare, rows.dtype)
    blocks[lane_mask(sizes)] = rows
    return np.ascontiguousarray(np.moveaxis(blocks, 1, -1))


def out_of_lanes(blocks: NDArray[Any], sizes: Ints) -> NDArray[Any]:
    return np.asarray(np.moveaxis(blocks, -1, 1)[lane_mask(sizes)])


def spread_over(builder: Any, value: Any, count: int) -> Any:
    """The code for a vector of `count` copies of a value."""
    vector = builder.insert_element(ir.VectorType(value.type, count)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), count)(None))


def _summing(factors: Callable[[Any, Any, Any], tuple[Any, Any]]) -> Any:
    """sums[r][lane] = Σₖ of the product of `factors`(matrix[k, column + lane], vectors[r][k]), for k in `lines`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def arrays(place: int) -> list[Any]:
            kind = context.make_array(signature.args[place].dtype)
            return [kind(context, builder, each) for each in cgutils.unpack_tuple(builder, arguments[place])]

        matrix, vectors = context.make_array(signature.args[0])(context, builder, arguments[0]), arrays(3)
        entries = signature.args[4].dtype.dtype
        count = LANES if entries == types.float32 else DOUBLE_LANES
        row, stored = (ir.VectorType(context.get_data_type(kind), count) for kind in (entries, signature.args[0].dtype))
        width, (first, stop) = builder.extract_value(matrix.shape, 1), cgutils.unpack_tuple(builder, arguments[2])
        totals = [cgutils.alloca_once_value(builder, row(None)) for _ in vectors]
        with cgutils.for_range(builder, stop, start=first) as loop:
            start = builder.gep(matrix.data, [builder.add(builder.mul(loop.index, width), arguments[1])])
            line = builder.load(builder.bitcast(start, stored.as_pointer()), align=2)
            if stored != row:
                words = ir.VectorType(ir.IntType(32), count)
                line = builder.bitcast(builder.shl(builder.zext(line, words), words([16] * count)), row)
            for vector, total in zip(vectors, totals, strict=True):
                place = builder.mul(loop.index, builder.extract_value(vector.strides, 0))
                entry = spread_over(builder, builder.load(cgutils.pointer_add(builder, vector.data, place)), count)
                term = builder.fmul(*factors(builder, line, entry), flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for sums, total in zip(arrays(4), totals, strict=True):
            builder.store(builder.load(total), builder.bitcast(sums.data, row.as_pointer()), align=4)
        return context.get_dummy_value()

    def typed(context: Any, matrix: Any, column: Any, lines: Any, vectors: Any, sums: Any) -> Any:
        entries = types.float32 if matrix.dtype == types.uint16 else matrix.dtype
        fits = matrix.layout == sums.dtype.layout == "C" and entries == vectors.dtype.dtype == sums.dtype.dtype
        signature = types.void(matrix, types.int64, types.UniTuple(types.int64, 2), vectors, sums)
        return (signature, generate) if fits else None

    return intrinsic(typed)


_products = _summing(lambda builder, line, entry: (line, entry))
_squares = _summing(lambda builder, line, entry: (builder.fsub(line, entry),) * 2)


@leaf
def sum_products(matrix: NDArray[Any], column: int, lines: tuple[int, int], vectors: Any, sums: Any) -> None:
    """`vectors` and `sums` are tuples of as many arrays. The matrix must have all the lanes from `column` on."""
    _products(matrix, column, lines, vectors, sums)


@leaf
def sum_squared_gaps(matrix: NDArray[Any], vectors: Any, sums: Any) -> None:
    """Each vector's squared distance to each column of a matrix that is as wide as the lanes."""
    _squares(matrix, 0, (0, len(matrix)), vectors, sums)


@leaf
def four(rows: NDArray[Any], first: int) -> Any:
    return rows[first], rows[first + 1], rows[first + 2], rows[first + 3]
