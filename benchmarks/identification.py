"""`identify` on simulated tanks and two real rigs, from values 30% off, and detectors fitted on its plants alone.

python benchmarks/identification.py DATA_FOLDER

The folder holds emps/DATA_EMPS.mat, emps/DATA_EMPS_PULSES.mat and tclab/*_run_1.csv, *_run_2.csv. Without one,
only the tanks are run.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import polars as pl
from equations import TANKS, tank_log
from measuring import print_table
from scipy.io import loadmat

import faultbound as fb

# With the values that the benchmark's authors publish.
EMPS = fb.Plant(
    dt=0.001,
    parameters={
        "mass": {"value": 95.1089, "tolerance": "2%"},
        "viscous": {"value": 203.5034, "tolerance": "5%"},
        "coulomb": {"value": 20.3935, "tolerance": "5%"},
        "offset": {"value": -3.1648, "tolerance": 1.0},
    },
    inputs={"vir": {"range": [-10, 10]}},
    terms={"friction": "viscous * speed + coulomb * sign(speed) + offset"},
    states={
        "position": {"derivative": "speed", "range": [-0.05, 0.3]},
        "speed": {"derivative": "(35.1507 * vir - friction) / mass", "range": [-0.3, 0.3]},
    },
    outputs={"qm": {"equals": "position", "noise": {"bound": 2.5e-8}}},
)


def heater_board(lagging):
    """Two lumped temperatures, read directly or through sensors that lag."""
    values = {"gain": 3.94e-3, "loss": 3.66e-3, "coupling": 1.85e-3, "ambient": 22.0}
    changes = {
        "a": "gain * Q1 - loss * (a - ambient) - coupling * (a - b)",
        "b": "coupling * (a - b) - loss * (b - ambient)",
    }
    if lagging:
        values, changes = (
            values | {"lag": 10.0},
            changes | {"read_a": "(a - read_a) / lag", "read_b": "(b - read_b) / lag"},
        )
    return fb.Plant(
        dt=1.0,
        parameters={name: {"value": value, "tolerance": "10%"} for name, value in values.items()},
        inputs={"Q1": {"range": [0, 100]}},
        states={name: {"derivative": change, "range": [10, 90]} for name, change in changes.items()},
        outputs={f"T{i}": {"equals": "read_" * lagging + x, "noise": {"bound": 0.25}} for i, x in enumerate("ab", 1)},
    )


def identified(plant, logs):
    keys = plant.model_dump()
    for parameter, factor in zip(keys["parameters"].values(), itertools.cycle([1.3, 0.7])):
        parameter["value"] *= factor
    return fb.Plant(**keys).identify(logs)


def cases(folder):
    """A name, the plant, its logs, other healthy logs, and faulty logs with the rows that count."""
    ends = ([p.value - p.margin, p.value + p.margin] for p in TANKS.parameters.values())
    corners = [dict(zip(TANKS.parameters, corner, strict=True)) for corner in itertools.product(*ends)]
    clog = [(tank_log(3000, "wandering", 0.05, seed=99), slice(200, None))]
    for name, stands in ("Tanks, one run", ["nominal"]), ("Tanks, a run at each corner", corners):
        logs, others = ([tank_log(3000, at, seed=seed + i) for i, at in enumerate(stands)] for seed in (0, 50))
        yield name, TANKS, logs, others, clog
    if folder is None:
        return
    files = (loadmat(folder / "emps" / f"DATA_EMPS{end}.mat", squeeze_me=True) for end in ("", "_PULSES"))
    log, other = (pl.DataFrame({name: file[name] for name in EMPS.columns}) for file in files)
    pushed = np.arange(len(other)) % 1500 >= 1000
    yield "EMPS", EMPS, [log], [other], [(other.with_columns(vir=pl.col("vir") - 0.3 * pl.Series(pushed)), pushed)]
    logs, others = ([fb.read(path) for path in sorted(folder.glob(f"tclab/*run_{run}.csv"))] for run in (1, 2))
    weak = (pl.col("Q1") + 40 * (pl.int_range(pl.len()) >= 450)).clip(0, 100)
    for name, lagging in ("TCLab, no sensor lag", False), ("TCLab, with sensor lag", True):
        yield name, heater_board(lagging), logs, others, [(log.with_columns(weak), slice(450, None)) for log in others]


if __name__ == "__main__":
    estimates, rates = [], []
    for name, plant, logs, others, faulty in cases(Path(sys.argv[1]) if len(sys.argv) > 1 else None):
        fitted = identified(plant, logs)
        for key, found in fitted.parameters.items() if plant in (TANKS, EMPS) else ():
            error, tolerance = found.value / plant.parameters[key].value - 1, found.margin / abs(found.value)
            estimates.append((name, key, f"{error:+.3%}", f"{tolerance:.3%}"))
        detector = fb.fit(plant=fitted)
        false = (max(detector.detect(log).alarm.mean() for log in group) for group in (logs, others))
        caught = np.mean([detector.detect(log).alarm[rows].mean() for log, rows in faulty])
        rates.append((name, *(f"{rate:.2%}" for rate in false), f"{caught:.0%}"))
    print_table(["Logs", "Parameter", "Error", "Tolerance"], estimates)
    print_table(["Logs", "False alarms, worst of these logs", "Worst of other logs", "Faulty rows in alarm"], rates)
