"""The public data sets, from a folder laid out as docs/benchmarks.md says."""

from functools import cache

import numpy as np
import polars as pl

import faultbound as fb

TEP_ONSET = 160  # of the faults in the test runs
TEP_VISIBLE = [fault for fault in range(1, 22) if fault not in (3, 9, 15)]


@cache
def tep_run(folder, fault, test=False):
    values = np.loadtxt(folder / f"tep/d{fault:02}{'_te' * test}.dat")
    return values.T if fault == 0 and not test else values


@cache
def labelled_log(path, label, *unused):
    """The signals as an array, and whether each row is faulty."""
    log = fb.read(path)
    return log.drop(log.columns[0], label, *unused).cast(pl.Float64).to_numpy(), log[label].to_numpy() > 0
