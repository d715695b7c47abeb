import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binomtest, norm

from faultbound.calibration.delays import Delays, count_events
from faultbound.calibration.limit import correlation_time, limit_for, rate_of
from faultbound.calibration.promise import parse_target

DELAYS = Delays(on=2, off=3)


def smooth_noise(rng, count, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=count + 300))[300:]


@pytest.mark.parametrize("memory", [0.0, 0.9])
def test_the_limit_holds_with_its_confidence_and_is_not_idle(memory):
    rng, target = np.random.default_rng(0), parse_target("2%", 0.9, None, DELAYS)
    rates = norm.sf([limit_for(smooth_noise(rng, 4000, memory), target, DELAYS).value for _ in range(300)])
    assert np.mean(rates <= 0.02) >= 0.86
    assert np.median(rates) > 0.008


def test_too_few_independent_rows_extrapolate():
    scores = smooth_noise(np.random.default_rng(0), 500, 0.97)
    limit = limit_for(scores, parse_target(0.01, 0.9, None, DELAYS), DELAYS)
    assert limit.extrapolated
    assert limit.promised > 0.01
    assert limit.value > scores.max()


def test_a_budget_counts_events_after_the_delays():
    rng, target = np.random.default_rng(0), parse_target("1/day", 0.9, 60.0, DELAYS)
    limits = [limit_for(smooth_noise(rng, 30 * 1440, 0.8), target, DELAYS).value for _ in range(20)]
    later = smooth_noise(rng, 500 * 1440, 0.8)
    daily = np.array([count_events(later, limit, DELAYS.on, DELAYS.off) / 500 for limit in limits])
    assert np.mean(daily <= 1) >= 0.8
    assert np.median(daily) > 0.5


@pytest.mark.parametrize(("alarms", "events"), [("1010101", 0), ("110011", 1), ("1100011", 2), ("11010100011", 2)])
def test_delays(alarms, events):
    assert count_events(np.array([float(c) for c in alarms]), 0.5, DELAYS.on, DELAYS.off) == events


def test_correlation_time_of_a_first_order_process():
    assert correlation_time(smooth_noise(np.random.default_rng(0), 400_000, 0.8)) == pytest.approx(9, rel=0.1)


def test_an_interval_on_independent_rows_is_clopper_and_pearsons():
    rate = rate_of(np.arange(200) < 7, 0.95, 200)
    assert (rate.low, rate.high) == pytest.approx(tuple(binomtest(7, 200).proportion_ci(0.95)), abs=1e-6)
