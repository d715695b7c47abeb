"""Accuracy from labelled history, beside XGBoost on the raw rows.

python benchmarks/labelled.py DATA

DATA holds tep/d00.dat and the rest, and gecco2018/train.csv and test.csv.
"""

import sys
from pathlib import Path

import numpy as np
from measuring import print_table
from pareto import WATER, water
from xgboost import XGBClassifier

import faultbound as fb

ONSET = 160  # of the faults in the test runs
FIVE, SUBTLE = [1, 2, 6, 7], [1, 2, 4, 5]
VISIBLE = [fault for fault in range(1, 22) if fault not in (3, 9, 15)]


def columns(values):
    return {f"x{j + 1}": np.ascontiguousarray(column) for j, column in enumerate(values.T)}


def tep_run(folder, fault, test=False):
    values = np.loadtxt(folder / f"tep/d{fault:02}{'_te' * test}.dat")
    return values.T if fault == 0 and not test else values


def fit_runs(runs, **options):
    """`runs` holds the rows of each class by its number. Class 0 is healthy."""
    return fb.fit([columns(run) | {"state": np.full(len(run), k)} for k, run in runs.items()], label="state", **options)


def namer(runs, method):
    """A function from rows to their class numbers as text."""
    if method == "XGBoost":
        labels = np.repeat(np.arange(len(runs)), [len(run) for run in runs.values()])
        learner = XGBClassifier(n_jobs=1).fit(np.vstack([*runs.values()]), labels)
        return lambda rows: np.array([*map(str, runs)])[learner.predict(rows)]
    detector = fit_runs(runs, method=method)
    return lambda rows: np.where((result := detector.detect(columns(rows))).alarm, result.fault, "0")


def diagnoses(folder):
    for faults in (FIVE, SUBTLE, VISIBLE):
        runs = {k: tep_run(folder, k) for k in [0, *faults]}
        for method in ("auto", "XGBoost") if faults is VISIBLE else ("auto", "stacking", "XGBoost"):
            name = namer(runs, method)
            called = {k: name(tep_run(folder, k, True)) for k in [0, *VISIBLE]}
            accuracy = np.mean([called[k][ONSET:] == str(k) for k in runs])
            others = np.array([called[k][ONSET:] for k in VISIBLE if k not in faults])
            unseen = [np.mean(others != "0"), np.mean(others == "unknown")] if others.size else ["", ""]
            yield [
                ", ".join(map(str, faults)) if others.size else "18",
                method,
                accuracy,
                np.mean(called[0] != "0"),
                *unseen,
            ]


def detections(folder):
    train, test = water(folder, "train"), water(folder, "test")
    truth, seen = test["EVENT"].to_numpy(), test["pH"].is_not_null().to_numpy()
    for method in ("auto", "stacking", "XGBoost"):
        if method == "XGBoost":
            learner = XGBClassifier(n_jobs=1).fit(train[WATER].to_numpy(), train["EVENT"].to_numpy())
            alarm = seen & (learner.predict(test[WATER].to_numpy()) == 1)
        else:
            alarm = fb.fit(train, label="EVENT", method=method).detect(test).alarm
        yield [method, 2 * np.sum(alarm & truth) / (alarm.sum() + truth.sum()), alarm[seen & ~truth].mean()]


if __name__ == "__main__":
    data = Path(sys.argv[1])
    print_table(["Water data", "F1", "False alarms"], detections(data))
    header = ["Tennessee Eastman faults", "Method", "Accuracy", "False alarms", "Others in alarm", "Others unknown"]
    print_table(header, diagnoses(data))
