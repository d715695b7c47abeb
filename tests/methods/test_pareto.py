"""The Pareto method and its decision stage, as a user meets them."""

import numpy as np
import polars as pl
import pytest
from rigs import process_log, run

import faultbound as fb

FAR = 0.05


def spiked(rows, seed=0, faults=(("bias", "a", 2.5),)):
    """Short faults that overlap the noise. Signal `idle` says nothing."""
    rng = np.random.default_rng(seed)
    log = {name: 50 + rng.normal(size=rows) for name in ("a", "b", "idle")}
    state = np.full(rows, "normal", object)
    for k, start in enumerate(range(150, rows, 200) if faults else ()):
        name, signal, size = faults[k % len(faults)]
        log[signal][start : start + 20] += size
        state[start : start + 20] = name
    return pl.DataFrame(log | {"state": state.tolist()})


def fitted(log, **options):
    return fb.fit(log, label="state", method="pareto", **{"far": FAR, "evaluations": 2000} | options)


def picked(detector):
    return detector.front.members.row(detector.front.picked - 1, named=True)


@pytest.fixture(scope="module")
def detector():
    return fitted(spiked(12_000))


def test_the_front_trades_false_alarms_for_misses_and_carries_over(detector):
    front = detector.front
    assert (front.members["train_far"].diff() >= 0).all()
    assert (front.members["train_missed"].diff() <= 0).all()
    assert front.members["under_ceiling"].sum() >= 5
    assert front.order_holds
    assert front.deformation < 0.1
    assert picked(detector)["f1"] == pytest.approx(detector.validation.confusion.detection.figures[1].f1)
    assert picked(detector)["f1"] == front.members.filter("under_ceiling")["f1"].max()


def test_a_front_of_noise_deforms_more(detector):
    noise = spiked(1000, faults=[("bias", "a", 0.0)])
    noise = noise.hstack(pl.DataFrame(np.random.default_rng(1).normal(size=(1000, 20))))
    assert fitted(noise).front.deformation > 3 * detector.front.deformation


def test_the_coefficients_show_the_signals_that_could_go(detector):
    table = detector.front.coefficients
    assert table.filter("could_go")["signal"].to_list() == ["b", "idle"]
    assert table["median"][0] > 5 * abs(table["median"][2])


def test_blame_and_the_expected_value(detector):
    events = detector.detect(spiked(2000, 1, [("bias", "a", 6.0)])).events.filter(pl.col("rows") >= 20)
    assert set(events["blame"]) == {"a"}
    assert set(events["fault"]) == {"bias"}
    assert abs(events["expected"] - 50).max() < 1


def test_dearer_misses_buy_fewer_misses(detector):
    cheap, dear, fewest = (picked(d) for d in (*(detector.pick(cost_ratio=r) for r in (0.1, 50)), detector.pick("far")))
    assert cheap["missed"] > picked(detector)["missed"] > dear["missed"] >= fewest["missed"]
    assert cheap["far"] < picked(detector)["far"] < dear["far"] <= FAR


def test_a_region_bounds_the_pick(detector):
    row = picked(detector.pick(region=("0.3%", 1)))
    assert row["far"] <= 0.003 < picked(detector)["far"]
    with pytest.raises(fb.InputError, match="Widen the region"):
        detector.pick(region=(0.001, 0.01))


def test_every_member_and_every_new_ceiling_keeps_its_promise(detector):
    healthy = spiked(40_000, 5, faults=())
    for member in detector.front.members["member"]:
        assert detector.pick(member=member).detect(healthy).alarm.mean() <= 1.05 * FAR
    for far in (0.005, 0.2):
        again = detector.pick(far=far)
        assert again.promise.target.far == far
        assert far / 3 < again.detect(healthy).alarm.mean() <= 1.05 * far


def test_picking_from_a_file_equals_fitting_with_that_pick(detector, tmp_path):
    detector.save(tmp_path / "model.fb")
    again, direct = fb.load(tmp_path / "model.fb").pick(cost_ratio=20), fitted(spiked(12_000), cost_ratio=20)
    assert again.model.card == direct.model.card
    assert again.front.picked == direct.front.picked != detector.front.picked
    assert again.pick().model.card == detector.model.card


def test_the_command_line_shows_and_saves_a_pick(detector, tmp_path):
    model, other = tmp_path / "model.fb", tmp_path / "other.fb"
    detector.save(model)
    assert all(word in run("pick", model).out for word in ("valid_f1", "picked", "could_go", "order holds"))
    assert "Nothing was saved" in run("pick", model, "--member", 2).err
    assert run("pick", model, "--far", "1%", "--region", "1%", "90%", "-o", other).code == 0
    assert fb.load(other).model.card == detector.pick(far=0.01, region=(0.01, 0.9)).model.card
    assert run("pick", model, "--by", "luck").code == 2


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ({"by": "cost"}, "cost_ratio"),
        ({"by": "f1", "cost_ratio": 3}, "cost_ratio"),
        ({"member": 999}, "no member 999"),
        ({"far": 1e-6}, "needs at least"),
        ({"region": (5, 20)}, "region"),
    ],
)
def test_a_wrong_wish_is_explained(detector, wish, message):
    with pytest.raises(fb.InputError, match=message):
        detector.pick(**wish)


def test_other_methods_have_no_front():
    with pytest.raises(fb.InputError, match="no front"):
        fb.fit(plant=fb.Plant.example("three_tank")).pick()


def test_several_faults_are_named():
    faults = [("high", "a", 6.0), ("low", "b", -6.0)]
    later = spiked(2000, 1, faults)
    result, faulty = fitted(spiked(4000, 0, faults)).detect(later), (later["state"] != "normal").to_numpy()
    assert result.alarm[faulty].mean() > 0.8
    assert (result.fault == later["state"].to_numpy())[faulty & result.alarm].all()


def test_without_detrending_a_lasting_fault_is_learned_and_stays_in_alarm():
    runs = [process_log(600, start, seed=seed) for seed, start in enumerate([None, 0])]
    detector = fb.fit(runs, label="fault", method="pareto", window=0, evaluations=500)
    assert detector.detect(process_log(3000, 0, seed=5)).alarm.all()


@pytest.mark.parametrize("onset", [0, 1000])
def test_a_fault_that_the_trend_has_absorbed_is_drifting_until_it_ends(detector, onset):
    row = np.arange(8000)
    result = detector.detect(
        spiked(8000, 3, faults=()).with_columns(pl.col("a") + 6.0 * ((row >= onset) & (row < 5000)))
    )
    assert np.mean(result.status[onset:5000] == "ok") < 0.01
    assert set(result.blame[3000:5000][~result.alarm[3000:5000]]) == {"a"}
    assert np.mean(result.status[5000:] == "drifting") < FAR / 2
    (drift,) = result.events.filter(kind="drift").iter_rows(named=True)
    assert (drift["blame"], drift["expected"]) == ("a", pytest.approx(50, abs=0.3))


def test_wild_and_constant_cells_in_the_history_do_not_blind_it(detector):
    log = spiked(12_000).with_columns(fixed=pl.lit(0.1))
    log = log.with_columns(log["a"].clone().scatter(np.arange(155, 12_000, 1000), -9999.0))
    assert picked(fitted(log))["f1"] > picked(detector)["f1"] - 0.05


def test_a_wild_first_reading_stays_out_of_the_trend(detector):
    log = spiked(500, 2, faults=())
    assert detector.detect(log.with_columns(log["a"].clone().scatter(0, -9999.0))).alarm.mean() < FAR


def test_runs_too_short_to_detrend_are_refused():
    with pytest.raises(fb.InputError, match="window=0"):
        fitted(list(spiked(1000).iter_slices(10)))
