"""Through random stops, kills, restarts of the broker and steps of the clock, nothing is lost in silence."""

import os
from contextlib import ExitStack, closing
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from brokers import Mosquitto, needs_mosquitto, plant_side
from peers import Watcher
from rigs import process_log

import faultbound as fb

pytestmark = needs_mosquitto
MISHAPS = ["stop", "kill", "kill", "restart", "crash", "ahead", "back"]
ROWS = 100  # between two mishaps. Each strikes within a fault, while rows are on their way
MODES = {"rows": [], "events": ["--events-only"]}


@pytest.mark.parametrize("seed", range(int(os.environ.get("CHAOS_SEEDS", "1"))))
def test_every_row_is_judged_or_reported_and_every_event_closes_once(tmp_path, seed):
    rng = np.random.default_rng(seed)
    mishaps = rng.permutation(MISHAPS).tolist()
    fb.fit(process_log(1000).drop("fault"), method="ellipsoid").save(model := tmp_path / "m.fb")
    is_faulty = ((pl.col("time") + 15) % ROWS < 30) & pl.col("time").is_between(50, ROWS * len(mishaps) + 50)
    log = process_log(ROWS * (len(mishaps) + 3), seed=seed + 1).drop("fault")
    rows = log.with_columns(pl.col("flow") + 8 * is_faulty).to_dicts()
    runs, times, offset = {mode: [] for mode in MODES}, [], 1e6
    settings = f"allow_anonymous true\npersistence true\npersistence_location {tmp_path}/"

    def start():
        for mode, options in MODES.items():
            state = ["--client-id", mode, "--state", tmp_path / mode, "--stale-after", "1h"]
            runs[mode].append(
                stack.enter_context(Watcher(model, "--mqtt", broker.url, "--topic", "r", *state, *options))
            )

    def send(until):
        with plant_side(broker) as (publish, _):
            for row in rows[len(times) : until]:
                times.append(row["time"] + offset)
                publish("r", row | {"time": times[-1]})

    def until_connected():
        for *_, watcher in runs.values():
            watcher.until(lambda w=watcher: "Connected" in [*(line for line in w.log if "onnect" in line), ""][-2:][0])

    def until_judged():
        runs["rows"][-1].until(lambda: [line["time"] for line in runs["rows"][-1].lines[-1:]] == times[-1:])

    with closing(Mosquitto(tmp_path, settings)) as broker, ExitStack() as stack:
        start()
        for k, mishap in enumerate(mishaps, 1):
            until_connected()
            send(ROWS * k - 40)
            until_judged()
            send(ROWS * k + int(rng.integers(-14, 14)))
            watchers = [watchers[-1] for watchers in runs.values()]
            if mishap in ("stop", "kill"):
                for watcher in watchers:
                    watcher.stop() if mishap == "stop" else watcher.process.kill()
                start()
            elif mishap in ("restart", "crash"):
                told = ["".join(watcher.log).count("No connection") for watcher in watchers]
                broker.stop() if mishap == "restart" else broker.close()
                if mishap == "crash":
                    (tmp_path / "mosquitto.db").unlink(missing_ok=True)
                    exposed = range(ROWS * k - 40, ROWS * k + 45)
                for watcher, count in zip(watchers, told, strict=True):
                    watcher.until_told("No connection", count + 1)
                broker.start()
            else:
                offset += 86_400 if mishap == "ahead" else -100_000
            send(len(times) + int(rng.integers(5, 30)))
        until_connected()
        send(len(rows) - 30)
        rows[-1]["time"] += 100  # a last gap, whose event shows that the second watch has come to the end too
        send(len(rows))
        until_judged()
        runs["events"][-1].until(lambda: any(line["end"] == times[-1] - 1 for line in list(runs["events"][-1].lines)))

    verdicts = {times.index(line["time"]): line for watcher in runs["rows"] for line in watcher.lines}
    told = "".join(line for watcher in runs["rows"] for line in watcher.log)
    assert 0 in verdicts
    assert set(range(len(rows))) - verdicts.keys() <= set(exposed), "only the broker's crash may cost rows"
    for before, after in pairwise(sorted(verdicts)):
        is_set_back = times[after] < times[before] and "set back" in told
        assert is_set_back or verdicts[after].get("missed", 0) >= after - before - 1

    lines = []
    for watcher in runs["events"]:
        # Only the lines that a kill caught between their writing and the next save may come again, and then first.
        again = [line for line in watcher.lines if line in lines]
        assert again == watcher.lines[: len(again)]
        lines += watcher.lines[len(again) :]
    for number in {line["id"] for line in lines}:
        assert [line["event"] for line in lines if line["id"] == number] == ["start", "end"]
    assert sum(line["event"] == "end" and line["kind"] == "process" for line in lines) >= len(mishaps) - 1
