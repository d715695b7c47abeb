"""Parameters, noise and tolerances from healthy logs."""

import itertools

import numpy as np
import polars as pl
import pytest
from rigs import TANKS, run, tank_log

import faultbound as fb
from faultbound.plant.identification import likelihood

TRUTH = {name: parameter.value for name, parameter in TANKS.parameters.items()}

DRAFT = """\
# A cart, of which only the position is measured.
dt = 0.1

[parameters]
mass = { value = 2.6 }                       # weighed roughly
spring = { value = 2.8, tolerance = 1.0, unit = "N/m" }

[parameters.drag]
value = 1.0  # a guess

[inputs]
force = { range = [-1, 1] }

[states]
x = { derivative = "v", range = [-2, 2] }
v = { derivative = "(force - spring * x - drag * v) / mass", range = [-3, 3] }

[outputs]
position = { equals = "x" }  # laser
"""


def cart(acceleration="(force - spring * x - drag * v) / mass", disturbance=None, **values):
    values = {"mass": 2.0, "spring": 4.0, "drag": 0.8} | values
    return fb.Plant(
        dt=0.1,
        parameters={name: {"value": value, "tolerance": "2%"} for name, value in values.items()},
        inputs={"force": {"range": [-1, 1]}},
        states={
            "x": {"derivative": "v", "range": [-2, 2]},
            "v": {"derivative": acceleration, "range": [-3, 3], "disturbance": disturbance},
        },
        outputs={"position": {"equals": "x", "noise": {"sd": 0.001}}},
    )


def values(plant):
    return {name: parameter.value for name, parameter in plant.parameters.items()}


@pytest.fixture(scope="module")
def rough_tanks():
    guesses = zip(TRUTH.items(), [1.3, 0.7, 1.3], strict=True)
    parameters = {name: {"value": value * factor, "tolerance": "3%"} for (name, value), factor in guesses}
    return fb.Plant(**TANKS.model_dump() | {"parameters": parameters})


@pytest.fixture(scope="module")
def cart_log():
    return cart().simulate(1500, parameters="nominal")


@pytest.fixture
def files(tmp_path, cart_log):
    (tmp_path / "draft.toml").write_text(DRAFT)
    cart_log.write_csv(tmp_path / "log.csv")
    return tmp_path / "draft.toml", tmp_path / "log.csv", tmp_path / "fitted.toml"


def test_the_tanks_are_recovered_through_gaps_holes_spikes_and_labelled_faults(rough_tanks):
    row = pl.int_range(pl.len())
    log = tank_log(3000, "p1*0.5@2500", "nominal").with_columns(
        pl.when(row % 7 > 0).then("level1").alias("level1"),
        pl.when(row == 900).then(-9999).when(row == 1200).then(0.1).otherwise("level2").alias("level2"),
    )
    fitted = rough_tanks.identify(log.filter(~row.is_between(400, 500)), label="fault")
    assert values(fitted) == pytest.approx(TRUTH, rel=0.01)
    assert all(parameter.margin < 0.02 * parameter.value for parameter in fitted.parameters.values())
    assert fitted.outputs["level3"].noise.sd == pytest.approx(3e-5, rel=0.15)
    assert not fitted.identification.confounded + fitted.identification.undetermined


def test_the_tolerances_cover_the_runs_and_little_more(rough_tanks):
    corners = [np.multiply(list(TRUTH.values()), scale) for scale in itertools.product([0.97, 1.03], repeat=3)]
    corners = [dict(zip(TRUTH, corner, strict=True)) for corner in corners]
    fitted = rough_tanks.identify(
        [tank_log(400, (), corner, seed) for seed, corner in enumerate(corners[:7])], margin=1.1
    )
    assert values(fitted) == pytest.approx(TRUTH, rel=0.003)
    assert all(0.03 < parameter.margin / parameter.value < 0.035 for parameter in fitted.parameters.values())
    detector = fb.fit(plant=fitted)
    assert max(detector.detect(tank_log(2000, (), corner, seed=9)).alarm.mean() for corner in corners) < 0.01
    assert detector.detect(tank_log(1000, "p2*0.95")).alarm[100:].mean() > 0.95


def test_a_disturbance_on_an_unmeasured_state_is_found():
    fitted = cart(mass=2.6, drag=0.5).identify(cart(disturbance={"sd": 0.05}).simulate(3000, parameters="nominal"))
    assert fitted.states["x"].disturbance is None
    assert fitted.states["v"].disturbance.sd == pytest.approx(0.05, rel=0.15)
    table = fitted.identification.parameters
    assert ((table["value"] - pl.Series([2.0, 4.0, 0.8])).abs() < 4 * table["standard_error"]).all()


def test_parameters_that_cannot_be_told_apart_are_named(cart_log):
    product = cart("(force - spring * drag * x - 0.8 * v) / mass", spring=3.0, drag=2.0)
    fitted = product.identify(cart_log)
    assert fitted.identification.confounded == (("spring", "drag"),)
    assert values(fitted)["spring"] * values(fitted)["drag"] == pytest.approx(4.0, rel=0.005)
    held = product.identify(cart_log, hold="drag")
    assert not held.identification.confounded
    assert held.parameters["drag"] == product.parameters["drag"]
    assert values(held)["spring"] == pytest.approx(2.0, rel=0.005)


def test_a_parameter_without_effect_is_kept_as_given(cart_log):
    plant = cart("(force - spring * x - 0.8 * v - drag * max(x - 1.9, 0)) / mass", mass=2.5)
    fitted = plant.identify(cart_log)
    assert fitted.identification.undetermined == ("drag",)
    assert fitted.parameters["drag"] == plant.parameters["drag"]


def test_the_command_fills_in_a_draft_and_keeps_its_comments(files):
    draft, log, fitted = files
    ran = run("identify", draft, log, "-o", fitted)
    assert ran.code == 0
    assert "standard_error" in ran.out
    assert values(fb.Plant.load(fitted)) == pytest.approx(values(cart()), rel=0.01)
    kept = [line for line in DRAFT.splitlines() if "value" not in line and "equals" not in line]
    assert set(kept) <= set(fitted.read_text().splitlines())
    assert all(comment in fitted.read_text() for comment in ("# weighed roughly", "# a guess", "# laser"))
    assert "identify" in run("fit", "--plant", draft, "-o", fitted.with_suffix(".fb")).err


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda log: log.with_columns(pl.col("position").shuffle(0)), [], "did not converge"),
        (lambda log: log.head(30), [], "longer logs"),
        (lambda log: log.drop("force"), [], "no column 'force'"),
        (lambda log: log.with_columns(force=None), [], "'force'"),
        (lambda log: log.with_columns(pl.col("time") * 2), [], "200 ms"),
        (lambda log: log, ["--hold", "mas"], "Did you mean 'mass'"),
        (lambda log: log, ["--margin", "0.5"], "margin"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(files, cart_log, spoil, options, message):
    draft, log, fitted = files
    spoil(cart_log).write_csv(log)
    ran = run("identify", draft, log, "-o", fitted, *options)
    assert (ran.code, fitted.exists()) == (2, False)
    assert message in ran.err


def test_a_search_that_does_not_settle_says_so(cart_log, monkeypatch):
    monkeypatch.setattr(likelihood, "_LONGEST_STEP", 1e-3)
    with pytest.raises(fb.InputError, match="did not converge"):
        cart(mass=3.0).identify(cart_log.head(300))


def test_equations_that_give_no_number_say_so(cart_log):
    with pytest.raises(fb.InputError, match="give no number"):
        cart("sqrt(-mass) + spring + drag").identify(cart_log)


def test_a_saved_plant_loads_as_it_was(tmp_path):
    plant = fb.Plant(**cart(disturbance={"bound": 0.1}).model_dump() | {"name": 'a "cart"\n# at 20 °C'})
    plant.save(tmp_path / "one.toml")
    assert fb.Plant.load(tmp_path / "one.toml") == plant
    TANKS.save(tmp_path / "two.toml")
    assert "#" in (tmp_path / "two.toml").read_text()
    assert fb.Plant.load(tmp_path / "two.toml") == TANKS
