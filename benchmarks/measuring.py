"""Timing and tables for all the benchmarks."""

import os
import subprocess
import sys
import time

# A child's peak of memory starts at its parent's size, so this small process stands between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3))
"""


def seconds(work, repeats=3):
    """The best of several runs, after one that warms the caches."""
    work()
    return min(once(work) for _ in range(repeats))


def once(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def seconds_per_update(detector, rows):
    def feed():
        monitor = detector.monitor()
        for row in rows:
            monitor.update(row)

    return seconds(feed) / len(rows)


def command(words, folder, **environment):
    """The seconds and the peak megabytes of a whole `faultbound` process. It needs Linux or macOS."""
    line = [sys.executable, "-S", "-c", MEASURE, sys.executable, "-m", "faultbound", *words.split()]
    done = subprocess.run(line, cwd=folder, env=os.environ | environment, check=True, capture_output=True)
    return tuple(map(float, done.stdout.split()))


def print_table(header, rows):
    """A Markdown table, printed row by row as the figures come."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = (
            f"{cell:,.{0 if cell >= 100 else 3}{'f' if cell >= 100 else 'g'}}" if isinstance(cell, float) else str(cell)
            for cell in row
        )
        print("| " + " | ".join(cells) + " |", flush=True)
