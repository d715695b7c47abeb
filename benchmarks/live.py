"""`faultbound watch` through standard input: rows a second, and memory over a long run.

python benchmarks/live.py [ROWS]
"""

import io
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
from measuring import print_table
from simulated import sensor_log

import faultbound as fb

SIGNALS = 50
SHORT_RUN = 300_000
CHUNK = 1000


def chunks(log, form, rows):
    """The log over and over, as text, with a time that runs on."""
    if form == "CSV":
        yield ",".join(["time", *log.columns]).encode() + b"\n"
        shape, lines = b"%d,%s\n", log.write_csv(include_header=False).encode().splitlines()
    else:
        shape, lines = b'{"time":%d,%s\n', [line[1:] for line in log.write_ndjson().encode().splitlines()]
    numbered = zip(range(rows), cycle(lines))
    while chunk := b"".join([shape % pair for pair in islice(numbered, CHUNK)]):
        yield chunk


def watch(folder, log, form, rows):
    """Rows a second from the first verdict to the last, and (verdicts so far, resident MiB) along the way."""
    (folder / "state").unlink(missing_ok=True)
    command = [sys.executable, "-m", "faultbound", "watch", folder / "model.fb", "--state", folder / "state"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:

        def send():
            with suppress(BrokenPipeError):
                child.stdin.writelines(chunks(log, form, rows))
                child.stdin.flush()

        threading.Thread(target=send, daemon=True).start()
        process, seen, memory, started = psutil.Process(child.pid), 0, [], None
        while seen < rows:
            if not (text := child.stdout.read1(16 * io.DEFAULT_BUFFER_SIZE)):
                sys.exit(f"The watch ended after {seen} rows.")
            started = started or time.perf_counter()
            seen += text.count(b"\n")
            if seen >= (len(memory) + 1) * rows / 10:
                memory.append((seen, process.memory_info().rss / 2**20))
        return rows / (time.perf_counter() - started), memory


def main(rows=5_000_000):
    log = sensor_log(25_000, SIGNALS)
    later = log[5000:].drop("time")
    with tempfile.TemporaryDirectory() as name:
        fb.fit(log[:5000]).save((folder := Path(name)) / "model.fb")
        speeds = [(form, watch(folder, later, form, min(SHORT_RUN, rows))[0]) for form in ("CSV", "JSON")]
        print_table([f"Standard input, {SIGNALS} signals", "Rows a second"], speeds)
        memory = watch(folder, later, "CSV", rows)[1]
        print_table(["Rows", "Memory (MiB)"], np.array(memory)[[0, 2, 4, 6, -1]].tolist())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
