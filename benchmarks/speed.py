"""Every method through fit, detect, update and the command line, beside a peer, on inputs that nothing was tuned to.

python benchmarks/speed.py [history] [labelled] [plant] [growth] [commands] [--only METHOD ...]

Ratios are the peer's time over ours, so above 1 is faster. A peer only scores rows, and is given no missing cells.
Memory is the most that NumPy and Python held at once, beyond the input.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from measuring import once, print_table, seconds, seconds_per_update
from scipy.spatial import cKDTree
from simulated import sensor_log
from sklearn import covariance, ensemble, linear_model, neighbors, svm

import faultbound as fb
from faultbound.methods.registry import METHODS

HISTORY_ROWS = 4000
# Each timing takes about this long, on at most so many cells.
SECONDS, MOST_CELLS = 0.15, 3_000_000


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


def per_row(work, log):
    """Seconds a row, on as many rows as fill the time."""
    count = int(np.clip(SECONDS / seconds(lambda: work(log[:20]), 1) * 20, 20, len(log)))
    count = int(np.clip(SECONDS / once(lambda: work(log[:count])) * count, 20, len(log)))
    return seconds(lambda: work(log[:count]), 1) / count


def half_missing(log, columns):
    lost = np.random.default_rng(0).random((len(columns), len(log))) < 0.5
    return log.with_columns(
        pl.when(~pl.Series(gone)).then(name).alias(name) for name, gone in zip(columns, lost, strict=True)
    )


def peak_mebibytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def scoring_cells(detector, logs, peer_batch, peer_live):
    batch = [per_row(detector.detect, log) for log in logs]
    live = seconds_per_update(detector, logs[0][: int(np.clip(SECONDS / 3 / batch[0], 10, 1000))].to_dicts())
    return *(1e6 * each for each in batch), 1e6 * live, peer_batch / batch[0], peer_batch / batch[1], peer_live / live


def with_faults(log):
    faulty = pl.int_range(pl.len()) % 400 >= 340
    return log.with_columns(pl.col("tag0") + 5 * faulty, fault=faulty)


def from_logs(way, methods):
    for signals in (3, 50, 1000):
        log = sensor_log(HISTORY_ROWS + min(MOST_CELLS // signals, 200_000), signals, seed=7).drop("time")
        history, later = log[:HISTORY_ROWS], log[HISTORY_ROWS:]
        logs = [later, later.with_columns(pl.col("tag0") + 5), half_missing(later, later.columns)]
        history, label = (with_faults(history), "fault") if way == "labelled" else (history, None)
        table, matrix = history.drop("fault", strict=False).to_numpy() - 100, later.to_numpy(order="c") - 100
        for method in methods:
            fitted = []
            try:
                fit = lambda: fitted.append(fb.fit(history, label=label, method=method))  # noqa: B023, E731
                taken = seconds(fit, 1) if signals == 3 else once(fit)
            except fb.InputError:
                yield method, signals, "refused", *[""] * 9
                continue
            peer, scoring = classifier_peer(method) if label else outlier_peer(method)
            peer_fit = once(lambda: peer.fit(table, history[label] if label else None))  # noqa: B023
            score = getattr(peer, scoring)
            peers = per_row(score, matrix), seconds(lambda: score(matrix[:1]))  # noqa: B023
            yield method, signals, type(peer).__name__, taken, peer_fit, *scoring_cells(fitted[0], logs, *peers)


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


def scipy_chain(log):
    """The thesis's loop for the chain: 500 and 500 samples, and a k-d tree, at each step."""
    levels, rng = log.drop("time", "feed", "fault").to_numpy(), np.random.default_rng(0)
    before, after, outlets = rng.uniform(-1, 1, (3, 1000, levels.shape[1]))
    for level, feed, reading in zip(levels, log["feed"], levels[1:], strict=False):
        flows = 0.05 * (1 + 0.04 * outlets) * np.sqrt(abs(level + 9e-4 * before))
        cloud = level + 9e-4 * (before + after) - np.diff(flows, prepend=feed)
        points = (np.vstack([cloud, reading]) - cloud.mean(axis=0)) / cloud.std(axis=0)
        cKDTree(points[:500]).query(points[500:], k=[4])


def from_equations(methods):
    for states in (2, 8, 20):
        plant = chain(states)
        healthy = plant.simulate(20_000)
        logs = [healthy, plant.simulate(20_000, faults="k0*0.7"), half_missing(healthy, list(plant.outputs))]
        peer = per_row(scipy_chain, healthy)
        for method in methods:
            fitted = []
            try:
                fit = lambda: fitted.append(fb.fit(plant=plant, method=method))  # noqa: B023, E731
                taken = once(fit)
                cells = scoring_cells(fitted[0], logs, peer, peer)
            except fb.InputError:
                yield method, states, "refused", *[""] * 9
                continue
            yield method, states, "SciPy loop", taken, "", *cells


def growth():
    plant = chain(8)
    for rows in (1000, 10_000, 100_000, 1_000_000):
        log = sensor_log(rows, 50)
        jobs = {
            "history": (log, lambda log=log: fb.fit(log)),
            "labelled": (log, lambda log=log: fb.fit(with_faults(log), label="fault")),
            "plant": (plant.simulate(rows), lambda: fb.fit(plant=plant)),
        }
        for way, (data, fit) in jobs.items():
            fitted = []
            taken = (seconds if rows == 1000 else once)(lambda fit=fit, fitted=fitted: fitted.append(fit()))
            detect = lambda: fitted[0].detect(data)  # noqa: B023, E731
            yield way, f"{rows:,}", taken, seconds(detect, 1), peak_mebibytes(detect)


def commands(only):
    """Whole processes on 1,000 rows. Cold ones start with an empty cache, and so compile."""
    # A process in between reports the peak memory of the command alone, where the platform can tell.
    measure = (
        "import subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True)\n"
        "if sys.platform == 'linux': import resource as r; print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    )
    for way, methods in METHODS.items():
        for method in (method for method in methods if method in (only or ["auto"])):
            with tempfile.TemporaryDirectory() as folder:
                log = chain(2).simulate(1000) if way == "plant" else sensor_log(1000, 10)
                (with_faults(log) if way == "labelled" else log).write_csv(Path(folder, "log.csv"))
                chain(2).save(Path(folder, "plant.toml"))
                source = {"plant": "--plant plant.toml", "history": "log.csv", "labelled": "log.csv --label fault"}[way]
                memory, cells = [], []

                def run(words, folder=folder, memory=memory):
                    command = [sys.executable, "-c", measure, sys.executable, "-m", "faultbound", *words.split()]
                    environment = os.environ | {"FAULTBOUND_CACHE": folder}
                    done = subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
                    memory.append(done.stdout.decode().strip())

                for words in [f"fit {source} --method {method} -o m.fb", "detect m.fb log.csv -o rows.csv"]:
                    cells += [once(lambda words=words, run=run: run(words)) for _ in ("cold", "warm")]
                yield way, method, *cells, memory[-1]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*METHODS, "growth", "commands"])
    parser.add_argument("--only", nargs="+", help="these methods; `commands` takes only auto without it")
    arguments = parser.parse_args()
    times = ["Fit, s", "Peer's fit, s", "Healthy, µs a row", "Faulty", "Half missing", "Live"]
    for part in arguments.parts:
        if part == "growth":
            print_table(["auto from", "Rows", "Fit, s", "Detect, s", "Detect, MiB"], growth())
        elif part == "commands":
            header = ["From", "Method", "Fit cold, s", "Fit warm", "Detect cold", "Detect warm", "Detect, MiB"]
            print_table(header, commands(arguments.only))
        else:
            chosen = [method for method in METHODS[part] if method in (arguments.only or METHODS[part])]
            header = [f"From {part}", "States" if part == "plant" else "Signals", "Peer", *times]
            ratios = ["Ratio, healthy", "Ratio, faulty", "Ratio, live"]
            print_table(header + ratios, from_equations(chosen) if part == "plant" else from_logs(part, chosen))
