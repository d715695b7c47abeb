"""The default method beside a plain extended Kalman filter in NumPy and SciPy, on each example plant.

python benchmarks/kalman.py

The baseline integrates with `solve_ivp` (or steps by Euler where the plant file does), takes Jacobians by differences,
and gives each row's normalised squared innovation. It has no tolerances, sums or blame.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from measuring import print_table, seconds
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

import faultbound as fb

ROWS, BASELINE_ROWS = 20_000, 150


@dataclass
class Model:
    step: Callable  # (x, u) to the next x
    read: Callable  # (x, u) to the outputs
    start: list[float]
    process: list[float]  # deviations
    noise: list[float]
    fault: str


def integrated(slope, dt):
    return lambda x, u: solve_ivp(lambda _, x: slope(x, u), (0, dt), x).y[:, -1]


def linearised(function, x, u):
    value, nudges = np.asarray(function(x, u)), 1e-6 * (abs(x) + 1e-3)
    moved = [function(x + nudge, u) for nudge in np.diag(nudges)]
    return value, (np.array(moved) - value).T / nudges


def scipy_scores(model, inputs, readings):
    x, q, r = np.array(model.start, float), np.diag(model.process) ** 2, np.diag(model.noise) ** 2
    p, scores = np.diag(0.05 * abs(x) + 0.01) ** 2, []
    for u, y in zip(inputs, readings, strict=True):
        expected, c = linearised(model.read, x, u)
        inverse = np.linalg.inv(c @ p @ c.T + r)
        gain = p @ c.T @ inverse
        scores.append((y - expected) @ inverse @ (y - expected))
        x, a = linearised(model.step, x + gain @ (y - expected), u)
        p = a @ (p - gain @ c @ p) @ a.T + q
    return np.array(scores)


def tanks(x, u):
    drops = -np.diff(x, append=0.0)
    flows = [2.25e-5, 2.25e-5, 3e-5] * np.copysign(np.sqrt(2 * 9.81 * abs(drops)), drops)
    return x + (np.array([u[0], flows[0], flows[1] + u[1]]) - flows) / 0.0154


def cell_voltage(x, u, table=fb.Plant.example("battery").tables["open_circuit"]):  # noqa: B008
    return [np.interp(x[0], table.x, table.values) - x[1] - 0.03 * u[0]]


def heater_slope(x, u):
    passed = 3000 * (x[0] - x[1])
    return [(2e5 * u[0] - passed) / 3e4, (u[1] * 4180 * (20 - x[1]) + passed) / 8e4, (x[0] - x[2]) / 6]


def heater(x, u, flow=integrated(heater_slope, 2)):  # noqa: B008
    """The wall, the water and the wall's sensor, then eight shift states for the dead time."""
    return np.r_[flow(x[:3], u), x[1], x[3:-1]]


def pump_flow(x, u):
    return brentq(lambda q: 30 * u[0] ** 2 - 2e4 * q**2 - 5 - x[0] - 1.2e4 * q**1.8, 0, 0.05)


def pump_readings(x, u):
    return [x[0], q := pump_flow(x, u), 30 * u[0] ** 2 - 2e4 * q**2]


def reactor_slope(x, u):
    rate = 1.2e9 * np.exp(-8750 / x[1]) * x[0]
    heating = u[1] / 100 * (350 - x[1]) + 5e4 / 239 * rate + 833.3 / 23_900 * (x[2] - x[1])
    return [u[1] / 100 * (1 - x[0]) - rate, heating, (u[0] - x[2]) / 6]


MODELS = {
    "three_tank": Model(tanks, lambda x, u: x, [0.3, 0.3, 0.3], [3e-5] * 3, [3e-5] * 3, "p2*0.9"),
    "battery": Model(
        integrated(lambda x, u: [-u[0] / 9000, (0.02 * u[0] - x[1]) / 40], 2),
        cell_voltage, [0.5, 0], [1e-5, 1e-4], [0.002], "R0*2",
    ),
    "exchanger": Model(
        heater, lambda x, u: x[[-1, 2]], [80, 55, 80] + [55] * 8, [0.1, 0.02] + [0] * 9, [0.05, 0.1], "UA*0.75"
    ),
    "pump": Model(
        integrated(lambda x, u: [pump_flow(x, u) - 0.01 * u[1] * np.sqrt(x[0])], 2),
        pump_readings, [2], [5e-4], [0.002, 5e-5, 0.03], "friction*1.5",
    ),
    "reactor": Model(
        integrated(reactor_slope, 2), lambda x, u: x[1:], [0.5, 350, 300], [1e-3, 0.1, 0.01], [0.05] * 2, "UA*0.8"
    ),
}  # fmt: skip


def row_of(name, model):
    plant = fb.Plant.example(name)
    detector, u = fb.fit(plant=plant), len(plant.inputs)
    logs = [plant.simulate(ROWS, parameters="nominal", faults=faults) for faults in ((), model.fault)]
    steps = logs[0].select(plant.columns).to_numpy()[:BASELINE_ROWS]
    typical = np.median(scipy_scores(model, steps[:, :u], steps[:, u:])[50:])
    assert typical < 3 * len(plant.outputs), f"the baseline does not follow {name}"
    baseline = seconds(lambda: scipy_scores(model, steps[:, :u], steps[:, u:]), 2) / BASELINE_ROWS
    healthy, faulty = (seconds(lambda log=log: detector.detect(log).alarm) / ROWS for log in logs)
    return name, 1e6 * baseline, 1e6 * healthy, baseline / healthy, baseline / faulty


def dead_time_cost(rows):
    plant = fb.Plant.example("exchanger").model_dump()
    plant["outputs"]["outlet"]["equals"], plant["loops"] = f"delay(T, {2 * rows})", {}
    detector, log = fb.fit(plant=fb.Plant(**plant)), fb.Plant(**plant).simulate(5000)
    return rows, 1e6 * seconds(lambda: detector.detect(log).alarm) / len(log)


if __name__ == "__main__":
    header = ["Plant", "SciPy EKF, µs a row", "auto, µs a row", "Times as fast", "On faulty rows"]
    print_table(header, (row_of(name, model) for name, model in MODELS.items()))
    print_table(["The exchanger's dead time, rows", "µs a row"], map(dead_time_cost, (8, 100, 400)))
