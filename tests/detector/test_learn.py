"""A detector learns more without its old history, and takes an operator's word."""

import numpy as np
import polars as pl
import pytest
from rigs import TANKS, live, process_log, run, tank_log

import faultbound as fb

LOG = process_log(9000).drop("fault").with_columns(process_log(9000).select(spare=pl.col("heat") + pl.col("flow") / 3))
LOG = LOG.with_columns(pl.col("spare") + np.random.default_rng(1).normal(0, 0.4, len(LOG)))
HISTORY, TAUGHT, LATER = LOG[:4000], LOG[4000:5500], LOG[5500:]


def plus(log, onset=0, **amounts):
    return log.with_columns(pl.col(name) + size * (pl.int_range(pl.len()) >= onset) for name, size in amounts.items())


def other_mode(log, onset=0):
    return plus(log, onset, flow=20, pressure=-1, heat=9)


@pytest.fixture(scope="module")
def detector():
    return fb.fit(HISTORY)


def test_a_recalibration_replaces_the_old_level(detector, tmp_path):
    detector.save(tmp_path / "m.fb")
    learned = fb.load(tmp_path / "m.fb").learn(plus(TAUGHT, 400, flow=6))
    assert "recalibration of 'flow'" in learned.info()
    assert learned.detect(plus(LATER, flow=6)).alarm.mean() < 0.01
    assert learned.detect(LATER).alarm.mean() > 0.95
    assert learned.detect(plus(LATER, flow=7.5)).alarm.mean() > 0.9


@pytest.mark.parametrize("rows", [150, 1500])
def test_a_new_mode_is_kept_beside_the_old_and_a_switch_is_quiet(detector, rows):
    learned = detector.learn(other_mode(TAUGHT[:rows]))
    assert "new operating mode" in learned.info()
    assert learned.detect(other_mode(LATER, 2000)).alarm.mean() < (0.025 if rows < 500 else 0.015)
    assert learned.detect(plus(LATER, 1000, spare=4)).alarm[1030:].mean() > 0.9


def test_it_can_be_told_to_keep_both_levels(detector):
    learned = detector.learn(plus(TAUGHT, flow=6), change="mode")
    assert max(learned.detect(log).alarm.mean() for log in (LATER, plus(LATER, flow=6))) < 0.02


def test_tags_are_renamed_and_retired_without_a_log(detector):
    learned = detector.learn(drop="spare", rename={"flow": "FT1"})
    assert list(learned.signals) == ["FT1", "pressure", "heat"]
    result = learned.detect(plus(LATER, 1000, flow=4).rename({"flow": "FT1"}).drop("spare"))
    assert result.alarm[:1000].mean() < 0.01
    assert np.mean(result.blame[1000:] == "FT1") > 0.95


def test_the_summary_stays_bounded(detector):
    for seed in range(3):
        detector = detector.learn(pl.concat([LOG.drop("time").sample(len(LOG), shuffle=True, seed=seed)] * 2))
    assert len(detector.model.summary.lessons) <= 20_000
    assert len(detector.model.card.lineage) == 3


def test_a_plant_learns_more_logs():
    learned = fb.fit(tank_log(1500).drop("fault"), plant=TANKS).learn(tank_log(1500, seed=1).drop("fault"))
    alarm = learned.detect(tank_log(1000, "p2*0.7@500", seed=2)).alarm
    assert alarm[:500].mean() < 0.02
    assert alarm[600:].mean() > 0.9


def test_an_open_event_outlasts_the_model(detector, tmp_path):
    faulty = plus(LATER, 100, heat=6)
    (event,) = detector.detect(faulty[:1000], state=tmp_path / "s").events.to_dicts()
    learned = detector.learn(TAUGHT, drop="pressure")
    (later,) = learned.detect(faulty[1000:2000], state=tmp_path / "s").events.to_dicts()
    assert (later["start"], later["blame"]) == (event["start"], "heat")
    assert later["end"] == faulty["time"][1999]
    with pytest.raises(fb.InputError, match="another model"):
        detector.detect(faulty[2000:], state=tmp_path / "s")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to learn"),
        ({"drop": "flwo"}, "'flow'"),
        ({"rename": {"flow": "heat"}}, "name of its own"),
        ({"drop": ["flow", "pressure", "heat", "spare"]}, "no signal to watch"),
        ({"data": TAUGHT, "change": "repair"}, "change"),
    ],
)
def test_bad_lessons_are_refused(detector, options, message):
    with pytest.raises(fb.InputError, match=message):
        detector.learn(**options)


def test_the_source_model_is_replaced_only_by_force(detector, tmp_path):
    detector.save(model := tmp_path / "m.fb")
    before = model.read_bytes()
    assert run("learn", model, "-o", model, "--drop", "spare").code == 2
    assert model.read_bytes() == before
    assert run("learn", model, "-o", model, "--drop", "spare", "--force").code == 0
    assert "spare" not in fb.load(model).signals


def test_an_accepted_sensor_is_watched_from_its_new_level(detector):
    monitor, alarms = detector.monitor(), []
    for i, row in enumerate(plus(plus(LATER, 100, flow=5, spare=-6), 3000, flow=1.5).iter_rows(named=True)):
        alarms.append(monitor.update(row).alarm)
        if i in (200, 400):
            assert list(monitor.accept("flow" if i == 200 else "spare")) == ["flow" if i == 200 else "spare"]
    assert np.mean(alarms[210:400]) > 0.95
    assert np.mean(alarms[410:3000]) < 0.015
    assert np.mean(alarms[3030:]) > 0.9


def test_live_rows_agree_after_learning(detector):
    learned, log = detector.learn(other_mode(TAUGHT)), plus(LATER[:400], 200, heat=5)
    assert [verdict.status for verdict in live(learned, log)] == list(learned.detect(log).status)
