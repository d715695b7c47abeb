"""Imperfect equations with logs: a poor model must cost some sensitivity, and not all."""

import numpy as np
import polars as pl
import pytest
from rigs import TANKS, live, tank_log

import faultbound as fb


def heater(equation, tolerance, noise, **states):
    return fb.Plant(
        dt=1,
        parameters={"gain": {"value": 50, "tolerance": tolerance}},
        inputs={"power": {"range": [0.3, 1]}},
        states={"x": {"derivative": equation, "range": [0, 80], "initial": 30} | states},
        outputs={"heat": {"equals": "x", "noise": {"sd": 0.02}} | noise},
    )


TRUE = heater("(gain * power^1.1 - x) / 20", "0.5%", {"lag": 4})
ROUGH = heater("(gain * power - x) / 24", "40%", {}, disturbance={"sd": 0.1})


@pytest.fixture(scope="module")
def history():
    return TRUE.simulate(3000, seed=1).drop("fault")


@pytest.fixture(scope="module")
def detector(history):
    return fb.fit(history, plant=ROUGH)


def test_only_logs_that_stray_bring_the_charts(detector):
    assert detector.model.card.job.method == "charted-innovations"
    assert fb.fit(tank_log(2000), plant=TANKS).model.card.job.method == "innovations"


def test_it_is_quiet_and_finds_what_the_equations_alone_cannot(detector):
    assert detector.detect(TRUE.simulate(3000, seed=2)).alarm.mean() < 0.015
    weak = TRUE.simulate(1000, faults="power*0.7@500", seed=3)
    assert fb.fit(plant=ROUGH).detect(weak).alarm[550:].mean() < 0.05
    result = detector.detect(weak)
    assert result.alarm[550:].mean() > 0.8
    event = result.events.filter(kind="process").sort("rows").row(-1, named=True)
    assert "power" in [event["blame"], *event["also"].split(", ")]
    assert detector.sensitivity(TRUE.simulate(2000, seed=4))["smallest"][0] < 0.3


@pytest.mark.parametrize("fault", ["heat+3@500", "heat*1.2@500", "power+0.2@500", "heat=stuck@500"])
def test_it_never_sees_less_than_the_logs_alone(detector, history, fault):
    log = TRUE.simulate(1000, faults=fault, seed=5)
    alone, both = fb.fit(history).detect(log).alarm, detector.detect(log).alarm
    assert both[500:].any()
    assert not (alone & ~both).any()


def test_live_saved_and_restored_agree_with_batch(detector, tmp_path):
    log = TRUE.simulate(400, faults="heat+3@200", seed=6).with_columns(pl.when(pl.int_range(400) != 90).then("heat"))
    detector.save(tmp_path / "model.fb")
    loaded, scores = fb.load(tmp_path / "model.fb"), detector.detect(log).score
    np.testing.assert_array_equal([verdict.score for verdict in live(loaded, log)], scores)
    monitor, rows = loaded.monitor(), log.to_dicts()
    for row in rows[:210]:
        monitor.update(row)
    monitor.save(tmp_path / "state")
    restored = loaded.monitor().restore(tmp_path / "state")
    np.testing.assert_array_equal([restored.update(row).score for row in rows[210:]], scores[210:])
    assert "What it can see" in loaded.report(tmp_path / "fit.html").read_text(encoding="utf-8")
    assert loaded.detect(log).report(tmp_path / "found.html").exists()


@pytest.mark.parametrize(("fault", "name"), [("heat+6", "heat"), ("heat+6", None), ("power-0.15", "power")])
def test_an_accepted_level_is_quiet_and_the_next_fault_shows(detector, fault, name):
    rows = TRUE.simulate(2000, faults=f"{fault}@200", seed=7).with_columns(
        pl.col("heat") + 6 * (np.arange(2000) >= 1700)
    )
    monitor, rows = detector.monitor(), rows.to_dicts()
    assert [monitor.update(row).alarm for row in rows[:380]][-1]
    assert monitor.accept(name)
    alarms = [monitor.update(row).alarm for row in rows[380:]]
    assert np.mean(alarms[:1300]) < 0.03
    assert np.mean(alarms[1330:]) > 0.8
