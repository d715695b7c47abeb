"""Volumes against those of balls."""

import numpy as np
import pytest

import faultbound as fb
from faultbound.sets.volume import adaptive_volume, ball_volume, grid_volume, monte_carlo_volume


def ball(dimensions, radius=1.0):
    corner = np.full(dimensions, 1.05 * radius)
    return lambda points: np.einsum("ij,ij->i", points, points) <= radius**2, -corner, corner


def test_the_closed_form():
    assert [ball_volume(d, 2) for d in (1, 2, 3)] == pytest.approx([4, 4 * np.pi, 32 * np.pi / 3])


@pytest.mark.parametrize("dimensions", range(1, 11))
def test_monte_carlo_stops_at_its_tolerance_and_knows_its_error(dimensions):
    volume = monte_carlo_volume(*ball(dimensions), tolerance=0.03)
    assert volume.error <= 0.03 * volume.value
    assert abs(volume.value - ball_volume(dimensions)) <= 4 * volume.error
    assert volume.points < 1_000_000


def test_centred_draws_find_a_ball_in_thirty_dimensions():
    volume = monte_carlo_volume(*ball(30, 7.0), tolerance=0.02, centred=True)
    assert volume.value == pytest.approx(ball_volume(30, 7.0), rel=0.08)


@pytest.mark.parametrize(("dimensions", "error"), [(1, 1e-4), (2, 1e-3), (3, 0.005), (5, 0.05), (10, 0.7)])
def test_the_grid_worsens_with_the_dimension(dimensions, error):
    volume = grid_volume(*ball(dimensions), most_points=2**21 if dimensions == 10 else 2**18)
    assert volume.value == pytest.approx(ball_volume(dimensions), rel=error)


@pytest.mark.parametrize(("dimensions", "error"), [(1, 1e-9), (2, 1e-4), (3, 0.002), (5, 0.02), (10, 0.1)])
def test_subdivision_beats_the_grid(dimensions, error):
    most = 2**21 if dimensions == 10 else 2**18
    volume = adaptive_volume(*ball(dimensions), most_points=most)
    assert volume.value == pytest.approx(ball_volume(dimensions), rel=error)
    assert abs(volume.value - ball_volume(dimensions)) <= 4 * volume.error + 1e-9
    assert volume.points <= most


@pytest.mark.parametrize("measure", [grid_volume, adaptive_volume])
def test_a_grid_in_too_many_dimensions_is_refused(measure):
    with pytest.raises(fb.InputError, match="monte-carlo"):
        measure(*ball(40))
