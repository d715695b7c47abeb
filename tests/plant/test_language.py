"""Tables, dead time, algebraic unknowns, instruments and loops, against closed forms and SciPy."""

import numpy as np
import polars as pl
import pytest
from scipy.integrate import solve_ivp
from scipy.interpolate import RegularGridInterpolator
from scipy.optimize import fsolve

import faultbound as fb

EXACT = {"bound": 1e-14}


def read(plant, rows=None, **inputs):
    return plant.simulate(rows, inputs=inputs or None, parameters="nominal")["y"].to_numpy()


def static(equals, **keys):
    return fb.Plant(
        **{"dt": 1, "inputs": {"a": {}, "b": {}}, "outputs": {"y": {"equals": equals, "noise": EXACT}}} | keys
    )


def test_tables_are_linear_between_their_points_and_flat_beyond():
    rng = np.random.default_rng(0)
    x, y, values, (a, b) = [0, 1, 1.5, 4], [-1, 0, 2], rng.normal(size=(4, 3)), rng.uniform(-2, 5, (2, 200))
    tables = {"line": {"x": x, "values": values[:, 0].tolist()}, "map": {"x": x, "y": y, "values": values.tolist()}}
    expected = np.interp(b, x, values[:, 0]) + RegularGridInterpolator((x, y), values)((a.clip(0, 4), b.clip(-1, 2)))
    np.testing.assert_allclose(read(static("line(b) + map(a, b)", tables=tables), a=a, b=b), expected, atol=1e-12)


@pytest.mark.parametrize("seconds", [0, 0.3, 1, 2.6, 40])
def test_a_delayed_input_acts_from_its_moment_within_the_row(seconds):
    plant = fb.Plant(
        dt=1,
        inputs={"u": {}},
        terms={"heat": "2 * u"},
        states={"x": {"derivative": f"(delay(heat, {seconds}) - x) / 3", "initial": 0, "range": [0, 2]}},
        outputs={"y": {"equals": "x", "noise": {"bound": 1e-7}}},
    )
    time = np.arange(60.0)
    expected = 2 - 2 * np.exp(-np.maximum(time - 5 - seconds, 0) / 3)
    np.testing.assert_allclose(read(plant, u=1.0 * (time >= 5)), expected, atol=5e-5)


@pytest.mark.parametrize("seconds", [0.4, 1, 1.5, 7.25])
def test_a_delayed_state_is_read_and_integrated_between_rows(seconds):
    states = {"ramp": {"derivative": 1, "initial": 0}, "area": {"derivative": f"delay(ramp, {seconds})", "initial": 0}}
    plant, late = static(f"area + 100 * delay(ramp, {seconds})", states=states, inputs={}), np.arange(20) - seconds
    whole = late >= np.ceil(seconds) - seconds
    np.testing.assert_allclose(read(plant, 20)[whole], (late**2 / 2 + 100 * late)[whole], atol=1e-9)


def test_coupled_unknowns_agree_with_scipy():
    unknowns = {
        "p": {"zero": "3e5 * a^2 - 2e9 * (p + q)^2 - 4e9 * p * abs(p)", "range": [-0.05, 0.05]},
        "q": {"zero": "q - 1e-5 * b * sqrt(abs(3e5 * a^2 - 2e9 * (p + q)^2))", "range": [0, 0.05]},
    }

    def zeros(z, a, b):
        head = 3e5 * a**2 - 2e9 * z.sum() ** 2
        return [(head - 4e9 * z[0] * abs(z[0])) / 1e8, z[1] - 1e-5 * b * np.sqrt(abs(head))]

    a, b = np.random.default_rng(0).uniform(0.3, 1.2, (2, 100))
    expected = [
        fsolve(zeros, [0.004 * pair[0], 0.002 * pair[0]], pair, xtol=1e-12) @ [1, 3] for pair in zip(a, b, strict=True)
    ]
    np.testing.assert_allclose(read(static("p + 3 * q", unknowns=unknowns), a=a, b=b), expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("zero", "root"),
    [("z - 1e-14 / z - 1e-9 * a", 1.00501250e-7), ("max(z - 0.9, 0) - 0.05 * a", 0.95), ("cbrt(z - 0.3 * a)", 0.3)],
)
def test_an_awkward_unknown_is_found(zero, root):
    plant = static("z", unknowns={"z": {"zero": zero, "range": [1e-14, 1]}})
    assert read(plant, a=[1.0], b=[0.0])[0] == pytest.approx(root, rel=1e-6)


def test_a_stiff_plant_agrees_with_scipy():
    """Robertson's reactions, whose rates span nine decades."""
    rates = {"a": "-0.04 * a + 1e4 * b * c", "b": "0.04 * a - 1e4 * b * c - 3e7 * b^2", "c": "3e7 * b^2"}
    states = {
        name: {"derivative": rate, "initial": float(name == "a"), "range": [0, 1]} for name, rate in rates.items()
    }

    def slopes(_, x):
        slow, back, fast = 0.04 * x[0], 1e4 * x[1] * x[2], 3e7 * x[1] ** 2
        return [back - slow, slow - back - fast, fast]

    expected = solve_ivp(slopes, (0, 390), [1, 0, 0], "Radau", np.arange(40) * 10.0, rtol=1e-9, atol=1e-12).y[2]
    np.testing.assert_allclose(read(static("c + 0", dt=10, states=states, inputs={}), 40), expected, atol=1e-4)


def test_instruments_are_simulated_as_declared():
    outputs = {
        "y": {"equals": "a", "lag": 4, "noise": EXACT},
        "damped": {"equals": "0", "noise": {"sd": 2, "memory": 5}},
        "share": {"equals": "50 * a", "noise": {"sd": "2%"}},
        "off": {"equals": "0", "offset": 0.3, "noise": EXACT},
    }
    plant = static("", inputs={"a": {"noise": {"sd": 0.1}}}, outputs=outputs)
    log = plant.simulate(inputs={"a": 1.0 + (np.arange(8000) >= 3)}, parameters="corner")
    np.testing.assert_allclose(log["y"][:30], 2 - np.exp(-np.maximum(np.arange(30) - 3, 0) / 4), atol=1e-5)
    assert [log[name][3:].std() for name in ("a", "damped", "share")] == pytest.approx([0.1, 2, 2], rel=0.06)
    assert np.corrcoef(log["damped"][1:], log["damped"][:-1])[0, 1] == pytest.approx(np.exp(-1 / 5), abs=0.02)
    assert log["off"].abs().mean() == pytest.approx(0.3)


def test_a_loop_holds_an_unstable_plant_and_is_misled_by_its_sensor():
    reactor = fb.Plant.example("reactor")
    log, biased = reactor.simulate(1000), reactor.simulate(1000, faults="reactor+3@500")
    assert log["reactor"][100:].is_between(340, 360).all()
    assert abs(biased["reactor"][700:].mean() - log["reactor"][700:].mean()) < 0.5
    assert biased["coolant"][700:].mean() > log["coolant"][700:].mean() + 0.5
    followed = reactor.simulate(inputs=log.with_columns(reactor=pl.lit(355.0)))
    assert followed["reactor"][300:].mean() == pytest.approx(355, abs=0.1)
    assert followed["flow"].equals(log["flow"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tables": {"t": {"x": [0, 2, 1], "values": [1, 2, 3]}}}, "tables.t.x: the points must rise"),
        ({"tables": {"t": {"x": [0, 1], "values": [1, 2, 3]}}}, "tables.t: `values` has 3"),
        (
            {"tables": {"t": {"x": [0, 1], "y": [0, 1], "values": [[1, 2], [3]]}}},
            "tables.t: .* x = 1 must be a list of 2",
        ),
        ({"tables": {"t": {"x": [0, 1], "values": [1, "2"]}}}, "tables.t.values: '2' is not"),
        ({"tables": {"exp": {"x": [0, 1], "values": [1, 2]}}}, "tables.exp: a built-in"),
        ({"tables": {"t": {"x": [0, 1], "values": [1, 2]}}, "terms": {"k": "t(a, b)"}}, "terms.k: .* takes 1"),
        ({"terms": {"k": "delay(a, -1)"}}, "terms.k: a delay must be 0 seconds or more"),
        ({"terms": {"k": "delay(a, b)"}}, "terms.k: the seconds of a delay"),
        ({"terms": {"k": "delay(a, 1500) + delay(b, 1500)"}}, "terms.k: .* over 2,000 rows"),
        ({"unknowns": {"z": {"zero": "a - 1", "range": [0, 1]}}}, "unknowns.z: its `zero` does not contain 'z'"),
        ({"unknowns": {"z": {"zero": "z - delay(z, 1)", "range": [0, 1]}}}, "unknowns.z: "),
        ({"inputs": {"a": {"noise": {"sd": "1%", "bound": 3}}}}, "inputs.a.noise: .* both"),
        ({"loops": {"k": {"output": "x", "input": "a", "setpoint": 1, "gain": 1}}}, "loops.k.output: 'x' is no output"),
        ({"loops": {"k": {"output": "y", "input": "a", "setpoint": 1, "gain": 1}}}, "Add `range` to inputs.a"),
    ],
)
def test_a_bad_entry_is_refused_by_its_key(keys, message):
    with pytest.raises(fb.InputError, match=message):
        static("a", **keys)


@pytest.mark.parametrize(("example", "key"), [("battery", "inputs.current.noise"), ("exchanger", "outputs.wall.lag")])
@pytest.mark.parametrize("method", ["knn", "residual-space"])
def test_the_thesiss_methods_refuse_by_key_what_they_cannot_take(example, key, method):
    with pytest.raises(fb.InputError, match=key):
        fb.fit(plant=fb.Plant.example(example), method=method)


@pytest.mark.parametrize("example", ["battery", "exchanger", "pump", "reactor"])
def test_an_example_is_saved_as_it_is(example, tmp_path):
    plant = fb.Plant.example(example)
    fb.Plant(**plant.model_dump()).save(tmp_path / "plant.toml")
    assert fb.Plant.load(tmp_path / "plant.toml") == plant
    fb.fit(plant=plant).save(tmp_path / "model.fb")
    assert fb.load(tmp_path / "model.fb").model.card.job.plant.model_dump() == plant.model_dump()
