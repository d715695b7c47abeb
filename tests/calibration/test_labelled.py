"""Calibration on labels, with the simplest method that there is: the score is the first signal."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score, matthews_corrcoef, precision_recall_fscore_support

import faultbound as fb
from faultbound.calibration.confusion import confusion_of
from faultbound.calibration.delays import Delays
from faultbound.calibration.folds import Trained, labelled_folds
from faultbound.calibration.labelled import lowest_limit
from faultbound.calibration.learner import Learner
from faultbound.calibration.promise import Target
from faultbound.calibration.validation import tradeoff
from faultbound.methods import registry
from faultbound.preprocess.history import History, Stretch


class Nothing(NamedTuple):
    pass


class FirstSignal(Learner[Nothing]):
    name = "first"
    Parameters = Nothing

    @staticmethod
    def score(parameters, state, workspace, steps, scores, limit, count):
        scores.marks["score"][:count] = steps[:count, 0]

    def train(self, history, folds):
        return Trained([Nothing()] * (len(folds) + 1))


@pytest.fixture(autouse=True)
def first_signal(monkeypatch):
    monkeypatch.setattr(registry, "_imported", lambda home: FirstSignal)


def log(shift, rows=6000):
    rng, faulty = np.random.default_rng(0), np.arange(rows) % 500 >= 450
    return {"x": rng.normal(size=rows) + shift * faulty, "y": rng.normal(size=rows), "state": faulty * 1.0}


def test_the_limit_rises_only_where_that_pays():
    faint, clear = (fb.fit(log(shift), label="state") for shift in (1.5, 10))
    assert 2.3 < faint.validation.lowest_limit <= faint.limit < 2.9
    assert clear.validation.lowest_limit < 3 < 4 < clear.limit < 6
    assert clear.validation.confusion.counts == ((5400, 0), (0, 600))
    assert "a higher one pays" in clear.info()


def test_the_model_keeps_its_curve_and_its_confusion_matrix(tmp_path):
    data = log(3)
    fitted = fb.fit(data, label="state")
    fitted.save(tmp_path / "model.fb")
    assert fb.load(tmp_path / "model.fb").validation == fitted.validation
    for limit, false_alarms, misses in fitted.validation.curve:
        assert false_alarms == pytest.approx(np.mean(data["x"][data["state"] == 0] > limit))
        assert misses == pytest.approx(np.mean(data["x"][data["state"] == 1] <= limit))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["ok"] * 600, "only one class.*ignore='state'"),
        (["leak"] * 600, "no healthy row.*--healthy"),
        (["good"] * 500 + ["bad"] * 100, "known to mean healthy.*--healthy"),
        (["ok"] * 500 + ["leak"] * 97 + ["clog"] * 3, "3 of 'clog'.*needs 10"),
        ([""] * 600, "labels no row"),
    ],
)
def test_labels_that_cannot_teach_are_refused_with_the_remedy(labels, message):
    with pytest.raises(fb.InputError, match=message):
        fb.fit(log(3, 600) | {"state": labels}, label="state")


def test_unlabelled_rows_are_left_out_and_counted():
    data = log(3)
    data["state"][:120], data["x"][:120] = np.nan, 7.0
    detector = fb.fit(data, label="state")
    assert "Left out 120 unlabelled rows." in detector.notes
    assert detector.limit < 3


@pytest.mark.parametrize("written", [lambda s, y: s * 3, lambda s, y: s * 50 + y, lambda s, y: np.where(s, np.nan, y)])
def test_a_column_that_gives_the_label_away_is_pointed_out(written):
    data = log(3)
    notes = fb.fit(data | {"ticket": written(data["state"], data["y"])}, label="state").notes
    assert [note[:14] for note in notes if "gives the label away" in note] == ["'ticket' alone"]


def history_of(*runs):
    edges = np.cumsum([0, *map(len, runs)]).tolist()
    stretches = tuple(Stretch(edges[k], edges[k + 1], k, edges[k]) for k in range(len(runs)))
    return History(np.zeros((edges[-1], 1)), np.concatenate(runs), stretches, np.arange(edges[-1]))


def test_folds_are_whole_runs_or_else_blocks_in_which_every_class_is_tested():
    def numbers(*runs):
        return np.argmax(labelled_folds(history_of(*runs), 4), axis=0).tolist()

    assert numbers(*[[0, 0, 1, 1]] * 3) == [0] * 4 + [1] * 4 + [2] * 4
    assert numbers([0] * 8, [1] * 4, [2] * 4) == [0, 0, 1, 1, 2, 2, 3, 3] + [0, 1, 2, 3] * 2
    assert numbers([0] * 12 + [1] * 4) == [0] * 4 + [1] * 4 + [2] * 4 + [0, 1, 2, 3]


def test_the_best_cut_and_the_figures_agree_with_scikit_learn():
    rng = np.random.default_rng(1)
    truth = rng.integers(3, size=200)
    scores, fault = np.round(rng.normal(size=200) + 2 * (truth > 0), 1), rng.integers(2, size=200)
    alarm = scores > tradeoff(scores, truth > 0).best()
    assert f1_score(truth > 0, alarm) == max(f1_score(truth > 0, scores > cut) for cut in np.unique(scores))
    confusion, called = confusion_of(truth, ["a", "b"], alarm, fault, ["a", "b"]), np.where(alarm, fault + 1, 0)
    assert confusion.mcc == pytest.approx(matthews_corrcoef(truth, called))
    figures = [(f.precision, f.recall, f.f1, f.rows) for f in confusion.figures]
    np.testing.assert_allclose(np.transpose(figures), precision_recall_fscore_support(truth, called))


def test_labels_that_end_a_little_early_do_not_blind_the_detector():
    data = log(10)
    for end in (500, 1000, 1500, 2000):
        data["state"][end - 10 : end] = 0
    detector = fb.fit(data, label="state")
    assert detector.validation.confusion.figures[1].recall > 0.95
    assert detector.promise.backtest.value <= 0.01 < detector.promise.promised


def test_the_fit_says_when_the_rate_costs_detection():
    data = log(10)
    data["state"][:2500] = 0
    assert "The rate costs detection" in fb.fit(data, label="state").info()
    assert "The rate costs detection" not in fb.fit(log(10), label="state").info()
    assert "found hardly any" in fb.fit(log(-3) | {"state": np.arange(6000) % 500 >= 490}, label="state").info()


@pytest.mark.parametrize(("good", "healthy"), [("No", None), (None, "")])
def test_no_is_healthy_and_so_are_empty_cells_on_request(good, healthy):
    data = log(10)
    labels = ["Yes" if state else good for state in data["state"]]
    confusion = fb.fit(data | {"state": labels}, label="state", healthy=healthy).validation.confusion
    assert (confusion.classes, confusion.counts) == (("healthy", "Yes"), ((5400, 0), (0, 600)))


def test_a_spell_of_false_alarms_in_one_fold_counts_as_one_sample():
    """With rates r, 0, 0, 0, 0 the mean and its standard error are both r / 5."""
    rng = np.random.default_rng(0)
    scores, folds = rng.uniform(0, 1, 500_000), [np.arange(500_000) // 100_000 == k for k in range(5)]
    scores[:100_000] += 10 * (rng.random(100_000) < 0.04)
    target = Target(asked="1%", far=0.01, confidence=0.9)
    limit = lowest_limit(scores, np.ones(len(scores), bool), folds, target, Delays())
    assert np.mean(scores[folds[0]] > limit.value) == pytest.approx(0.05 / (1 + stats.t.ppf(0.9, 4)), rel=0.02)
