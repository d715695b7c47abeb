"""Every method through fit, detect, update and the command line, beside a peer, on inputs that nothing was tuned to.

python benchmarks/speed.py [history] [labelled] [plant] [growth] [commands] [cold] [--only METHOD ...]

Ratios are the peer's time over ours, so above 1 is faster. A peer only scores rows, and is given no missing cells.
Memory is the most that NumPy and Python held at once, beyond the input; for a command it is the whole process's.
Only `cold` counts the time that compiling takes. It times the defaults, unless `--only` names other methods.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from measuring import once, print_table, seconds, seconds_per_update
from numba.core.event import install_timer
from scipy.spatial import cKDTree
from simulated import sensor_log
from sklearn import covariance, ensemble, linear_model, neighbors, svm

import faultbound as fb
from faultbound.methods.registry import METHODS

# The history's rows for each number of signals. Wide ones are shorter, or their fits would take most of the run.
# That is too short for labelled psvc, which scores as it does from history.
HISTORY_ROWS = {"history": {3: 4000, 50: 4000, 1000: 2400}, "labelled": {3: 4000, 50: 4000, 1000: 800}}
MOST_LABELLED = 100_000
# Each timing takes at least this long, on at most so many cells and rows.
SECONDS, MOST_CELLS, MOST_ROWS = 0.05, 2_000_000, 100_000
# A fit that takes more seconds is not run again to trace its memory.
LONGEST_TRACED = 6
# A warm command that takes more seconds may have compiled after all, and is run again.
SURELY_WARM = 3
REFUSED = ["refused", *[""] * 10]


def outlier_peer(method):
    """The fastest scikit-learn estimator of the same kind, and the name of its scoring function."""
    if method in ("box", "ball", "ellipsoid", "superlevel"):
        return covariance.EmpiricalCovariance(), "mahalanobis"
    if method == "knn":
        return neighbors.NearestNeighbors(n_neighbors=4), "kneighbors"
    if method == "parzen":
        return neighbors.KernelDensity(rtol=1e-4), "score_samples"
    return (ensemble.IsolationForest() if method == "auto" else svm.OneClassSVM(nu=0.1)), "predict"


def classifier_peer(method):
    if method == "stacking":
        members = [("forest", ensemble.RandomForestClassifier(30, max_depth=2)), ("svm", svm.SVC())]
        return ensemble.StackingClassifier([*members, ("boost", ensemble.AdaBoostClassifier())]), "predict"
    kinds = {"auto": ensemble.ExtraTreesClassifier, "pareto": linear_model.LogisticRegression, "psvc": svm.SVC}
    return kinds[method](), "predict"


def warm(work):
    """The result, and the seconds that it took apart from compiling and loading kernels."""
    results, compiling = [], []
    with install_timer("numba:compiler_lock", compiling.append):
        taken = once(lambda: results.append(work()))
    return results[0], taken - sum(compiling)


def timed(work):
    """Quick work is run again, as the first run may also import libraries."""
    result, taken = warm(work)
    return result, min(taken, warm(work)[1]) if taken < 0.5 else taken


def enough_of(work, log):
    """As many rows as fill the time, and the seconds for each. A call's own cost, if high, lengthens the time."""
    count, taken = 4, seconds(partial(work, log[:4]), 1)
    wanted = np.clip(10 * taken, SECONDS, 4 * SECONDS)
    while taken < wanted and count < len(log):
        count = min(int(count * np.clip(1.3 * wanted / taken, 2, 64)), len(log))
        taken = min(once(partial(work, log[:count])) for _ in range(2))
    return log[:count], taken / count


def half_missing(log, columns):
    lost = np.random.default_rng(0).random((len(columns), len(log))) < 0.5
    return log.with_columns(
        pl.when(~pl.Series(gone)).then(name).alias(name) for name, gone in zip(columns, lost, strict=True)
    )


def traced(work):
    """The result, and the peak of memory in MiB."""
    tracemalloc.start()
    result, peak = work(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak / 2**20


def scoring_cells(detector, logs, peer_batch, peer_live):
    parts, batch = zip(*(enough_of(detector.detect, log) for log in logs), strict=True)
    live = seconds_per_update(detector, logs[0][: int(np.clip(SECONDS / 3 / batch[0], 4, 1000))].to_dicts())
    memory = traced(partial(detector.detect, parts[0][:1000]))[1]
    ratios = peer_batch / batch[0], peer_batch / batch[1], peer_live / live
    return *(1e6 * each for each in batch), 1e6 * live, memory, *ratios


def with_faults(log):
    faulty = pl.int_range(pl.len()) % 400 >= 340
    return log.with_columns(pl.col("tag0") + 5 * faulty, fault=faulty)


def from_logs(way, methods):
    for signals, rows in HISTORY_ROWS[way].items():
        log = sensor_log(rows + min(MOST_CELLS // signals, MOST_ROWS), signals, seed=7).drop("time")
        history, later = log[:rows], log[rows:]
        logs = [later, later.with_columns(pl.col("tag0") + 5), half_missing(later, later.columns)]
        history, label = (with_faults(history), "fault") if way == "labelled" else (history, None)
        table, matrix = history.drop("fault", strict=False).to_numpy() - 100, later.to_numpy(order="c") - 100
        for method in methods:
            try:
                detector, taken = timed(partial(fb.fit, history, label=label, method=method))
            except fb.InputError:
                yield method, signals, *REFUSED
                continue
            peer, scoring = classifier_peer(method) if label else outlier_peer(method)
            peer_fit = once(partial(peer.fit, table, history[label] if label else None))
            score = getattr(peer, scoring)
            peers = enough_of(score, matrix)[1], seconds(partial(score, matrix[:1]))
            yield method, signals, type(peer).__name__, taken, peer_fit, *scoring_cells(detector, logs, *peers)


def chain(count):
    """Tanks in a row, each with a level sensor and an uncertain outlet."""
    flows = ["feed", *(f"k{i} * sqrt(abs(h{i}))" for i in range(count))]
    states = {
        f"h{i}": {"derivative": f"{flows[i]} - {flows[i + 1]}", "range": [0.2, 3], "initial": 1} for i in range(count)
    }
    return fb.Plant(
        dt=1,
        integrator="euler",
        parameters={f"k{i}": {"value": 0.05, "tolerance": "4%"} for i in range(count)},
        inputs={"feed": {"range": [0.04, 0.06]}},
        states=states,
        outputs={f"y{i}": {"equals": f"h{i}", "noise": {"sd": 3e-4, "bound": 9e-4}} for i in range(count)},
    )


def tree_scores(training, others):
    return cKDTree(training).query(others, k=[4])


def svm_scores(training, others):
    return svm.OneClassSVM(nu=0.4).fit(training).score_samples(others)


def thesis_loop(scores, log):
    """The thesis's loop for the chain: 500 and 500 samples, and a new set, at each step."""
    levels, rng = log.drop("time", "feed", "fault").to_numpy(), np.random.default_rng(0)
    before, after, outlets = rng.uniform(-1, 1, (3, 1000, levels.shape[1]))
    for level, feed, reading in zip(levels, log["feed"], levels[1:], strict=False):
        flows = 0.05 * (1 + 0.04 * outlets) * np.sqrt(abs(level + 9e-4 * before))
        cloud = level + 9e-4 * (before + after) - np.diff(flows, prepend=feed)
        points = (np.vstack([cloud, reading]) - cloud.mean(axis=0)) / cloud.std(axis=0)
        scores(points[:500], points[500:])


def from_equations(methods):
    for states in (2, 8, 20):
        plant = chain(states)
        healthy = plant.simulate(20_000)
        logs = [healthy, plant.simulate(20_000, faults="k0*0.7"), half_missing(healthy, list(plant.outputs))]
        for method in methods:
            name, scores = ("OneClassSVM loop", svm_scores) if method == "ocsvm" else ("cKDTree loop", tree_scores)
            peer = enough_of(partial(thesis_loop, scores), healthy)[1]
            try:
                detector, taken = timed(partial(fb.fit, plant=plant, method=method))
            except fb.InputError:
                yield method, states, *REFUSED
                continue
            yield method, states, name, taken, "", *scoring_cells(detector, logs, peer, peer)


def growth():
    """The longest labelled log is judged by the detector from the one before."""
    plant = chain(8)
    for way in METHODS:
        for rows in (1000, 10_000, 100_000, 1_000_000):
            log = plant.simulate(rows) if way == "plant" else sensor_log(rows, 10)
            fitting = "", ""
            if way != "labelled" or rows <= MOST_LABELLED:
                history, label = (with_faults(log), "fault") if way == "labelled" else (log, None)
                fit = partial(fb.fit, plant=plant) if way == "plant" else partial(fb.fit, history, label=label)
                detector, taken = timed(fit)
                fitting = taken, traced(fit)[1] if taken < LONGEST_TRACED else ""
            detect = partial(detector.detect, log)
            yield way, f"{rows:,}", *fitting, timed(detect)[1], traced(detect)[1]


def command(words, folder, environment):
    """Seconds, and the peak memory where the platform tells it. A small process in between keeps ours out of that."""
    measure = (
        "import subprocess, sys, time; start = time.perf_counter()\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); print(time.perf_counter() - start)\n"
        "if sys.platform == 'linux': import resource as r; print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    line = [sys.executable, "-S", "-c", measure, sys.executable, "-m", "faultbound", *words.split()]
    done = subprocess.run(line, cwd=folder, env=os.environ | environment, check=True, capture_output=True)
    return [*map(float, done.stdout.split()), ""][:2]


def commands(only, cold):
    """Whole processes on 1,000 rows, or 200 of a plant. A cold fit has an empty cache, and detect what that left."""
    plant, log = chain(2), sensor_log(1000, 3)
    jobs = {
        "plant": (plant.simulate(200), "--plant plant.toml"),
        "history": (log, "log.csv"),
        "labelled": (with_faults(log), "log.csv --label fault"),
    }
    for way, (data, source) in jobs.items():
        for method in (method for method in METHODS[way] if method in (only or METHODS[way])):
            with tempfile.TemporaryDirectory() as folder:
                data.write_csv(Path(folder, "log.csv"))
                plant.save(Path(folder, "plant.toml"))
                environment = {"FAULTBOUND_CACHE": folder} if cold else {}
                steps = f"fit {source} --method {method} -o m.fb", "detect m.fb log.csv -o rows.csv"
                cells = []
                for words in steps:
                    costs = command(words, folder, environment)
                    cells += costs if cold or costs[0] < SURELY_WARM else command(words, folder, environment)
                yield way, method, *cells


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*METHODS, "growth", "commands", "cold"])
    parser.add_argument("--only", nargs="+", help="these methods")
    arguments = parser.parse_args()
    costs = ["Fit, s", "Fit, MiB", "Detect, s", "Detect, MiB"]
    times = ["Fit, s", "Peer's fit, s", "Healthy, µs a row", "Faulty", "Half missing", "Live", "MiB, 1,000 rows"]
    for part in arguments.parts:
        if part == "growth":
            print_table(["auto from", "Rows", *costs], growth())
        elif part == "commands":
            print_table(["Warm command, from", "Method", *costs], commands(arguments.only, cold=False))
        elif part == "cold":
            print_table(["Cold command, from", "Method", *costs], commands(arguments.only or ["auto"], cold=True))
        else:
            chosen = [method for method in METHODS[part] if method in (arguments.only or METHODS[part])]
            header = [f"From {part}", "States" if part == "plant" else "Signals", "Peer", *times]
            ratios = ["Ratio, healthy", "Ratio, faulty", "Ratio, live"]
            print_table(header + ratios, from_equations(chosen) if part == "plant" else from_logs(part, chosen))
