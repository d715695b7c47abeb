"""Whole batches on the etch wafers of Wise et al. (1999), beside multiway PCA.

python benchmarks/batches.py DATA

DATA holds field/metal_etch.three_experiments.parquet: the earlier healthy wafers of three experiments, and then the
later healthy and the faulty ones, with the label `fault`. A wafer's last row is the one in which Step_Number falls.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from measuring import print_table
from scipy import stats
from sklearn.decomposition import PCA

import faultbound as fb

# Multiway PCA needs batches of one length. The first rows of a wafer are a transient.
KEPT_ROWS, COMPONENTS, ALPHA = slice(5, 90), 3, 0.01


def wafers(folder):
    """The history, and the wafers to judge."""
    log = pl.read_parquet(next(folder.rglob("metal_etch*.parquet")))
    log = log.with_columns(wafer=(pl.col("Step_Number").diff() < 0).shift().fill_null(False).cum_sum())
    log = log.with_columns(pl.col("fault").median().over("wafer"))
    first = log.filter(pl.col("fault") > 0)["wafer"].min()
    return log.filter(pl.col("wafer") < first).drop("fault"), log.filter(pl.col("wafer") >= first)


def ours(history, later, **options):
    """Each wafer from a fresh start, as they were not etched in this order."""
    result = fb.fit(history, batch="wafer", **options).detect(later.partition_by("wafer"))
    return (result.batches["status"] == "alarm").to_numpy()


def unfolded(log):
    """One row for each wafer. A short one is held at its last values."""
    parts = [part.drop("wafer", "Step_Number", "fault", strict=False).to_numpy() for part in log.partition_by("wafer")]
    return np.array([np.pad(part, ((0, KEPT_ROWS.stop), (0, 0)), "edge")[KEPT_ROWS].ravel() for part in parts], float)


def distances(training, judged):
    mean, spread = training.mean(axis=0), training.std(axis=0, ddof=1)
    training, judged = ((rows - mean) / np.where(spread > 0, spread, 1) for rows in (training, judged))
    scores = (pca := PCA(COMPONENTS, svd_solver="full").fit(training)).transform(judged)
    return (scores**2 / pca.explained_variance_).sum(axis=1), ((judged - pca.inverse_transform(scores)) ** 2).sum(
        axis=1
    )


def multiway_pca(history, later):
    """T² against its F limit, and SPE against a scaled χ² that is fitted to each training wafer left out in turn."""
    training = unfolded(history)
    n, (t2, spe) = len(training), distances(training, unfolded(later))
    held_out = np.array([distances(np.delete(training, k, axis=0), training[[k]])[1][0] for k in range(n)])
    mean, variance = held_out.mean(), held_out.var(ddof=1)
    spe_limit = variance / (2 * mean) * stats.chi2.isf(ALPHA, 2 * mean**2 / variance)
    t2_limit = COMPONENTS * (n**2 - 1) / (n * (n - COMPONENTS)) * stats.f.isf(ALPHA, COMPONENTS, n - COMPONENTS)
    return (t2 > t2_limit) | (spe > spe_limit)


def in_order(history, later):
    return (
        fb.fit(history, batch="wafer", conditions="Step_Number").detect(later).batches["status"] == "alarm"
    ).to_numpy()


if __name__ == "__main__":
    history, later = wafers(Path(sys.argv[1]))
    faulty = later.group_by("wafer", maintain_order=True).agg(pl.col("fault").max() > 0)["fault"].to_numpy()
    alarms = {
        "batch": ours(history, later),
        "batch, with the step as a condition": ours(history, later, conditions="Step_Number"),
        "The same, as one log": in_order(history, later),
        "Multiway PCA": multiway_pca(history, later),
    }
    header = ["Detector", f"Found, of {faulty.sum()} faulty wafers", f"In alarm, of {(~faulty).sum()} healthy"]
    print_table(header, [[name, str(alarm[faulty].sum()), str(alarm[~faulty].sum())] for name, alarm in alarms.items()])
