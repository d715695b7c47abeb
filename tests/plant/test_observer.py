"""The observer of a linear plant is its Kalman filter, with dead times and instruments as further states."""

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

import faultbound as fb
from faultbound.plant.belief import STATE, first_belief
from faultbound.plant.observer import INNOVATION, SCALE, filter_row, observer_of

A, C, Q, R = np.array([[0.9, 0.1], [-0.2, 0.8]]), np.array([[1.0, 2.0]]), np.diag([0.01, 0.04]), np.array([[0.09]])
SPAN = {"range": [-9, 9]}


def filtered(plant, rows):
    """For each row: the reading, the belief, and the innovation with its variance."""
    steps = plant.simulate(rows).select(plant.columns).to_numpy(writable=True, order="c")
    observer, belief = observer_of(plant), first_belief(plant)
    for i, reading in enumerate(steps):
        assert filter_row(observer, belief, steps, i)
        scale = observer.readings[SCALE, 0]
        yield reading, belief, observer.readings[INNOVATION, 0] / scale, scale**-2


def test_it_is_the_kalman_filter_and_ends_at_the_riccati_solution():
    plant = fb.Plant.from_state_space(
        (A, None, C), dt=1, discrete=True, states={"a": SPAN, "b": SPAN}, noise=0.3, disturbance=[0.1, 0.2]
    )
    x, p = np.zeros(2), np.eye(2) * 18**2 / 12
    for reading, belief, _, variance in filtered(plant, 100):  # noqa: B007
        gain = p @ C.T / (C @ p @ C.T + R)
        x, p = x + gain @ (reading - C @ x), p - gain @ C @ p
        np.testing.assert_allclose(belief.vectors[STATE, :2], x, rtol=1e-7)
        np.testing.assert_allclose(belief.covariance, p, rtol=1e-7)
        x, p = A @ x, A @ p @ A.T + Q
    assert variance == pytest.approx((C @ solve_discrete_are(A.T, C.T, Q, R) @ C.T + R).item(), rel=1e-9)


@pytest.mark.parametrize("rows", [1, 2, 30])
def test_a_dead_time_is_filtered_as_its_shift_states_would_be(rows):
    """The delayed state is read, and also fed back."""
    plant = fb.Plant(
        dt=1,
        states={"x": {"next": f"0.7 * x + 0.2 * delay(x, {rows})", "disturbance": {"sd": 0.2}, **SPAN}},
        outputs={"y": {"equals": f"2 * delay(x, {rows})", "noise": {"sd": 0.3}}},
    )
    a, c, q = np.eye(rows + 1, k=-1), 2 * np.eye(rows + 1)[-1:], np.diag([0.04] + [0] * rows)
    a[0, 0], a[0, -1] = 0.7, 0.2
    p, x = solve_discrete_are(a.T, c.T, q, R), np.zeros(rows + 1)
    steady = (c @ p @ c.T + R).item()
    for reading, _, innovation, variance in filtered(plant, 1500):  # noqa: B007
        expected = (reading - c @ x).item()
        x = a @ (x + (p @ c.T).ravel() / steady * expected)
    assert (innovation, variance) == pytest.approx((expected, steady), rel=1e-6)
