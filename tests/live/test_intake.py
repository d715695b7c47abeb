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
