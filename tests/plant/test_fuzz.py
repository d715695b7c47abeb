"""Any use of the plant file's keys gives a result or an InputError. Equations are written, and not compiled."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import faultbound as fb
from faultbound.plant.codegen import source_of
from faultbound.plant.identification.timings import timings_of, with_timings
from faultbound.plant.quantities import quantities_of
from faultbound.plant.system import system_of

ODD = st.sampled_from([0, -1, 1e-300, 1e308, 10**400, np.nan, np.inf, "", "5%", "%", "nan%", None, True, [], {}, [[1]]])
NUMBER = st.one_of(st.sampled_from([0.5, 1, 2.5, 40]), st.floats(0.1, 9), st.floats(0.1, 9), ODD)
POINTS = st.one_of(st.just([0, 1]), st.just([[0, 1], [2, 3]]), st.lists(NUMBER, max_size=3), ODD)
FORMULA = st.recursive(
    st.sampled_from(["x", "u", "p", "q", "k", "c", "1", "0.3"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{} - {}", "delay({}, {})", "delay({}, 2.5)", "delay ({},1e9)", "t({})", "t({}, {})"]),
        inner,
        inner,
    ),
    max_leaves=5,
)
NOISE = st.fixed_dictionaries({"sd": NUMBER}, optional={"bound": NUMBER, "memory": NUMBER})
CHANGES = {
    "dt": NUMBER,
    "integrator": st.sampled_from(["euler", "rk4"]),
    "tables.t": st.fixed_dictionaries({"x": POINTS, "values": POINTS}, optional={"y": POINTS}),
    "terms.k": FORMULA,
    "unknowns.q": st.fixed_dictionaries({"zero": FORMULA, "range": POINTS}),
    "states.x": st.fixed_dictionaries({"derivative": FORMULA}, optional={"disturbance": NOISE}),
    "inputs.u": st.fixed_dictionaries({}, optional={"noise": NOISE, "range": POINTS}),
    "outputs.y": st.fixed_dictionaries({"equals": FORMULA, "noise": NOISE}, optional={"lag": NUMBER, "offset": NUMBER}),
    "loops.one": st.fixed_dictionaries(
        {"output": st.just("y"), "input": st.just("u"), "setpoint": NUMBER | POINTS, "gain": NUMBER},
        optional={"integral_time": NUMBER, "start": NUMBER},
    ),
}
CHANGE = st.one_of(st.tuples(st.just(path), values) for path, values in CHANGES.items())


def plant_with(changes):
    keys = {
        "dt": 1,
        "constants": {"c": 3},
        "tables": {"t": {"x": [0, 1], "values": [0, 2]}},
        "parameters": {"p": {"value": 1, "tolerance": "5%"}},
        "inputs": {"u": {"range": [0, 1]}},
        "terms": {"k": "p * u"},
        "unknowns": {"q": {"zero": "q - k", "range": [-9, 9]}},
        "states": {"x": {"derivative": "q - x", "range": [-2, 2]}},
        "outputs": {"y": {"equals": "x", "noise": {"sd": 0.01}}},
        "loops": {},
    }
    for path, value in changes:
        table, _, name = path.partition(".")
        keys[table] = keys[table] | {name: value} if name else value
    return fb.Plant(**keys)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(CHANGE, min_size=1, max_size=2))
def test_a_plant_is_written_out_or_refused(changes):
    try:
        plant = plant_with(changes)
    except fb.InputError:
        return
    system = system_of(plant)
    compile(source_of(system), "plant", "exec")
    assert not np.isnan(quantities_of(system)["spread"]).any()
    assert fb.Plant(**plant.model_dump()).trees == plant.trees
    halved = [timing.seconds / 2 for timing in timings_of(plant)]
    assert np.allclose([timing.seconds for timing in timings_of(with_timings(plant, halved))], halved)
