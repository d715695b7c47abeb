"""Conditions explain the other signals, and signals are taken as plants log them."""

import numpy as np
import polars as pl
import pytest
from rigs import live, process_log
from scipy.signal import lfilter

import faultbound as fb

ROW = np.arange(8000)


def wandering(rng, memory=0.95):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=len(ROW)))


def chiller(ambient_shift=0.0):
    rng = np.random.default_rng(0)
    ambient, hour = 15 + 5 * wandering(rng) + ambient_shift, ROW / 6 % 24
    return pl.DataFrame(
        {
            "time": np.datetime64("2024-01-01T00:00", "ms") + ROW * np.timedelta64(10, "m"),
            "ambient": ambient,
            "power": 50 + 0.1 * (ambient - 12) ** 2 + 0.3 * rng.normal(size=len(ROW)),
            "lights": 5 + 20 * ((hour >= 8) & (hour < 18)) + 0.3 * rng.normal(size=len(ROW)),
        }
    )


@pytest.fixture(scope="module")
def detector():
    return fb.fit(chiller()[:5000], conditions=["ambient", "time of day"])


@pytest.mark.parametrize("signal", ["power", "lights"])
def test_a_small_fault_shows_against_the_conditions(detector, signal):
    log = chiller()[5000:].with_columns(pl.col(signal) + 2 * (pl.int_range(pl.len()) >= 2000))
    result = detector.detect(log)
    assert result.alarm[:2000].mean() < 0.01
    assert np.mean(result.blame[2030:] == signal) > 0.9
    assert [verdict.status for verdict in live(detector, log[1900:2200])] == list(
        detector.detect(log[1900:2200]).status
    )


def test_new_weather_is_no_fault(detector):
    assert detector.detect(chiller(-12)[5000:]).alarm.mean() < 0.02
    assert set(detector.detect(chiller(-100)[5000:]).status) == {"cannot-judge"}


def test_an_unknown_condition_is_named():
    with pytest.raises(fb.InputError, match=r"'ambiant'.*'ambient'"):
        fb.fit(chiller(), conditions="ambiant")


def test_angles_that_wrap_are_judged_on_the_circle():
    rng = np.random.default_rng(0)
    wind = 60 * wandering(rng, 0.99)
    vane, nacelle = wind + 2 * rng.normal(size=(2, len(ROW)))
    log = pl.DataFrame({"vane": vane % 360, "nacelle": (nacelle + 25 * (ROW >= 7000)) % 360})
    alarm = fb.fit(log[:5000]).detect(log[5000:]).alarm
    assert alarm[:2000].mean() < 0.01
    assert alarm[2030:].mean() > 0.9


def test_a_counter_that_drops_to_zero_and_returns_is_no_fault():
    total = pl.when(pl.int_range(pl.len()) % 700 == 350).then(0).otherwise(pl.col("heat").cum_sum())
    log = process_log(6000).drop("fault").with_columns(total=total)
    result = fb.fit(log[:3000]).detect(log[3000:])
    assert not result.alarm[np.arange(3000, 6000) % 700 // 2 == 175].any()
    assert result.events.is_empty()
