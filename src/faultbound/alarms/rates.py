"""Rates and their intervals, for rows that resemble their neighbours."""

import numpy as np

from faultbound.alarms.promise import Rate
from faultbound.base.arrays import Flags, Floats
from faultbound.base.tolerance import upper_bound


def correlation_time(series: Floats | Flags) -> float:
    """1 + 2 Σ ρₖ, up to the first lag whose autocorrelation is not positive: the rows that count as one."""
    from scipy.fft import irfft, next_fast_len, rfft

    centred = series - np.mean(series)
    if not centred.any():
        return 1.0
    size = next_fast_len(2 * len(centred), real=True)
    covariance = irfft(abs(rfft(centred, size)) ** 2, size)[: len(centred)]
    lags = int(np.argmax(covariance <= 1e-9 * covariance[0]))
    return float(1 + 2 * covariance[1:lags].sum() / covariance[0])


def rate_of(flags: Flags, confidence: float, independent_rows: float | None = None) -> Rate:
    """The share of true flags, with a two-sided interval that allows for their clustering."""
    share, rows = float(flags.mean()), independent_rows or len(flags) / correlation_time(flags)
    side = (1 + confidence) / 2
    return Rate(value=share, low=round(1 - upper_bound(1 - share, rows, side), 6), high=upper_bound(share, rows, side))
