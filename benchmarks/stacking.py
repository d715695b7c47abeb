"""Scoring speed beside scikit-learn's StackingClassifier, with the same learners on the same features.

python benchmarks/stacking.py [DATA]

DATA holds tep/d00.dat and the rest. Without it, the rows are simulated. Our times are of the whole pipeline, with
statuses, blame and events. scikit-learn's are of one matrix product and `predict_proba`.
"""

import sys
from pathlib import Path

import numpy as np
from labelled import FIVE, columns, fit_runs, tep_run
from measuring import print_table, seconds, seconds_per_update
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, StackingClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

BATCH_ROWS, LIVE_ROWS, SLOW_LIVE_ROWS = 50_000, 5000, 50


def simulated(rows, fault, seed, signals=52):
    rng, plant = np.random.default_rng([seed, fault]), np.random.default_rng(0)
    mixing, shifts = plant.normal(size=(8, signals)), plant.normal(size=(8, signals))
    return rng.normal(size=(rows, 8)) @ mixing + rng.normal(size=(rows, signals)) + (fault > 0) * shifts[fault]


def peer_of(detector, runs):
    reduction = detector.model.parameters.layers.reduction
    matrix = (reduction.loadings / reduction.deviation).T
    offset = reduction.offset + reduction.mean @ matrix
    learners = {
        "forest": RandomForestClassifier(30, max_depth=2, random_state=0),
        "stumps": AdaBoostClassifier(n_estimators=51, random_state=0),
        "xgboost": XGBClassifier(n_jobs=1),
        "svm": SVC(),
    }
    labels = np.repeat(np.arange(len(runs)), [len(run) for run in runs.values()])
    stack = StackingClassifier([*learners.items()]).fit(np.vstack([*runs.values()]) @ matrix - offset, labels)
    return lambda rows: stack.predict_proba(rows @ matrix - offset)


def speeds(runs, later):
    batch = np.resize(later, (BATCH_ROWS, later.shape[1]))
    detectors = {method: fit_runs(runs, method=method) for method in ("stacking", "auto")}
    peer, table = peer_of(detectors["stacking"], runs), columns(batch)
    slow_batch = seconds(lambda: peer(batch)) / BATCH_ROWS
    slow_live = seconds(lambda: [peer(row[None]) for row in batch[:SLOW_LIVE_ROWS]]) / SLOW_LIVE_ROWS
    yield ["StackingClassifier", 1e6 * slow_batch, 1.0, 1e6 * slow_live, 1.0]
    records = [dict(zip(table, row, strict=True)) for row in batch[:LIVE_ROWS].tolist()]
    for method, detector in detectors.items():
        fast = seconds(lambda detector=detector: detector.detect(table).fault) / BATCH_ROWS
        live = seconds_per_update(detector, records)
        yield [method, 1e6 * fast, slow_batch / fast, 1e6 * live, slow_live / live]


if __name__ == "__main__":
    if len(sys.argv) > 1:
        history, tests = ({k: tep_run(Path(sys.argv[1]), k, test) for k in [0, *FIVE]} for test in (False, True))
    else:
        history, tests = ({k: simulated(500, k, seed) for k in [0, *FIVE]} for seed in (0, 1))
    header = ["Method", "Batch, µs a row", "Times as fast", "Live, µs a row", "Times as fast"]
    print_table(header, speeds(history, np.vstack([*tests.values()])))
