"""The test plan of Sotiris and Pecht: method "psvc" beside LibSVM's one-class and hard two-class machines.

    python benchmarks/psvc.py [DATA]

With DATA, a folder that holds tep/d00.dat and the rest, it also runs Tennessee Eastman.
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from measuring import print_table, seconds
from scipy.signal import lfilter
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM

import faultbound as fb
from faultbound.scoring.scorer import Scorer

FAR = 0.01
SIGNALS, DRIVERS, NOISE = 12, 3, 0.2
PLANTS, HISTORY, TEST, ONSET = 5, 3000, 1000, 200
SCALES = np.geomspace(1e3, 1e-3, SIGNALS)
FAULTS = ["gross", "fine", "noise", "intermittent", "hidden"]
# Faults 3, 9 and 15 leave no trace in the readings.
TEP_FAULTS, TEP_ONSET = [k for k in range(1, 22) if k not in (3, 9, 15)], 160


def plant_log(plant, rows, seed, fault=None):
    """Three slow drivers behind twelve signals whose units span six decades. Also gives the faulty rows."""
    loadings = np.random.default_rng(plant).normal(size=(DRIVERS, SIGNALS))
    rng = np.random.default_rng([plant, seed])
    drivers = lfilter([0.6], [1, -0.8], rng.normal(size=(rows, DRIVERS)), axis=0)
    noise = NOISE * rng.normal(size=(rows, SIGNALS))
    values = drivers @ (loadings / np.linalg.norm(loadings, axis=0)) + noise
    faulty = (np.arange(rows) >= ONSET) & (fault is not None)
    if fault == "gross":  # one signal swings five times as far
        values[faulty, 0] *= 5
    elif fault == "fine":  # three swing half as far again
        values[faulty, 1:4] *= 1.5
    elif fault == "noise":  # three get noise of half their deviation
        values[faulty, 4:7] += 0.5 * rng.normal(size=(faulty.sum(), 3))
    elif fault == "intermittent":  # one jumps by two deviations, for 5 rows in every 80
        faulty &= (np.arange(rows) - ONSET) % 80 < 5
        values[faulty, 7] += 2
    elif fault == "hidden":  # the smallest signal reads high by one deviation, and stays within its usual range
        values[faulty, -1] += 1
    return (10 + values) * SCALES, faulty


# Each takes a history, and gives a function from rows to alarms.
def psvc(rule):
    def fitted(history):
        detector = fb.fit(history, method="psvc", far=FAR, negatives=rule)
        return lambda rows: detector.detect(rows).alarm

    return fitted


def one_class(*scaling):
    def fitted(history):
        machine = make_pipeline(*(step() for step in scaling), OneClassSVM(nu=FAR)).fit(history)
        return lambda rows: machine.predict(rows) < 0

    return fitted


def hard_two_class(history):
    """Its negatives are the 1% of the rows that are farthest from their neighbours."""
    distances = NearestNeighbors(n_neighbors=10).fit(StandardScaler().fit_transform(history)).kneighbors()[0].sum(1)
    negative = distances > np.quantile(distances, 1 - FAR)
    return make_pipeline(StandardScaler(), SVC(C=1e6)).fit(history, negative).predict


CONTENDERS = {
    **{f"psvc, {rule}": psvc(rule) for rule in ("generated", "neighbours", "k-means", "likelihood")},
    "LibSVM one-class, raw units": one_class(),
    "LibSVM one-class, standardised": one_class(StandardScaler),
    "LibSVM hard two-class": hard_two_class,
}


def delay(alarm):
    """Rows from the onset until an event would open, at three alarms in a row. All that are left, if none does."""
    opened = np.convolve(alarm[ONSET:], np.ones(3))[: TEST - ONSET] == 3
    return np.argmax(opened) if opened.any() else TEST - ONSET


def measured(fit, plant):
    history, _ = plant_log(plant, HISTORY, 0)
    alarms = fit(history)
    healthy, _ = plant_log(plant, 50_000, 1)
    runs = [plant_log(plant, TEST, 2 + k, fault) for k, fault in enumerate(FAULTS)]
    found = [(alarms(rows), faulty) for rows, faulty in runs]
    return {
        "errors": [alarms(history).mean(), alarms(healthy).mean(), *(1 - a[faulty].mean() for a, faulty in found)],
        "delays": [delay(alarm) for alarm, _ in found],
    }


def test_plan():
    trials = {name: [measured(fit, plant) for plant in range(PLANTS)] for name, fit in CONTENDERS.items()}

    def table(kind, average):
        return {name: average([trial[kind] for trial in runs], axis=0).tolist() for name, runs in trials.items()}

    header = ["", "false alarms, history", "false alarms, new rows", *(f"missed, {fault}" for fault in FAULTS)]
    print_table(header, ([name, *(f"{rate:.1%}" for rate in row)] for name, row in table("errors", np.mean).items()))
    print_table(["median delay, rows", *FAULTS], ([name, *row] for name, row in table("delays", np.median).items()))


def timings(history_rows):
    """LibSVM keeps more support vectors as the history grows. `detect` also gives statuses, blame and events."""
    history, rows = (plant_log(0, count, seed)[0] for seed, count in enumerate([history_rows, 200_000]))
    start = time.perf_counter()
    detector = fb.fit(history, method="psvc", far=FAR)
    fitting = time.perf_counter() - start
    scorer = Scorer(detector.model.method, detector.model.parameters, detector.limit, rows)
    scoring, detecting = seconds(lambda: scorer.score(len(rows))), seconds(lambda: detector.detect(rows).alarm)
    yield history_rows, "psvc, scoring", fitting, 1e6 * scoring / len(rows), "", ""
    yield history_rows, "psvc, detect", fitting, 1e6 * detecting / len(rows), "", ""
    for name in ("LibSVM one-class, standardised", "LibSVM hard two-class"):
        start = time.perf_counter()
        alarms = CONTENDERS[name](history)
        fitting, theirs = time.perf_counter() - start, seconds(partial(alarms, rows), repeats=1)
        yield history_rows, name, fitting, 1e6 * theirs / len(rows), theirs / scoring, theirs / detecting


def tennessee_eastman(folder):
    history, healthy = np.loadtxt(folder / "d00.dat").T, np.loadtxt(folder / "d00_te.dat")
    runs = [np.loadtxt(folder / f"d{k:02}_te.dat") for k in TEP_FAULTS]

    def figures(name, alarms):
        return name, f"{alarms(healthy).mean():.1%}", f"{np.mean([alarms(run)[TEP_ONSET:] for run in runs]):.1%}"

    rows = (figures(name, fit(history)) for name, fit in CONTENDERS.items())
    print_table(["Tennessee Eastman", "false alarms", "detected, 18 faults"], rows)


if __name__ == "__main__":
    test_plan()
    header = ["history", "", "fit, s", "µs a row", "over psvc's scoring", "over its detect"]
    print_table(header, [*timings(HISTORY), *timings(10_000)])
    if len(sys.argv) > 1:
        tennessee_eastman(Path(sys.argv[1]) / "tep")
