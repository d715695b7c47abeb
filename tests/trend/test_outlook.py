"""The trend and the recurring faults, as a user meets them."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from rigs import process_log, run

import faultbound as fb

START = datetime(2024, 3, 1)


def dated(log):
    return log.with_columns(time=START + pl.duration(minutes=pl.col("time").cast(pl.Int64)))


def with_added(log, **added):
    return log.with_columns(pl.col(name) + pl.Series(values) for name, values in added.items())


def pulses(rows, starts, height, length=8):
    values = np.zeros(rows)
    for start in starts:
        values[start : start + length] = height
    return values


@pytest.fixture(scope="module")
def detector():
    return fb.fit(dated(process_log(4000)).drop("fault"), method="psvc")


@pytest.fixture(scope="module")
def wearing():
    return with_added(dated(process_log(8000, seed=1)), flow=np.arange(8000) / 4000)


def test_a_drift_is_forecast_in_the_logs_own_time(detector, wearing):
    crossing = wearing["time"][int(np.argmax(np.convolve(detector.detect(wearing).alarm, np.ones(400), "same") > 200))]
    trend = detector.detect(wearing.head(3500)).trend
    assert trend.declining
    assert wearing["time"][3499] < trend.earliest < crossing < trend.latest
    assert trend.remaining == pytest.approx((trend.crossing - wearing["time"][3499]).total_seconds())
    assert f"{trend.crossing:%Y-%m-%d %H:%M}" in str(trend)
    assert detector.detect(wearing).trend.state == "over-limit"


def test_the_default_forecasts_when_its_rows_stop_being_ok():
    default, held = fb.fit(process_log(5000).drop("fault", "time")), []
    for seed in range(1, 13):
        log = with_added(process_log(9000, seed=seed).drop("time"), flow=np.arange(9000) / 9000)
        result = default.detect(log)
        crossing = int(np.argmin(np.cumsum((result.status != "ok") - 0.5)))
        assert default.detect(log.head(crossing + 300)).trend.state == "over-limit"
        trend = default.detect(log.head(int(0.75 * crossing))).trend
        held.append(trend.declining and trend.earliest <= crossing <= trend.latest)
    assert sum(held) >= 8


def test_without_times_the_forecast_counts_rows(detector, wearing):
    timed, counted = (detector.detect(log).trend for log in (wearing.head(3500), wearing.head(3500).drop("time")))
    assert abs(START + timedelta(minutes=counted.crossing) - timed.crossing) < timedelta(minutes=1)
    assert f"row {counted.crossing:,}" in str(counted)


def test_dated_logs_are_joined_in_time_whatever_their_order(detector, wearing):
    whole, parts = (
        detector.detect(logs).trend for logs in (wearing[:3500], [wearing[3400:3500], wearing[:3400].reverse()])
    )
    assert parts.remaining == pytest.approx(whole.remaining, rel=0.05)


def test_a_healthy_log_has_no_forecast_and_no_recurring_fault(detector):
    result = detector.detect(dated(process_log(50_000, seed=2)))
    assert (result.trend.state, result.trend.crossing) == ("steady", None)
    assert result.recurring.is_empty()
    assert result.outlook.sentences() == ["Trend: no significant decline."]


def test_an_empty_log_has_an_outlook(detector):
    result = detector.detect(dated(process_log(10)).clear())
    assert result.trend.state == "unknown"
    assert result.recurring.is_empty()


def test_short_events_with_one_blame_are_one_recurring_fault(detector):
    added = {"flow": pulses(4000, range(200, 4000, 360), 5.0), "heat": pulses(4000, [1100, 2500], 12.0)}
    result = detector.detect(with_added(dated(process_log(4000, seed=3)), **added))
    (fault,) = result.recurring.iter_rows(named=True)
    assert (fault["blame"], fault["count"], fault["start"]) == ("flow", 11, START + timedelta(minutes=200))
    assert (fault["every"], fault["per_day"]) == pytest.approx((360 * 60, 4), rel=0.01)
    assert result.outlook.sentences()[1] == "Recurring fault: flow, 11 short events, about one every 6 h."


def test_a_burst_in_a_long_log_recurs(detector):
    log = with_added(process_log(100_000, seed=4), flow=pulses(100_000, range(50_000, 50_800, 100), 4.0))
    recurring = detector.detect(pd.DataFrame(log.drop("time").to_dict(as_series=False))).recurring
    assert recurring[["blame", "count", "every"]].to_numpy().tolist() == [["flow", 8, 100]]


def test_long_events_are_not_intermittent(detector):
    log = with_added(dated(process_log(2000, seed=5)), flow=pulses(2000, range(100, 2000, 400), 5.0, length=330))
    result = detector.detect(log)
    assert len(result.events) == 5
    assert result.recurring.is_empty()


def test_false_events_do_not_recur_however_many_they_are():
    detector = fb.fit(process_log(3000).drop("fault"), method="psvc", far="10%", on_delay=1, off_delay=2)
    result = detector.detect(process_log(30_000, seed=6))
    assert len(result.events) > 1000
    assert result.recurring.is_empty()


def test_the_command_line_says_what_python_says(detector, wearing, tmp_path):
    log = with_added(wearing.head(3500), heat=pulses(3500, range(100, 3000, 300), 12.0))
    detector.save(tmp_path / "model.fb")
    log.write_csv(tmp_path / "log.csv")
    sentences = detector.detect(log).outlook.sentences()
    assert "health is declining" in sentences[0]
    assert sentences[1].startswith("Recurring fault: heat")
    assert "\n".join(sentences) in run("detect", tmp_path / "model.fb", tmp_path / "log.csv").out
