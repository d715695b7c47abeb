"""Linear algebra on one group's padded vectors, and the scratch vectors that the channels hand each other."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from faultbound.base.arrays import Singles
from faultbound.base.compiling import leaf
from faultbound.methods.dynamic.parameters import WIDTH


class _Scratch(NamedTuple):
    z: int = 0  # the standardised row
    fast: int = 1  # what is predicted of it
    predicted: int = 2
    error: int = 3  # e
    own_error: int = 4  # (Pe)ⱼ / √Pⱼⱼ, the part of each error that the others do not explain
    level: int = 5  # the levels that the shift channel watches, with gaps filled
    unexplained: int = 6  # those, times their precision
    explained: int = 7  # what the steady signals explain of the drifting ones
    jumps: int = 8
    ratios: int = 9  # each signal's loudest band, over its reference
    blame: int = 10


WORK = _Scratch()


def _typed_add_product(context: Any, matrix: Any, vector: Any, count: Any, total: Any) -> Any:
    """total += vector · matrix, over the first `count` rows of a contiguous (WIDTH, WIDTH) matrix.

    This is a third of the method's time. Written as a loop, the sums would go through memory at every row, as
    the compiler cannot know that the arrays do not overlap. Here they are vectors, and stay in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row, index = ir.VectorType(ir.FloatType(), WIDTH), ir.IntType(32)
        lines, weights, sums = (
            context.make_array(signature.args[k])(context, builder, arguments[k]).data for k in (0, 1, 3)
        )
        lines, sums = builder.bitcast(lines, row.as_pointer()), builder.bitcast(sums, row.as_pointer())
        # Even and odd rows are summed apart, so that neither waits for the other.
        halves = [cgutils.alloca_once_value(builder, start) for start in (builder.load(sums, align=4), row(None))]
        with cgutils.for_range_slice(builder, count_type(0), arguments[2], count_type(2)) as (first, _):
            for offset, half in enumerate(halves):
                k = builder.add(first, count_type(offset))
                weight = builder.insert_element(row(None), builder.load(builder.gep(weights, [k])), index(0))
                weight = builder.shuffle_vector(weight, weight, ir.VectorType(index, WIDTH)(None))
                term = builder.fmul(weight, builder.load(builder.gep(lines, [k]), align=4), flags=["contract"])
                builder.store(builder.fadd(builder.load(half), term, flags=["contract"]), half)
        builder.store(builder.fadd(*map(builder.load, halves)), sums, align=4)
        return context.get_dummy_value()

    count_type = ir.IntType(64)
    contiguous = all(array.layout == "C" and array.dtype == types.float32 for array in (matrix, vector, total))
    return (types.void(matrix, vector, types.int64, total), generate) if contiguous else None


add_product = intrinsic(_typed_add_product)


@leaf
def product(matrix: Singles, vector: Singles, count: int, total: Singles) -> None:
    for j in range(WIDTH):
        total[j] = 0.0
    add_product(matrix, vector, count, total)


@leaf
def dot(left: Singles, right: Singles) -> float:
    total = np.float32(0.0)
    for j in range(WIDTH):
        total += left[j] * right[j]
    return float(total)


@leaf
def largest(values: Singles) -> float:
    """Of values that are not negative. Their bits are in the same order, and integers compare in vectors."""
    top = np.int32(0)
    for j in range(len(values)):
        bits = np.float32(values[j]).view(np.int32)
        top = bits if bits > top else top
    return float(np.int32(top).view(np.float32))


@leaf
def clipped(value: np.float32, reach: np.float32) -> np.float32:
    """NaN stays NaN."""
    return reach if value > reach else -reach if value < -reach else value
