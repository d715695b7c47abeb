"""Exact equations with logs: what only the logs can show, and an operator's corrections."""

import numpy as np
import polars as pl
import pytest
from rigs import TANKS, live, run, tank_log

import faultbound as fb

PUMP = fb.Plant.example("pump")
LATE = np.arange(1000) >= 500


def pump_log(seed, faults=(), parameters="nominal", rows=1000):
    """With a bearing's temperature, which the plant file does not mention."""
    log = PUMP.simulate(rows, seed=seed, faults=faults, parameters=parameters).drop("fault")
    return log.with_columns(bearing=40 + 20 * pl.col("speed") + np.random.default_rng(seed).normal(0, 0.2, rows))


@pytest.fixture(scope="module")
def history():
    return [pump_log(100 + k, rows=2000) for k in range(3)]


@pytest.fixture(scope="module")
def detector(history):
    return fb.fit(history, plant=PUMP)


@pytest.mark.parametrize(
    "reading",
    [
        pl.col("bearing") + 4 * LATE,
        pl.col("bearing") + 0.1 * np.cumsum(LATE),
        pl.when(pl.Series(~LATE)).then("bearing").otherwise(55),
    ],
    ids=["step", "runaway", "frozen"],
)
def test_a_signal_outside_the_equations_is_watched(detector, reading):
    result = detector.detect(pump_log(1).with_columns(bearing=reading))
    assert result.alarm[:500].mean() < 0.01
    assert np.mean(result.blame[550:] == "bearing") > 0.95


def test_the_tolerances_keep_their_meaning_and_the_equations_their_blame(detector):
    assert np.mean([detector.detect(pump_log(seed, parameters="corner")).alarm for seed in range(4)]) < 0.01
    event = detector.detect(pump_log(1, "friction*1.5@500")).events.row(0, named=True)
    assert (event["blame"], event["seen_by"]) == ("friction", "equations")
    assert event["actual"] == pytest.approx(1.5 * event["expected"], rel=0.1)
    table = detector.sensitivity()
    assert table["name"].to_list() == [*PUMP.columns, "bearing", *PUMP.parameters]
    assert 0.1 < table.filter(name="bearing")["smallest"][0] < 2


def test_a_standing_fault_of_the_plant_hides_no_other_signal(detector, tmp_path):
    log = pump_log(1, "friction*1.5@200").with_columns(pl.col("bearing") + 8 * LATE)
    result = detector.detect(log)
    assert result.events.filter(kind="process")["blame"].to_list() == ["friction", "bearing"]
    detector.save(tmp_path / "model.fb")
    np.testing.assert_array_equal(
        [verdict.score for verdict in live(fb.load(tmp_path / "model.fb"), log)], result.score
    )
    assert result.report(tmp_path / "found.html").exists()
    assert detector.learn(pump_log(2)).detect(log).alarm[550:].all()


def test_labels_and_ignored_columns_are_not_watched(history):
    detector = fb.fit([log.with_columns(site=1, shift=pl.lit("day")) for log in history], plant=PUMP, ignore="bearing")
    assert detector.model.card.job.log.names == PUMP.columns
    assert "'site' and 'shift'" in " ".join(detector.model.card.notes).replace(", 'shift'", " and 'shift'")


@pytest.mark.parametrize(("name", "deviation"), [("flow", 7e-4), ("head", 0.5)])
def test_noise_that_the_tolerances_could_hide_shows(detector, name, deviation):
    log = pump_log(1).with_columns(pl.col(name) + np.random.default_rng(0).normal(0, deviation, 1000) * LATE)
    assert fb.fit(plant=PUMP).detect(log).alarm[550:].mean() < 0.2
    assert np.mean(detector.detect(log).blame[550:] == name) > 0.9


def test_parameters_may_still_move_within_their_tolerances():
    detector = fb.fit(tank_log(2000, parameters="nominal"), plant=TANKS)
    assert detector.detect(tank_log(3000, parameters="wandering")).alarm.mean() < 0.005


@pytest.mark.parametrize(("fault", "cause"), [("level2+0.02", "level2"), ("p2*0.8", "p2"), ("u1-8e-6", "u1")], ids=str)
@pytest.mark.parametrize("named", [True, False])
def test_an_accepted_cause_is_watched_from_its_new_level(fault, cause, named):
    rows = tank_log(1500, [f"{fault}@200", "p3*0.9@1200"], "nominal").to_dicts()
    monitor = fb.fit(plant=TANKS).monitor()
    assert [monitor.update(row).alarm for row in rows[:400]][-1]
    assert monitor.accept(cause if named else None) == [cause]
    verdicts = [monitor.update(row) for row in rows[400:]]
    assert np.mean([verdict.status == "ok" for verdict in verdicts[:800]]) > 0.98
    assert np.mean([verdict.blame == "p3" for verdict in verdicts[850:]]) > 0.9


def test_an_accepted_parameter_lasts_in_the_state(tmp_path):
    detector, log = fb.fit(plant=TANKS), tank_log(900, "p2*0.8@100", "nominal")
    assert detector.detect(log[:300], state=tmp_path / "state").alarm[-1]
    assert run("accept", tmp_path / "state", "p2").out == "Accepted p2.\n"
    assert detector.detect(log[300:600], state=tmp_path / "state").alarm.mean() < 0.01
    assert detector.detect(log[600:], state=tmp_path / "state").alarm.mean() < 0.01
