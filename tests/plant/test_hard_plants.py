"""The default method where plants are far from linear, hide their states, or log nonsense."""

import itertools

import numpy as np
import polars as pl
import pytest
from rigs import TANKS, tank_log

import faultbound as fb


def parameters(tolerance, **values):
    return {name: {"value": value, "tolerance": tolerance} for name, value in values.items()}


def reactor(ranges):
    """Exothermic, with only its temperature measured. The activation energy acts through an exponent."""
    return fb.Plant(
        dt=0.05,
        substeps=4,
        parameters=parameters("5%", rate=7.2e10, cooling=2.09) | parameters("0.5%", energy=8750.0),
        inputs={"coolant": {"range": [285, 298]}},
        terms={"reaction": "rate * exp(-energy / T) * c"},
        states={
            "c": {"derivative": "1 - c - reaction", "initial": 0.9, "range": [0, 1] if ranges else None},
            "T": {
                "derivative": "350 - T + 209 * reaction + cooling * (coolant - T)",
                "initial": 320,
                "range": [280, 450] if ranges else None,
            },
        },
        outputs={"temperature": {"equals": "T", "noise": {"sd": 0.05}}},
    )


@pytest.mark.parametrize("ranges", [True, False])
def test_the_promise_holds_where_parameters_act_nonlinearly(ranges):
    plant = reactor(ranges)
    detector = fb.fit(plant=plant)
    for corner in itertools.product(*([p.value - p.margin, p.value + p.margin] for p in plant.parameters.values())):
        result = detector.detect(plant.simulate(2000, parameters=dict(zip(plant.parameters, corner, strict=True))))
        assert np.mean(result.status == "ok") > 0.99, corner
    assert detector.detect(plant.simulate(1000, faults="cooling*1.3")).alarm[100:].mean() > 0.9


@pytest.mark.parametrize("hold", [7, 40])
def test_the_promise_holds_while_parameters_jump_behind_unmeasured_states(hold):
    flows = ["u", *(f"k{i} * x{i}" for i in range(4))]
    plant = fb.Plant(
        dt=1,
        parameters=parameters("5%", **{f"k{i}": 0.25 for i in range(4)}),
        inputs={"u": {"range": [0, 1]}},
        states={f"x{i}": {"next": f"x{i} + {flows[i]} - {flows[i + 1]}", "range": [0, 5]} for i in range(4)},
        outputs={f"y{i}": {"equals": f"x{i}", "noise": {"sd": 0.003}} for i in (1, 3)},
    )
    rng, levels = np.random.default_rng(0), np.full((4001, 4), 3.2)
    rates = np.repeat(rng.choice([0.2375, 0.2625], (4000, 4)), hold, axis=0)
    for t in range(4000):
        levels[t + 1] = levels[t] - np.diff(rates[t] * levels[t], prepend=0.8)
    readings = levels + rng.normal(0, 0.003, levels.shape)
    log = {"u": np.full(4001, 0.8), "y1": readings[:, 1], "y3": readings[:, 3]}
    assert fb.fit(plant=plant).detect(log).alarm.mean() <= 0.01


def test_an_empty_tank_is_judged_though_noise_takes_its_level_below_zero():
    keys = TANKS.model_dump()
    keys["terms"]["drain"] = "p3 * sqrt(2 * g * h3)"
    noise = np.random.default_rng(0).normal(0, 3e-5, (3, 300))
    result = fb.fit(plant=fb.Plant(**keys)).detect(dict(zip(TANKS.columns, [*np.zeros((2, 300)), *noise], strict=True)))
    assert np.mean(result.status == "ok") > 0.98


@pytest.mark.parametrize(("column", "value"), [("level2", 0.5), ("level2", -9999.0), ("u1", -9999.0)])
def test_one_wild_cell_is_a_short_alarm(column, value):
    log = tank_log(600).with_columns(pl.when(pl.int_range(600) == 300).then(value).otherwise(column).alias(column))
    result = fb.fit(plant=TANKS).detect(log)
    assert (result.alarm[300], result.blame[300]) == (True, column)
    assert result.alarm[301:].sum() <= 5


def test_a_weak_actuator_is_blamed_while_its_command_moves():
    commands = np.repeat(np.random.default_rng(0).uniform(0, 6e-5, (100, 2)), 10, axis=0)
    log = TANKS.simulate(inputs={"u1": commands[:, 0], "u2": commands[:, 1]}, faults="u2*0.7@300")
    result = fb.fit(plant=TANKS).detect(log)
    assert np.mean(result.blame[350:][result.alarm[350:]] == "u2") > 0.95
