"""Tables of one and two arguments: linear between their points, and flat beyond them. NaN gives NaN."""

from faultbound.base.arrays import Floats
from faultbound.numerics.jit import leaf


@leaf
def _place(numbers: Floats, first: int, count: int, x: float) -> tuple[int, float]:
    """The interval of an axis that holds x, and how far along it x lies."""
    low, length = 0, count - 1
    while length > 1:
        half = length // 2
        low, length = low + half * (numbers[first + low + half] <= x), length - half
    share = (x - numbers[first + low]) / (numbers[first + low + 1] - numbers[first + low])
    return low, 0.0 if share < 0 else 1.0 if share > 1 else share


@leaf
def _between(numbers: Floats, at: int, share: float) -> float:
    return float(numbers[at] + share * (numbers[at + 1] - numbers[at]))


@leaf
def along(numbers: Floats, first: int, count: int, x: float) -> float:
    """From `first`, the numbers hold the axis and then the values."""
    i, share = _place(numbers, first, count, x)
    return _between(numbers, first + count + i, share)


@leaf
def across(numbers: Floats, first: int, rows: int, columns: int, x: float, y: float) -> float:
    """From `first`, the numbers hold both axes and then the values, row by row."""
    (i, down), (j, right) = _place(numbers, first, rows, x), _place(numbers, first + rows, columns, y)
    at = first + rows + columns + i * columns + j
    return (1 - down) * _between(numbers, at, right) + down * _between(numbers, at + columns, right)
