"""The sets as estimators: scikit-learn's rules, the promise, and awkward data."""

import subprocess
import sys
import warnings

import numpy as np
import pytest
from scipy.stats import chi2
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import faultbound as fb
from faultbound import sets

# Options are fixed where tuning is not under test, to keep this quick.
KINDS = [
    sets.Box(),
    sets.Ball(),
    sets.Ellipsoid(),
    sets.KNN(),
    sets.KNN(4, local=True),
    sets.KNN(4, condense=True),
    sets.Parzen(),
    sets.Parzen("epanechnikov"),
    sets.Parzen("triangular", tune=False),
    sets.OneClassSVM(width=0.5),
    sets.Superlevel(2),
]
every_kind = pytest.mark.parametrize("kind", KINDS, ids=repr)
pytestmark = pytest.mark.filterwarnings("ignore:far=")


def ring(count, seed=0):
    rng = np.random.default_rng(seed)
    radius, angle = np.sqrt(rng.uniform(0.5, 1, count)), rng.uniform(0, 2 * np.pi, count)
    return radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]


def normal(count, dimensions=2, seed=0):
    return np.random.default_rng(seed).normal(size=(count, dimensions))


@pytest.mark.parametrize("name", sets.__all__)
def test_scikit_learns_checks_pass(name):
    kind = getattr(sets, name)()
    check_estimator(kind.set_params(tune=False) if name in ("OneClassSVM", "Superlevel") else kind, on_skip=None)


def test_a_set_works_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), sets.KNN()).fit(ring(1000))
    assert pipeline.predict([[0.85, 0], [0, 0]]).tolist() == [1, -1]


@pytest.mark.parametrize("kind", [sets.Ellipsoid(), sets.KNN(4)], ids=repr)
def test_the_rate_holds_with_its_confidence_and_no_more(kind):
    fresh, kind = normal(10_000, seed=999), clone(kind).set_params(far=0.05, confidence=0.8)
    rates = np.array([1 - kind.fit(normal(600, seed=seed)).contains(fresh).mean() for seed in range(150)])
    assert 0.05 < np.mean(rates > 0.05) < 0.27


@every_kind
def test_stopping_early_changes_no_verdict(kind):
    bound, queries = clone(kind).fit(normal(1500, 3)), 2 * normal(5000, 3, seed=1)
    np.testing.assert_array_equal(bound.contains(queries), bound.decision_function(queries) >= 0)
    assert bound.contains(normal(5000, 3, seed=2)).mean() > 0.98


@every_kind
def test_too_few_points_warn_and_all_held_out_are_bounded(kind):
    with pytest.warns(UserWarning, match="needs 230"):
        few = clone(kind).fit(normal(100))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        strictest = clone(kind).set_params(far=0).fit(normal(100))
    assert few.contains(few.held_out_).all()
    assert strictest.contains(strictest.held_out_).all()


@pytest.mark.parametrize(
    "kind", [sets.KNN(), sets.Parzen("triangular"), sets.OneClassSVM(), sets.Superlevel()], ids=repr
)
def test_tuning_tightens_a_set_around_a_ring(kind):
    points, area = ring(1600) * [1e-4, 300], np.pi / 2 * 0.03
    tuned, fast = clone(kind).fit(points), clone(kind).set_params(tune=False).fit(points)
    assert tuned.volume() <= min(1.3 * area, 1.05 * fast.volume())
    assert not tuned.contains([[0, 0]])[0]


@pytest.mark.parametrize("kind", [sets.Box(), sets.Ellipsoid(), sets.KNN(4)], ids=repr)
def test_the_volume_methods_agree(kind):
    bound = clone(kind).fit(normal(1000) @ [[3, 1], [0, 0.1]])
    volumes = [bound.volume(method) for method in ("auto", "monte-carlo", "grid", "adaptive")]
    assert volumes == pytest.approx([volumes[0]] * 4, rel=0.02)


def test_an_ellipsoid_finds_the_normal_distributions_own():
    assert sets.Ellipsoid().fit(5 * normal(50_000)).volume() == pytest.approx(25 * np.pi * chi2.isf(0.01, 2), rel=0.04)


AWKWARD = {
    "constant column": lambda x: np.c_[x, np.full(len(x), 7.0)],
    "copied column": lambda x: np.c_[x, 2 * x[:, 0]],
    "ties": np.round,
    "mostly at rest": lambda x: np.where(x[:, :1] > 1, x, -3.0),
    "two values": lambda x: (x > 0).astype(float),
    "large offset": lambda x: 1e9 + x,
    "one point": np.zeros_like,
}


@every_kind
@pytest.mark.parametrize("twist", AWKWARD.values(), ids=AWKWARD)
def test_awkward_data_neither_breaks_nor_blinds_a_set(kind, twist):
    bound, fresh = clone(kind).fit(twist(normal(1000))), twist(normal(2000, seed=1))
    assert bound.contains(fresh).mean() > 0.975
    for shift in 15 * np.eye(fresh.shape[1]):
        assert bound.contains(fresh + shift).mean() < 0.05
    assert 0 <= bound.volume(tolerance=0.1) < 1e4


@every_kind
def test_repeated_points_count_once(kind):
    bound = clone(kind).fit(np.repeat(normal(600), 10, axis=0))
    assert bound.contains(normal(5000, seed=1)).mean() > 0.975


@pytest.mark.parametrize("seed", range(2))
def test_one_wild_point_does_not_blind_a_column(seed):
    points = normal(2000)
    points[0, 0] = -9999
    assert not sets.KNN(random_state=seed).fit(points).contains([[8, 0]])[0]


def test_condensing_keeps_the_verdicts_and_the_rate():
    points, fresh = normal(3000), normal(50_000, seed=1)
    whole, lean = sets.KNN(4).fit(points), sets.KNN(4, condense=True).fit(points)
    assert len(lean.points_) < 0.3 * len(whole.points_)
    np.testing.assert_array_equal(lean.contains(whole.held_out_), whole.contains(whole.held_out_))
    assert np.mean(lean.contains(fresh) != whole.contains(fresh)) < 0.001


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (sets.Superlevel(), "too large.*'knn'"),
        (sets.Parzen("square"), "epanechnikov"),
        (sets.KNN(0), "k: "),
        (sets.KNN(local=True, condense=True), "Choose"),
        (sets.Box(far=5), "far must"),
    ],
    ids=repr,
)
def test_what_cannot_be_fitted_is_refused(kind, message):
    with pytest.raises(fb.InputError, match=message):
        kind.fit(normal(500, 30))


def test_detecting_with_a_set_imports_no_fitting_library(tmp_path):
    fb.fit(normal(400), method="ocsvm", tune=False).save(tmp_path / "set.fb")
    script = (
        "import sys, numpy, faultbound as fb; fb.load(sys.argv[1]).detect(numpy.eye(2)); fb.sets;"
        "assert not {'sklearn', 'scipy.optimize'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "set.fb"], check=True)
