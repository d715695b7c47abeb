import itertools
from unittest import mock

import numpy as np
import polars as pl
import pytest
from rigs import TANKS, in_box, run, tank_log
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import faultbound as fb
from faultbound.base.progress import display
from faultbound.methods.residual_space import limits
from faultbound.methods.residual_space.projection import fit_projection, projected
from faultbound.methods.residual_space.selection import LeastSet, svm_trainer
from faultbound.methods.residual_space.veto import joined, no_veto, veto_of_network, veto_of_svm
from faultbound.sets.outliers import outside

QUICK = {"method": "residual-space", "members": 2, "rounds": 4, "operating_points": 900}
# No inputs and no parameters. Its residual is normal, with variance 0.05² + (1 + 0.9²) 0.01².
DECAY = {
    "dt": 1,
    "states": {"x": {"next": "0.9 * x", "range": [-1, 1], "disturbance": {"sd": 0.05}}},
    "outputs": {"y": {"equals": "x", "noise": {"sd": 0.01}}},
}


@pytest.fixture(scope="module")
def tanks():
    return fb.fit(plant=TANKS, **QUICK)


def missed(detector):
    return 1 - detector.detect(tank_log(3000, "p2*0.9", "wandering")).alarm[200:].mean()


def worst_corner(detector):
    ends = ([p.value - p.margin, p.value + p.margin] for p in TANKS.parameters.values())
    corners = [dict(zip(TANKS.parameters, corner, strict=True)) for corner in itertools.product(*ends)]
    return max(detector.detect(tank_log(4000, parameters=corner)).alarm.mean() for corner in corners)


def test_the_promise_holds_at_every_corner_and_a_clog_shows(tanks):
    assert 0.001 < worst_corner(tanks) < 0.013
    assert missed(tanks) < 0.55


@pytest.mark.parametrize("options", [{"member": "network"}, {"components": 1}], ids=str)
def test_the_options_keep_the_promise(options):
    detector = fb.fit(plant=TANKS, **QUICK | options)
    assert worst_corner(detector) < 0.013
    assert missed(detector) < 0.85


@pytest.mark.parametrize(("far", "deviations"), [(0.05, 1.96), (0.01, 2.576), (1e-6, 4.892)])
def test_the_set_of_a_normal_residual_ends_at_its_quantile(far, deviations):
    detector = fb.fit(plant=fb.Plant(**DECAY), far=far, **QUICK)
    steps = np.linspace(-7, 7, 1401)
    readings = np.c_[0 * steps, steps * np.sqrt(0.05**2 + 1.81 * 0.01**2)].ravel()
    accepted = steps[~detector.detect({"y": readings}).alarm[1::2]]
    assert deviations < np.ptp(accepted) / 2 < 1.2 * deviations
    assert len(accepted) == round(np.ptp(accepted) / 0.01) + 1


def test_the_first_stage_accepts_most_healthy_points_and_changes_hardly_a_verdict(tanks):
    classifier, healthy = tanks.model.parameters.classifier, tanks.model.parameters.example
    assert classifier.first_stage.accepts(healthy).mean() > 0.8
    assert classifier.first_stage.support_vectors < classifier.members.support_vectors / 4
    points = np.repeat(healthy, 20, axis=0)
    points[:, -3:] *= np.random.default_rng(0).uniform(1, 3, (len(points), 1))
    plain = classifier._replace(first_stage=no_veto(points.shape[1])).accepts(points)
    assert 0.1 < plain.mean() < 0.9
    assert np.mean(classifier.accepts(points) != plain) < 0.001


def test_a_row_outside_the_ranges_is_never_ok(tanks):
    pumps = {"u1": np.r_[np.full(50, 5e-5), np.full(10, 1.01e-4), np.full(40, 5e-5)], "u2": np.zeros(100)}
    status = tanks.detect(TANKS.simulate(inputs=pumps, parameters="nominal")).status
    assert "ok" not in status[50:61]
    assert np.mean(status[61:] == "ok") > 0.9
    overflowing = TANKS.simulate(inputs=pumps, parameters="nominal", initial={"h1": 0.9, "h2": 0.8, "h3": 0.7})
    assert set(tanks.detect(overflowing.head(40)).status[1:]) == {"cannot-judge"}


def test_logs_that_the_equations_fit_teach_nothing(tanks):
    detector = fb.fit(tank_log(2000, parameters="nominal"), plant=TANKS, **QUICK)
    assert not detector.model.parameters.model_error.any()
    assert missed(detector) == missed(tanks)


@pytest.mark.parametrize("jitter", [8e-5, 5e-4])
def test_logs_that_stray_from_the_equations_are_mixed_in(tanks, jitter):
    def noisy(seed, *faults):
        extra = np.random.default_rng(seed).normal(0, jitter, 3000)
        return tank_log(3000, faults, "nominal", seed).with_columns(pl.col("level1") + extra)

    detector = fb.fit(noisy(0), plant=TANKS, **QUICK)
    assert any("'level1'" in note for note in detector.notes)
    assert 0 < detector.model.parameters.model_error[0] < 2 * jitter
    assert detector.detect(noisy(1)).alarm.mean() < 0.015 < tanks.detect(noisy(1)).alarm.mean()
    assert detector.detect(noisy(1, "p2*0.8")).alarm.mean() > 0.9
    assert worst_corner(detector) < 0.013


def test_a_plant_without_ranges_is_told_which_to_add():
    plant = fb.Plant(**DECAY | {"inputs": {"u": {}}, "states": {"x": {"next": "0.9 * x + u"}}})
    with pytest.raises(fb.InputError, match=r"Add `range.* 'states.x', 'inputs.u'.* 'auto'"):
        fb.fit(plant=plant, method="residual-space")


def test_equations_that_fail_throughout_the_ranges_are_refused():
    plant = fb.Plant(**DECAY | {"states": {"x": {"next": "sqrt(x - 2)", "range": [-1, 1]}}})
    with pytest.raises(fb.InputError, match="no finite number"):
        fb.fit(plant=plant, method="residual-space")


def test_training_shows_progress():
    stages = []
    token = display.set(lambda items, doing: stages.append(doing) or items)
    fb.fit(plant=fb.Plant(**DECAY), **QUICK)
    display.reset(token)
    assert {"Surveying the ranges", "Training the members", "Setting the limit"} <= set(stages)


def test_an_interrupt_leaves_no_file(tmp_path):
    plant = tmp_path / "plant.toml"
    plant.write_text(
        'dt = 1\nstates.x = { next = "0.9 * x", range = [-1, 1] }\noutputs.y = { equals = "x", noise = { sd = 0.01 } }'
    )
    with mock.patch.object(limits, "_worst_cases", side_effect=KeyboardInterrupt):
        ran = run("fit", "--plant", plant, "--method", "residual-space", "--option", "rounds=1", "-o", tmp_path / "m")
    assert ran.code == 130
    assert list(tmp_path.iterdir()) == [plant]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_kernel_gives_the_strongest_objection_of_scikit_learn_s_machines():
    points = np.random.default_rng(0).normal(size=(400, 3))
    inside = np.linalg.norm(points, axis=1) < 1.6
    machines = [SVC(C=penalty, gamma=0.3).fit(points, inside) for penalty in (1, 30)]
    network = MLPClassifier(64, solver="lbfgs", alpha=3, max_iter=20, random_state=0).fit(points, inside)
    logs = network.predict_log_proba(points)
    decisions = [*(machine.decision_function(points) for machine in machines), logs[:, 1] - logs[:, 0]]
    veto = joined([*map(veto_of_svm, machines), veto_of_network(network)])
    np.testing.assert_allclose(veto.objections(points), -np.min(decisions, axis=0), atol=1e-3)


def test_a_selective_training_set_beats_a_random_one_of_its_size():
    def disc(points):
        return np.linalg.norm(points, axis=1) < 1

    box = in_box(np.full(3, -1.3), np.full(3, 1.3), np.random.default_rng(0))
    inliers, outliers, trainer = outside(lambda points: ~disc(points), box), outside(disc, box), svm_trainer(1, 1000)
    selective = LeastSet.begun(trainer, 10, inliers(10), outliers(10))
    for _ in range(14):
        selective.update(inliers, outliers)
    random, test = LeastSet.begun(trainer, 10, inliers(150), outliers(150)), box(20_000)
    assert np.mean(selective(test) != disc(test)) < np.mean(random(test) != disc(test)) / 2


def test_pca_keeps_the_length_of_a_residual():
    rng = np.random.default_rng(0)
    contexts, residuals = rng.random((50, 5)), rng.normal(size=(50, 8))
    points = projected(fit_projection(contexts, rng.normal(size=(50, 8, 4)), 2), contexts, residuals)
    assert points.shape == (50, 5)
    np.testing.assert_allclose(np.linalg.norm(points[:, 2:], axis=1), np.linalg.norm(residuals, axis=1), rtol=1e-5)


def test_a_plant_too_large_to_be_watched_is_refused():
    plant = fb.Plant(
        dt=1,
        parameters={f"k{j}": {"value": 1, "tolerance": "1%"} for j in range(11)},
        inputs={"u": {"range": [1, 2]}},
        states={"x": {"derivative": "u - x", "range": [1, 2]}},
        outputs={f"y{j}": {"equals": f"k{j} * x", "noise": {"sd": 0.01}} for j in range(11)},
    )
    with pytest.raises(fb.InputError, match="at most 20 outputs and parameters"):
        fb.fit(plant=plant, method="residual-space")
