"""Learn one group's regressions and covariances from its standardised rows."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Singles
from faultbound.methods.dynamic.channels import BASELINE_RATE, RECENT_RATE, SHIFT_RATE
from faultbound.methods.dynamic.parameters import (
    DRIFTS,
    ERROR_SCALE,
    FAST_SCALE,
    JUMP_VARIANCE,
    MEAN,
    TRAITS,
    TREND,
    WANDER,
)  # fmt: skip

K = dict(
    ridge=0.1,
    shrinkA=1.0,
    shrinkB=3.0,
    floor=1e-5,
    slow=20.0,
    drift=0.5,
    slowp=2,
    aux=1.5,
    auxfloor=0.15,
    jf=1.5,
    wander=1.0,
)
_BLOCKS = 10


class GroupFit(NamedTuple):
    traits: Floats  # (TRAITS, signals)
    regressions: Floats  # (3, signals, signals)
    covariances: Floats  # (2, signals, signals)


def smoothed(values: Singles, rate: float, start: Singles | float = 0.0) -> Singles:
    from scipy.signal import lfilter

    return np.asarray(lfilter(np.float32([rate]), np.float32([1, rate - 1]), values - start, axis=0) + start)


def block_share(values: Singles) -> Floats:
    """The share of each column's variance that lies between the means of ten blocks of time."""
    means = np.array([block.mean(axis=0) for block in np.array_split(values, min(_BLOCKS, len(values)))])
    return np.asarray(means.var(axis=0) / np.maximum(values.var(axis=0), 1e-12))


def find_drift(z: Singles) -> Flags:
    """A signal drifts when most of its variance is slow, and so is most of what the others cannot explain."""
    centred = z - z.mean(axis=0)
    precision = np.linalg.inv(_moment([centred]) + 1e-3 * np.eye(z.shape[1]))
    return np.asarray(
        (block_share(centred) > K["drift"]) & (block_share(centred @ precision.astype(np.float32)) > K["drift"])
    )


def fit_group(pieces: list[Singles], drifts: Flags, still: Flags) -> GroupFit:
    """`pieces` are stretches of consecutive rows without gaps. `still` signals never moved within a mode."""
    size, count = len(drifts), sum(map(len, pieces))
    traits, regressions, covariances = np.zeros((TRAITS, size)), np.zeros((3, size, size)), np.zeros((2, size, size))
    traits[MEAN], traits[DRIFTS] = sum(piece.sum(axis=0, dtype=np.float64) for piece in pieces) / count, drifts
    pieces = [piece - traits[MEAN].astype(np.float32) for piece in pieces]
    floor = np.diag(np.where(still, 1.0, K["floor"]))

    fast = [piece.copy() for piece in pieces] if drifts.any() else pieces
    traits[FAST_SCALE] = 1.0
    if drifts.any():
        for piece in fast:
            piece[1:, drifts] -= smoothed(piece[:-1, drifts], RECENT_RATE, piece[0, drifts])
            piece[0, drifts] = 0.0
        traits[FAST_SCALE, drifts] = 1 / np.sqrt(np.diag(_moment([piece[:, drifts] for piece in fast])) + 1e-8)
        fast = [piece * traits[FAST_SCALE].astype(np.float32) for piece in fast]
    lagged = _moment([np.hstack([piece[2:], piece[1:-1], piece[:-2]]) for piece in fast])
    past = lagged[size:, size:] + K["ridge"] * np.eye(2 * size)
    coefficients = np.linalg.solve(past, lagged[size:, :size])
    regressions[:2] = coefficients.reshape(2, size, size)
    mixing = np.vstack([np.eye(size), -coefficients])
    errors = mixing.T @ lagged @ mixing
    covariances[0] = errors + K["shrinkA"] * 0 * np.diag(np.diag(errors)) + floor
    traits[ERROR_SCALE] = 1 / np.sqrt(np.diag(covariances[0]))

    raw = _moment(pieces)
    smooth = [smoothed(piece, SHIFT_RATE) for piece in pieces]
    levels = _moment(smooth)
    share = min(1.0, K["shrinkB"] * size / count)
    scale = np.sqrt((np.diag(levels) + 1e-12) / (np.diag(raw) + 1e-12))
    levels = (1 - share) * levels + share * raw * np.median(scale[~still] if not still.all() else 1.0) ** 2
    steady = np.ix_(~drifts, ~drifts)
    if not drifts.all():
        values, vectors = np.linalg.eigh(raw[steady])
        along = np.concatenate(pieces)[:, ~drifts] @ vectors.astype(np.float32)
        slow = block_share(along)
        levels[steady] += (vectors * values * K["slow"] * np.maximum(slow - 0.3, 0) ** K["slowp"]) @ vectors.T
    covariances[1] = np.diag(np.where(drifts, 1e12, 0.0)) + floor
    covariances[1][steady] += levels[steady]

    if drifts.any():
        steps = _moment([piece - level for piece, level in zip(pieces, smooth, strict=True)])
        coupling = np.linalg.solve(
            steps[steady] + 0.01 * np.diag(np.diag(steps[steady])) + floor[steady], steps[np.ix_(~drifts, drifts)]
        )
        regressions[2][np.ix_(~drifts, drifts)] = coupling
        residuals = [piece[:, drifts] - piece[:, ~drifts] @ coupling.astype(np.float32) for piece in pieces]
        traits[np.ix_([JUMP_VARIANCE, WANDER, TREND], drifts)] = _wandering(residuals)
    return GroupFit(traits, regressions, covariances)


def _wandering(residuals: list[Singles]) -> Floats:
    """R, q and s of the jump channel, from how far the residuals went from their baselines in h rows."""
    levels = [smoothed(piece, SHIFT_RATE, piece[:7].mean(axis=0)) for piece in residuals]
    baselines = [smoothed(level, BASELINE_RATE, level[0]) for level in levels]

    def variance(h: int) -> Floats:
        gaps = np.concatenate([level[h:] - baseline[:-h] for level, baseline in zip(levels, baselines, strict=True)])
        return np.asarray(np.mean(gaps.astype(np.float64) ** 2, axis=0) if len(gaps) else np.ones(gaps.shape[1]))

    far = max(max(map(len, residuals)) // 4, 3)
    usual = variance(1) + 1e-8
    near, whole = (np.maximum(variance(h) - usual, 0) / h for h in (far // 3, far))
    trend = np.maximum(whole - near, 0) / (far - far // 3)
    return np.array([usual, K["wander"] * np.maximum(near, 1e-4 * usual), K["wander"] * trend])


def _moment(pieces: list[Singles]) -> Floats:
    """The mean of xxᵀ. Sums in single precision would blur near-exact relations."""
    rows = np.concatenate(pieces, dtype=np.float64)
    return rows.T @ rows / max(len(rows), 1)
