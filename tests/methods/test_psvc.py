"""The probabilistic SVM method: its parts against scikit-learn, and the whole as a user meets it."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import chi2
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import faultbound as fb
from faultbound.methods.psvc.machine import Machine, fit_sigmoid, outputs, reduced
from faultbound.methods.psvc.negatives import Recipe, outskirts
from faultbound.methods.psvc.subspaces import model_size, principal_components
from faultbound.sets.volume import ball_volume

NAMES = ["a", "b", "c", "d", "e"]
LOADINGS = np.array([[1.0, 0.9, 0.8, 0.1, 0.0], [0.0, 0.2, -0.3, 1.0, 0.9]])
SCALES = np.array([1e3, 1.0, 1e-3, 10.0, 1.0])
QUICK = {"method": "psvc", "negatives": "likelihood", "negative_share": 0.1}


def rows(count, seed, drivers=0.0, bias=0.0):
    rng = np.random.default_rng(seed)
    return ((rng.normal(size=(count, 2)) + drivers) @ LOADINGS + 0.1 * rng.normal(size=(count, 5)) + bias) * SCALES


def named(values):
    return dict(zip(NAMES, values.T, strict=False))


def on_b(size):
    return size * np.eye(5)[1]


@pytest.fixture(scope="module")
def detector():
    return fb.fit(named(rows(1500, 0)), method="psvc")


def test_the_components_are_those_of_the_standardised_signals():
    values = rows(2000, 1)
    components, standardised = principal_components(values), (values - values.mean(axis=0)) / values.std(axis=0)
    expected = PCA(whiten=True).fit_transform(standardised)
    np.testing.assert_allclose(abs(components.points(values)), abs(expected), rtol=2e-3)
    assert [model_size(components.variances, wanted) for wanted in (None, 0.3, 0.9, 3)] == [2, 1, 2, 3]


def test_the_sigmoid_is_a_logistic_regression_that_stays_finite():
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000)
    negative = rng.random(len(values)) < expit(2 * values - 1)
    expected = LogisticRegression(C=1e9).fit(values[:, None], negative)
    np.testing.assert_allclose(fit_sigmoid(values, negative), [*expected.coef_[0], *expected.intercept_], rtol=0.01)
    # Two classes apart get Platt's targets, 9/10 and 1/10.
    assert fit_sigmoid(np.repeat([-1.0, 1.0], 8), np.arange(16) >= 8) == pytest.approx([np.log(9), 0], abs=1e-3)


def test_the_reduced_machine_follows_libsvm():
    rng = np.random.default_rng(0)
    points, fresh = rng.normal(size=(2, 1500, 3))
    svm = SVC(gamma=0.1, C=5).fit(points, np.linalg.norm(points, axis=1) + 0.3 * rng.normal(size=1500) > 2)
    radial = reduced(svm, points)
    assert radial.weights.size < len(svm.support_) / 4
    np.testing.assert_allclose(outputs(Machine(radial, 99.0, 0.0), fresh), svm.decision_function(fresh), atol=0.15)


@pytest.mark.parametrize(("rule", "takes_the_middle"), [("neighbours", True), ("k-means", True), ("likelihood", False)])
def test_each_rule_gives_up_its_own_outskirts(rule, takes_the_middle):
    points = np.repeat([[-1.0, 0], [1, 0]], 500, axis=0) + 0.1 * np.random.default_rng(0).normal(size=(1000, 2))
    points[:2] = [[0.4, 0], [1.5, 0]]
    given_up = outskirts(Recipe(rule, 0.05, 1.0), points, 0)
    assert (given_up.sum(), given_up[0], given_up[1]) == (50, takes_the_middle, True)


@pytest.mark.parametrize("rule", ["neighbours", "k-means", "likelihood"])
def test_each_rule_keeps_the_promise_and_sees_a_hidden_fault(rule):
    detector = fb.fit(named(rows(600, 0)), method="psvc", negatives=rule)
    assert detector.detect(named(rows(10_000, 1))).alarm.mean() < 0.013
    assert detector.detect(named(rows(500, 2, bias=on_b(0.8)))).alarm.mean() > 0.9
    trials = detector.model.parameters.residual.trials
    assert len(trials) > 3
    assert trials[:, 1].min() > 1.03**-5


def test_the_score_is_the_log_odds_of_the_joint_probability(detector):
    log = named(np.vstack([rows(500, 1), rows(50, 2, bias=on_b(0.8))]))
    table = detector.detect(log).rows
    health = table["health"].to_numpy()
    np.testing.assert_allclose(health, table["health_model"] * table["health_residual"])
    np.testing.assert_allclose(expit(-table["score"].to_numpy()), health)
    assert np.median(health[:500]) > 0.9
    assert np.median(health[500:]) < 0.1
    verdict = detector.monitor().update({name: values[-1] for name, values in log.items()})
    assert (verdict.health, verdict.health_model) == (health[-1], table["health_model"][-1])


@pytest.mark.parametrize(
    ("fault", "view"),
    [({"bias": on_b(1.0)}, "residual"), ({"drivers": 6.0}, "model"), ({"drivers": 6.0, "bias": on_b(1.0)}, "both")],
)
def test_an_event_says_which_subspace_saw_it(detector, fault, view):
    (event,) = detector.detect(named(rows(50, 3, **fault))).events.iter_rows(named=True)
    assert event["seen_by"] == view
    if view != "model":
        assert event["blame"] == "b"
        assert event["actual"] - event["expected"] == pytest.approx(1.0, abs=0.4)


def test_the_score_keeps_rising_far_outside_the_history(detector):
    for direction in np.random.default_rng(0).normal(size=(20, 5)):
        result = detector.detect(named(np.geomspace(5, 1e20, 200)[:, None] * direction * SCALES))
        assert result.alarm.all()
        assert np.all(np.diff(result.score) > 0)


def test_the_volume_is_near_that_of_the_gaussians_own_ellipsoid(detector):
    model, covariance = detector.model, (LOADINGS.T @ LOADINGS + 0.01 * np.eye(5)) * np.outer(SCALES, SCALES)
    radius = np.sqrt(chi2.isf(detector.detect(named(rows(50_000, 1))).alarm.mean(), 5))
    least = ball_volume(5, radius) * np.sqrt(np.linalg.det(covariance))
    assert 0.9 < model.method.volume(model.parameters, detector.limit, None) / least < 1.5


def test_the_space_between_two_modes_is_not_healthy():
    modes = np.where(np.arange(1000)[:, None] // 25 % 2, 12.0, -12.0)
    detector = fb.fit(named(rows(1000, 0, drivers=modes)), method="psvc")
    assert detector.detect(named(rows(1000, 1, drivers=modes))).alarm.mean() < 0.02
    assert detector.detect(named(rows(200, 2))).alarm.mean() > 0.9


def test_known_faults_draw_the_boundary_in_and_are_named():
    def log(seed):
        values = np.vstack([rows(400, seed), rows(60, seed + 50, bias=on_b(0.4)), rows(60, seed + 99, drivers=4.0)])
        return named(values) | {"state": np.repeat(["normal", "fouled", "surge"], [400, 60, 60])}

    runs = [log(seed) for seed in range(3)]
    taught, fresh = fb.fit(runs, label="state", method="psvc"), log(9)
    plain = fb.fit([{name: run[name][:400] for name in NAMES} for run in runs], method="psvc")
    fouled, result = named(rows(3000, 8, bias=on_b(0.4))), taught.detect(fresh)
    assert taught.detect(fouled).alarm.mean() > plain.detect(fouled).alarm.mean() + 0.1
    assert result.alarm[:400].mean() < 0.02
    assert np.mean((result.fault == fresh["state"])[400:][result.alarm[400:]]) > 0.9


def test_collinear_signals_work_and_a_broken_tie_is_an_alarm():
    def tied(values):
        return named(values) | {"twice": 2 * values[:, 1], "total": values[:, 1] + values[:, 4]}

    detector, log = fb.fit(tied(rows(600, 0)), method="psvc"), tied(rows(3000, 1))
    assert detector.detect(log).alarm.mean() < 0.015
    # Nothing tells a sum that reads high from a term that reads low.
    assert set(detector.detect(log | {"total": log["total"] + 0.1}).blame) <= {"total", "e"}


def test_a_history_with_gaps_and_a_switch_thrown_once_still_detects():
    values = rows(800, 0)
    values[np.random.default_rng(0).random(values.shape) < 0.03] = np.nan
    detector = fb.fit(named(values) | {"valve": 1.0 * (np.arange(800) > 750)}, **QUICK)
    assert detector.detect(named(rows(100, 1, bias=on_b(2.0))) | {"valve": np.zeros(100)}).alarm.mean() > 0.9


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((400, 1), {}, "only one signal"),
        ((300, 400), {}, "400 signals and only 300 healthy rows"),
        ((400, 3), {"components": 3}, "no residual subspace"),
        ((400, 3), {"components": 1.5}, "whole number"),
        ((400, 3), {"negatives": "random"}, "neighbours"),
    ],
)
def test_bad_input_is_named(shape, options, message):
    with pytest.raises(fb.InputError, match=message):
        fb.fit(np.random.default_rng(0).normal(size=shape), method="psvc", **options)
