import numpy as np
import pytest
from rigs import TANKS, tank_log

import faultbound as fb

EXACT = {"y": {"equals": "x", "noise": {"bound": 1e-15}}}


@pytest.mark.parametrize(
    ("keys", "equation", "factor"),
    [
        ({"integrator": "euler"}, {"derivative": "-x"}, 0.5),
        ({"integrator": "euler", "substeps": 5}, {"derivative": "-x"}, 0.9**5),
        ({"integrator": "rk4"}, {"derivative": "-x"}, 1 - 0.5 + 0.5**2 / 2 - 0.5**3 / 6 + 0.5**4 / 24),
        ({"substeps": 100}, {"derivative": "-x"}, np.exp(-0.5)),
        ({}, {"next": "0.7 * x"}, 0.7),
    ],
)
def test_decay_follows_its_closed_form(keys, equation, factor):
    plant = fb.Plant(dt=0.5, states={"x": {**equation, "initial": 1}}, outputs=EXACT, **keys)
    np.testing.assert_allclose(plant.simulate(6)["y"], factor ** np.arange(6), rtol=1e-9)


def test_a_disturbance_is_added_to_the_derivative():
    plant = fb.Plant(dt=0.5, states={"x": {"derivative": 0, "disturbance": {"sd": 2}}}, outputs=EXACT)
    assert np.diff(plant.simulate(5000)["y"]).std() == pytest.approx(1.0, rel=0.05)


def test_faults_act_from_their_row_and_are_labelled():
    healthy, faulty = tank_log(100), tank_log(100, ["level1+0.01@20:30", "u1*0@50"])
    difference = (faulty["level1"] - healthy["level1"]).to_numpy()
    np.testing.assert_allclose(difference[:51], 0.01 * np.isin(np.arange(51), range(20, 30)), atol=1e-12)
    assert difference[51] < -1e-3
    assert faulty["u1"].equals(healthy["u1"])
    assert faulty["fault"].to_list() == ["normal"] * 20 + ["level1"] * 10 + ["normal"] * 20 + ["u1"] * 50


def test_random_inputs_keep_the_states_in_range():
    log = TANKS.simulate(5000)
    assert log["level1"].max() < 0.63
    assert log["u1"].n_unique() == 50


@pytest.mark.parametrize(("fault", "message"), [("p4*2", "no parameter"), ("p2", "Write NAME"), ("p2*2@99", "none of")])
def test_a_faulty_fault_is_refused(fault, message):
    with pytest.raises(fb.InputError, match=message):
        TANKS.simulate(10, faults=fault)
