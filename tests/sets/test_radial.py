import numpy as np
from sklearn.svm import SVC

from faultbound.numerics.lanes import LANES
from faultbound.sets.radial import exp_minus, radial_of_svm, radial_value


def test_the_fast_exponential():
    x = np.linspace(0, 50, 1001, dtype=np.float32)
    np.testing.assert_allclose([exp_minus(value) for value in x], np.exp(-x.astype(float)), rtol=1e-5)


def test_it_gives_scikit_learns_decision_function():
    points = np.random.default_rng(0).normal(size=(400, 3))
    machine = SVC(gamma=0.5).fit(points, np.linalg.norm(points, axis=1) > 1.5)
    radial, scratch = radial_of_svm(machine), np.empty(LANES, np.float32)
    ours = [radial_value(radial, point, scratch) for point in points.astype(np.float32)]
    np.testing.assert_allclose(ours, machine.decision_function(points), atol=1e-4)
