"""Where a row of flags is true."""

import numpy as np

from faultbound.base.arrays import Flags, Ints


def spans_of(flags: Flags) -> Ints:
    """(runs, 2) the start and the stop of each run of true flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
