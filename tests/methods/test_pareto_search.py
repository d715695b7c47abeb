"""The objectives, the search and the detrending, against plain formulas."""

import numpy as np
import pandas as pd
import pytest

from faultbound.methods.pareto.detrend import WARM_UP, detrended, ranges_of
from faultbound.methods.pareto.objectives import WORST_LOSS, Objectives
from faultbound.methods.pareto.search import Search, evolve, non_dominated, prune
from faultbound.preprocess.history import History, Stretch


def test_the_objectives_are_the_counts_plus_the_scaled_cross_entropy():
    rng = np.random.default_rng(0)
    healthy, faulty = rng.normal(size=(1100, 4)), rng.normal(1, 2, (70, 4))
    betas = np.vstack([rng.uniform(-10, 10, (5, 5)), np.zeros(5)])
    for beta, found in zip(betas, Objectives(healthy, faulty)(betas), strict=True):
        low, high = beta[0] + healthy @ beta[1:], beta[0] + faulty @ beta[1:]
        entropy = np.minimum(np.logaddexp(0, np.r_[low, -high]), WORST_LOSS).mean() / WORST_LOSS
        assert found == pytest.approx(np.array([np.sum(low > 0), np.sum(high <= 0)]) + entropy, abs=1e-6)


def test_the_non_dominated_points_are_those_of_the_definition():
    costs = np.random.default_rng(0).integers(0, 12, (200, 2)).astype(float)
    costs = costs[costs.sum(axis=1) > 8]
    beaten = ((costs[:, None] >= costs).all(axis=2) & (costs[:, None] > costs).any(axis=2)).any(axis=1)
    np.testing.assert_array_equal(costs[non_dominated(costs)], np.unique(costs[~beaten], axis=0))


def test_pruning_keeps_the_ends_and_the_nearest_point_of_each_sector():
    line = np.column_stack([np.linspace(0, 500, 1001), np.linspace(7, 0, 1001)])
    kept = prune(line, 5)
    assert len(kept) == 5
    assert kept[[0, 2, 4]].tolist() == [0, 500, 1000]


def test_the_search_finds_a_known_front_within_its_budget():
    """The Pareto set of the distances from two points is the line between them."""
    tried = []

    def distances(points):
        tried.extend(points)
        return np.linalg.norm(points[:, None] - [[0, 0, 0], [3, 4, 0]], axis=2)

    members, front = evolve(distances, np.empty((0, 3)), Search(evaluations=4000), seed=0)
    assert len(tried) == 4000
    assert abs(np.array(tried)).max() <= 10
    assert 15 <= len(members) <= 20
    assert front.sum(axis=1).max() < 5.1
    assert front.min(axis=0).max() < 0.2


def test_detrending_is_a_backward_mean_of_values_carried_forward():
    rng = np.random.default_rng(0)
    values = 1000 + rng.normal(size=(400, 2)).cumsum(axis=0)
    values[50:70, 0] = values[:30, 1] = np.nan
    history = History(values, np.zeros(400, int), (Stretch(0, 400, 0, 0),), np.arange(len(values)))
    filled = pd.DataFrame(values).ffill()
    wanted = (filled - filled.rolling(60, min_periods=1).mean()).to_numpy(copy=True)
    wanted[: WARM_UP - 1] = np.nan
    np.testing.assert_allclose(detrended(history, ranges_of(values, values), 60, np.ones(400, bool)), wanted, atol=1e-9)


def test_faults_do_not_flatter_the_held_out_rows_after_them():
    labels = (np.arange(300) // 50 == 2).astype(int)
    values = 5.0 * labels[:, None]
    history = History(values, labels, (Stretch(0, 300, 0, 0),), np.arange(len(values)))
    changes = detrended(history, ranges_of(values, values), 100, np.arange(300) >= 170)[:, 0]
    assert changes[[100, 160, 170]] == pytest.approx([4.95, -2.5, 0])
