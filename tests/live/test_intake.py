"""Files, `update` and `watch` take the same rows in the same way."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from rigs import live, process_log

import faultbound as fb
from faultbound.io.cells import number_of_cell

HISTORY = process_log(600).drop("fault")


@pytest.fixture(scope="module")
def detector():
    return fb.fit(HISTORY, method="ellipsoid")


def watched(detector, log, folder):
    detector.save(folder / "model.fb")
    command = [sys.executable, "-m", "faultbound", "watch", folder / "model.fb"]
    return list(map(json.loads, subprocess.check_output(command, input=log.write_csv(), text=True).splitlines()))


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("45.5%", None, 45.5),
        ("1 234.5", None, 1234.5),
        ("−1.5", ".", -1.5),
        ("(2.5)", None, -2.5),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234,5", ",", 1234.5),
        ("1,5", None, 1.5),
        ("True", None, 1),
        ("Bad Input", None, np.nan),
    ],
)
def test_a_live_cell_is_read_as_in_a_file(cell, mark, value):
    np.testing.assert_equal(number_of_cell(cell, {}, mark), value)


def test_one_stamp_far_ahead_costs_a_monitor_two_rows(detector):
    monitor, late = detector.monitor(), 0
    for k, row in enumerate(HISTORY.head(200).iter_rows(named=True)):
        try:
            monitor.update(row, 1e6 if k == 50 else row["time"])
        except fb.InputError:
            late += 1
    assert late == 2


def late_rows(monitor, log):
    late = 0
    for row in log.iter_rows(named=True):
        try:
            monitor.update(row)
        except fb.InputError:
            late += 1
    return late


@pytest.mark.parametrize(("ahead", "cost"), [(86_400, 2), (1e6, 2), (-50, 2), (-1e5, 2), (-6, 5)])
def test_a_clock_that_is_wrong_for_a_while_costs_few_rows_across_restarts(detector, tmp_path, ahead, cost):
    log = HISTORY.with_columns(time=pl.col("time") + ahead * pl.col("time").is_between(100, 219))
    late = late_rows(monitor := detector.monitor(), log[:221])
    monitor.save(tmp_path / "state")
    assert late + late_rows(detector.monitor().restore(tmp_path / "state"), log[221:]) == cost


def test_a_long_replay_is_skipped_and_new_rows_under_old_times_are_not(detector, tmp_path):
    log, other = (process_log(6000, seed=seed) for seed in (1, 2))
    late_rows(monitor := detector.monitor(), log)
    monitor.save(tmp_path / "state")
    assert late_rows(detector.monitor().restore(tmp_path / "state"), log) == 5999
    assert late_rows(detector.monitor().restore(tmp_path / "state"), other[1000:]) < 5000 / 30


def test_another_unit_is_refused(tmp_path):
    header, rows = HISTORY.write_csv().split("\n", 1)
    for name, units in [("history", "m3/h,bar,°C"), ("same", "M³/h,bar,degC"), ("other", "m3/h,kPa,°C")]:
        (tmp_path / name).write_text(f"{header}\n,{units}\n{rows}", encoding="utf-8")
    detector = fb.fit(tmp_path / "history", method="ellipsoid")
    assert len(detector.detect(tmp_path / "same").score) == 600
    with pytest.raises(fb.InputError, match="'pressure' in kPa, but the model has it in bar"):
        detector.detect(tmp_path / "other")


def test_a_feed_that_starts_unevenly_is_taken(detector, tmp_path):
    log = HISTORY[np.r_[np.cumsum(np.tile([2, 3, 1], 10)), 61:300]]
    statuses = list(detector.detect(log).status)
    assert [verdict.status for verdict in live(detector, log)] == statuses
    assert [verdict["status"] for verdict in watched(detector, log, tmp_path)] == statuses


def test_a_monitor_resamples_as_files_and_the_watch_do(tmp_path):
    log = HISTORY.with_columns(time=pl.col("time") * 2)
    log.write_csv(tmp_path / "log.csv")
    detector = fb.fit(fb.read(tmp_path / "log.csv", resample="4s"), method="ellipsoid")
    scores = detector.detect(tmp_path / "log.csv").score[:50]
    np.testing.assert_allclose([verdict.score for verdict in live(detector, log.head(100))], np.repeat(scores, 2))
    np.testing.assert_allclose([verdict["score"] for verdict in watched(detector, log.head(100), tmp_path)], scores)
