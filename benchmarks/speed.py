"""The waits that users meet, each as a ratio within one run, and how each job grows with its size.

python benchmarks/speed.py [start] [rows] [file] [growth]

It takes about three minutes, and wants two idle cores. `methods.py` times the other methods.
"""

import sys
import tempfile
import warnings
from datetime import datetime
from functools import partial
from pathlib import Path

import polars as pl
from measuring import command, once, print_table, seconds, seconds_per_update
from methods import chain, half_missing, thesis_loop, timed, tree_scores
from reading import BYTES_PER_ROW, log_of, write_csv
from simulated import sensor_log
from sklearn.ensemble import IsolationForest

import faultbound as fb
from faultbound.detector.scan import Outputs, scan
from faultbound.report.fleet_page import Entry, fleet_page
from faultbound.report.html import html_of

FILE_BYTES = 200e6


def start(folder):
    """Whole processes. The first two have an empty cache of kernels."""
    sensor_log(1000, 3).write_csv(folder / "log.csv")
    steps = "fit log.csv -o model.fb", "detect model.fb log.csv -o rows.csv"
    cold, *warm = (sum(command(step, folder, FAULTBOUND_CACHE=str(folder))[0] for step in steps) for _ in range(3))
    yield "A first `fit` and `detect`, s", cold, "The next ones", min(warm), f"{cold / min(warm):.1f} times as long"


def faster(path, ours, peer, theirs):
    ratio = theirs / ours
    return path, 1e6 * ours, peer, 1e6 * theirs, f"{ratio:,.{0 if ratio > 20 else 2}f} times as fast"


def rows(folder):
    for signals, known, count in [(50, 20_000, 200_000), (1000, 2400, 20_000)]:
        log = sensor_log(known + count, signals).drop("time")
        detector, later, matrix = fb.fit(log[:known]), log[known:], log[known:].to_numpy(order="c")
        forest = IsolationForest(random_state=0).fit(log[:known].to_numpy())
        ours, theirs = seconds(partial(detector.detect, later)), seconds(partial(forest.predict, matrix))
        yield faster(f"{signals:,} signals, µs a row", ours / count, "Isolation forest", theirs / count)
        if signals == 50:
            live = seconds_per_update(detector, later[:3000].to_dicts())
            yield faster("One live row, µs", live, "Isolation forest", seconds(partial(forest.predict, matrix[:1])))
    half = seconds(partial(detector.detect, half_missing(later, later.columns)), 1)
    yield (
        "The same, half missing",
        1e6 * half / count,
        "Whole rows",
        1e6 * ours / count,
        f"{half / ours:.1f} times as long",
    )
    plant = chain(3)
    faulty = plant.simulate(20_000, faults="k1*0.9")
    ours = seconds(partial(fb.fit(plant=plant).detect, faulty)) / len(faulty)
    theirs = seconds(partial(thesis_loop, tree_scores, faulty[:300])) / 300
    yield faster("Three tanks in a fault, µs a row", ours, "Nearest samples in SciPy, another method", theirs)


def file(folder):
    """A whole process that writes each row's verdict, beside one call of Polars."""
    log, path = log_of(int(FILE_BYTES / BYTES_PER_ROW)), folder / "log.csv"
    fb.fit(log[:5000]).save(folder / "model.fb")
    costs = []
    for part in (log[: len(log) // 2], log):
        write_csv(part, path)
        costs.append(min(command("detect model.fb log.csv -o rows.csv", folder) for _ in range(2)))
    (_, smaller), (ours, peak) = costs
    theirs = seconds(partial(pl.read_csv, path, try_parse_dates=True), 2)
    yield "`detect` on 200 MB, s", ours, "Polars reading it with dates", theirs, f"{ours / theirs:.1f} times as long"
    yield "Its peak of memory, MB", peak, "On half of the file", smaller, f"{peak / smaller:.1f} times as much"


def dated_log(count, signals):
    minutes = pl.lit(datetime(2024, 1, 1)) + pl.duration(minutes="time")
    return sensor_log(count, signals).with_columns(time=minutes)


def recalibrated(count, signals):
    """A detector, and later rows in which one sensor reads high."""
    log = dated_log(2 * count, signals)
    return fb.fit(log[:count]), log[count:].with_columns(pl.col("tag0") + 5)


def learning(count, signals):
    detector, later = recalibrated(count, signals)
    return timed(partial(detector.learn, later))[1]


def accepting(signals):
    detector, later = recalibrated(2000, signals)
    monitors = [detector.monitor() for _ in range(3)]
    for monitor in monitors:
        for row in later[:100].to_dicts():
            monitor.update(row)
    return min(once(monitor.accept) for monitor in monitors)


def with_conditions(count, conditions):
    log, names = dated_log(count, 20 + conditions), ["time of week", *(f"tag{k}" for k in range(conditions))]
    return timed(lambda: fb.fit(log, conditions=names).detect(log))[1]


def in_batches(batches):
    log = dated_log(100 * batches, 20).with_columns(lot=pl.int_range(pl.len()) // 100)
    return timed(lambda: fb.fit(log, batch="lot").detect(log).batches)[1]


def history_sensitivity(signals):
    return timed(recalibrated(2000, signals)[0].sensitivity)[1]


def plant_sensitivity(count):
    plant = chain(3)
    return timed(partial(fb.fit(plant=plant).sensitivity, plant.simulate(count)))[1]


def asset_page(folder, count):
    """An asset's line of the overview, and the seconds that judging its log and writing its own page take."""
    detector, later = recalibrated(count, 20)
    later.write_parquet(path := folder / "asset.parquet")
    outputs = Outputs(report=folder / "asset.html")
    found, taken = timed(partial(scan, detector, [path], detector.reading(), outputs, asset="asset"))
    return found.health, taken


def overview(folder, assets):
    health = asset_page(folder, 1440)[0]
    entries = [Entry(f"asset {k}", "", health, f"{k}.html") for k in range(assets)]
    return timed(lambda: html_of(fleet_page(entries)))[1]


def growth(folder):
    jobs = [
        ("`learn`, 20 signals", 10_000, "rows", lambda size: learning(size, 20)),
        ("`learn`, 3,000 rows", 20, "signals", partial(learning, 3000)),
        ("`accept`", 50, "signals", accepting),
        ("`fit` and `detect` with 2 conditions", 10_000, "rows", lambda size: with_conditions(size, 2)),
        ("The same, 10,000 rows", 2, "conditions", partial(with_conditions, 10_000)),
        ("The same, in batches of 100 rows", 100, "batches", in_batches),
        ("`sensitivity` from history", 50, "signals", history_sensitivity),
        ("`sensitivity` from equations", 10_000, "rows", plant_sensitivity),
        ("An asset's page in a fleet", 10_000, "rows", lambda size: asset_page(folder, size)[1]),
        ("A fleet's overview", 200, "assets", partial(overview, folder)),
    ]
    for job, size, unit, time_of in jobs:
        usual, large = time_of(size), time_of(10 * size)
        yield job, f"{size:,} {unit}", usual, large, large / usual


def main(*asked):
    def rows_of(*parts):
        for part in (part for part in parts if not asked or part.__name__ in asked):
            with tempfile.TemporaryDirectory() as folder:
                yield from part(Path(folder))

    warnings.simplefilter("ignore")
    if set(asked) != {"growth"}:
        print_table(["Path", "Ours", "Beside", "Theirs", "Ratio"], rows_of(start, rows, file))
    if not asked or "growth" in asked:
        print_table(["Job", "Usual size", "Seconds", "At ten times the size", "Ratio"], rows_of(growth))


if __name__ == "__main__":
    main(*sys.argv[1:])
