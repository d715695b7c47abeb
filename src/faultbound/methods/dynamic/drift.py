"""Find the signals that drift in a healthy history, and measure how they do it."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Singles
from faultbound.methods.dynamic.jump import BASELINE_RATE
from faultbound.methods.dynamic.shift import SHIFT_RATE

_BLOCKS = 10
_MOST_ROWS = 5000
_FEWEST_LEVELS = 3
# Shares of variance between blocks of time. A signal drifts above the first, in its smoothed residual on the
# steady signals, and roams above the second, in that residual unsmoothed.
_DRIFTS, _ROAMS = 0.5, 0.4
# Two signals that drift together explain each other, but prove no relation. Above this share they roam too.
_ROAMS_ALONE, _FEWEST_FOR_A_RELATION = 0.7, 3
# Once this share of a long history's signals drifts, the others roam on less evidence: this share, at this F ratio.
_MANY_DRIFT, _ROWS_FOR_TWO_SCALES = 0.3, 2000
_HIDDEN_SHARE, _HIDDEN_SLOWNESS = 0.1, 3.0
# A step is abrupt beyond this many deviations, and beyond the history's largest but for one in a thousand.
_ABRUPT = 5.0
# A history of this many rows has shown so little of its tails that the least abrupt step doubles.
SHORT_HISTORY = 300
# A bias that has not gone away is still there. So only this share of the drift's variance counts against it, which
# lets it go once drift would often have gone as far. A history of so many rows doubles the share.
_WANDER_SHARE, _WANDER_ROWS = 0.06, 1000


class Drift(NamedTuple):
    drifts: Flags
    roams: Flags
    stepwise: Flags  # a signal that rests between steps, such as a set-point. Steps like its past ones are no jumps


def smoothed(values: Singles, rate: float, start: Singles | float = 0.0) -> Singles:
    from scipy.signal import lfilter

    poles = np.array([1, rate - 1], np.float32)
    return np.asarray(lfilter(np.array([rate], np.float32), poles, values - start, axis=0) + start)


def second_moment(pieces: list[Singles]) -> Floats:
    """The mean of xxᵀ. Sums in single precision would blur near-exact relations."""
    rows = np.concatenate(pieces, dtype=np.float64)
    return rows.T @ rows / max(len(rows), 1)


def thinned(values: Singles) -> Singles:
    return values[:: 1 + len(values) // _MOST_ROWS]


def block_share(values: Singles | Floats) -> Floats:
    """The share of each column's variance that lies between the means of ten blocks of time."""
    means = np.array([block.mean(axis=0) for block in np.array_split(values, min(_BLOCKS, len(values)))])
    return np.asarray(means.var(axis=0) / np.maximum(values.var(axis=0), 1e-12))


def _slowness(values: Singles) -> Floats:
    """The F ratio of ten blocks' means against the means of their tenths. Near 1 for a signal of short memory."""
    parts = np.array([part.mean(axis=0) for part in np.array_split(values, _BLOCKS**2)]).reshape(_BLOCKS, _BLOCKS, -1)
    return np.asarray(_BLOCKS * parts.mean(axis=1).var(axis=0) / (parts.var(axis=1).mean(axis=0) + 1e-12))


def find_drift(z: Singles, stepwise: Flags) -> Drift:
    """One signal at a time, since a drifting signal leaves some drift in the residuals of all the others."""
    centred = z - z.mean(axis=0)
    covariance = second_moment([centred]) + 1e-3 * np.eye(z.shape[1])
    plain, smooth = thinned(centred), thinned(smoothed(centred, SHIFT_RATE))
    # A switch between a few levels has shown its whole range, however slowly.
    graded = np.count_nonzero(np.diff(np.sort(thinned(z), axis=0), axis=0), axis=0) >= _FEWEST_LEVELS
    drifts, roams = np.zeros((2, z.shape[1]), dtype=np.bool_)
    while not drifts.all():
        steady = np.flatnonzero(~drifts)
        precision = np.linalg.inv(covariance[np.ix_(steady, steady)])
        shares = block_share(smooth[:, steady] @ precision) * graded[steady]
        if shares[worst := np.argmax(shares)] <= _DRIFTS:
            break
        drifts[steady[worst]] = True
        roams[steady[worst]] = block_share(plain[:, steady] @ precision[:, [worst]])[0] > _ROAMS
    if drifts.mean() >= _MANY_DRIFT and len(z) >= _ROWS_FOR_TWO_SCALES:
        # With few signals left to explain them, the process's own swings can hide the drift of the rest.
        hidden = graded & (_slowness(smooth) > _HIDDEN_SLOWNESS) & (block_share(smooth) > _HIDDEN_SHARE)
        drifts, roams = drifts | hidden, roams | hidden
    slow = graded & (block_share(plain) > _ROAMS_ALONE)
    if np.sum(slow & ~drifts) >= _FEWEST_FOR_A_RELATION:
        slow &= drifts
    return Drift(drifts | slow, roams | slow, stepwise)


def wandering(residuals: list[Singles], stepwise: Flags) -> Floats:
    """The jump channel's abrupt step, R, q and s, from how far these residuals went from their baselines."""
    levels = [smoothed(piece, SHIFT_RATE, piece[: round(1 / SHIFT_RATE)].mean(axis=0)) for piece in residuals]
    baselines = [smoothed(level, BASELINE_RATE, level[0]) for level in levels]

    def gaps(later: list[Singles], earlier: list[Singles], rows: int) -> Floats:
        found = np.concatenate([a[rows:] - b[:-rows] for a, b in zip(later, earlier, strict=True)], dtype=np.float64)
        return found if len(found) else np.ones((1, found.shape[1]))

    steps, far = gaps(residuals, levels, 1), max(max(map(len, residuals)) // 4, 3)
    spread = np.sqrt(np.mean(steps**2, axis=0))
    abrupt = np.maximum(
        _ABRUPT * (1 + SHORT_HISTORY / len(steps)) * spread,
        1.2 * np.where(stepwise, abs(steps).max(axis=0), np.quantile(abs(steps), 0.999, axis=0)),
    )
    usual, near, whole = (np.mean(gaps(levels, baselines, rows) ** 2, axis=0) + 1e-8 for rows in (1, far // 3, far))
    near, whole = np.maximum(near - usual, 0) / (far // 3), np.maximum(whole - usual, 0) / far
    trend = np.maximum(whole - near, 0) / (far - far // 3)
    share = _WANDER_SHARE * (1 + (_WANDER_ROWS / len(steps)) ** 2)
    return np.array([abrupt, usual, share * np.maximum(near, 1e-4 * usual), share * trend])
