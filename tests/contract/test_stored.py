"""Files from a released version keep opening, and give the verdicts that they gave then.

Never make the files in stored/ again. For a new method, add its files with `python tests/contract/test_stored.py`.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import faultbound as fb
from faultbound.methods.registry import METHODS

STORED = Path(__file__).parent / "stored"
CASES = [(way, name) for way in METHODS for name in METHODS[way]]


def log_for(way):
    return pl.read_csv(STORED / ("tanks.csv" if way == "plant" else "process.csv"))


@pytest.mark.parametrize(("way", "name"), CASES)
def test_a_stored_model_gives_its_verdicts(way, name):
    result, then = fb.load(STORED / f"{way}-{name}.fb").detect(log_for(way)), pl.read_csv(STORED / f"{way}-{name}.csv")
    assert then["alarm"].any()
    # Processors round differently, and the sets that refit on each row go through a solver.
    np.testing.assert_allclose(result.score, then["score"].to_numpy(), rtol=0.02, atol=0.02)
    assert list(result.status) == then["status"].to_list()
    assert list(result.blame) == then["blame"].fill_null("").to_list()


@pytest.mark.parametrize("way", METHODS)
def test_a_stored_state_carries_on(way):
    monitor, log = fb.load(STORED / f"{way}-auto.fb").monitor().restore(STORED / f"{way}-auto.state"), log_for(way)
    statuses = [monitor.update(row).status for row in log[len(log) // 2 :].iter_rows(named=True)]
    assert statuses == pl.read_csv(STORED / f"{way}-auto.csv")["status"][len(log) // 2 :].to_list()


def test_a_stored_plant_opens():
    assert fb.Plant.load(STORED / "tanks.toml").parameters["p2"].margin == pytest.approx(0.03 * 2.25e-5)


def store_new_methods():
    sys.path.insert(0, str(Path(__file__).parent.parent))
    from rigs import TANKS, process_log, tank_log

    small = {
        ("plant", "residual-space"): {"members": 1, "rounds": 1, "operating_points": 300},
        ("labelled", "auto"): {"trees": 5},
    }
    if not STORED.exists():
        STORED.mkdir()
        tank_log(24, "p2*0.3@12").drop("fault").write_csv(STORED / "tanks.csv")
        process_log(60, 30).drop("fault").write_csv(STORED / "process.csv")
        TANKS.save(STORED / "tanks.toml")
    for way, name in (case for case in CASES if not (STORED / "{}-{}.fb".format(*case)).exists()):
        source = {
            "plant": {"plant": TANKS} | ({} if name in ("auto", "residual-space") else {"samples": 80}),
            "history": {"data": process_log(400, seed=1).drop("fault")},
            "labelled": {"data": [process_log(200, 150, seed=seed) for seed in range(1, 6)], "label": "fault"},
        }[way]
        detector, log = fb.fit(method=name, far=0.02, **source, **small.get((way, name), {})), log_for(way)
        detector.save(STORED / f"{way}-{name}.fb")
        rows = detector.detect(log).rows.select("score", "alarm", "status", "blame")
        rows.write_csv(STORED / f"{way}-{name}.csv", float_precision=4)
        if name == "auto":
            monitor = detector.monitor()
            for row in log[: len(log) // 2].iter_rows(named=True):
                monitor.update(row)
            monitor.save(STORED / f"{way}-auto.state")


if __name__ == "__main__":
    store_new_methods()
