"""Reading a large CSV beside Polars' own time, and the memory that `detect` takes on files of growing size.

python benchmarks/reading.py [MEGABYTES]

It writes its own files, of 500 MB by default, to a temporary folder. The memory figures need Linux or macOS.
"""

import sys
import tempfile
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from measuring import command, print_table, seconds

import faultbound as fb

SIGNALS = 20
BYTES_PER_ROW = 178


def log_of(rows):
    rng = np.random.default_rng(0)
    times = pl.select(time=pl.lit(datetime(2024, 1, 1)) + pl.duration(seconds=pl.int_range(rows)))
    return times.with_columns(pl.Series(f"tag{k}", rng.normal(50, 5, rows).round(4)) for k in range(SIGNALS))


def write_csv(log, path, layout="%Y-%m-%d %H:%M:%S", **options):
    log.write_csv(path, datetime_format=layout, **options)


def reading_times(log, path):
    forms = {
        "Commas, ISO dates": ("%Y-%m-%d %H:%M:%S", {}),
        "Semicolons, decimal commas, day first": ("%d.%m.%Y %H:%M:%S", {"separator": ";", "decimal_comma": True}),
    }
    for name, (layout, options) in forms.items():
        write_csv(log, path, layout, **options)
        as_text = seconds(lambda options=options: pl.read_csv(path, **options))
        with_dates = seconds(lambda options=options: pl.read_csv(path, try_parse_dates=True, **options), repeats=1)
        ours = seconds(lambda: fb.read(path, day_first=True))
        yield name, path.stat().st_size / 1e6, as_text, with_dates, ours, ours / min(as_text, with_dates)


def detect_memory(log, path, model):
    writers = {
        "CSV": write_csv,
        "CSV, newest first": lambda log, path: write_csv(log.reverse(), path),
        "Parquet": pl.DataFrame.write_parquet,
    }
    for name, write in writers.items():
        for part in (log[: len(log) // 4], log):
            write(part, path)
            costs = command(f"detect {model.name} {path.name} -o rows.csv", path.parent)
            yield name, f"{len(part):,}", path.stat().st_size / 1e6, *costs


def main(megabytes=500):
    log = log_of(int(float(megabytes) * 1e6 / BYTES_PER_ROW))
    with tempfile.TemporaryDirectory() as folder:
        path, model = Path(folder) / "log", Path(folder) / "model.fb"
        header = ["Form", "MB", "Polars, dates as text (s)", "Polars, dates parsed (s)", "fb.read (s)", "Ratio"]
        print_table(header, reading_times(log, path))
        detector = fb.fit(log[:5000])
        detector.detect(log[:100])
        detector.save(model)
        print_table(["detect on", "Rows", "MB", "Seconds", "Peak memory (MB)"], detect_memory(log, path, model))


if __name__ == "__main__":
    main(*sys.argv[1:])
