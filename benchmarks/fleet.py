"""A fleet on one worker and on two. The times include starting the command and its workers.

python benchmarks/fleet.py [ASSETS]
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measuring import once, print_table
from simulated import sensor_log

SIGNALS = 20
HISTORY_ROWS = 10_000
LATER_ROWS = 130_000  # three months at one row a minute
DISTINCT = 10  # further assets link to these logs, which saves gigabytes of disk


def write_fleet(folder, assets):
    for part in ("history", "later"):
        (folder / part).mkdir(parents=True)
    for k in range(min(assets, DISTINCT)):
        log = sensor_log(HISTORY_ROWS + LATER_ROWS, SIGNALS, seed=k)
        log[:HISTORY_ROWS].write_parquet(folder / f"history/{k}.parquet")
        log[HISTORY_ROWS:].write_parquet(folder / f"later/{k}.parquet")
    for k in range(DISTINCT, assets):
        for part in ("history", "later"):
            (folder / f"{part}/{k}.parquet").hardlink_to(folder / f"{part}/{k % DISTINCT}.parquet")


def seconds_for(folder, arguments, workers):
    command = [sys.executable, "-m", "faultbound", *arguments.split(), "--workers", str(workers)]
    return once(partial(subprocess.run, command, cwd=folder, check=True, capture_output=True))


def main(assets=200):
    commands = {"fit": "fit history -o models", "detect": "detect models later --events events.csv"}
    with tempfile.TemporaryDirectory() as name:
        write_fleet(small := Path(name, "small"), 1)
        write_fleet(large := Path(name, "large"), assets)
        for arguments in commands.values():  # compiles the kernels
            seconds_for(small, arguments, 1)
        times = {job: [seconds_for(large, arguments, n) for n in (1, 2)] for job, arguments in commands.items()}
    times["both"] = [sum(pair) for pair in zip(*times.values(), strict=True)]
    rows = [(job, one, two, one / two) for job, (one, two) in times.items()]
    print_table([f"{assets} assets of {SIGNALS} signals", "One worker (s)", "Two workers (s)", "Speed-up"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
