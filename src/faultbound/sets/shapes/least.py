"""Keep the least few distances in order, in vector registers. An insertion sort would mispredict most branches.

A key holds a squared distance in its upper half, and a value that goes with it in its lower. Floats that are not
negative are in the same order as their bits.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from faultbound.base.arrays import Ints, Singles
from faultbound.numerics.jit import leaf
from faultbound.numerics.lanes import LANES, spread_over

KEPT = 32
_NO_KEY = int(np.float32(np.inf).view(np.int32)) << 32 | int(np.float32(1).view(np.int32))


def _typed_insert(context: Any, keys: Any, distances: Any, values: Any, reach: Any) -> Any:
    """For each distance under `reach`: keys[j] = min(keys[j], max(keys[j − 1], its key))."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        half, whole = ir.IntType(32), ir.IntType(64)
        row, lanes = ir.VectorType(whole, KEPT), ir.VectorType(ir.FloatType(), LANES)
        kept, uppers, lowers = (
            context.make_array(signature.args[k])(context, builder, arguments[k]).data for k in range(3)
        )
        kept, line = builder.bitcast(kept, row.as_pointer()), builder.bitcast(uppers, lanes.as_pointer())
        near = builder.fcmp_ordered("<", builder.load(line, align=4), spread_over(builder, arguments[3], LANES))
        waiting = cgutils.alloca_once_value(builder, builder.bitcast(near, whole))
        ordered = cgutils.alloca_once_value(builder, builder.load(kept, align=8))
        with cgutils.for_range(builder, builder.ctpop(builder.load(waiting))):
            bits, before = builder.load(waiting), builder.load(ordered)
            builder.store(builder.and_(bits, builder.sub(bits, whole(1))), waiting)
            lane = builder.cttz(bits, cgutils.true_bit)
            upper, lower = (
                builder.zext(builder.bitcast(builder.load(builder.gep(part, [lane])), half), whole)
                for part in (uppers, lowers)
            )
            key = spread_over(builder, builder.or_(builder.shl(upper, whole(32)), lower), KEPT)
            moved = builder.shuffle_vector(before, key, ir.VectorType(half, KEPT)([KEPT, *range(KEPT - 1)]))
            larger = builder.select(builder.icmp_signed(">", moved, key), moved, key)
            builder.store(builder.select(builder.icmp_signed("<", larger, before), larger, before), ordered)
        builder.store(builder.load(ordered), kept, align=8)
        return context.get_dummy_value()

    contiguous = all(array.layout == "C" for array in (keys, distances, values))
    return (types.void(keys, distances, values, types.float32), generate) if contiguous else None


_insert = intrinsic(_typed_insert)


@leaf
def forget(keys: Ints) -> None:
    for place in range(KEPT):
        keys[place] = _NO_KEY


@leaf
def keep_least(keys: Ints, k: int, distances: Singles, values: Singles) -> None:
    """Add (LANES,) distances and their values to the (KEPT,) keys, of which the first `k` matter."""
    _insert(keys, distances, values, kth_distance(keys, k))


@leaf
def kth_distance(keys: Ints, k: int) -> np.float32:
    return np.int32(keys[k - 1] >> 32).view(np.float32)


@leaf
def kth_value(keys: Ints, k: int) -> np.float32:
    return np.int32(keys[k - 1]).view(np.float32)
