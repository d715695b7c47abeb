"""Plants from matrices, against python-control and SciPy."""

import control
import numpy as np
import pytest
from scipy import signal

import faultbound as fb

A, B, C, D = np.array([[-0.5, 1], [-2, -0.3]]), np.array([[0, 1], [2, 0.0]]), np.array([[1, 0.5]]), np.array([[0, 0.1]])


@pytest.mark.parametrize(
    ("system", "keys"),
    [
        ((A, B, C, D), {"dt": 0.1}),
        (signal.StateSpace(A, B, C, D), {"dt": 0.1}),
        (control.ss(A, B, C, D), {"dt": 0.1}),
        (signal.cont2discrete((A, B, C, D), 0.1)[:4], {"dt": 0.1, "discrete": True}),
        (signal.StateSpace(A, B, C, D).to_discrete(0.1), {}),
        (control.ss(A, B, C, D).sample(0.1), {}),
    ],
)
def test_it_responds_as_the_system_does(system, keys, tmp_path):
    fb.Plant.from_state_space(system, noise=1e-9, tolerance="2%", **keys).save(tmp_path / "plant.toml")
    inputs = np.random.default_rng(0).normal(size=(2, 100))
    log = fb.Plant.load(tmp_path / "plant.toml").simulate(
        inputs={"u1": inputs[0], "u2": inputs[1]}, parameters="nominal"
    )
    expected = control.forced_response(control.ss(A, B, C, D).sample(0.1), U=inputs).outputs[0]
    np.testing.assert_allclose(log["y1"], expected, atol=1e-4)


@pytest.mark.parametrize("system", [control.tf([2], [3, 1]), signal.TransferFunction([2], [3, 1])])
def test_a_transfer_function_will_do(system):
    plant = fb.Plant.from_state_space(system, dt=0.5, noise=1e-9)
    response = plant.simulate(inputs={"u1": np.ones(20)})["y1"]
    np.testing.assert_allclose(response, 2 - 2 * np.exp(-np.arange(20) / 6), atol=1e-4)


def test_names_keys_and_tolerances_are_kept():
    system = control.ss(A, B, C, D, states=["x", "v"], outputs=["gap"])
    inputs = {"FT-1.PV": {"range": [0, 1]}, "if": {}}
    tolerance = {"A": [["5%", 0], [0, 0.01]], "C": "1%"}
    plant = fb.Plant.from_state_space(system, dt=1, inputs=inputs, tolerance=tolerance, noise={"gap": "1%"})
    assert plant.states["x"].derivative == "A1_1 * x + v + `if`"
    assert {name: p.margin for name, p in plant.parameters.items()} == {
        "A1_1": 0.025,
        "A2_2": 0.01,
        "C1_1": 0.01,
        "C1_2": 0.005,
    }
    assert (plant.inputs["FT-1.PV"].range, plant.outputs["gap"].noise.relative) == ((0, 1), True)


def test_a_large_dense_system_stays_within_the_limits_on_expressions():
    a = np.random.default_rng(0).normal(size=(50, 50))
    assert len(fb.Plant.from_state_space((a, None, np.ones(50)), dt=1, noise=1).terms) == 102


@pytest.mark.parametrize(
    ("system", "keys", "message"),
    [
        ((A, B, C), {"dt": None}, "Give dt="),
        ((A, B, C), {"noise": None}, "Give noise="),
        ((A, B[:1], C), {}, r"B has the shape \(1, 2\)"),
        ((A * np.nan, B, C), {}, "A holds"),
        ((A * 1j, B, C), {}, "real matrices"),
        ("plant", {}, "real matrices"),
        ((A, B, C), {"states": ["x"]}, "2 states"),
        ((A, B, C), {"noise": [1, 2]}, "one for each of the 1"),
        ((A, B, C), {"tolerance": {"E": 1}}, "no matrix 'E'"),
        (control.ss(A, B, C, D, 0.5), {}, "steps by 0.5 s"),
    ],
)
def test_a_slip_is_named(system, keys, message):
    with pytest.raises(fb.InputError, match=message):
        fb.Plant.from_state_space(system, **{"dt": 1, "noise": 1} | keys)
