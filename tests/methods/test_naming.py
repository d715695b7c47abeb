"""Both methods that name faults, and `evaluate`, as a user meets them."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from rigs import live, process_log, run
from sklearn import metrics

import faultbound as fb

SHIFTS = {"high flow": ("flow", 3.0), "hot": ("heat", 6.0), "leak": ("pressure", -0.8), "low flow": ("flow", -5.0)}
QUICK = {"method": "stacking", "boosting_rounds": 5, "stumps": 5, "forest_trees": 5}


def log(*faults, seed=0):
    """400 rows for each fault, which is present from row 200 to row 300 of them."""
    frame = process_log(400 * len(faults), seed=seed)
    for k, fault in enumerate(faults):
        (signal, shift), during = SHIFTS[fault], pl.col("time").is_between(400 * k + 200, 400 * k + 299)
        frame = frame.with_columns(
            pl.col(signal) + shift * during, fault=pl.when(during).then(pl.lit(fault)).otherwise("fault")
        )
    return frame


@pytest.fixture(scope="module")
def history():
    return [log("high flow", "hot", seed=seed) for seed in (10, 11, 12)]


@pytest.fixture(scope="module")
def auto(history):
    return fb.fit(history, label="fault", trees=30)


@pytest.mark.parametrize(
    ("fault", "name"), [("high flow", "high flow"), ("hot", "hot"), ("leak", "unknown"), ("low flow", "unknown")]
)
def test_a_fault_is_found_named_and_blamed_and_its_alarm_clears(auto, fault, name):
    result = auto.detect(log(fault, seed=1))
    assert np.mean(result.fault[205:300] == name) > 0.9
    assert result.events.select("fault", "blame").rows() == [(name, SHIFTS[fault][0])]
    assert not result.alarm[330:].any()


def disturbed(kind, size=1.0, seed=0):
    """Six signals with two drivers. Rows 200 to 299 of 400 have the fault."""
    rng, unit, row = np.random.default_rng(seed), np.eye(6), np.arange(400)[:, None]
    values = rng.normal(size=(400, 2)) @ np.random.default_rng(0).normal(size=(2, 6)) + 0.3 * rng.normal(size=(400, 6))
    shapes = {
        "bias": unit[0],
        "pair": unit[1] - unit[2],
        "noise": unit[3] * rng.normal(size=(400, 1)),
        "half of the pair": 2 * unit[1],
        "bias and another": unit[0] + 1.5 * unit[4],
        "cycling of the biased": unit[0] * 2 * np.sin(row),
        "bias of the noisy": unit[3],
        "another": unit[5],
    }
    during = (row >= 200) & (row < 300)
    values += 2.5 * size * shapes[kind] * during
    return pl.DataFrame(values).with_columns(fault=np.where(during[:, 0], kind, "normal"))


@pytest.fixture(scope="module")
def taught():
    runs = [disturbed(kind, seed=seed) for seed, kind in enumerate(["bias", "pair", "noise"] * 3)]
    return fb.fit(runs, label="fault", trees=30, features="levels")


@pytest.mark.parametrize(
    "kind", ["half of the pair", "bias and another", "cycling of the biased", "bias of the noisy", "another"]
)
def test_a_new_fault_is_unknown_though_it_moves_the_signals_of_a_known_one(taught, kind):
    result = taught.detect(disturbed(kind, seed=20))
    assert result.alarm[220:300].mean() > 0.5
    assert np.mean(result.fault[220:300][result.alarm[220:300]] == "unknown") > 0.9


@pytest.mark.parametrize("size", [0.8, 3, 10])
@pytest.mark.parametrize("kind", ["bias", "pair", "noise"])
def test_a_known_fault_keeps_its_name_at_another_size(taught, kind, size):
    result = taught.detect(disturbed(kind, size, seed=21))
    assert np.mean(result.fault[250:300][result.alarm[250:300]] == kind) > 0.9


def test_a_second_fault_takes_the_name_over(auto):
    data = pl.concat([log("hot", seed=1)[:300], log("high flow", seed=2)[200:300]]).with_columns(time=pl.int_range(400))
    names = auto.detect(data).fault
    assert set(names[210:300]) == {"hot"}
    assert set(names[360:]) == {"high flow"}


def test_a_plant_that_wanders_is_judged_by_its_changes():
    def wandering(seed):
        rng, event = np.random.default_rng(seed), np.arange(3000) % 150 >= 147
        level, other = rng.normal(size=(2, 3000)).cumsum(axis=1)
        return {"level": level + 12 * event, "other": other, "event": event}

    detector, later = fb.fit(wandering(0), label="event", trees=20, features="changes"), wandering(1)
    found = detector.evaluate(later)
    assert found.f1 > 0.85
    assert found.false_alarm_rate.value < 0.01
    short = pl.DataFrame(later).head(700)
    np.testing.assert_array_equal([verdict.score for verdict in live(detector, short)], detector.detect(short).score)


def test_a_column_that_is_written_only_during_faults_is_pointed_out(history):
    ticket = pl.when(pl.col("fault") != "normal").then(pl.col("flow"))
    detector = fb.fit([run.with_columns(ticket=ticket) for run in history], label="fault", trees=5, features="levels")
    assert any(note.startswith("'ticket' alone gives the label away") for note in detector.notes)


def test_evaluate_agrees_with_scikit_learn(auto):
    data = log("hot", "leak", "high flow", seed=3)
    result, found, truth = auto.detect(data), auto.evaluate(data), data["fault"].replace("normal", "healthy").to_numpy()
    called, classes = np.where(result.alarm, result.fault, "healthy"), list(found.confusion.classes)
    assert classes == ["healthy", "high flow", "hot", "leak", "unknown"]
    np.testing.assert_array_equal(found.confusion.counts, metrics.confusion_matrix(truth, called, labels=classes))
    assert found.class_mcc == pytest.approx(metrics.matthews_corrcoef(truth, called))
    measures = metrics.precision_score, metrics.recall_score, metrics.f1_score, metrics.matthews_corrcoef
    expected = [measure(truth != "healthy", result.alarm) for measure in measures]
    assert [found.precision, found.recall, found.f1, found.mcc] == pytest.approx(expected)
    assert auto.evaluate(data.filter(pl.col("fault").is_in(["hot", "high flow"]))).faulty_rows == 200


def test_a_detector_that_names_nothing_is_still_measured_on_each_fault():
    found = fb.fit(process_log(2000).drop("fault")).evaluate(log("hot", "leak", seed=3), label="fault")
    assert found.confusion.classes == ("healthy", "faulty")
    assert [(one.name, one.in_alarm > 0.9, one.f1) for one in found.classes[1:]] == [
        ("hot", True, None),
        ("leak", True, None),
    ]


def test_the_command_line_prints_the_matrix_and_gives_it_as_json(auto, tmp_path):
    auto.save(tmp_path / "model.fb")
    log("hot", "high flow", seed=3).write_csv(tmp_path / "log.csv")
    assert "(2) hot" in run("evaluate", tmp_path / "model.fb", tmp_path / "log.csv").out
    figures = json.loads(run("evaluate", tmp_path / "model.fb", tmp_path / "log.csv", "--json").out)
    assert figures["mcc"] > 0.9
    assert [one["rows"] for one in figures["classes"][:3]] == [600, 100, 100]


def test_the_stack_reports_its_learners_and_their_curves(history):
    detector = fb.fit(history, label="fault", **QUICK, curves=True)
    stack, notes = detector.model.parameters, "\n".join(detector.notes)
    assert "Held-out accuracy: random forest 0." in notes
    assert np.all(np.diff(stack.curve_rows) > 0)
    np.testing.assert_array_equal(stack.curves[-1], stack.accuracies)
    assert np.mean(detector.detect(log("hot", seed=1)).fault[200:300] == "hot") > 0.9


def test_the_search_takes_the_options_that_did_best(history, monkeypatch):
    from faultbound.methods.stacking import fit as training
    from faultbound.methods.stacking import method

    candidates = [(0, {"forest_depth": 1}), (0, {"forest_depth": 8})]
    for module in (method, training):
        monkeypatch.setattr(module, "CANDIDATES", candidates)
    detector = fb.fit(history, label="fault", **QUICK, search=True)
    shallow, deep = detector.model.parameters.searched
    assert deep > shallow
    assert "The search chose forest_depth=8." in detector.notes
    assert detector.model.parameters.accuracies[1, 0] == pytest.approx(deep)


def test_the_stack_drops_a_mostly_empty_signal_and_scores_without_its_libraries(history, tmp_path):
    lab = pl.when(pl.col("time") % 10 == 0).then(pl.col("flow"))
    detector = fb.fit([run.with_columns(lab=lab) for run in history], label="fault", **QUICK)
    assert "Not used, as too many of their cells are empty: 'lab'." in detector.notes
    detector.save(tmp_path / "model.fb")
    script = (
        "import sys; sys.modules.update(xgboost=None, sklearn=None); import faultbound as fb;"
        "print(fb.load('model.fb').monitor().update(dict(flow=100, pressure=5, heat=67, lab=None)).fault)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == "hot"


def test_without_xgboost_the_fit_names_the_install_command(history, monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(fb.InputError, match=r'pip install "faultbound\[stacking\]"'):
        fb.fit(history, label="fault", method="stacking")
