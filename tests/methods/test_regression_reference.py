"""The history default's kernel against plain NumPy, on rows without an alarm, a gap or an acceptance."""

import numpy as np
import pytest
from scipy.signal import lfilter

import faultbound as fb
from faultbound.methods.control_charts.model import FROM_HISTORY, FROM_OLD, JUMP, NOISE, STEP


def residuals_of(model, values):
    """With the leverage of each, and its regression."""
    inputs, terms = model.inputs, model.terms
    z, means = (values - inputs.centre) / inputs.scale, np.zeros((2, *values.shape))
    for mean, rate in zip(means, (model.tuning.quick, model.tuning.slow), strict=True):
        for i, row in enumerate(z):
            mean[i] = mean[i - 1] + max(rate, 1 / (i + 1)) * (row - mean[i - 1])
    features = (np.hstack([z, *(z - means), *abs(z - inputs.knots[:, None])]) - terms.mean) / terms.deviation
    parts = [slice(*ends) for ends in zip(terms.starts, terms.starts[1:], strict=False)]
    fitted = np.column_stack([features[:, terms.feature[part]] @ terms.weight[part] for part in parts])
    leverage = np.column_stack([np.sum(features[:, terms.feature[part]] ** 2, axis=1) for part in parts])
    return z - fitted - terms.intercept, leverage / terms.usual_leverage


def charted(charts, residuals, leverages):
    """Each row's score and drift."""
    t, scale, count = charts.tuning, charts.scales.T, residuals.shape[1]
    quick, slow, old, leverage = np.zeros(count), np.zeros(count), np.zeros(count), np.ones(count)
    young = middle = last = residuals[0]
    roughness, noise, pools = charts.change, charts.change, charts.pools[0]

    def smoothed(average, e, rate, age, pull):
        drawn = np.clip(e, np.minimum(average - pull, old), np.maximum(average + pull, old))
        return average + ((e - average) / age if 1 / age > rate + 1e-9 else rate * (drawn - average))

    for age, (e, lever) in enumerate(zip(residuals, leverages, strict=True), 1):
        leverage = leverage + t.leverage * (lever - leverage)
        spread, youth = np.sqrt(1 + t.leverage_weight * (leverage - 1)), 1 + max(1 - age / t.settling, 0) / age**0.5
        width, change = spread * np.maximum(roughness / charts.change, 1) * youth, abs(e - last)
        roughness = roughness + t.noise * (
            np.minimum(change, t.clip * np.maximum(roughness, charts.change)) - roughness
        )
        noise = noise + t.noise * (np.minimum(change / spread, t.clip * np.maximum(noise, charts.change)) - noise)
        pull = t.clip * charts.deviation * width
        quick, slow = smoothed(quick, e, t.quick, age, pull), smoothed(slow, e, t.slow, age, pull)

        sure = np.sqrt(np.minimum(age * np.array([[1], [t.quick], [t.slow]]), 1)) / width
        own, historic = 1 / scale[FROM_OLD : FROM_OLD + 3], 1 / scale[FROM_HISTORY : FROM_HISTORY + 3]
        distances = abs(np.array([e, quick, slow]) - old)
        shifts = distances * sure * (own + (1 - t.old) ** (age - 1) * np.minimum(historic - own, 0))
        news = abs(np.array([e - young, quick - middle]))
        jumps = news * sure[:2] / scale[[JUMP, STEP]] * (distances[:2] > t.homing * news)
        pooled = np.minimum(np.array([jumps[0], shifts[0], shifts[2]]) * width / youth, t.pool_clip)
        pools = pools + np.array([t.pool, t.pool, 1]) * (np.sqrt(np.mean(pooled**2, axis=1)) - pools)
        highest = np.max([*shifts, *jumps, (noise - charts.change) / scale[NOISE]])
        yield max(highest, *(pools - charts.pools[0]) / charts.pools[1]), np.max(abs(slow) * sure[2] / charts.drift)

        young, middle = young + max(t.young, 1 / age) * (e - young), middle + max(t.middle, 1 / age) * (quick - middle)
        old, last = old + t.old * (quick - old), e


@pytest.mark.parametrize("width", [4, 21])
def test_the_kernel_agrees_with_the_reference(width):
    rng = np.random.default_rng(width)
    drivers = lfilter([0.3], [1, -0.95], rng.normal(size=(3400, 2)), axis=0)
    bent = np.column_stack([drivers, abs(drivers[:, 0]), lfilter([0.25], [1, -0.75], drivers[:, 1])])
    values = bent @ rng.normal(size=(4, width)) + 0.1 * rng.normal(size=(3400, width))
    detector, later = fb.fit(values[:3000], far="0.1%"), values[3000:]
    model, result = detector.model.parameters, detector.detect(later)
    assert not result.alarm.any()
    assert (model.terms.feature >= width).any() or width > 16  # the few signals need lags and bends
    residuals, leverages = residuals_of(model, later)
    np.testing.assert_allclose(result.expected.to_numpy(), later - residuals * model.inputs.scale, atol=1e-3)
    score, drift = np.array([*charted(model.charts, residuals, leverages)]).T
    np.testing.assert_allclose(result.score[2:], score[2:], atol=2e-3)
    np.testing.assert_allclose(result.rows["drift"][2:], drift[2:], atol=2e-3)
