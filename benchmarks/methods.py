"""Every method through fit, detect and update, beside a peer, on inputs that nothing was tuned to.

python benchmarks/methods.py [history] [labelled] [plant] [--only METHOD ...]

Ratios are the peer's time over ours, so above 1 is faster. A peer only scores rows, and is given no missing cells.
Memory is the most that NumPy and Python held at once, beyond the input. Compiling is not counted.
"""

import argparse
import tracemalloc
import warnings
from functools import partial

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
# Each timing takes at least this long, on at most so many cells and rows.
SECONDS, MOST_CELLS, MOST_ROWS = 0.05, 2_000_000, 100_000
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


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="*", default=list(METHODS))
    parser.add_argument("--only", nargs="+", help="these methods")
    arguments = parser.parse_args()
    times = ["Fit, s", "Peer's fit, s", "Healthy, µs a row", "Faulty", "Half missing", "Live", "MiB, 1,000 rows"]
    for way in arguments.ways:
        chosen = [method for method in METHODS[way] if method in (arguments.only or METHODS[way])]
        header = [f"From {way}", "States" if way == "plant" else "Signals", "Peer", *times]
        ratios = ["Ratio, healthy", "Ratio, faulty", "Ratio, live"]
        print_table(header + ratios, from_equations(chosen) if way == "plant" else from_logs(way, chosen))
