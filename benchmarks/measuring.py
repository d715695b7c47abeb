"""Timing and tables for all the benchmarks."""

import time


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


def print_table(header, rows):
    """A Markdown table, printed row by row as the figures come."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = (
            f"{cell:,.{0 if cell >= 100 else 3}{'f' if cell >= 100 else 'g'}}" if isinstance(cell, float) else str(cell)
            for cell in row
        )
        print("| " + " | ".join(cells) + " |", flush=True)
