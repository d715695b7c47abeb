"""The history default's kernel against plain NumPy, on rows without a gap or an acceptance."""

import numpy as np
import pytest
from scipy.signal import lfilter

import faultbound as fb
from faultbound.methods.control_charts.model import JUMP, NOISE, ROW_HISTORY, ROW_OLD, SLOW_HISTORY, SLOW_OLD, STEP


def residuals_of(model, values):
    """With the leverage of each."""
    inputs, terms, freedom = model.inputs, model.terms, model.tuning.freedom
    z, means = (values - inputs.centre) / inputs.scale, np.zeros((2, *values.shape))
    for mean, rate in zip(means, (model.tuning.quick, model.tuning.slow), strict=True):
        for i, row in enumerate(z):
            mean[i] = mean[i - 1] + max(rate, 1 / (i + 1)) * (row - mean[i - 1])
    features = (np.hstack([z, *(z - means), *abs(z - inputs.knots[:, None])]) - terms.mean) / terms.deviation
    parts = [slice(*ends) for ends in zip(terms.starts, terms.starts[1:], strict=False)]
    fitted = np.column_stack([features[:, terms.feature[part]] @ terms.weight[part] for part in parts])
    squares = np.column_stack([np.sum(features[:, terms.feature[part]] ** 2, axis=1) for part in parts])
    return z - fitted - terms.intercept, (freedom + squares) / (freedom + terms.usual_leverage)


def charted(charts, residuals, leverages, limit):
    """Each row's score and drift. The pools are taken to stay within their limits."""
    t, scale, count = charts.tuning, charts.scales.T, residuals.shape[1]
    quick, slow, old, alarm, leverage = *np.zeros((4, count)), np.ones(count)
    young = middle = last = residuals[0]
    roughness, noise, pools = charts.change, charts.change, charts.pools[0]

    def smoothed(average, e, rate, age, pull):
        drawn = np.clip(e, np.minimum(average - pull, old), np.maximum(average + pull, old))
        return average + ((e - average) / age if 1 / age > rate + 1e-9 else rate * (drawn - average))

    def cut(average, baseline, e, reach):
        reach = np.maximum(t.ceiling * limit * reach, abs(e - baseline))
        return np.clip(average, baseline - reach, baseline + reach)

    for age, (e, lever) in enumerate(zip(residuals, leverages, strict=True), 1):
        leverage = leverage + t.leverage * (lever - leverage)
        spread = np.sqrt(np.maximum(leverage, lever / 2))
        usual = spread * np.maximum(roughness / charts.change, 1)
        width = usual * (1 - t.deadband * alarm) * (1 + max(1 - age / t.settling, 0) ** 3)
        change, pull = abs(e - last), t.clip * charts.deviation * width
        roughness = roughness + t.noise * (
            np.minimum(change, t.clip * np.maximum(roughness, charts.change)) - roughness
        )
        change = np.minimum(change / np.maximum(spread, 1), t.clip * np.maximum(noise, charts.change))
        quick, slow = smoothed(quick, e, t.quick, age, pull), smoothed(slow, e, t.slow, age, pull)

        sure = np.sqrt(np.minimum(age * np.array([[1], [t.quick], [t.slow]]), 1)) / width
        own, historic = 1 / scale[[ROW_OLD, SLOW_OLD]], 1 / scale[[ROW_HISTORY, SLOW_HISTORY]]
        per_scale = own + (1 - t.old) ** (age - 1) * np.minimum(historic - own, 0)
        away, news = abs(np.array([e, quick, slow]) - old), abs(np.array([e - young, quick - middle]))
        row, level = (away * sure)[::2] * per_scale
        jump, step = news * sure[:2] / scale[[JUMP, STEP]] * (away[:2] > t.homing * news)
        noisier = noise + t.noise * (change - noise)
        noisy = (noisier - charts.change) / scale[NOISE] / (1 - t.deadband / 2 * alarm)
        score = np.max([jump, step, row, level, noisy], axis=0)
        pooled = np.minimum(np.array([jump, row, level]) * usual, t.ceiling * limit)
        pools = pools + np.array([t.pool, t.pool, 1]) * (np.sqrt(np.mean(pooled**2, axis=1)) - pools)
        yield max(*score, *(pools - charts.pools[0]) / charts.pools[1]), np.max(abs(slow) * sure[2] / charts.drift)

        noisier = np.minimum(noisier, charts.change + t.ceiling * limit * scale[NOISE])
        noise, last = np.where(np.maximum(step, level) > limit, noise, noisier), e
        alarm = alarm + t.standing * ((score > limit) - alarm)
        is_held = (score > limit) | (alarm > 0.2)
        young = young + np.where(is_held, t.young_in_alarm, max(t.young, 1 / age)) * (e - young)
        middle, old, quick, slow = (
            middle + ~is_held * max(t.middle, 1 / age) * (quick - middle),
            old + ~is_held * t.old * (quick - old),
            cut(quick, middle, e, width * scale[STEP]),
            cut(slow, old, e, width / per_scale[1]),
        )


def process(width):
    rng = np.random.default_rng(width)
    drivers = lfilter([0.3], [1, -0.95], rng.normal(size=(3400, 2)), axis=0)
    bent = np.column_stack([drivers, abs(drivers[:, 0]), lfilter([0.25], [1, -0.75], drivers[:, 1])])
    return bent @ rng.normal(size=(4, width)) + 0.1 * rng.normal(size=(3400, width))


def assert_agrees(detector, later):
    model, result = detector.model.parameters, detector.detect(later)
    residuals, leverages = residuals_of(model, later)
    np.testing.assert_allclose(result.expected.to_numpy(), later - residuals * model.inputs.scale, atol=1e-3)
    score, drift = np.array([*charted(model.charts, residuals, leverages, detector.limit)]).T
    np.testing.assert_allclose(result.score[2:], score[2:], atol=4e-3)
    np.testing.assert_allclose(result.rows["drift"][2:], drift[2:], atol=4e-3)
    return result


@pytest.mark.parametrize("width", [4, 21])
def test_the_kernel_agrees_with_the_reference(width):
    values = process(width)
    detector = fb.fit(values[:3000], far="0.1%")
    assert (detector.model.parameters.terms.feature >= width).any() or width > 16  # few signals need lags and bends
    assert not assert_agrees(detector, values[3000:]).alarm.any()


def test_and_does_through_a_shift_a_spike_and_more_noise():
    values = np.random.default_rng(0).normal(size=(3700, 1))
    later = values[3000:]
    later[100:200] += 3.5
    later[300] -= 9
    later[400:550] *= 3.5
    alarm = assert_agrees(fb.fit(values[:3000]), later).alarm
    assert alarm[120:200].all() and alarm[300] and alarm[480:550].any() and not alarm[650:].any()


def test_a_faulty_signal_explains_the_others_by_its_own_regression():
    values = process(21)
    detector, later = fb.fit(values[:3000]), values[3000:].copy()
    later[200:, 0] += 3 * values[:, 0].std()
    result = detector.detect(later)
    assert set(result.blame[200:]) == {"x0"}
    mended = later.copy()
    mended[200:, 0] = result.expected["x0"][200:]
    model = detector.model.parameters
    expected = mended - residuals_of(model, mended)[0] * model.inputs.scale
    assert np.quantile(abs(result.expected.to_numpy() - expected), 0.999) < 0.02
