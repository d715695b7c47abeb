"""The sets that bound each step's cloud, and the ways to sample it."""

import numpy as np
import pytest
from rigs import TANKS, tank_log

import faultbound as fb
from faultbound.methods.per_step.supports import ball_support, box_supports, unbounded
from faultbound.plant.entries import Noise
from faultbound.plant.noise import draw

COMPILED = ["box", "ball", "ellipsoid", "knn", "parzen"]
NOISES = [Noise(sd=1), Noise(sd=2, bound=6), Noise(bound=0.1), Noise(sd=1, bound=1)]
# The tolerances dwarf the noise, so one corner decides the limit.
QUIET = fb.Plant(
    **TANKS.model_dump()
    | {"outputs": {name: {"equals": o.equals, "noise": {"bound": 1e-5}} for name, o in TANKS.outputs.items()}}
)


@pytest.fixture(scope="module", params=[TANKS, QUIET], ids=["tanks", "quiet"])
def healthy(request):
    plant = request.param
    places = [
        {
            name: p.value + p.margin * (1 if corner >> bit & 1 else -1)
            for bit, (name, p) in enumerate(plant.parameters.items())
        }
        for corner in range(8)
    ]
    return plant, [plant.simulate(2000, parameters=place, seed=seed) for seed, place in enumerate([*places, "nominal"])]


@pytest.mark.parametrize(
    "options",
    [*({"method": name} for name in COMPILED), *({"method": "knn", "sampling": s} for s in ("robust", "robust-ball"))],
    ids=str,
)
def test_the_promise_holds_at_every_corner(healthy, options):
    plant, logs = healthy
    detector = fb.fit(plant=plant, **options)
    assert max(detector.detect(log).alarm.mean() for log in logs) <= 0.0125


@pytest.mark.parametrize(
    "options",
    [*({"method": name} for name in COMPILED[:4]), {"method": "parzen", "kernel": "triangular", "width": 0.8}],
    ids=str,
)
def test_the_compiled_sets_agree_with_refitted_ones(options, monkeypatch):
    log, detector = tank_log(120, "p2*0.9"), fb.fit(plant=TANKS, **options)
    compiled = detector.detect(log).alarm
    monkeypatch.setattr(type(detector.model.method), "form", None)
    assert 0.1 < compiled.mean() < 0.9
    assert np.mean(detector.detect(log).alarm == compiled) > 0.98


@pytest.mark.parametrize("options", [{"tune": True}, {"whiten": True}], ids=str)
def test_other_options_refit_on_each_row(options):
    alarm = fb.fit(plant=TANKS, method="knn", samples=100, **options).detect(tank_log(16, "p2*0.3@8")).alarm
    assert alarm.tolist() == [False] * 9 + [True] * 7


def test_a_polynomial_too_large_is_refused_at_fit():
    with pytest.raises(fb.InputError, match=r"too large.*'knn'"):
        fb.fit(plant=TANKS, method="superlevel", degree=16)


@pytest.mark.parametrize("shape", ["box", "ball"])
@pytest.mark.parametrize(("count", "alpha"), [(20, 0.1), (60, 0.02)])
def test_the_noise_is_unbounded_with_the_asked_chance(shape, count, alpha):
    rng, trials = np.random.default_rng(0), 20_000
    true = draw(NOISES, trials, rng) / [noise.spread for noise in NOISES]
    if shape == "box":
        samples = box_supports(NOISES, count, alpha) * rng.uniform(-1, 1, (trials, count, len(NOISES)))
        beyond = np.any((true > samples.max(axis=1)) | (true < samples.min(axis=1)), axis=1)
    else:
        radii = ball_support(NOISES, count, alpha) * rng.random((trials, count)) ** (1 / len(NOISES))
        beyond = np.linalg.norm(true, axis=1) > radii.max(axis=1)
    assert beyond.mean() == pytest.approx(alpha, abs=3.5 * np.sqrt(alpha / trials))


def test_no_other_split_of_the_chance_gives_a_smaller_box():
    normal, uniform = NOISES[0], NOISES[2]

    def area(first):
        rest = 1 - 0.95 / (1 - unbounded(normal, first, 50))
        return first * box_supports([uniform], 50, rest)[0]

    best = min(area(first) for first in np.arange(2, 2.5, 0.02) if unbounded(normal, first, 50) < 0.05)
    assert box_supports([normal, uniform], 50, 0.05).prod() == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("noise", NOISES[1:])
@pytest.mark.parametrize(("count", "alpha"), [(40, 0.01), (500, 0.01), (500, 1e-5)])
def test_a_support_stays_under_the_worst_case_of_6_18(noise, count, alpha):
    worst = noise.bound / (2 * (alpha / 2) ** (1 / count) - 1)
    assert 0.6 * worst < box_supports([noise], count, alpha)[0] * noise.spread < worst
