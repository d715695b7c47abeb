"""Plant files and their expressions."""

import math
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import truncnorm

import faultbound as fb
from faultbound.expressions.parser import parse
from faultbound.expressions.tree import value_of
from faultbound.plant.entries import Noise

TANKS = (files("faultbound.plant") / "examples/three_tank.toml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[parameters]", "[paramters]", "unknown key 'paramters'. Did you mean 'parameters'"),
        ("3.0e-5, tolerance", "3.0e-5, tolerence", "'parameters.p3.tolerence'. Did you mean 'tolerance'"),
        ('"h1", noise = { sd', '"h1", noise = { std', "'outputs.level1.noise.std'. Did you mean 'sd'"),
        ("(u1 - q12) / area", "(u1 - q12) / aera", "states.h1: 'aera' is not defined. Did you mean 'area'"),
        ("p3 * sqrt", "p3 * sqr", "terms.drain: .* 'sqr' is not allowed. Did you mean 'sqrt'"),
        ("p3 * sqrt", "drain * sqrt", "in a circle"),
        ("g = 9.81", "h1 = 9.81", "'h1' is defined more than once"),
        ('3.0e-5, tolerance = "3%"', '3.0e-5, tolerance = "lots"', "p3.tolerance: write a tolerance"),
        ("u1 = { range = [0, 1e-4] }", "u1 = { range = [1, 0] }", r"inputs.u1.range: .*\[lowest, highest\]"),
        ("dt = 1.0", "", "'dt' is missing"),
        ("dt = 1.0", "dt = 1.0\nformat = 2", "Upgrade"),
        ("dt = 1.0", "dt = = 1", "line 3"),
    ],
)
def test_a_slip_is_named_with_its_remedy(tmp_path, old, new, message):
    assert old in TANKS
    (tmp_path / "plant.toml").write_text(TANKS.replace(old, new))
    with pytest.raises(fb.InputError, match=message):
        fb.Plant.load(tmp_path / "plant.toml")


@pytest.mark.parametrize(
    "text",
    ["__import__('os').getcwd()", "x.real", "x[0]", "(lambda: 1)()", "open('f')", "[x for x in x]", "x; x",
     "(y := 1)", "1j", "1e999", "sqrt(x=1)", "sqrt(*x)", "min(x)", "x # y", "-" * 500 + "x", "(" * 999, ""],
)  # fmt: skip
def test_only_listed_operations_are_read(text):
    with pytest.raises(fb.InputError):
        parse(text)


@given(st.text("x1.e+-*/^()<>=, '`ifelsnot", max_size=20))
def test_any_text_parses_or_is_refused(text):
    try:
        assert parse(text) is not None
    except fb.InputError as error:
        assert "read" in str(error) or "in " in str(error)


def test_compiled_and_interpreted_expressions_agree_with_python():
    x = 0.3
    expected = {
        "-x^2 + 2**-1": -(x**2) + 0.5,
        "lambda * pi": 2 * math.pi,
        "1 if 0 < x < 0.2 else 2 if x > 0 and not x == 1 else 3": 2,
        "where(x > 1 or x < 0.5, 4, 5)": 4,
        "min(x, 1, 0.1) + max(x, -1) + clip(x, 1, 2)": 0.1 + x + 1,
        "sign(-x) * abs(-x) + 7 % 4 + floor(x)": -x + 3,
        "exp(x) + ln(x) + tanh(x) + atan2(x, 2) + x**1.5": math.exp(x)
        + math.log(x)
        + math.tanh(x)
        + math.atan2(x, 2)
        + x**1.5,
    }
    outputs = {f"y{i}": {"equals": text, "noise": {"bound": 1e-14}} for i, text in enumerate(expected)}
    plant = fb.Plant(dt=1, constants={"lambda": 2}, states={"x": {"next": "x", "initial": x}}, outputs=outputs)
    np.testing.assert_allclose(plant.simulate(1).select(list(outputs)).row(0), list(expected.values()))
    names = {"x": x, "lambda": 2.0, "pi": math.pi}
    np.testing.assert_allclose([value_of(parse(text), names) for text in expected], list(expected.values()))


def test_the_spread_of_noise_allows_for_its_bound():
    assert Noise(sd=2, bound=3).spread == pytest.approx(truncnorm.std(-1.5, 1.5, scale=2))
    assert Noise(bound=3).spread == pytest.approx(3**0.5)
    assert Noise(sd=2).spread == pytest.approx(2)
