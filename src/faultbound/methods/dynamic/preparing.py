"""Choose the rows that the history default learns from, cut their spikes and fill their gaps."""

import warnings

import numpy as np

from faultbound.base.arrays import Flags, Floats, Singles
from faultbound.methods.dynamic.drift import second_moment, thinned
from faultbound.numerics.imputation import covariance_with_gaps, fill_history
from faultbound.preprocess.history import History

# More rows than this teach little. A longer history is learned from pieces spread over it, and back-tested whole.
MOST_ROWS = 60_000
_PIECES = 20
# Training values are cut to this many widths beyond their central 96%, so that spikes cannot blind the model.
_SPIKE_WIDTHS = 1.5
# A signal is patchy when it lacks this share more of the rows than the fullest one does.
_PATCHY = 0.1


def spread_pieces(history: History) -> Flags:
    inside = history.mask()
    if len(history) <= MOST_ROWS:
        return inside
    return inside & (np.cumsum(inside) % (len(history) // _PIECES) < MOST_ROWS // _PIECES)


def share_of_changes(values: Floats) -> Floats:
    steps = np.diff(values, axis=0)
    return np.asarray(np.sum(abs(steps) > 0, axis=0) / np.maximum(np.sum(~np.isnan(steps), axis=0), 1))


def tamed(z: Singles) -> Singles:
    """With spikes cut and gaps filled. A signal that nearly always rests, such as a standby pump, is not cut."""
    with warnings.catch_warnings(action="ignore"):  # a signal may have no values in the sample
        low, high = np.nan_to_num(np.nanquantile(thinned(z), [0.02, 0.98], axis=0))
    reach = np.where(high > low, _SPIKE_WIDTHS * (high - low), np.inf)
    np.clip(z, (low - reach).astype(np.float32), (high + reach).astype(np.float32), out=z)
    lacking = np.isnan(z).mean(axis=0)
    done = lacking <= lacking.min() + _PATCHY
    if lacking[done].any():
        full = np.ascontiguousarray(z[:, done])
        fill_history(full, np.linalg.inv(covariance_with_gaps(full) + 1e-3 * np.eye(done.sum())).astype(np.float64))
        z[:, done] = full
    for j in np.argsort(lacking, kind="stable")[done.sum() :]:
        _fill_patchy(z[:, j], z[:, done])
        done[j] = True
    return z


def _fill_patchy(signal: Singles, others: Singles) -> None:
    """With its regression on the others where it is present, plus those rows' residuals, played over again."""
    present = ~np.isnan(signal)
    if not present.any():
        signal[:] = 0.0
        return
    known, count = np.column_stack([others, np.ones(len(signal), np.float32)]), int(present.sum())
    moment = second_moment([np.column_stack([known[present], signal[present]])])
    ridge = np.eye(known.shape[1]) * (1e-4 + 0.1 * known.shape[1] / count)
    fitted = known @ np.linalg.solve(moment[:-1, :-1] + ridge, moment[:-1, -1])
    residuals = (signal - fitted)[present] * np.sqrt(1 + 2 * known.shape[1] / count)  # new rows are missed by more
    signal[~present] = fitted[~present] + np.resize(residuals, len(signal) - count)
