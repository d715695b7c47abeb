"""Detection from equations on the three tanks, beside the thesis's loop written in NumPy and SciPy.

python benchmarks/equations.py
"""

import itertools

import numpy as np
from measuring import print_table, seconds, seconds_per_update
from scipy.spatial import cKDTree

import faultbound as fb

TANKS = fb.Plant.example("three_tank")
SAMPLES = 500


def tank_log(rows, parameters, clog=0.0, seed=0):
    settings = np.random.default_rng(seed).uniform([2.5e-5, 1e-5], [3.7e-5, 2.8e-5], (rows // 200 + 1, 2))
    pumps = dict(zip(["u1", "u2"], np.repeat(settings, 200, axis=0).T, strict=True))
    start, faults = {"h1": 0.36, "h2": 0.255, "h3": 0.15}, [f"p2*{1 - clog}"] if clog else []
    return TANKS.simulate(rows, inputs=pumps, faults=faults, parameters=parameters, initial=start, seed=seed)


def scipy_alarms(log):
    """At each step: simulate a training and a test cloud, build a k-d tree, and bound every test point."""
    rng = np.random.default_rng(0)
    levels, pumps = log.select("level1", "level2", "level3").to_numpy(), log.select("u1", "u2").to_numpy()
    start_noise, end_noise = rng.uniform(-9e-5, 9e-5, (2, 2 * SAMPLES, 3))
    pipes = np.array([2.25e-5, 2.25e-5, 3e-5]) * rng.uniform(0.97, 1.03, (2 * SAMPLES, 3))
    routes = np.array([[-1, 1, 0], [0, -1, 1], [0, 0, -1]])
    alarms = [False]
    for before, (first, last), reading in zip(levels, pumps, levels[1:], strict=False):
        start = before - start_noise
        drops = -start @ routes.T
        flows = pipes * np.copysign(np.sqrt(2 * 9.81 * abs(drops)), drops)
        cloud = start + (flows @ routes + [first, 0, last]) / 0.0154 + end_noise
        points = (np.vstack([cloud, reading]) - cloud.mean(axis=0)) / cloud.std(axis=0)
        distances = cKDTree(points[:SAMPLES]).query(points[SAMPLES:], k=[4])[0][:, 0]
        alarms.append(distances[-1] > distances[:-1].max())
    return np.array(alarms)


def accuracy(detectors):
    ends = ([p.value - p.margin, p.value + p.margin] for p in TANKS.parameters.values())
    corners = [dict(zip(TANKS.parameters, corner, strict=True)) for corner in itertools.product(*ends)]
    healthy = [tank_log(5000, corner, seed=seed) for seed, corner in enumerate([*corners, "wandering"])]
    faulty = [tank_log(3000, "wandering", clog) for clog in (0.10, 0.05, 0.035)]
    judges = {name: lambda log, d=detector: d.detect(log).alarm for name, detector in detectors.items()}
    for name, alarms in (judges | {"SciPy loop": scipy_alarms}).items():
        worst = max(alarms(log).mean() for log in healthy)
        yield name, f"{worst:.2%}", *(f"{1 - alarms(log)[200:].mean():.1%}" for log in faulty)


def speed(detectors):
    healthy, faulty = tank_log(50_000, "wandering"), tank_log(50_000, "wandering", 0.1)
    baseline = seconds(lambda: scipy_alarms(healthy.head(500))) / 500
    yield "SciPy loop", "any", 1e6 * baseline, 1.0
    for name, detector in detectors.items():
        for rows, log in ("healthy", healthy), ("faulty", faulty):
            each = seconds(lambda detector=detector, log=log: detector.detect(log).alarm) / len(log)
            yield name, rows, 1e6 * each, baseline / each
        each = seconds_per_update(detector, healthy.head(5000).to_dicts())
        yield name, "healthy, live", 1e6 * each, baseline / each


if __name__ == "__main__":
    fitted = {method: fb.fit(plant=TANKS, method=method) for method in ("auto", "knn")}
    missed = [f"{clog} clog missed" for clog in ("10%", "5%", "3.5%")]
    print_table(["Method", "False alarms, worst plant", *missed], accuracy(fitted))
    print_table(["Method", "Rows", "µs a row", "Times the SciPy loop"], speed(fitted))
