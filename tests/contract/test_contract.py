"""Every registered method is held to the same contract."""

import tomllib
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from rigs import TANKS, live, process_log, tank_log

import faultbound as fb
from faultbound.methods.registry import METHODS

FAR = 0.02
# A method's own file in quick/, named WAY-NAME.toml, may give `options` that keep it quick, and fewer `rows`.
QUICK = Path(__file__).parent / "quick"


class Case(NamedTuple):
    detector: fb.Detector
    healthy: pl.DataFrame
    faulty: pl.DataFrame  # its second half is faulty
    culprit: str


@pytest.fixture(scope="module", params=[(way, name) for way in METHODS for name in METHODS[way]], ids="-".join)
def case(request):
    way, name = request.param
    file = QUICK / f"{way}-{name}.toml"
    quick = tomllib.loads(file.read_text()) if file.exists() else {}
    options, rows = {"method": name, "far": FAR, **quick.get("options", {})}, quick.get("rows", 6000)
    short = min(rows, 300)
    if way == "plant":
        faulty = tank_log(short, f"p2*0.5@{short // 2}", seed=2)
        return Case(fb.fit(plant=TANKS, **options), tank_log(rows, seed=1), faulty, "level2")
    if way == "history":
        detector = fb.fit(process_log(3000).drop("fault"), **options)
    else:
        detector = fb.fit([process_log(600, 450, seed=seed) for seed in range(10, 16)], label="fault", **options)
    return Case(detector, process_log(rows, seed=1), process_log(short, short // 2, seed=2), "flow")


def with_cells(log, column, rows, value):
    return log.with_columns(log[column].clone().scatter(rows, value))


def troubled(case):
    """The faulty log with missing cells, an empty row, a repeat, a short gap and a long one."""
    log, count = case.faulty, len(case.faulty)
    log = with_cells(log, case.culprit, range(10, 14), None)
    for signal in case.detector.signals:
        log = with_cells(log, signal, [20], None)
    return log[np.r_[:26, 25:30, 33 : count - 30, count - 15 : count]]


def test_the_false_alarm_promise_holds(case):
    result = case.detector.detect(case.healthy)
    assert result.alarm.mean() <= FAR + 2 * np.sqrt(FAR / len(result))
    assert np.mean(result.status == "ok") > 0.9


def test_a_gross_fault_is_one_event_with_blame(case):
    result = case.detector.detect(case.faulty)
    late = slice(len(result) // 2 + 10, None)
    assert result.alarm[late].mean() > 0.9
    assert (result.blame[late] != "").mean() > 0.9
    assert set(result.blame[~result.alarm]) == {""}
    assert len(result.events.filter(pl.col("end") >= late.start)) == 1


def test_the_score_is_graded_and_agrees_with_the_alarm(case):
    result = case.detector.detect(case.faulty)
    np.testing.assert_array_equal(result.alarm, result.score > result.limit)
    assert len(np.unique(result.score[result.status == "ok"])) > 10


def test_live_equals_batch(case):
    log = troubled(case)
    result, verdicts = case.detector.detect(log), live(case.detector, log)
    for field in ("status", "blame", "fault", "score"):
        np.testing.assert_array_equal([getattr(verdict, field) for verdict in verdicts], getattr(result, field))


def test_logs_side_by_side_get_the_scores_that_each_gets_alone(case, monkeypatch):
    monkeypatch.setattr("faultbound.base.threads.cores", lambda: 4)
    logs = [case.faulty, case.healthy.head(len(case.healthy) // 3)]
    alone = np.concatenate([case.detector.detect(log).score for log in logs])
    np.testing.assert_array_equal(case.detector.detect(logs * 2).score, np.tile(alone, 2))


def test_a_monitor_carries_on_from_its_state(case, tmp_path):
    case.detector.save(tmp_path / "model.fb")
    rows, cut = case.faulty.to_dicts(), len(case.faulty) // 2 + 5
    monitor = case.detector.monitor()
    for row in rows[:cut]:
        monitor.update(row)
    monitor.save(tmp_path / "state")
    restored = fb.load(tmp_path / "model.fb").monitor().restore(tmp_path / "state")
    scores = [restored.update(row).score for row in rows[cut:]]
    np.testing.assert_array_equal(scores, case.detector.detect(case.faulty).score[cut:])


def test_a_saved_model_gives_the_same_verdicts(case, tmp_path):
    case.detector.save(tmp_path / "model.fb")
    loaded, log = fb.load(tmp_path / "model.fb"), troubled(case)
    assert loaded.detect(log).rows.equals(case.detector.detect(log).rows)
    assert loaded.info() == case.detector.info()


def test_a_model_with_an_array_of_the_wrong_shape_is_refused(case, tmp_path):
    case.detector.save(tmp_path / "model.fb")
    with zipfile.ZipFile(tmp_path / "model.fb") as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    for victim in (name for name in entries if name.endswith(".npy")):
        with zipfile.ZipFile(tmp_path / "bad.fb", "w") as archive:
            for name, content in entries.items():
                with archive.open(name, "w") as entry:
                    np.save(entry, np.zeros((1, 1, 1, 1, 2))) if name == victim else entry.write(content)
        with pytest.raises(fb.InputError, match="damaged"):
            fb.load(tmp_path / "bad.fb")


def test_it_is_never_ok_when_it_could_not_look(case):
    log = with_cells(case.healthy.head(60), case.culprit, range(30, 40), None)
    for signal in case.detector.signals:
        log = with_cells(log, signal, [45], None)
    status = case.detector.detect(log).status
    assert "ok" not in status[30:40]
    assert np.sum(status[30:40] == "degraded") >= 7
    assert status[45] == "no-data"
    assert "ok" in status[50:]


@pytest.mark.parametrize("wild", [-9999.0, 1e30, np.inf])
def test_a_wild_reading_is_an_alarm_that_clears(case, wild):
    result = case.detector.detect(with_cells(case.healthy.head(400), case.culprit, [30], wild))
    assert result.status[30] in ("alarm", "cannot-judge")
    assert np.mean(result.status[-len(result) // 4 :] == "ok") > 0.7


def test_an_unknown_option_is_an_error(case):
    job = case.detector.model.card.job
    source = {"plant": TANKS} if job.way == "plant" else {"label": "fault"} if job.way == "labelled" else {}
    with pytest.raises(fb.InputError, match="unknown option 'colour'"):
        fb.fit(case.faulty, method=job.method if job.method in METHODS[job.way] else "auto", colour=3, **source)


def test_the_fit_and_an_event_can_be_drawn(case, tmp_path):
    assert "What it learned" in case.detector.report(tmp_path / "fit.html").read_text(encoding="utf-8")
    actual = case.detector.detect(case.faulty).plot(-1).axes[0].lines[0]
    assert np.isfinite(actual.get_ydata()).sum() > 10
