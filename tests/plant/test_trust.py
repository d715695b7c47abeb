"""The default method on the example plants: its promise, its blame, and what it says that it can see."""

import numpy as np
import polars as pl
import pytest
from rigs import TANKS, live, run, tank_log

import faultbound as fb

REACTOR, PUMP = fb.Plant.example("reactor"), fb.Plant.example("pump")
PH = fb.Plant(
    dt=2,
    parameters={"acid": {"value": 1e-3, "tolerance": "5%"}},
    inputs={"base": {"range": [0, 3e-3]}},
    states={"excess": {"derivative": "(base - acid - excess) / 100", "range": [-1e-3, 1e-3]}},
    outputs={"pH": {"equals": "-log10(sqrt(excess^2 / 4 + 1e-14) - excess / 2)", "noise": {"sd": 0.02}}},
)


def ph_log(ph, faults=()):
    excess = 10 ** (ph - 14) - 10**-ph
    inputs = {"base": np.full(300, 1e-3 + excess)}
    return PH.simulate(inputs=inputs, initial={"excess": excess}, parameters="nominal", faults=faults)


@pytest.mark.parametrize("name", ["battery", "exchanger", "pump", "reactor"])
def test_the_promise_holds_at_corners_and_live_equals_batch(name):
    plant = fb.Plant.example(name)
    detector = fb.fit(plant=plant)
    for seed in range(4):
        result = detector.detect(log := plant.simulate(1500, parameters="corner", seed=seed))
        assert result.alarm.mean() < 0.0125
        assert np.mean(result.status == "ok") > 0.95
    np.testing.assert_array_equal([verdict.score for verdict in live(detector, log[:100])], result.score[:100])


@pytest.mark.parametrize("ph", [3.5, 5, 7, 10])
def test_a_steep_output_settles_at_once(ph):
    assert np.mean(fb.fit(plant=PH).detect(ph_log(ph)).status == "ok") > 0.98


@pytest.mark.parametrize(
    ("plant", "log"),
    [(PH, lambda: ph_log(5, "pH+1@200")), (REACTOR, lambda: REACTOR.simulate(300, faults="reactor+3@200"))],
)
def test_a_jump_that_the_observer_swallows_opens_an_event(plant, log):
    assert fb.fit(plant=plant).detect(log()).events["start"].to_list() == [400]


def test_a_lone_spike_opens_none():
    assert fb.fit(plant=TANKS).detect(tank_log(400, "level2+0.01@200:201")).events.is_empty()


def test_a_slowly_drifting_sensor_is_named():
    battery, current = fb.Plant.example("battery"), np.repeat(np.random.default_rng(0).uniform(-2, 5, 30), 30)
    log = battery.simulate(inputs={"current": current}, initial={"charge": 0.85})
    drifting = log.with_columns(pl.col("voltage") + 0.2 * np.clip(np.arange(-200, 700) / 600, 0, 1))
    event = fb.fit(plant=battery).detect(drifting).events.sort("rows").row(-1, named=True)
    assert "voltage" in [event["blame"], *event["also"].split(", ")]


@pytest.mark.parametrize("resistance", [150_000, 10_000])
def test_a_large_change_is_estimated_with_an_interval_that_holds_it(resistance):
    plant = fb.Plant(
        dt=1,
        parameters={"pipe": {"value": 50_000, "tolerance": "5%"}, "meter": {"value": 1, "tolerance": "1%"}},
        inputs={"head": {"range": [5, 20]}},
        outputs={
            "flow": {"equals": "meter * sqrt(head / pipe)", "noise": {"sd": 2e-5}},
            "power": {"equals": "head * sqrt(head / pipe)", "noise": {"sd": 1e-3}},
        },
    )
    event = fb.fit(plant=plant).detect(plant.simulate(600, faults=f"pipe={resistance}@200")).events.row(0, named=True)
    assert (event["blame"], event["actual"]) == ("pipe", pytest.approx(resistance, rel=0.03))
    assert 0.8 * resistance < event["low"] < resistance < event["high"] < 1.25 * resistance


def test_an_hourly_input_stands_between_its_readings():
    room = fb.Plant(
        dt=60,
        parameters={"loss": {"value": 100, "tolerance": "5%"}},
        inputs={"outside": {"range": [-20, 40]}, "heat": {"range": [0, 4000]}},
        states={"air": {"derivative": "(heat - loss * (air - outside)) / 5e5", "range": [0, 50], "initial": 20}},
        outputs={"inside": {"equals": "air", "noise": {"sd": 0.02}}},
    )
    rows = np.arange(4000)
    inputs = {"outside": 3 * np.sin(rows * np.pi / 720), "heat": np.full(4000, 2000.0)}
    log = room.simulate(inputs=inputs, faults="loss*1.5@3000", parameters="corner")
    alarm = fb.fit(plant=room).detect(log.with_columns(pl.when(pl.Series(rows % 60 == 0)).then("outside"))).alarm
    assert alarm[:3000].mean() < 0.01
    assert alarm[3100:].mean() > 0.9


def test_the_thesiss_sets_take_tables_and_unknowns():
    keys = PUMP.model_dump() | {"tables": {"valve": {"x": [0, 1], "values": [0, 1]}}}
    keys["states"]["h"]["derivative"] = "q - outflow * valve(opening) * sqrt(h)"
    keys["outputs"]["flow"]["noise"] = {"sd": 5e-5}
    plant = fb.Plant(**keys)
    alarm = fb.fit(plant=plant, method="knn").detect(plant.simulate(400, faults="friction*2@300")).alarm
    assert alarm[:300].mean() < 0.02
    assert alarm[300:].mean() > 0.9


def test_a_loop_without_a_solution_is_never_ok():
    log = PUMP.simulate(200).with_columns(speed=pl.when(pl.int_range(200) < 100).then("speed").otherwise(0.3))
    status = fb.fit(plant=PUMP).detect(log).status
    assert set(status[100:]) == {"cannot-judge"}
    assert np.mean(status[:100] == "ok") > 0.9


@pytest.mark.parametrize("plant", [TANKS, REACTOR], ids=["tanks", "reactor"])
def test_twice_the_stated_fault_is_found_and_half_of_it_mostly_is_not(plant):
    detector, shares = fb.fit(plant=plant), []
    for name, smallest in detector.sensitivity().filter(pl.col("smallest").is_finite())[["name", "smallest"]].rows():

        def found(size, name=name):
            logs = [plant.simulate(400, faults=f"{name}{'+-'[k % 2]}{size:e}@200", seed=100 + k) for k in range(6)]
            return np.mean([(detector.detect(log).events["start"] >= 200 * plant.dt).any() for log in logs])

        shares.append([found(2 * smallest), found(smallest / 2)])
    assert len(shares) >= 7
    assert np.mean(shares, axis=0)[0] > 0.9
    assert np.mean(shares, axis=0)[1] < 0.35


def test_fit_says_what_it_cannot_see_or_tell_apart(tmp_path):
    parameters = {name: {"value": 1, "tolerance": "2%"} for name in ("pump", "valve", "idle")}
    outputs = {"flow": {"equals": "pump * valve * speed", "noise": {"sd": 0.01}}}
    fb.Plant(dt=1, parameters=parameters, inputs={"speed": {"range": [1, 2]}}, outputs=outputs).save(
        tmp_path / "p.toml"
    )
    ran = run("fit", "--plant", tmp_path / "p.toml", "-o", tmp_path / "p.fb", "--report", tmp_path / "p.html")
    assert "No fault of 'idle' would show" in ran.out
    assert "Isolability" in (tmp_path / "p.html").read_text(encoding="utf-8")
    table = fb.load(tmp_path / "p.fb").sensitivity({"speed": np.full(500, 1.5), "flow": np.full(500, 1.5)})
    assert table["kind"].to_list() == ["actuator", "sensor", "parameter", "parameter", "parameter"]
    assert "valve" in table["confused_with"][2]
    assert table["smallest"][2] == pytest.approx(0.045, abs=0.01)
