"""Noise of the declared size keeps the promise through any transmitter, whose damping the plant file leaves out."""

import numpy as np
import pytest
from scipy.signal import lfilter

import faultbound as fb
from faultbound.methods.innovations.damping import FACTORS

REACTOR = fb.Plant.example("reactor")
TWINS = fb.Plant(
    dt=1,
    parameters={"gain": {"value": 50, "tolerance": "2%"}},
    inputs={"power": {"range": [0.3, 1]}},
    states={"x": {"derivative": "(gain * power - x) / 200", "range": [0, 80], "initial": 30}},
    outputs={name: {"equals": "x", "noise": {"sd": 0.05}} for name in "ab"},
)
METER = fb.Plant(
    dt=1,
    parameters={"k": {"value": 1, "tolerance": "0.2%"}},
    inputs={"u": {"range": [1, 2]}},
    outputs={"y": {"equals": "k * u", "noise": {"sd": 0.01}}},
)


def damped(plant, poles):
    """The controllers see this noise too."""
    keys = plant.model_dump()
    for output, pole in zip(keys["outputs"].values(), poles, strict=True):
        output["noise"]["memory"] = -plant.dt / np.log(pole) if pole else None
    return fb.Plant(**keys)


@pytest.mark.parametrize("with_logs", [False, True])
@pytest.mark.parametrize("poles", [(0.5, 0.5), (0.9, 0.9), (0.98, 0.98), (0.9, 0)])
@pytest.mark.parametrize("plant", [REACTOR, TWINS], ids=["reactor", "twins"])
def test_the_promise_holds_at_corners(plant, poles, with_logs):
    real = damped(plant, poles)
    logs = [real.simulate(800, seed=100 + k).drop("fault") for k in range(3)]
    detector = fb.fit(logs if with_logs else None, plant=plant)
    rates = [detector.detect(real.simulate(800, parameters="corner", seed=k)).alarm.mean() for k in range(12)]
    assert np.mean(rates) < 0.004


@pytest.mark.parametrize("pole", [0, 0.5, 0.9])
def test_the_allowance_is_twice_the_excess_variance_of_such_noise(pole):
    rng, monitor = np.random.default_rng(0), fb.fit(plant=METER).monitor()
    u = rng.uniform(1, 2, 2000)
    for row in zip(
        u, 1.002 * u + lfilter([0.01 * np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=2000)), strict=True
    ):
        monitor.update(dict(zip("uy", row, strict=True)))
    lasting = pole * (1 - 1 / np.array([1, 4, 16, 64]))
    factors = monitor.stream.scorer.state.evidence.damping[0, FACTORS : FACTORS + 4]
    np.testing.assert_allclose(factors, (1 + 2 * 2 * lasting / (1 - lasting)) ** -0.5, rtol=0.15)


@pytest.mark.parametrize(("pole", "deviations"), [(0, 0.8), (0.9, 3)])
def test_a_small_bias_still_shows(pole, deviations):
    log = damped(METER, [pole]).simulate(1500, parameters="nominal", faults=f"y+{0.004 + 0.01 * deviations}@500")
    assert fb.fit(plant=METER).detect(log).alarm[700:].mean() > 0.8
