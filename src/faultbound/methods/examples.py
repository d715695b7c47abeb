"""Choose the labelled rows that a classifier learns from, and scale them by the healthy ones."""

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.logs.history import History
from faultbound.logs.labels import HEALTHY, UNLABELLED

# However many faults share the allowance, each may keep this many rows.
_LEAST_ALLOWED = 100
# A signal that rests in health is scaled by this share of what it does in faults.
LEAST_SCALE = 1e-3


def examples_of(history: History, most_healthy: int, most_faulty: int, seed: int) -> Ints:
    return thinned(np.where(history.mask(), history.labels, UNLABELLED), most_healthy, most_faulty, seed)


def thinned(labels: Ints, most_healthy: int, most_faulty: int, seed: int) -> Ints:
    """Row numbers in order. The faults share `most_faulty` equally, so a rare one keeps all its rows."""
    faults, rng = np.unique(labels[labels > HEALTHY]).tolist(), np.random.default_rng(seed)
    allowed = {HEALTHY: most_healthy} | dict.fromkeys(faults, max(most_faulty // max(len(faults), 1), _LEAST_ALLOWED))
    chosen = [rng.permutation(np.flatnonzero(labels == label))[:most] for label, most in allowed.items()]
    return np.sort(np.concatenate(chosen))


def healthy_scale(values: Floats, healthy: Flags) -> tuple[Floats, Floats]:
    """Each signal's mean and deviation in the healthy rows. The deviation is never 0."""
    mean = mean_of_present(values[healthy])
    squares = (values - mean) ** 2
    variance = np.maximum(mean_of_present(squares[healthy]), LEAST_SCALE**2 * mean_of_present(squares))
    return mean, np.where(variance > (1e-12 * mean) ** 2, np.sqrt(variance), 1.0)


def mean_of_present(values: Floats) -> Floats:
    """Of each column, and 0 where it has no values."""
    return np.asarray(np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1))
