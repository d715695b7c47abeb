"""What plants really log is cleaned once, for every method, and reported."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from rigs import TAGS, live, process_log

import faultbound as fb

LOG = process_log(4500, 4200).drop("fault")
ROW = pl.int_range(pl.len())
ON = (ROW // 25).hash(1) % 2 == 0


def put(column, where, value):
    return pl.when(where).then(value).otherwise(column).alias(column)


@pytest.mark.parametrize(
    ("change", "options", "note"),
    [
        ([put("flow", ROW == 5, -9999)], {}, "wild values in 'flow' (1, such as -9999)"),
        ([put("flow", (ROW < 3000) & (ROW % 20 == 0), -9999)], {}, "wild values in 'flow' (150,"),
        ([put("heat", ROW % 250 == 7, 1e4 + ROW)], {}, "wild values in 'heat' (12,"),
        ([put("flow", ROW == 1500, 1e30)], {}, "wild values"),
        ([put("pressure", ROW.is_between(1000, 1299), 0.0)], {}, "dead sensor, in 'pressure' (300"),
        ([put("pressure", ROW.is_between(1000, 1599), 5.01)], {}, "dead sensor, in 'pressure' (600"),
        ([put("pressure", ROW.is_between(1000, 1029), pl.col("pressure") + 0.5)], {}, "upsets, being far from all"),
        ([put("pressure", ROW < 2000, 1e30)], {}, "wild values in 'pressure' (2,000,"),
        ([put("pressure", ROW < 2600, None)], {}, "missing, in 'pressure' (2,600)"),
        ([put("pressure", ROW < 2990, None)], {}, "under 200 values: 'pressure'"),
        ([put(tag, ROW % 3500 // 200 == 1, 0.0) for tag in TAGS], {}, None),
        (
            [pl.Series("duty", np.where((np.arange(4500) // 300 % 2) | (np.arange(4500) > 2700), "ON", "OFF"))],
            {},
            None,
        ),
        ([put("heat", ROW % 3 == 0, None)], {}, "missing, in 'heat' (1,000)"),
        ([pl.col("heat").cum_sum().mod(2e5).alias("total")], {}, "Counters"),
        ([ROW.alias("record")], {}, "only number the rows: 'record'"),
        ([pl.format("shift {}", ROW).alias("remark")], {}, "hold text: 'remark'"),
        ([pl.col("flow") * 1e-9], {}, None),
        ([pl.col(TAGS) * (1 + ROW // 500 % 2 * (ROW < 4000))], {}, None),
        ([put(tag, ROW % 1000 < 100, 0.0) for tag in TAGS], {"running": "heat > 5"}, "300 rows logged while"),
    ],
)
def test_it_neither_blinds_the_monitor_nor_cries_wolf(change, options, note):
    log = LOG.with_columns(change)
    detector = fb.fit(log.head(3000), **options)
    result = detector.detect(log[3000:])
    notes = " ".join(detector.notes)
    assert note in notes if note else not any(word in notes for word in ("wild", "dead sensor", "upsets"))
    assert result.alarm[:1200].mean() < 0.025
    assert np.mean(result.blame[1200:] == "flow") > 0.9
    assert [verdict.status for verdict in live(detector, log[3000:])] == list(result.status)


def test_spikes_that_are_a_habit_count_as_missing_unless_they_last():
    spiky = LOG.with_columns(put("heat", (ROW % 250 == 7) | ROW.is_between(3600, 3609), 1e4 + ROW))
    result = fb.fit(spiky.head(3000)).detect(spiky[3000:4200])
    assert set(result.status[7::250]) == {"degraded"}
    assert set(result.blame[601:610]) == {"heat"}


def test_a_status_column_keeps_its_codes_in_a_log_with_one_word():
    pumped = LOG.with_columns(pump=pl.when(ON).then(pl.lit("ON")).otherwise(pl.lit("OFF")), fed=ON * pl.col("heat"))
    detector = fb.fit(pumped.head(3000))
    dry = pumped[3000:3200].with_columns(pump=pl.lit("on"), fed=0.0)
    assert detector.detect(pumped[3000:4200]).alarm.mean() < 0.025
    assert detector.detect(dry).alarm.mean() > 0.95


def test_a_constant_that_moves_is_blamed():
    detector = fb.fit(LOG.head(3000).with_columns(setpoint=50.0))
    assert set(detector.detect(LOG[3000:3100].with_columns(setpoint=50.5)).blame) == {"setpoint"}


def test_a_frozen_sensor_is_its_own_kind_of_event():
    events = fb.fit(LOG.head(3000)).detect(LOG[3000:3300].with_columns(put("pressure", ROW >= 100, 5.0))).events
    assert events.select("kind", "blame").row(0) == ("frozen", "pressure")


def test_too_short_a_history_is_refused_with_the_rows_needed():
    with pytest.raises(fb.InputError, match=r"has 100 healthy rows.* at least 230"):
        fb.fit(LOG.head(100))


def test_a_status_that_takes_a_new_word_is_a_fault_unless_it_means_no_value():
    detector = fb.fit(LOG.head(3000).with_columns(mode=pl.lit("AUTO")))
    later = LOG[3000:3030].with_columns(pl.Series("mode", ["Auto"] * 10 + ["Bad Input"] * 10 + ["TRIP"] * 10))
    statuses = list(detector.detect(later).status)
    assert statuses[9::10] == ["ok", "degraded", "alarm"]
    assert [verdict.status for verdict in live(detector, later)] == statuses


def test_evaluate_refuses_labels_that_would_flatter():
    detector = fb.fit(LOG.head(3000).with_columns(flag=0))
    later = LOG[4100:].with_columns(flag=ROW >= 100, remark=pl.when(ROW >= 100).then(pl.lit("leak")))
    with pytest.raises(fb.InputError, match="watches the label 'flag'"):
        detector.evaluate(later, label="flag")
    with pytest.raises(fb.InputError, match="100 have no label"):
        detector.evaluate(later, label="remark")


def test_pandas_rows_keep_their_index_as_the_time():
    frame = pd.DataFrame(LOG.drop("time").to_numpy(), pd.date_range("2024", periods=4500, freq="s"), TAGS)
    detector, later = fb.fit(frame[:3000]), frame.iloc[np.r_[3000:3020, 3500:3520]]
    for rows in (later.itertuples(), (row for _, row in later.iterrows())):
        monitor = detector.monitor()
        assert [monitor.update(row).status for row in rows] == list(detector.detect(later).status)


def test_a_signal_too_large_to_hold_is_refused():
    with pytest.raises(fb.InputError, match="Most values of 'flow' are over"):
        fb.fit(LOG.with_columns(pl.col("flow") * 1e40))
