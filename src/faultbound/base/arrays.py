"""Names for the kinds of array that the kernels pass around, and their place in memory."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Halves: TypeAlias = NDArray[np.uint16]  # the upper halves of singles: see `lanes.to_bfloat16`
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.str_]
Records: TypeAlias = NDArray[Any]

_CACHE_LINE = 64


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that starts on a cache line. Wide vector loads run at half speed otherwise."""
    raw = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    copy = raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
