"""The time and the size of a report on a million rows: python benchmarks/report.py [ROWS]"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measuring import once, print_table
from simulated import sensor_log

import faultbound as fb

ROWS = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
HISTORY = 20_000


def faults(rows):
    """Which rows read high."""
    row = np.arange(rows)
    return {"a one-row spike": row == rows // 3, "an event every 200 rows": row % 200 < 8, "one long fault": row > 999}


def figures(signals, folder):
    whole = sensor_log(HISTORY + ROWS, signals)
    detector, (model, file, page) = fb.fit(whole[:HISTORY]), (folder / name for name in ("m.fb", "l.csv", "r.html"))
    detector.save(model)
    detector.detect(whole[:1000]).report(page)
    for name, faulty in faults(ROWS).items():
        log = whole[HISTORY:].with_columns(pl.col("tag0") + 20.0 * faulty)
        log.write_csv(file)
        result = detector.detect(log)
        in_python = once(lambda result=result: result.report(page))
        command = [sys.executable, "-m", "faultbound", "detect", model, file]
        without, with_report = (
            once(lambda words=words: subprocess.run(words, check=True, capture_output=True))
            for words in (command, [*command, "--report", page])
        )
        yield signals, name, len(result.events), in_python, without, with_report, page.stat().st_size / 1e6


with tempfile.TemporaryDirectory() as scratch:
    print_table(
        ["Signals", "Log", "Events", "`result.report` (s)", "`detect` (s)", "`detect --report` (s)", "Size (MB)"],
        (row for signals in (10, 50) for row in figures(signals, Path(scratch))),
    )
