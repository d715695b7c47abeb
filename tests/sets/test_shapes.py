"""The compiled scores against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.svm import OneClassSVM

from faultbound.sets.recipes import SVMRecipe
from faultbound.sets.search import golden_section
from faultbound.sets.shapes.bumps import bumps_of
from faultbound.sets.shapes.neighbours import neighbours_of
from faultbound.sets.shapes.shape import scores_of
from faultbound.sets.superlevel import polynomial_of

RNG = np.random.default_rng(0)
POINTS, QUERIES = RNG.normal(size=(700, 3)), 1.5 * RNG.normal(size=(500, 3))


@pytest.mark.parametrize("k", [1, 4, 32])
@pytest.mark.parametrize("count", [33, 65, 700])
def test_the_kth_distance(k, count):
    expected = cKDTree(POINTS[:count]).query(QUERIES, [k])[0][:, 0]
    np.testing.assert_allclose(scores_of(neighbours_of(POINTS[:count], k), QUERIES), expected, rtol=1e-5)


@pytest.mark.parametrize("spread", [1, 30])
def test_wide_points_are_scored_alike_alone_and_together(spread):
    rng = np.random.default_rng(1)
    points, queries = rng.normal(size=(300, 20)), spread * rng.normal(size=(39, 20))
    distances = np.sort(cdist(queries, points))
    density = -np.log(np.exp(-(distances**2) / 8).mean(axis=1) + 1e-300)
    distant = distances[:, 0] ** 2 / 8 + np.log(300)
    for shape, expected in [
        (neighbours_of(points, 7), distances[:, 6]),
        (bumps_of(points, np.ones(300), "gaussian", 2.0), density if spread == 1 else distant),
    ]:
        scores = scores_of(shape, queries)
        np.testing.assert_allclose(scores, expected, rtol=1e-4)
        np.testing.assert_array_equal(scores, [scores_of(shape, query[None])[0] for query in queries])


def test_the_local_score():
    tree = cKDTree(POINTS)
    distance, neighbour = tree.query(QUERIES, [4])
    expected = distance / tree.query(POINTS[neighbour[:, 0]], [5])[0]
    np.testing.assert_allclose(scores_of(neighbours_of(POINTS, 4, local=True), QUERIES), expected[:, 0], rtol=1e-5)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "triangular"])
def test_the_parzen_sums(kernel):
    r = cdist(QUERIES, POINTS) / 0.7
    if kernel == "gaussian":
        expected = -np.log(np.exp(-(r**2) / 2).mean(axis=1))
    else:
        total = np.maximum(1 - (r**2 if kernel == "epanechnikov" else r), 0).sum(axis=1)
        expected = np.where(total > 0, 1 / (1 + total), r.min(axis=1))
    np.testing.assert_allclose(scores_of(bumps_of(POINTS, np.ones(700), kernel, 0.7), QUERIES), expected, rtol=1e-4)


def test_the_one_class_svm():
    machine = OneClassSVM(nu=0.4, gamma=0.5).fit(POINTS)
    ours = np.exp(-scores_of(SVMRecipe(width=1).shape(POINTS), QUERIES)) * machine.dual_coef_.sum()
    np.testing.assert_allclose(ours, machine.score_samples(QUERIES), rtol=1e-4)


def test_the_polynomial_solves_the_programme_in_monomials():
    points = np.r_[RNG.uniform(-1, -0.6, 50), RNG.uniform(0.5, 1, 50)][:, None]
    shape, powers = polynomial_of(points, 6), np.arange(7)
    u, grid = (points - shape.middle) / shape.half_width, np.polynomial.chebyshev.chebpts2(24)[:, None]
    means = (powers % 2 == 0) / (powers + 1)
    best = linprog(means, -(np.r_[u, grid] ** powers), -np.r_[np.ones(100), np.zeros(24)], bounds=(None, None))
    assert shape.coefficients[0] == pytest.approx(best.fun, rel=0.01)
    values = np.polynomial.legendre.legval(u[:, 0], shape.coefficients)
    np.testing.assert_allclose(scores_of(shape, points), 1 / (1 + values), rtol=1e-5)
    assert values.min() > 0.99
    assert scores_of(shape, np.array([[3.0]]))[0] > 1


def test_golden_section_finds_a_valley():
    assert golden_section(lambda x: abs(x - 1.234), -5, 7, 1e-4) == pytest.approx(1.234, abs=1e-4)
