"""Learn one group's regressions and covariances from its standardised rows."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Singles
from faultbound.methods.dynamic.drift import Drift, block_share, second_moment, smoothed, thinned, wandering
from faultbound.methods.dynamic.parameters import TRAIT
from faultbound.methods.dynamic.shift import CATCH_UP_ROWS, SHIFT_RATE
from faultbound.methods.dynamic.surprise import RECENT_RATE
from faultbound.numerics.lanes import to_bfloat16

# A firm ridge keeps the predictor from following a fault at once, and from overfitting a short history.
_RIDGE = 0.1
# Smoothed rows are few in effect. Their covariance is shrunk towards the raw one by this, times signals over rows.
_SHRINKAGE = 3.0
# The least variance in any direction, which single precision can still invert.
_FLOOR = 1e-5
# Where more than this share of a direction's variance is slow, the history has shown little of its range. Its
# variance then gains this many times itself, times the excess squared.
_SLOW_SHARE, _SLOW_ALLOWANCE = 0.45, 50.0
# Where more than this share of a signal's residual is slow, it is followed at up to this many deviations in a
# tenth of the history's length, times the excess.
_FOLLOWED_SHARE, _FOLLOWED_DEVIATIONS = 0.55, 3.0
# The variance that leaves a roaming signal out of the shift channel.
_UNBOUNDED = 1e12


class GroupFit(NamedTuple):
    traits: Floats  # (len(TRAIT), signals)
    regressions: Floats  # (3, signals, signals)
    covariances: Floats  # (2, signals, signals)


def fit_group(pieces: list[Singles], drift: Drift, still: Flags) -> GroupFit:
    """`pieces` are stretches of consecutive rows without gaps. `still` signals never moved within a mode."""
    size = len(still)
    fit = GroupFit(np.zeros((len(TRAIT), size)), np.zeros((3, size, size)), np.zeros((2, size, size)))
    mean = sum(piece.sum(axis=0, dtype=np.float64) for piece in pieces) / sum(map(len, pieces))
    fit.traits[[TRAIT.mean, TRAIT.drifts, TRAIT.roams]] = mean, drift.drifts, drift.roams
    fit.covariances[:] = np.diag(np.where(still, 1.0, _FLOOR))
    pieces = [piece - fit.traits[TRAIT.mean].astype(np.float32) for piece in pieces]
    smooth = [smoothed(piece, SHIFT_RATE) for piece in pieces]
    _fit_surprise(fit, pieces, drift.drifts)
    _fit_shift(fit, pieces, smooth, ~drift.roams, still)
    if drift.drifts.any():
        _fit_jump(fit, pieces, smooth, drift)
    # Constant signals are not quite zero, which keeps their smoothed values out of the slow, subnormal numbers.
    fit.traits[TRAIT.mean] += 1e-9
    return fit


def _fit_surprise(fit: GroupFit, pieces: list[Singles], drifts: Flags) -> None:
    size, scale = len(drifts), fit.traits[TRAIT.fast_scale]
    scale[:] = 1.0
    if drifts.any():
        pieces = [piece.copy() for piece in pieces]
        for piece in pieces:
            piece[1:, drifts] -= smoothed(piece[:, drifts], RECENT_RATE, piece[0, drifts])[:-1]
            piece[0, drifts] = 0.0
        scale[drifts] = 1 / np.sqrt(np.diag(second_moment([piece[:, drifts] for piece in pieces])) + 1e-8)
        pieces = [piece * scale.astype(np.float32) for piece in pieces]
    lagged = second_moment([np.hstack([piece[2:], piece[1:-1], piece[:-2]]) for piece in pieces])
    coefficients = np.linalg.solve(lagged[size:, size:] + _RIDGE * np.eye(2 * size), lagged[size:, :size])
    _, coefficients = to_bfloat16(coefficients)  # the errors are those of the matrices as they are stored
    mixing = np.vstack([np.eye(size), -coefficients])
    fit.regressions[:2] = coefficients.reshape(2, size, size)
    fit.covariances[0] += mixing.T @ lagged @ mixing
    fit.traits[TRAIT.error_scale] = 1 / np.sqrt(np.diag(fit.covariances[0]))


def _fit_shift(fit: GroupFit, pieces: list[Singles], smooth: list[Singles], watched: Flags, still: Flags) -> None:
    fit.covariances[1] += np.diag(np.where(watched, 0.0, _UNBOUNDED))
    if not watched.any():
        return
    block, count = np.ix_(watched, watched), sum(map(len, pieces))
    raw, levels = second_moment(pieces), second_moment(smooth)
    ratios = ((np.diag(levels) + 1e-12) / (np.diag(raw) + 1e-12))[~still]
    share = min(1.0, _SHRINKAGE * len(watched) / count)
    levels = ((1 - share) * levels + share * raw * (np.median(ratios) if len(ratios) else 1.0))[block]

    sample = thinned(np.concatenate(smooth))[:, watched]
    variances, directions = np.linalg.eigh(levels)
    excess = np.maximum(block_share(sample @ directions) - _SLOW_SHARE, 0)
    allowance = (directions * variances * _SLOW_ALLOWANCE * excess**2) @ directions.T
    fit.covariances[1][block] += levels + allowance
    unpredicted = (np.eye(len(watched)) - fit.regressions[0] - fit.regressions[1])[watched]
    fit.covariances[0] += unpredicted.T @ allowance @ unpredicted

    precision = np.linalg.inv(raw[block] + 1e-3 * np.eye(len(levels)))
    own = sample @ (precision / np.diag(precision))
    reach = _FOLLOWED_DEVIATIONS * np.maximum(block_share(own) - _FOLLOWED_SHARE, 0) * own.std(axis=0)
    fit.traits[TRAIT.slew, watched] = reach * 10 / count
    fit.traits[TRAIT.catch_up, watched] = reach * 10 / CATCH_UP_ROWS  # as if a whole history had passed


def _fit_jump(fit: GroupFit, pieces: list[Singles], smooth: list[Singles], drift: Drift) -> None:
    """The coupling is learned on quick changes, so that two drifts cannot pass for a relation."""
    drifts = drift.drifts
    quick = second_moment([piece - level for piece, level in zip(pieces, smooth, strict=True)])
    steady, across = quick[np.ix_(~drifts, ~drifts)], np.ix_(~drifts, drifts)
    coupling = np.linalg.solve(steady + np.diag(0.01 * np.diag(steady) + _FLOOR), quick[across])
    fit.regressions[2][across] = coupling = to_bfloat16(coupling)[1]
    residuals = [piece[:, drifts] - piece[:, ~drifts] @ coupling.astype(np.float32) for piece in pieces]
    fit.traits[TRAIT.abrupt : TRAIT.trend + 1, drifts] = wandering(residuals, drift.stepwise[drifts])
