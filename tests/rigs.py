"""Small simulated logs, and the command line, for all the tests."""

import contextlib
import io
import sys
from typing import NamedTuple
from unittest import mock

import numpy as np
import polars as pl
from scipy.signal import lfilter

import faultbound as fb
from faultbound.cli.main import main

TANKS = fb.Plant.example("three_tank")
LEVELS = {"h1": 0.36, "h2": 0.255, "h3": 0.15}
TAGS = ["flow", "pressure", "heat"]


def tank_log(rows, faults=(), parameters="corner", seed=0):
    settings = np.random.default_rng(seed).uniform([2.5e-5, 1e-5], [3.7e-5, 2.8e-5], (rows // 200 + 1, 2))
    pumps = dict(zip(["u1", "u2"], np.repeat(settings, 200, axis=0).T, strict=True))
    return TANKS.simulate(rows, inputs=pumps, faults=faults, parameters=parameters, initial=LEVELS, seed=seed)


def process_log(rows, bias_from=None, bias=8.0, seed=0):
    """One hidden driver seen through three noisy sensors. From a row on, `flow` reads high."""
    rng = np.random.default_rng(seed)
    driver = lfilter([0.8], [1, -0.6], rng.normal(size=rows))
    values = [100, 5, 60] + driver[:, None] * [1.0, 0.1, -2.0] + rng.normal(size=(rows, 3)) * [0.3, 0.03, 0.6]
    faulty = np.arange(rows) >= (rows if bias_from is None else bias_from)
    values[faulty, 0] += bias
    columns = dict(zip(TAGS, values.T, strict=True))
    return pl.DataFrame({"time": np.arange(rows, dtype=float), **columns, "fault": np.where(faulty, "bias", "normal")})


def live(detector, log):
    monitor = detector.monitor()
    return [monitor.update(row) for row in log.iter_rows(named=True)]


class Ran(NamedTuple):
    code: int
    out: str
    err: str


def run(*arguments):
    """The command line, in this process."""
    out, err = io.StringIO(), io.StringIO()
    argv = mock.patch.object(sys, "argv", ["faultbound", *map(str, arguments)])
    with argv, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            return Ran(stop.code or 0, out.getvalue(), err.getvalue())
    return Ran(0, out.getvalue(), err.getvalue())


def in_box(low, high, rng):
    """Uniform proposals. Their share inside a set is in proportion to its volume."""
    return lambda count: rng.uniform(low, high, (count, len(low)))
