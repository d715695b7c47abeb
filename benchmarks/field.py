"""The history default on real plants, beside PCA with T² and SPE and PyOD's detectors, and without each of its parts.

    python benchmarks/field.py DATA [--ablation] [--seed N]

DATA/field/index.csv has the columns plant, file, history_rows and running. Each file is a Parquet log whose `fault` is
1, 0, or -1 for unknown. A detector is fitted on the history and judged on the rest, in the rows where the plant runs.
Each figure is a mean over a plant's logs and then over plants, so that no one plant decides.
"""

import argparse
import csv
import warnings
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from ablation import PARTS
from history import batadal, in_alarm, skab, tennessee_eastman, trained
from measuring import print_table

import faultbound as fb

PEERS = {"PCA, T² and SPE": "T² and SPE", "PyOD KNN": "KNN", "PyOD isolation forest": "IForest"}
MOST_KNN_ROWS = 5000
PATIENCE = 20  # the false rows in alarm that an operator bears
STEP_ROWS, STEP_EVERY = 100, 400
FEWEST_ROWS = 20


class Case:
    def __init__(self, folder, line, seed):
        log, cut = pl.read_parquet(folder / line["file"]), int(line["history_rows"])
        self.plant, self.running = line["plant"], line["running"] or None
        self.history, self.later = log.drop("fault")[:cut], log.drop("fault")[cut:]
        self.ran, self.runs = self.is_running(self.history), self.is_running(self.later)
        self.healthy, self.faulty = (self.runs & (log["fault"].to_numpy()[cut:] == label) for label in (0, 1))
        analogue = self.history.filter(self.ran).select(pl.selectors.float())
        self.lively = {
            name: values
            for name, values in zip(analogue.columns, analogue.to_numpy().T, strict=True)
            if name not in line["running"] and np.isfinite(values).mean() > 0.8 and np.mean(np.diff(values) != 0) > 0.3
        }
        rng = np.random.default_rng([seed, zlib.crc32(line["file"].encode())])
        self.stepped, self.in_step = self.with_steps(rng)
        self.runaways = [self.with_runaway(name) for name in rng.permutation(list(self.lively))[:2]]

    def is_running(self, log):
        condition = pl.sql_expr(self.running) if self.running else pl.repeat(True, len(log))
        return log.select(condition).to_series().fill_null(False).to_numpy()

    def with_steps(self, rng):
        """Now and then one sensor reads wrong for 100 rows, by one deviation of its history."""
        columns = {name: self.later[name].to_numpy().astype(float) for name in self.lively}
        in_step = np.zeros(len(self.later), bool)
        for start in range(rng.integers(100, 200), len(in_step) - STEP_ROWS, STEP_EVERY) if columns else ():
            rows, name = slice(start, start + STEP_ROWS), rng.choice(list(columns))
            if self.healthy[rows].mean() > 0.5 and not self.faulty[rows].any():
                low, high = np.nanquantile(self.lively[name], [0.16, 0.84])
                columns[name][rows] += rng.choice([-1, 1]) * (high - low) / 2
                in_step[rows] = True
        return self.later.with_columns(pl.Series(*column) for column in columns.items()), in_step

    def with_runaway(self, name):
        """One sensor climbs, as slowly as the log allows, by five times its range."""
        low, high = np.nanquantile(self.lively[name], [0.001, 0.999])
        return self.later.with_columns(pl.col(name) + np.linspace(0, 5 * (high - low), len(self.later)))


def share(flags, among):
    return float(flags[among].mean()) if among.sum() >= FEWEST_ROWS else None


def figures(case, alarms, stepped_alarms):
    """A step counts only where it caused the alarm."""
    return {
        "false": share(alarms, case.healthy),
        "faults": share(alarms, case.faulty),
        "steps": share(stepped_alarms & ~alarms, case.in_step & case.healthy),
    }


def unattended(case, alarms_of):
    last_fifth = case.runs & (np.arange(len(case.later)) >= 0.8 * len(case.later))
    shares = pl.Series([share(alarms_of(log), last_fifth) for log in case.runaways], dtype=float)
    return figures(case, alarms_of(case.later), alarms_of(case.stepped)) | {"runaways": shares.mean()}


def operated(detector, log, may_accept):
    """The alarms, and how often an operator accepted a false event."""
    monitor, alarms, annoyance, accepts = detector.monitor(), [], 0, 0
    for row, may in zip(log.iter_rows(named=True), may_accept, strict=True):
        alarms.append(monitor.update(row).alarm)
        annoyance = annoyance + 1 if alarms[-1] else max(annoyance - 1, 0)
        if alarms[-1] and annoyance >= PATIENCE and may:
            monitor.accept()
            annoyance, accepts = 0, accepts + 1
    return np.array(alarms), accepts


def ours(case):
    detector = fb.fit(case.history, running=case.running)
    near_step = np.convolve(case.in_step, np.ones(STEP_ROWS))[: len(case.later)] > 0
    alarms, accepts = operated(detector, case.later, case.healthy)
    attended = figures(case, alarms, operated(detector, case.stepped, case.healthy & ~near_step)[0])
    attended["accepts"] = 1000 * accepts / case.healthy.sum() if case.healthy.sum() >= FEWEST_ROWS else None
    alone = unattended(case, lambda log: detector.detect(log).alarm)
    return alone | {f"attended {name}": value for name, value in attended.items()}


def peer(name, case):
    """It gets the signals without the clock, and the last reading in place of a missing one."""
    signals = case.history.select(pl.selectors.numeric())
    medians = signals.cast(float).fill_nan(None).median().row(0, named=True)

    def matrix(log):
        held = (pl.col(k).cast(float).fill_nan(None).forward_fill().fill_null(v or 0.0) for k, v in medians.items())
        return log.select(held).to_numpy()

    history = matrix(case.history)[case.ran]
    alarms_of = trained(name, history[:: -(-len(history) // MOST_KNN_ROWS)] if name == "KNN" else history)
    return unattended(case, lambda log: alarms_of(matrix(log)))


def by_plant(cases, measure):
    lines = pl.DataFrame([{"plant": case.plant, **measure(case)} for case in cases], infer_schema_length=None)
    return lines.group_by("plant", maintain_order=True).mean()


def percent(value):
    return "" if value is None else f"{value:.1%}"


def means(plants, *names):
    return [percent(plants[name].mean()) for name in names]


def false_alarms(plants, name="false"):
    return percent(plants[name].mean()), percent(plants[name].median())


def attended_cells(plants):
    found = means(plants, "attended faults", "attended steps")
    return *false_alarms(plants, "attended false"), *found, f"{plants['attended accepts'].mean():.2f}"


FALSE, FOUND = ["False alarms, mean", "median"], ["Real faults found", "Added steps found"]


def comparison(cases):
    results = {"faultbound": by_plant(cases, ours)}
    results |= {title: by_plant(cases, partial(peer, name)) for title, name in PEERS.items()}
    rows = ((k, *false_alarms(v), *means(v, "faults", "steps", "runaways")) for k, v in results.items())
    print_table(["Unattended", *FALSE, *FOUND, "Runaways in alarm"], rows)
    print_table(
        ["Attended", *FALSE, *FOUND, "Accepts in 1,000 rows"], [("faultbound", *attended_cells(results["faultbound"]))]
    )
    for name, title in zip(("false", "faults", "steps"), ("False alarms", *FOUND), strict=True):
        rows = zip(results["faultbound"]["plant"], *(map(percent, v[name]) for v in results.values()), strict=True)
        print_table([f"{title}, unattended", *results], (row for row in rows if row[1]))


def ablation(cases, folder):
    whole = in_alarm("faultbound", 4)

    def worst_hit():
        """Some parts are for faults that the real plants do not hold."""
        shares = in_alarm("faultbound", 4)
        case = max(whole, key=lambda case: (whole[case] - shares[case]) * (-1 if case.startswith("Healthy") else 1))
        return f"{case}: {whole[case]:.0%} to {shares[case]:.0%}" if abs(whole[case] - shares[case]) > 0.03 else ""

    def alone(case):
        detector = fb.fit(case.history, running=case.running)
        return unattended(case, lambda log: detector.detect(log).alarm)

    def without(name, part):
        with part:
            plants = by_plant(cases, alone)
            public = ("{} at {}".format(*score("faultbound", folder)) for score in (tennessee_eastman, skab, batadal))
            return name, *false_alarms(plants), *means(plants, "faults", "steps", "runaways"), *public, worst_hit()

    header = ["Without", *FALSE, *FOUND, "Runaways", "TEP", "SKAB", "BATADAL", "Simulated case that suffers most"]
    print_table(header, (without(*item) for item in PARTS.items()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ablation", action="store_true", help="switch off each part of the default in turn")
    parser.add_argument("--seed", type=int, default=0, help="of the added steps and runaways")
    arguments = parser.parse_args()
    with (arguments.data / "field/index.csv").open() as index:
        logs = [Case(arguments.data / "field", line, arguments.seed) for line in csv.DictReader(index)]
    if arguments.ablation:
        ablation(logs, arguments.data)
    else:
        comparison(logs)
