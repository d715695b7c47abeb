"""The default for healthy history, on each kind of fault and of plant data."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import faultbound as fb
from faultbound.numerics.imputation import impute, imputer_for

HISTORY, ROWS = 3000, 5000
ROW = np.arange(ROWS)
FAULT = (ROW >= 3300) & (ROW < 4300)


def process(seed=0, width=8, memory=0.9, rows=ROWS, driver=None):
    """Two hidden drivers, seen through sensors of unit spread whose noise is 0.2."""
    rng = np.random.default_rng(seed)
    drivers = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(rows, 2)), axis=0)
    if driver is not None:
        drivers[:, 0] = np.where(np.isnan(driver), drivers[:, 0], driver)
    mixing = rng.normal(size=(2, width))
    return drivers @ (mixing / np.linalg.norm(mixing, axis=0)) + 0.2 * rng.normal(size=(rows, width))


def walk(seed, step):
    return np.cumsum(np.random.default_rng(seed).normal(0, step, ROWS))


def added(values, change, column=0):
    values = values.copy()
    values[:, column] += change
    return values


@pytest.fixture(scope="module")
def detector():
    return fb.fit(process()[:HISTORY])


@pytest.mark.parametrize(
    ("change", "seen_from"),
    [(1.2, 3330), (50.0, 3300), ((ROW - 3300) * 0.002, 3900), (np.random.default_rng(1).normal(0, 0.6, ROWS), 3400)],
    ids=["small shift", "gross shift", "slow drift", "more noise"],
)
def test_a_fault_is_seen_blamed_and_clears(detector, change, seen_from):
    result = detector.detect(added(process(), change * FAULT))
    assert np.mean(result.blame[seen_from:4300] == "x0") > 0.75
    assert result.alarm[4350:].mean() < 0.03


def test_an_event_gives_expected_and_actual_values(detector):
    events = detector.detect(added(process(), 5.0 * FAULT)).events.filter(pl.col("rows") > 100)
    (event,) = events.to_dicts()
    assert (event["start"], event["blame"], event["kind"]) == (3300, "x0", "process")
    assert event["actual"] - event["expected"] == pytest.approx(5.0, abs=1.0)


@pytest.mark.parametrize("period", [20, 50])
def test_hunting_within_the_usual_range_is_seen(detector, period):
    hunting = process(driver=np.where(ROW >= 3300, 1.4 * np.sin(2 * np.pi * ROW / period), np.nan))
    result = detector.detect(hunting)
    assert result.alarm[3700:].mean() > 0.8
    assert result.events.sort("rows")["seen_by"][-1] == "hunting"


def test_a_bias_on_a_wandering_signal_is_news_and_a_large_one_is_never_ok():
    values = added(process(), walk(0, 0.03))
    detector = fb.fit(values[:HISTORY])
    assert any("wander" in note and "'x0'" in note for note in detector.notes)
    assert detector.detect(values).alarm[HISTORY:].mean() < 0.015
    result = detector.detect(added(values, 3.0 * FAULT))
    assert np.mean(result.blame[FAULT] == "x0") > 0.9
    assert np.mean(detector.detect(added(values, 8.0 * FAULT)).status[FAULT] == "ok") < 0.05
    assert result.alarm[4320:].mean() < 0.03
    flickering = added(values, 3.0 * (ROW >= 3300) * (ROW < 3310) - 40.0 * np.isin(ROW, [3305, 3306, 3320, 3340, 3341]))
    assert detector.detect(flickering).alarm[3400:].mean() < 0.03


def test_a_short_drifting_history_stays_quiet_for_as_long_again_and_owns_up():
    rates = []
    for seed in range(8):
        values = added(added(process(seed), walk(seed, 0.08)), 0.004 * ROW, 1)
        detector = fb.fit(values[:400])
        rates.append(detector.detect(values[:800]).alarm[400:].mean())
        assert detector.promise.basis == "extrapolated"
        assert any("wander" in note for note in detector.notes)
    assert np.median(rates) < 0.02


def test_the_smallest_shift_that_is_reported_does_show(detector):
    smallest = detector.sensitivity()["smallest"][0]
    assert detector.detect(added(process(), smallest * FAULT)).events["start"].is_between(3300, 3500).any()
    assert detector.detect(added(process(), smallest / 4 * FAULT)).alarm[FAULT].mean() < 0.2


@pytest.mark.parametrize(("width", "rows"), [(1, 300), (200, 300), (150, 1500)])
def test_one_set_of_defaults_serves_any_shape(width, rows):
    values = process(width=width, memory=0.5, rows=rows + 1000)
    detector = fb.fit(values[:rows])
    assert detector.detect(values[rows:]).alarm.mean() < 0.03
    assert np.mean(detector.detect(added(values[rows:], 8.0, -1)).blame == f"x{width - 1}") > 0.95


def test_coarser_rounding_is_neither_a_fault_nor_a_frozen_sensor():
    values = process(memory=0.98)
    values[:, 1], values[:, 2] = 2 * values[:, 0], 0.02 * lfilter([0.05], [1, -0.95], values[:, 2])
    detector = fb.fit(values[:HISTORY])
    assert detector.detect(values[HISTORY:].round(2)).alarm.mean() < 0.02
    assert detector.detect(added(values[HISTORY:], 0.2, 1).round(2)).alarm.mean() > 0.95


def test_a_budget_of_events_is_kept():
    values = process(rows=150_000, width=4)
    log = pl.from_numpy(values).with_columns(time=60.0 * pl.int_range(len(values)))
    detector = fb.fit(log.head(30_000), far="1/day", on_delay="2min")
    assert detector.promise.basis == "back-test"
    assert len(detector.detect(log[30_000:]).events) / (120_000 / 1440) < 1.2


def test_imputing_gives_the_conditional_mean():
    rng = np.random.default_rng(0)
    covariance, row = np.cov(rng.normal(size=(6, 10))), rng.normal(size=6)
    lost, kept = [1, 2, 5], [0, 3, 4]
    expected = covariance[np.ix_(lost, kept)] @ np.linalg.solve(covariance[np.ix_(kept, kept)], row[kept])
    row[lost] = np.nan
    assert impute(imputer_for(6), np.linalg.inv(covariance), row) == 3
    np.testing.assert_allclose(row[lost], expected)


def test_a_slow_creep_is_drifting_and_a_runaway_is_an_alarm():
    values = process(rows=45_000)
    detector = fb.fit(values[:HISTORY])
    creeping = detector.detect(added(values, np.linspace(0, 1, len(values))))
    assert np.mean(creeping.status[-1000:] == "drifting") > 0.9
    assert creeping.events.filter(pl.col("kind") == "drift")["blame"].to_list() in (["x0"], ["x0", "x0"])
    assert detector.detect(values + np.linspace(0, 40, len(values))[:, None]).alarm[-10_000:].all()


def test_a_second_smaller_fault_opens_its_own_event(detector):
    events = detector.detect(added(added(process(), 8.0 * (ROW >= 3300)), 2.5 * (ROW >= 4000), 3)).events
    lasting = events.filter(pl.col("rows") > 500)
    assert lasting["blame"].to_list() == ["x0", "x3"]
    assert lasting["start"].to_list() == pytest.approx([3300, 4000], abs=10)


def test_corrections_that_feed_each_other_do_not_outlast_the_fault():
    """Most signals are wrong at once, so each is reconstructed from others that are reconstructed too."""
    values = process(width=5)
    values[:, 1] = values[:, 0] + 0.1 * values[:, 1]
    values[:, 2] = abs(values[:, 0]) + values[:, 3] + 0.05 * values[:, 2]
    result = fb.fit(values[:HISTORY]).detect(values + np.outer(FAULT * (ROW < 3500), [9, 8, -7, 6, 0]))
    assert result.alarm[3310:3500].all()
    assert result.alarm[3700:].mean() < 0.02


def test_a_long_upset_of_one_signal_in_the_history_deafens_no_other(detector):
    upset = fb.fit(added(process(), 6.0 * ((ROW >= 1000) & (ROW < 1250)), 3)[:HISTORY])
    assert upset.limit == detector.limit
    assert upset.detect(added(process(), 6.0 * ((ROW >= 1000) & (ROW < 1250)), 3)[:HISTORY]).alarm.mean() <= 0.01
    assert np.mean(upset.detect(added(process(), 1.5 * FAULT)).blame[3330:4300] == "x0") > 0.9


@pytest.mark.parametrize("method", ["auto", "ellipsoid"])
def test_nothing_is_promised_of_a_history_with_a_slow_component(method):
    values = process(rows=8000, memory=0.5, width=4)
    assert fb.fit(values, method=method).promise.basis == "back-test"
    slow = lfilter([0.2 * np.sqrt(1e-3)], [1, -0.9995], np.random.default_rng(0).normal(size=values.shape), axis=0)
    assert fb.fit(values + slow, method=method).promise.basis == "extrapolated"


def test_two_large_recalibrations_in_a_row_leave_the_sensor_watched(detector):
    monitor, alarms = detector.monitor(), []
    for row, values in enumerate(
        added(process(), 30.0 * (ROW >= 100) - 50.0 * (ROW >= 200) + 4.0 * (ROW >= 900))[:1000]
    ):
        alarms.append(monitor.update(values).alarm)
        if row in (130, 230):
            monitor.accept("x0")
    assert not any(alarms[300:900])
    assert all(alarms[920:])
