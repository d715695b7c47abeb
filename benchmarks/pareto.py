"""The Pareto search beside pymoo's NSGA-II on a NumPy objective, and the method's accuracy on the water data.

python benchmarks/pareto.py [DATA]

DATA holds gecco2018/train.csv and gecco2018/test.csv. Without it, only simulated rows are searched.
"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from measuring import print_table
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.indicators.hv import HV
from pymoo.optimize import minimize

import faultbound as fb
from faultbound.methods.pareto.objectives import WORST_LOSS, Objectives, logistic_fits
from faultbound.methods.pareto.search import Search, evolve, prune

SEARCH, FAR, SEEDS = Search(), 0.01, 3
WATER = ["Tp", "Cl", "pH", "Redox", "Leit", "Trueb", "Cl_2", "Fm", "Fm_2"]


class NumPyObjectives(Problem):
    """The whole population in one product, in single precision as ours is."""

    def __init__(self, healthy, faulty):
        super().__init__(n_var=healthy.shape[1] + 1, n_obj=2, xl=-SEARCH.bound, xu=SEARCH.bound)
        signed = [sign * np.column_stack([np.ones(len(rows)), rows]) for sign, rows in ((1, healthy), (-1, faulty))]
        self.rows, self.healthy = np.ascontiguousarray(np.vstack(signed).T, np.float32), len(healthy)

    def _evaluate(self, x, out):
        margins = x.astype(np.float32) @ self.rows
        losses = np.clip(margins, 0, WORST_LOSS) + np.log(1 + np.exp(-np.minimum(abs(margins), 16)))
        counts = [np.count_nonzero(part > 0, axis=1) for part in np.hsplit(margins, [self.healthy])]
        out["F"] = np.column_stack(counts) + losses.mean(axis=1, dtype=float)[:, None] / WORST_LOSS


def guesses(healthy, faulty):
    return logistic_fits(healthy, faulty, SEARCH.population // 2, SEARCH.bound)


def ours(healthy, faulty, seed):
    """Pruned to as many members as NSGA-II returns: more points alone would add to the hypervolume."""
    _, front = evolve(Objectives(healthy, faulty), guesses(healthy, faulty), SEARCH, seed, FAR * len(healthy))
    return front[prune(front, SEARCH.population)]


def nsga(healthy, faulty, seed, **start):
    algorithm = NSGA2(pop_size=SEARCH.population, **start)
    return minimize(NumPyObjectives(healthy, faulty), algorithm, ("n_eval", SEARCH.evaluations), seed=seed).F


def nsga_from_guesses(healthy, faulty, seed):
    fits = guesses(healthy, faulty)
    random = np.random.default_rng(seed).uniform(-SEARCH.bound, SEARCH.bound, fits.shape)
    return nsga(healthy, faulty, seed, sampling=np.vstack([fits, random]))


def simulated(rows, signals):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, signals))
    faulty = np.arange(rows) < rows // 20
    values[faulty] = 1.5 * values[faulty] + 2.1 / np.sqrt(signals)
    return values @ rng.normal(size=(signals, signals)), faulty


def water(folder, name):
    return pl.read_csv(folder / f"gecco2018/{name}.csv", null_values="NA", infer_schema_length=None)[[*WATER, "EVENT"]]


def detrended_water(folder):
    """Every second row, as many as a fit searches."""
    log = water(folder, "train").fill_null(strategy="forward")
    changes = log.select(pl.col(WATER) - pl.col(WATER).rolling_mean(1440, min_samples=1))
    return changes.to_numpy()[::2], log["EVENT"].to_numpy()[::2]


def searches(cases):
    runners = {"NSGA-II": nsga, "NSGA-II from our start": nsga_from_guesses, "faultbound": ours}
    for case, (values, is_faulty) in cases.items():
        values = (values - values[~is_faulty].mean(axis=0)) / values.std(axis=0)
        healthy, faulty, baseline = values[~is_faulty], values[is_faulty], None
        ours(healthy[:100], faulty[:100], 0)  # compiles
        for name, run in runners.items():
            start = time.perf_counter()
            fronts = [run(healthy, faulty, seed) for seed in range(SEEDS)]
            each = (time.perf_counter() - start) / SEEDS
            volumes = [HV(ref_point=np.ones(2))(np.floor(front) / [len(healthy), len(faulty)]) for front in fronts]
            baseline = baseline or each
            yield case, name, f"{np.mean(volumes):.4f}", f"{min(volumes):.4f}", each, baseline / each


def accuracy(folder):
    history, test = water(folder, "train"), water(folder, "test")
    truth, read, figures = test["EVENT"].to_numpy(), test["pH"].is_not_null().to_numpy(), []
    for seed in range(10):
        alarm = fb.fit(history, label="EVENT", method="pareto", seed=seed).detect(test).alarm
        figures.append((2 * np.sum(alarm & truth) / (alarm.sum() + truth.sum()), alarm[read & ~truth].mean()))
    for name, (f1, rate) in {
        "0": figures[0],
        "least of 10": np.min(figures, 0),
        "most of 10": np.max(figures, 0),
    }.items():
        yield name, f"{f1:.3f}", f"{rate:.2%}"


if __name__ == "__main__":
    data = Path(sys.argv[1]) if len(sys.argv) > 1 else None
    rows = {"simulated, 10,000 × 9": simulated(10_000, 9), "simulated, 10,000 × 50": simulated(10_000, 50)}
    rows |= {"water, 69,783 × 9": detrended_water(data)} if data else {}
    print_table(["Rows", "Search", "Mean hypervolume", "Least", "Seconds", "Times NSGA-II"], searches(rows))
    if data:
        print_table(["Seed", "Test F1", "False alarms"], accuracy(data))
