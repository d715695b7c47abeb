"""Arithmetic on short rows, four numbers at a time. The compiler leaves such loops scalar, as rows may overlap."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import leaf

WIDTH = 4


def _typed_four(context: Any, target: Any, adding: Any, factor: Any, source: Any, at: Any) -> Any:
    """target[at:at + 4] = factor · source[at:at + 4], plus itself if `adding`. `factor` is a number or a row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), WIDTH)

        def place(index: int) -> Any:
            data = context.make_array(signature.args[index])(context, builder, arguments[index]).data
            return builder.bitcast(builder.gep(data, [arguments[4]]), vector.as_pointer())

        factors = builder.load(place(2), align=8) if isinstance(factor, types.Array) else vector(ir.Undefined)
        for lane in range(0 if isinstance(factor, types.Array) else WIDTH):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        product = builder.fmul(factors, builder.load(place(3), align=8), flags=["contract"])
        total = builder.fadd(builder.load(place(0), align=8), product, flags=["contract"])
        builder.store(builder.select(arguments[1], total, product), place(0), align=8)
        return context.get_dummy_value()

    rows = (kind for kind in (target, factor, source) if isinstance(kind, types.Array))
    assert all((row.ndim, row.layout, row.dtype) == (1, "C", types.float64) for row in rows)
    number = factor if isinstance(factor, types.Array) else types.float64
    return types.void(target, types.boolean, number, source, types.int64), generate


_four = intrinsic(_typed_four)


@leaf
def scale(target: Floats, factor: float, source: Floats, count: int) -> None:
    """target = factor · source, in the first `count` entries."""
    for at in range(0, count - WIDTH + 1, WIDTH):
        _four(target, False, factor, source, at)
    for at in range(count - count % WIDTH, count):
        target[at] = factor * source[at]


@leaf
def add(target: Floats, factor: float, source: Floats, count: int) -> None:
    """target += factor · source."""
    for at in range(0, count - WIDTH + 1, WIDTH):
        _four(target, True, factor, source, at)
    for at in range(count - count % WIDTH, count):
        target[at] += factor * source[at]


@leaf
def add_products(target: Floats, one: Floats, other: Floats, count: int) -> None:
    """target += one · other, entry by entry."""
    for at in range(0, count - WIDTH + 1, WIDTH):
        _four(target, True, one, other, at)
    for at in range(count - count % WIDTH, count):
        target[at] += one[at] * other[at]
