import numpy as np
import pytest
from rigs import in_box
from sklearn.svm import SVC

from faultbound.sets.outliers import Stopping, along_rays, ball_around, outside, tighten


def ball(radius):
    return lambda points: np.linalg.norm(points, axis=1) <= radius


def ring(count, rng):
    angles = rng.uniform(0, 2 * np.pi, count)
    return rng.uniform(0.7, 1, (count, 1)) * np.c_[np.cos(angles), np.sin(angles)]


def test_sets_close_in_on_a_ring_and_outliers_avoid_it():
    rng = np.random.default_rng(0)
    inliers = ring(400, rng)

    def train(draw):
        machine = SVC(C=100, gamma=2.0).fit(np.r_[inliers, draw(400)], np.arange(800) < 400)
        return machine.predict

    box = in_box(np.full(2, -2.0), np.full(2, 2.0), rng)
    found = tighten(ball_around(inliers, 1.6), box, train, ring(2000, rng), Stopping(far=0.02))
    assert found.kept > 1
    assert 16 * found.volumes[0] == pytest.approx(np.pi * 1.6**2, rel=0.06)
    assert 16 * found.volumes[found.kept] < 1.25 * np.pi
    assert found.rates[found.kept] <= 0.02
    assert np.mean(np.linalg.norm(found.outliers(1000), axis=1) > 0.99) > 0.9


@pytest.mark.parametrize(
    ("radii", "rule", "kept"),
    [
        ([1.8, 1.5, 1.2], "rounds", 3),
        ([1.8, 1.79], "volume", 2),
        ([1.8, 1.9], "volume", 1),
        ([1.8, 0.8], "false alarms", 1),
        ([0.8], "false alarms", 1),
    ],
)
def test_each_rule_stops_the_rounds(radii, rule, kept):
    rng = np.random.default_rng(0)
    inliers, sets = ring(500, rng), [ball(radius) for radius in radii]
    remaining = iter(sets)
    found = tighten(ball(2), along_rays(inliers, 3, rng), lambda _: next(remaining), inliers, Stopping(0.02, 0.01, 3))
    assert (found.stopped_by, found.kept, found.bound) == (rule, kept, sets[kept - 1])


def test_a_set_that_holds_every_proposal_yields_no_outliers():
    assert outside(ball(9), in_box(np.zeros(2), np.ones(2), np.random.default_rng(0)))(10).shape == (0, 2)
