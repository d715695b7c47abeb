"""The methods that use equations, on plants of several kinds."""

import itertools

import numpy as np
import polars as pl
import pytest
from rigs import TANKS, tank_log

import faultbound as fb

# Unmeasured speed, nonlinear sensors, a disturbance, and parameters that act nonlinearly.
PENDULUM = fb.Plant(
    dt=0.05,
    parameters={"length": {"value": 1.0, "tolerance": "10%"}, "drag": {"value": 0.8, "tolerance": "15%"}},
    inputs={"torque": {"range": [-4, 4], "column": "TQ-1.PV", "unit": "Nm"}},
    states={
        "angle": {"derivative": "speed", "range": [-1.2, 1.2]},
        "speed": {
            "derivative": "(torque - 9.81 * sin(angle)) / length - drag * speed",
            "range": [-4, 4],
            "disturbance": {"sd": 0.02},
        },
    },
    outputs={
        "across": {"equals": "length * sin(angle)", "noise": {"sd": 0.002}},
        "turn": {"equals": "angle", "noise": {"bound": 0.004}},
    },
)


@pytest.fixture(scope="module")
def tanks():
    return fb.fit(plant=TANKS)


def corners(plant):
    ends = ([p.value - p.margin, p.value + p.margin] for p in plant.parameters.values())
    return [dict(zip(plant.parameters, corner, strict=True)) for corner in itertools.product(*ends)]


@pytest.mark.parametrize("method", ["auto", "knn"])
@pytest.mark.parametrize("plant", [TANKS, PENDULUM], ids=["tanks", "pendulum"])
def test_the_promise_holds_at_every_corner(plant, method):
    detector = fb.fit(plant=plant, method=method)
    for seed, parameters in enumerate([*corners(plant), "wandering"]):
        result = detector.detect(plant.simulate(5000, parameters=parameters, seed=seed))
        assert result.alarm.mean() <= 0.0125, parameters
        assert np.mean(result.status == "ok") > 0.98


@pytest.mark.parametrize(
    ("fault", "culprit"),
    [("p1*0.9", "p1"), ("p2*0.95", "p2"), ("p3*1.2", "p3"), ("level2+0.02", "level2"), ("level3-0.03", "level3")],
)
def test_the_cause_is_blamed(tanks, fault, culprit):
    result = tanks.detect(tank_log(700, f"{fault}@300", "nominal"))
    assert np.mean(result.blame[340:] == culprit) > 0.9
    assert result.events["blame"].to_list() == [culprit]


def test_an_event_estimates_the_faulty_parameter(tanks):
    event = tanks.detect(tank_log(700, "p2*0.8@300")).events.row(0, named=True)
    assert event["expected"] == 2.25e-5
    assert event["actual"] == pytest.approx(0.8 * 2.25e-5, rel=0.05)


def test_a_fault_is_found_through_an_unmeasured_state():
    result = fb.fit(plant=PENDULUM).detect(PENDULUM.simulate(2000, faults="drag*2@1000"))
    assert result.alarm[1100:].mean() > 0.25  # drag does not show while the pendulum rests
    assert result.events["blame"].mode().to_list() == ["drag"]


@pytest.mark.parametrize("lost", ["level2", "u1"])
def test_it_carries_on_without_a_signal(tanks, lost):
    result = tanks.detect(tank_log(3000, "p2*0.7@2000").with_columns(pl.lit(None).alias(lost)))
    assert np.mean(result.status[:2000] == "degraded") > 0.99
    assert result.alarm[2100:].mean() > 0.9


@pytest.mark.parametrize("method", ["auto", "knn"])
def test_equations_that_give_nan_are_never_ok(method):
    terms = TANKS.terms | {"drain": "p3 * sqrt(2 * g * h3) if sqrt(u2 - 1) > 0 else 0"}
    broken = fb.Plant(**TANKS.model_dump() | {"terms": terms})
    assert set(fb.fit(plant=broken, method=method).detect(tank_log(50)).status) == {"warming-up", "cannot-judge"}


def test_healthy_logs_absorb_what_the_model_gets_wrong(tanks):
    def noisy(seed, faults=()):
        extra = np.random.default_rng(seed).normal(0, 2e-4, 2000)
        return tank_log(2000, faults, seed=seed).with_columns(pl.col("level1") + extra)

    learned = fb.fit([noisy(1), noisy(2), noisy(3)], plant=TANKS)
    assert tanks.detect(noisy(4)).alarm.mean() > 0.2
    assert learned.detect(noisy(4)).alarm.mean() < 0.015
    assert learned.detect(noisy(5, "p2*0.9")).alarm.mean() > 0.95


def test_an_upset_in_a_healthy_log_is_left_out(tanks):
    learned = fb.fit(tank_log(4000, "level2-0.05@1500:1530"), plant=TANKS)
    assert "upsets" in " ".join(learned.notes)
    assert learned.limit < 2 * tanks.limit
