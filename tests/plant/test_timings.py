"""`identify` on dead times, instruments and tables, and what it says of its sensitivity."""

import pytest

import faultbound as fb

DRAFT = """\
dt = 1.0

[parameters]
gain = { value = 2.5 }
idle = { value = 1.0 }

[inputs]
u = { range = [0, 1] }

[states]
x = { derivative = "(gain * delay(u, 5) - x) / 20", range = [0, 3] }  # the belt

[outputs]
near = { equals = "x", noise = { memory = 2 } }
far = { equals = "x", lag = 9, offset = 0.05, noise = { sd = "1%" } }
"""


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timings")
    (folder / "draft.toml").write_text(DRAFT)
    true = DRAFT.replace("2.5", "2.0").replace("u, 5", "u, 11.4").replace("lag = 9", "lag = 5")
    (folder / "true.toml").write_text(true.replace("memory = 2", "sd = 0.004, memory = 6").replace('"1%"', '"0.3%"'))
    log = fb.Plant.load(folder / "true.toml", rough=True).simulate(2500, parameters={"gain": 2.0})
    fitted = fb.Plant.load(folder / "draft.toml", rough=True).identify(log)
    fitted.save(folder / "fitted.toml")
    assert fb.Plant.load(folder / "fitted.toml") == fitted
    assert "# the belt" in (folder / "fitted.toml").read_text()
    return fitted


def test_lags_dead_times_and_noise_are_recovered(fitted):
    found = dict(fitted.identification.timings.select("timing", "seconds").rows())
    assert (found["delay(u)"], found["far.lag"]) == pytest.approx((11.4, 5), abs=0.15)
    assert f"delay(u, {found['delay(u)']:g})" in fitted.states["x"].derivative
    assert fitted.outputs["near"].noise.memory == pytest.approx(6, rel=0.35)
    assert fitted.outputs["far"].noise.model_dump()["sd"].endswith("%")
    assert fitted.outputs["far"].noise.sd == pytest.approx(0.003, rel=0.2)
    assert (fitted.outputs["far"].offset, list(fitted.parameters)) == (0.05, ["gain", "idle"])


def test_it_says_what_would_not_show_and_which_tolerance_it_made_up(fitted):
    notes = " ".join(fitted.identification.notes)
    assert "no fault of 'idle' would show" in notes
    assert "only large faults" not in notes
    assert "'idle' had no tolerance" in notes


@pytest.mark.parametrize("seed", [2, 3])
def test_the_kinks_of_a_table_do_not_stall_the_search(seed):
    battery, true = fb.Plant.example("battery"), {"R0": 0.0325, "R1": 0.0185, "capacity": 8800.0}
    found = battery.identify(battery.simulate(2000, parameters=true, seed=seed))
    assert {name: parameter.value for name, parameter in found.parameters.items()} == pytest.approx(true, rel=0.01)


def test_a_blend_of_two_delays_covers_the_dead_times_between_them():
    def heater(power, **parameters):
        return fb.Plant(
            dt=1,
            parameters={"gain": {"value": 50, "tolerance": "2%"}} | parameters,
            inputs={"u": {"range": [0.3, 1]}},
            states={"x": {"derivative": f"(gain * ({power}) - x) / 20", "range": [0, 80], "initial": 30}},
            outputs={"y": {"equals": "x", "noise": {"sd": 0.02}}},
        )

    blend = heater("(1 - late) * delay(u, 8) + late * delay(u, 12)", late={"value": 0.5, "tolerance": 0.5})
    detector = fb.fit(plant=blend)
    assert detector.detect(heater("delay(u, 9)").simulate(2000)).alarm.mean() < 0.005
    assert detector.detect(heater("delay(u, 16)").simulate(2000)).alarm.mean() > 0.05
