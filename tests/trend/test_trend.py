"""The forecast, on scores whose true crossing is known."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import chi2, ncx2, norm

from faultbound.trend.forecast import _wander, first_forecast, forecast
from faultbound.trend.levels import MOST_SCORES, ScoreSample

ROWS = 3000
TIMES = np.arange(ROWS, dtype=float)
SQUARED_LIMIT = chi2.isf(0.002, 3)
_SHIFTS = np.linspace(0, 6, 200)
SQUARED_SHIFT = np.interp(SQUARED_LIMIT, ncx2.median(3, _SHIFTS**2 + 1e-9), _SHIFTS)


def noise(rng, memory=0.7):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(ROWS + 500, 3)), axis=0)[500:]


# Each gives scores and their limit. The median is at the limit when the fault is 1.
def linear(z, fault):
    return z[:, 0] + norm.isf(0.002) * fault, norm.isf(0.002)


def quadratic(z, fault):
    return (z[:, 0] + SQUARED_SHIFT * fault) ** 2 + np.sum(z[:, 1:] ** 2, axis=1), SQUARED_LIMIT


def saturating(z, fault):
    return tuple(map(np.log1p, quadratic(z, fault)))


@pytest.mark.parametrize("score", [linear, quadratic, saturating])
def test_the_interval_holds_the_crossing(score):
    rng, held = np.random.default_rng(0), []
    for power in [1, 2] * 10:
        onset = rng.uniform(0, 0.5) * ROWS
        crossing = onset + (ROWS - onset) / rng.uniform(0.65, 0.85)
        found = forecast(TIMES, *score(noise(rng), (np.maximum(TIMES - onset, 0) / (crossing - onset)) ** power))
        if found.state == "declining":
            held.append(found.crossing[0] <= crossing <= found.crossing[2])
            assert found.crossing[2] < 5 * crossing
    assert len(held) >= 15
    assert np.mean(held) >= 0.85


@pytest.mark.parametrize("memory", [0, 0.9, 0.99])
def test_healthy_scores_get_no_forecast(memory):
    rng = np.random.default_rng(1)
    tails = np.sqrt(2 / rng.chisquare(4, (ROWS, 1)))
    states = [forecast(TIMES, *quadratic(noise(rng, memory) * tails, 0)).state for _ in range(40)]
    assert states.count("declining") <= 2


def test_a_step_that_has_settled_is_no_decline():
    assert forecast(TIMES, *linear(noise(np.random.default_rng(2), 0), 0.5 * (TIMES > 2000))).state == "steady"


def test_a_daily_cycle_is_no_decline():
    rng = np.random.default_rng(3)
    for phase in np.arange(0, 6.2, 0.5):
        assert forecast(TIMES, *linear(noise(rng) / 2, 0.3 * np.sin(TIMES / 60 + phase))).state != "declining"


def test_a_slight_rise_is_no_decline_however_smooth():
    assert forecast(TIMES, *linear(noise(np.random.default_rng(3), 0) / 20, 0.2 * TIMES / ROWS)).state == "steady"


def test_the_forecast_starts_again_after_a_repair():
    found = forecast(TIMES, *linear(noise(np.random.default_rng(4), 0) / 2, TIMES % 1800 / 1600))
    assert found.levels.times[0] > 1800
    assert found.crossing[0] < 3400 < found.crossing[2]


def test_passing_faults_do_not_hide_a_decline():
    found = forecast(TIMES, *linear(noise(np.random.default_rng(4), 0), TIMES / 4000 + 3 * (TIMES % 490 > 465)))
    assert found.crossing[0] < 4000 < found.crossing[2]


def test_a_part_shows_the_decline_that_the_score_hides():
    part, limit = linear(noise(np.random.default_rng(6), 0) / 2, TIMES / 6000)
    score = np.maximum(part, limit * (0.7 + 0.2 * np.sin(TIMES / 100)))
    assert first_forecast(TIMES, score[:, None], limit).state == "steady"
    earliest, _, latest = first_forecast(TIMES, np.column_stack([score, part]), limit).crossing
    assert earliest < 6000 < latest


def test_without_a_forecast_the_state_says_why():
    assert forecast(TIMES[:50], TIMES[:50], 100.0).state == "unknown"
    assert forecast(TIMES, TIMES, 100.0).state == "over-limit"
    assert forecast(TIMES, np.zeros(ROWS), 1.0).state == "steady"
    assert forecast(TIMES, np.full(ROWS, 1.0), 1.0).state == "steady"
    assert forecast(TIMES, np.where(TIMES % 50 == 0, np.inf, 0.0), 1.0).state == "steady"


def test_the_wander_is_the_block_mean_of_an_exponential_correlation():
    fine = (np.arange(1000) + 0.5) / 1000
    exact = np.exp(-abs(fine[:, None] - fine) / 0.2)
    blocks = [slice(0, 700), slice(700, 1000)]
    expected = [[exact[a, b].mean() for b in blocks] for a in blocks]
    np.testing.assert_allclose(_wander(np.array([0, 0.7, 1]), 0.2), expected, rtol=1e-4)


def test_the_sample_is_bounded_and_does_not_depend_on_the_pieces():
    scores = np.random.default_rng(5).normal(size=(300_000, 1))
    scores[::2] = np.nan
    whole, pieces = ScoreSample(1), ScoreSample(1)
    whole.add(np.full(len(scores), -np.inf), scores)
    for piece in np.array_split(scores, 37):
        pieces.add(np.full(len(piece), -np.inf), piece)
    np.testing.assert_array_equal(whole.entries, pieces.entries)
    assert MOST_SCORES / 2 < len(whole.entries) <= MOST_SCORES
    assert whole.judged == pytest.approx(150_000, rel=0.01)
