"""Events overlap, wait for missing cells, and name what is lost."""

import numpy as np
import polars as pl
import pytest
from rigs import TAGS, process_log

import faultbound as fb

ROW = pl.int_range(pl.len())
LOG = process_log(600, seed=1).drop("fault")


@pytest.fixture(scope="module")
def detector():
    return fb.fit(process_log(2000).drop("fault"), method="ellipsoid", far=0.002)


def events(detector, log):
    return detector.detect(log).events.select("kind", "blame", "also", "start", "end").rows()


def blanked(names, rows):
    return pl.when(~rows).then(pl.col(names)).name.keep()


def test_a_signal_that_is_missing_for_long_is_lost_until_it_returns(detector):
    log = LOG.with_columns(blanked("heat", ROW.is_between(100, 199) | ROW.is_between(300, 310)))
    assert events(detector, log) == [("lost", "heat", "", 100, 199)]


def test_a_loss_does_not_hide_a_fault_nor_another_loss(detector):
    log = LOG.with_columns(
        blanked("heat", ROW >= 100), blanked("pressure", ROW >= 400), pl.col("flow") + 20 * ROW.is_between(200, 299)
    )
    kinds = [("lost", "heat", 100, 599), ("process", "flow", 200, 299), ("lost", "pressure", 400, 599)]
    assert [(kind, blame, *span) for kind, blame, _, *span in events(detector, log)] == kinds


@pytest.mark.parametrize(
    "log", [LOG.filter(~ROW.is_between(100, 199)), LOG.with_columns(blanked(TAGS, ROW.is_between(100, 199)))]
)
def test_a_lost_feed_is_one_event_that_names_its_signals(detector, log):
    assert events(detector, log) == [("lost", "flow", "pressure, heat", 100, 199)]


def test_a_signal_that_is_usually_missing_for_as_long_is_not_lost():
    sparse = blanked("heat", ROW % 100 > 60)
    detector = fb.fit(process_log(2000).drop("fault").with_columns(sparse), method="ellipsoid", far=0.002)
    assert "lost" not in detector.detect(LOG.with_columns(sparse)).events["kind"]


def test_a_logger_that_stands_still_is_lost():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(700, 8)), 3, axis=0)
    values = np.column_stack([np.roll(column, k) for k, column in enumerate(values.T)])
    result = fb.fit(values, method="ellipsoid").detect(np.vstack([values[:100], np.tile(values[99], (100, 1))]))
    assert set(result.status[130:]) == {"no-data"}
    assert result.events["kind"][-1] == "lost"


def test_missing_cells_do_not_keep_a_fault_from_opening_an_event(detector):
    log = LOG.with_columns(pl.col("flow") + 20 * (ROW >= 301)).with_columns(blanked("flow", ROW % 3 == 0))
    assert [event[:2] for event in events(detector, log)] == [("process", "flow")]


def test_a_second_frozen_sensor_opens_its_own_event(detector):
    log = LOG.with_columns(blanked("heat", ROW >= 100), blanked("flow", ROW >= 400)).fill_null(strategy="forward")
    assert [blame for kind, blame, *_ in events(detector, log) if kind == "frozen"] == ["heat", "flow"]


def test_a_fault_is_one_event_across_long_gaps(detector):
    log = LOG.with_columns(pl.col("flow") + 20 * (ROW >= 500), pl.col("time") + 14 * (ROW - 450).clip(0))
    assert len(events(detector, log)) == 1
