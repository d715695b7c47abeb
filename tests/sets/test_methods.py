"""The sets as methods for healthy history."""

import numpy as np
import polars as pl
import pytest
from rigs import process_log

import faultbound as fb


def two_modes(rows, seed):
    """Three signals that are all low or all high, and never in between."""
    rng = np.random.default_rng(seed)
    return 10.0 * rng.choice([-1, 1], (rows, 1)) + rng.normal(size=(rows, 3))


@pytest.mark.parametrize("method", ["ellipsoid", "knn", "parzen"])
def test_the_faulty_signal_is_blamed_and_its_healthy_value_expected(method):
    result = fb.fit(process_log(2000).drop("fault"), method=method).detect(process_log(400, 200, bias=6, seed=1))
    event = result.events.row(-1, named=True)
    assert np.mean(result.blame[200:] == "flow") > 0.95
    assert event["actual"] - event["expected"] == pytest.approx(6, abs=1.5)


@pytest.mark.parametrize("options", [{}, {"condense": True}, {"local": True}], ids=str)
def test_a_flexible_set_sees_between_modes_and_fills_gaps_within_them(options):
    detector, fresh = fb.fit(two_modes(2000, 0), method="knn", **options), two_modes(2000, 1)
    assert detector.detect(np.zeros((1, 3))).alarm[0]
    fresh[:, 1] = np.nan
    assert np.mean(detector.detect(fresh).status == "degraded") > 0.98


def test_a_valve_that_moved_once_does_not_blind_a_set():
    log = process_log(2000).drop("fault").with_columns(valve=pl.col("time").is_between(450, 550).cast(pl.Float64))
    faulty = process_log(200, 0, seed=1).with_columns(valve=0.0)
    for method in "ellipsoid", "knn":
        assert fb.fit(log, method=method).detect(faulty).alarm.mean() > 0.95


@pytest.mark.parametrize("method", ["box", "ellipsoid", "knn", "parzen"])
def test_a_history_in_which_no_row_is_complete(method):
    rows = process_log(3000).drop("time", "fault").to_numpy(writable=True)
    rows[np.arange(3000), np.random.default_rng(0).integers(3, size=3000)] = np.nan
    result = fb.fit(rows, method=method).detect(process_log(5200, 5000, seed=1).drop("time", "fault").to_numpy())
    assert result.alarm[5000:].mean() > 0.95
    assert result.alarm[:5000].mean() < 0.02
