"""The rules on time, which every method shares."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from rigs import TANKS, live, tank_log

import faultbound as fb

LOG = tank_log(400, "p2*0.8@300")


@pytest.fixture(scope="module")
def tanks():
    return fb.fit(plant=TANKS)


def dated(log, start):
    return log.with_columns(time=pl.lit(start) + pl.duration(seconds=pl.col("time").cast(pl.Int64)))


@pytest.mark.parametrize("order", [np.arange(400)[::-1], np.random.default_rng(0).permutation(400)])
def test_rows_are_judged_in_time_order_and_answered_in_their_own(tanks, order):
    np.testing.assert_array_equal(tanks.detect(LOG[order]).score, tanks.detect(LOG).score[order])
    assert tanks.detect(LOG[order]).events.equals(tanks.detect(LOG).events)


def test_a_repeat_gets_its_twins_verdict(tanks):
    twice = np.repeat(np.arange(400), 2)
    assert tanks.detect(LOG[twice]).rows.equals(tanks.detect(LOG).rows[twice])


def test_without_a_time_no_row_is_dropped(tanks):
    scores = tanks.detect(LOG.drop("time")[[0, 1, 2, 2]]).score
    assert scores[2] != scores[3]


def test_a_short_gap_is_missing_rows_and_a_long_one_restarts(tanks):
    blanked = LOG.with_columns(pl.when(~pl.col("time").is_between(100, 104)).then(pl.exclude("time")))
    kept = np.r_[:100, 105:400]
    np.testing.assert_array_equal(tanks.detect(LOG[kept]).score, tanks.detect(blanked).score[kept])
    np.testing.assert_array_equal(tanks.detect(LOG[np.r_[:100, 200:400]]).score[100:], tanks.detect(LOG[200:]).score)


def test_a_log_that_is_stepped_ahead_of_its_scoring_equals_live(tanks, monkeypatch):
    monkeypatch.setattr("faultbound.runtime.run.block_rows", lambda schema: 7)
    monkeypatch.setattr("faultbound.preprocess.steps._CELLS_AHEAD", 100)
    log = LOG[np.r_[:50, 49:90, 93:140, 160:163, 180:400]]
    result, verdicts = tanks.detect(log), live(tanks, log)
    np.testing.assert_array_equal(result.score, [verdict.score for verdict in verdicts])
    assert list(result.status) == [verdict.status for verdict in verdicts]


def test_a_clock_change_is_in_order(tanks):
    log = dated(LOG, datetime(2024, 10, 27, 2, 57))
    back = pl.when(pl.col("time").dt.hour() == 3).then(pl.col("time") - timedelta(hours=1)).otherwise("time")
    changed = log.with_columns(time=back)
    np.testing.assert_array_equal(tanks.detect(changed).score, tanks.detect(LOG).score)
    np.testing.assert_array_equal([verdict.score for verdict in live(tanks, changed)], tanks.detect(LOG).score)


@pytest.mark.parametrize("lost", [[179], [180], [179, 180, 181], range(150, 200)])
def test_a_clock_change_may_lose_rows(tanks, lost):
    kept = np.setdiff1d(np.arange(400), lost)
    back = pl.when(pl.col("time").dt.hour() == 3).then(pl.col("time") - timedelta(hours=1)).otherwise("time")
    changed, scores = dated(LOG, datetime(2024, 10, 27, 2, 57)).with_columns(time=back), tanks.detect(LOG[kept]).score
    np.testing.assert_array_equal(tanks.detect(changed[kept]).score, scores)
    np.testing.assert_array_equal([verdict.score for verdict in live(tanks, changed[kept])], scores)


@pytest.mark.parametrize("back", [0.0, 1.0])
def test_a_dead_running_tag_is_lost_and_not_off_for_ever(back, tmp_path):
    log = LOG[:300].with_columns(on=pl.Series([1.0] * 100 + [0.0] * 20 + [None] * 80 + [back] * 100))
    detector = fb.fit(plant=TANKS, running="on > 0.5")
    result = detector.detect(log)
    assert (set(result.status[100:130]), set(result.status[130:200])) == ({"off"}, {"no-data"})
    assert result.events.select("start", "end", "kind", "blame").rows() == [(130, 199, "lost", "on")]
    assert "lost" in result.report(tmp_path / "r.html").read_text(encoding="utf-8")


def test_events_carry_the_logs_own_kind_of_time(tanks):
    start = tanks.detect(LOG).events["start"][0]
    assert 300 < start < 305
    assert tanks.detect(LOG.drop("time")).events["start"][0] == start
    midnight = datetime(2024, 1, 1)
    assert tanks.detect(dated(LOG, midnight)).events["start"][0] == midnight + timedelta(seconds=start)


def test_another_period_is_refused(tanks):
    for use in (tanks.detect, lambda log: live(tanks, log), lambda log: fb.fit(log, plant=TANKS)):
        with pytest.raises(fb.InputError, match=r"every 2 s.* 1 s"):
            use(LOG[::2])


def test_a_late_live_row_is_refused_and_changes_nothing(tanks):
    monitor, rows = tanks.monitor(), LOG.to_dicts()
    for row in rows[:10]:
        monitor.update(row)
    with pytest.raises(fb.InputError, match="older"):
        monitor.update(rows[3])
    assert monitor.update(rows[10]).score == tanks.detect(LOG).score[10]


def test_a_stopped_plant_is_off_and_then_restarts():
    mode = np.where((np.arange(400) // 100) == 1, "Standby", "Run")
    log = LOG.with_columns(pl.Series("Mode 1", mode))
    detector = fb.fit(plant=TANKS, running="`mode 1` == 'run' and u1 > 0")
    status = detector.detect(log).status
    assert set(status[100:200]) == {"off"}
    assert list(status[199:202]) == ["off", "warming-up", "ok"]
    assert [verdict.status for verdict in live(detector, log)] == list(status)
