"""Healthy logs of any size."""

import numpy as np
import polars as pl
from scipy.signal import lfilter


def sensor_log(rows, signals, seed=0):
    """Five hidden drivers seen through noisy sensors, once a second, to four decimals."""
    rng = np.random.default_rng(seed)
    drivers = lfilter([0.6], [1, -0.8], rng.normal(size=(rows, 5)), axis=0)
    values = 100 + drivers @ rng.normal(size=(5, signals)) + 0.3 * rng.normal(size=(rows, signals))
    return pl.DataFrame({"time": np.arange(rows), **{f"tag{k}": column for k, column in enumerate(values.round(4).T)}})
