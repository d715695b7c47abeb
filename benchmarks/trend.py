"""How often the forecast's 90% interval holds the true crossing, and how often healthy logs get a forecast.

    python benchmarks/trend.py

A sensor starts to drift at a random row. A run's true crossing is the row from which most of its rows are in alarm
or drifting. Each run is cut when the drift has 50% to 90% of the size that it has there. The healthy logs have 300 to
20,000 rows, and half of them are one day long.
"""

import numpy as np
from measuring import print_table
from scipy.signal import lfilter

import faultbound as fb

RUNS, HEALTHY_RUNS, ROWS, DAY = 15, 200, 6000, 1440
GROWTHS = {
    "linear": lambda u: u,
    "quadratic": lambda u: u**2,
    "exponential": lambda u: np.expm1(2 * u) / np.expm1(2),
    "slowing": lambda u: np.log1p(2 * u) / np.log(3),
}
LOADINGS = np.random.default_rng(0).normal(size=(2, 6))
TANKS = fb.Plant.example("three_tank")


def process(memory, tails):
    """Two drivers behind six signals. The sensors' noise has this memory, and Student's tails if asked."""

    def log(rows, seed, drift=0.0):
        rng = np.random.default_rng(seed)
        drivers = lfilter([0.44], [1, -0.9], rng.normal(size=(rows, 2)), axis=0)
        shocks = rng.standard_t(4, (rows, 6)) / np.sqrt(2) if tails else rng.normal(size=(rows, 6))
        values = drivers @ LOADINGS + 0.3 * lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)
        values[:, 0] += 3 * drift
        return values

    return log


def tanks(rows, seed, drift=0.0):
    log = TANKS.simulate(
        rows,
        inputs={"u1": np.full(rows, 3e-5), "u2": np.full(rows, 2e-5)},
        initial={"h1": 0.36, "h2": 0.255, "h3": 0.15},
        seed=seed,
        parameters="nominal",
    )
    return log.with_columns(level2=log["level2"].to_numpy() + 0.1 * drift)


def wandering(rows, seed, drift=0.0):
    """With slow errors in all the sensors, and a daily cycle in three. A row is a minute."""
    rng = np.random.default_rng([seed, 1])
    slow = lfilter([np.sqrt(1 - 0.998**2)], [1, -0.998], rng.normal(size=(rows + 2000, 6)), axis=0)[2000:]
    daily = np.sin(2 * np.pi * (np.arange(rows) / DAY + rng.random()))[:, None] * [0.3, 0.2, -0.1, 0, 0, 0]
    return process(0.0, False)(rows, seed, drift) + 0.15 * slow + daily


def crossing_of(result):
    """The split with the fewest rows on the wrong side."""
    return int(np.argmin(np.cumsum(np.isin(result.status, ["alarm", "drifting"]) - 0.5)))


def degradations(detector, log, growth, rng):
    """For each run: whether it got a forecast. If so: whether it held, and its width over the true wait."""
    ramp = np.arange(ROWS) / ROWS
    size = np.median([crossing_of(detector.detect(log(ROWS, seed, ramp))) for seed in range(3)]) / ROWS
    onset = int(rng.uniform(0.1, 0.4) * ROWS)
    drift = size * growth(np.maximum(np.arange(ROWS) - onset, 0) / (0.7 * ROWS - onset))
    for seed in rng.integers(10**9, size=RUNS).tolist():
        crossing = crossing_of(detector.detect(run := log(ROWS, seed, drift)))
        now = int(np.searchsorted(drift, rng.uniform(0.5, 0.9) * drift[crossing]))
        trend = detector.detect(run[:now]).trend
        if trend.declining:
            yield True, trend.earliest <= crossing <= trend.latest, (trend.latest - trend.earliest) / (crossing - now)
        else:
            yield False, np.nan, np.nan


def figures(name, detector, log):
    rng = np.random.default_rng(1)
    made, held, widths = np.array(
        [run for each in GROWTHS.values() for run in degradations(detector, log, each, rng)]
    ).T
    lengths = [*np.geomspace(300, 20_000, HEALTHY_RUNS // 2), *[DAY] * (HEALTHY_RUNS // 2)]
    healthy = [detector.detect(log(int(rows), 1000 + seed)) for seed, rows in enumerate(lengths)]
    declining = np.mean([result.trend.declining for result in healthy])
    recurring = np.mean([len(result.recurring) > 0 for result in healthy])
    shares = (
        f"{made.mean():.0%}",
        f"{np.nansum(held):.0f} of {made.sum():.0f}",
        f"{np.nanmedian(widths):.1f}" if made.any() else "",
    )
    return name, *shares, f"{declining:.1%}", f"{recurring:.1%}"


def cases():
    noises = {"white": process(0.0, False), "slow, heavy-tailed": process(0.8, True), "wandering, daily": wandering}
    for noise, log in noises.items():
        for method in ("auto", "psvc", "ellipsoid"):
            yield figures(f"{method}; {noise}", fb.fit(log(ROWS, 999), method=method), log)
    yield figures("auto; three tanks' equations", fb.fit(plant=TANKS), tanks)


if __name__ == "__main__":
    header = ["method; noise", "forecast", "held", "width", "healthy: forecast", "healthy: recurring"]
    print_table(header, cases())
