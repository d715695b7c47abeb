from datetime import datetime

import numpy as np
import polars as pl
import pytest
from peers import dated
from rigs import live, run

import faultbound as fb


def batches(count, clock, faulty=(), seed=0):
    """Heating, and then a hold of varying length. In a faulty batch the heating runs hot, within its usual range."""
    rng, parts, began = np.random.default_rng(seed), [], 0
    for k in range(count):
        rows = 70 + rng.integers(8)
        into, is_hot = np.arange(rows), (k in faulty) * (np.arange(rows) > 15) * (np.arange(rows) < 40)
        heat = 20 + np.minimum(into, 50) + 5 * is_hot + rng.normal(0, 0.5, rows)
        power = 5 - 3 * (into >= 50) + rng.normal(0, 0.1, rows)
        columns = {"time": into + began * (clock != "restarts"), "lot": f"L{seed}-{k}", "heat": heat, "power": power}
        parts.append(pl.DataFrame(columns | {"speed": rng.normal(50, 1, rows), "bad": is_hot}))
        began += rows + rng.integers(200, 2000)
    return pl.concat(parts) if clock == "restarts" else dated(pl.concat(parts), datetime(2024, 5, 1, 8))


@pytest.mark.parametrize("clock", ["restarts", "has gaps"])
def test_batches_are_judged_each_as_a_whole(tmp_path, clock):
    batches(60, clock).drop("bad").write_csv(tmp_path / "history.csv")
    (log := batches(10, clock, faulty=(3, 7), seed=1)).write_csv(tmp_path / "log.csv")
    assert run("fit", tmp_path / "history.csv", "--batch", "lot", "-o", tmp_path / "m.fb").code == 0
    detector = fb.load(tmp_path / "m.fb")
    assert detector.signals == ["heat", "power", "speed"]
    result = detector.detect(log)
    assert result.batches.filter(status="alarm")["batch", "blame"].rows() == [("L1-3", "heat"), ("L1-7", "heat")]
    assert result.rows["batch"].equals(log["lot"], check_names=False)
    assert "lost" not in result.events["kind"]
    assert [verdict.status for verdict in live(detector, log[:300])] == list(result.status[:300])
    ran = run("detect", tmp_path / "m.fb", tmp_path / "log.csv", "--report", tmp_path / "r.html")
    assert "Batches in alarm: 2 of 10: L1-3 (heat), L1-7 (heat)." in ran.out
    assert "<td>L1-7</td>" in (tmp_path / "r.html").read_text()
    evaluation = detector.evaluate(log, label="bad")
    assert evaluation.batches.model_dump() == {"healthy": 8, "faulty": 2, "found": 2, "false": 0}
    assert "By batch: found 2 of 2" in evaluation.report(tmp_path / "r.html").read_text()


def test_a_frame_from_read_may_have_a_time_that_restarts(tmp_path):
    batches(40, "restarts").drop("bad").write_csv(tmp_path / "history.csv")
    assert fb.fit(fb.read(tmp_path / "history.csv"), batch="lot").signals == ["heat", "power", "speed"]


def test_compare_takes_conditions_and_batches():
    log = batches(50, "restarts").drop("bad")
    found = fb.compare(log, batch="lot", conditions="power", methods=["auto", "box"])
    assert [detector.model.card.job.log.batch for detector in found.detectors.values()] == ["lot", None]
    assert "time" not in found.detectors["history", "box"].signals
    assert found.notes[-1].endswith("as a signal: box.")
