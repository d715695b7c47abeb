"""`detect` with a state, and `accept`."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from peers import Watcher, dated, piped
from polars.testing import assert_frame_equal
from rigs import TANKS, process_log, run, tank_log

import faultbound as fb
from faultbound.runtime.frames import as_pandas
from faultbound.runtime.lock import locked

LOG = dated(process_log(900, 200, bias=3.0, seed=1).drop("fault"), datetime(2024, 5, 1))
DAYS = [LOG[:300], LOG[300:600], LOG[600:]]


@pytest.fixture(scope="module")
def detector():
    return fb.fit(process_log(3000).drop("fault"))


@pytest.fixture
def here(detector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    detector.save("m.fb")
    for k, day in enumerate(DAYS):
        day.write_csv(f"{k}.csv")
    return tmp_path


def detect(*arguments):
    return run("detect", "m.fb", *arguments, "--state", "s", "--events", "e.csv", "-o", "r.csv")


def events():
    return pl.read_csv("e.csv", try_parse_dates=True)


@pytest.mark.parametrize("log", [LOG, LOG.drop("time")])
def test_pieces_give_what_the_whole_gives(detector, tmp_path, log):
    whole = detector.detect(log)
    days = [detector.detect(log[k : k + 300], state=tmp_path / "s") for k in (0, 300, 600)]
    assert_frame_equal(pl.concat(day.rows for day in days), whole.rows)
    assert_frame_equal(pl.concat(day.expected for day in days), whole.expected)
    assert_frame_equal(days[-1].events, whole.events)
    assert_frame_equal(detector.detect([log[:300], log[300:]], state=tmp_path / "t").events.drop("log"), whole.events)
    page = days[-1].report(tmp_path / "r.html").read_text()
    assert "(before this log), and still open" in page
    assert "healthy</text>" in page


def test_an_overlap_is_left_out_and_said(detector, here):
    detect("0.csv")
    LOG[250:600].reverse().write_csv("overlap.csv")
    ran = detect("overlap.csv", "2.csv", "--expected", "--report", "r.html")
    assert "left out 50 rows up to 2024-05-01 00:04:59" in ran.err
    assert "1 still open" in ran.out
    rows, whole = pl.read_csv("r.csv").sort("time"), detector.detect(LOG)
    np.testing.assert_allclose(rows["score"], whole.score[300:])
    np.testing.assert_allclose(rows["expected_flow"], whole.expected["flow"][300:])
    assert events()["start", "rows"].rows() == [(LOG["time"][200], 700)]


def test_the_last_run_can_be_made_again_but_no_earlier_one(here):
    def written():
        return [(here / name).read_bytes() for name in ("s", "e.csv", "r.csv")]

    for log in ("0.csv", "1.csv"):
        detect(log)
        first = written()
        assert "judged again" in detect(log).err
        assert written() == first
    DAYS[1][:100].write_csv("cut.csv")
    for log in ("0.csv", "cut.csv"):
        ran = detect(log)
        assert (ran.code, written()) == (2, first)
        assert "has no new rows: s has judged up to 2024-05-01 00:09:59" in ran.err


def test_a_failure_leaves_the_state(here):
    detect("0.csv")
    before = (here / "s").read_bytes()
    DAYS[1].drop("time").write_csv("timeless.csv")
    for logs, words in [
        (["1.csv", "absent.csv"], "absent"),
        (["2.csv", "1.csv"], "order"),
        (["timeless.csv"], "times"),
    ]:
        assert words in detect(*logs).err
    with locked("s"):
        assert "in use" in detect("1.csv").err
    assert (here / "s").read_bytes() == before
    assert "is not a state file" in run("detect", "m.fb", "1.csv", "--state", "0.csv").err


def test_elapsed_times_that_start_again_are_refused(detector, tmp_path):
    detector.detect(process_log(100, seed=1), state=tmp_path / "s")
    with pytest.raises(fb.InputError, match="other values"):
        detector.detect(process_log(200, seed=2), state=tmp_path / "s")


def test_an_hours_overlap_at_night_is_told_from_a_clock_change(detector, tmp_path):
    log = dated(process_log(7200, seed=2).drop("fault"), datetime(2024, 10, 27, 2))
    first, again = log[:3600], log.with_columns(pl.col("flow") + 0.01)
    for name, (second, rows) in enumerate([(log[:3700], 100), (again[:3700], 3700)]):
        detector.detect(first[3000:], state=tmp_path / str(name))
        assert len(detector.detect(second, state=tmp_path / str(name))) == rows


def test_one_state_serves_detect_watch_and_monitor(detector, here):
    detect("0.csv")
    _, verdicts = piped(LOG[100:400].write_csv(), "m.fb", "--state", "s")
    monitor = detector.monitor().restore("s")
    scores = [verdict["score"] for verdict in verdicts] + [monitor.update(row).score for row in LOG[400:500].to_dicts()]
    monitor.save("s")
    rest = detector.detect(as_pandas(LOG[450:]), state="s")
    np.testing.assert_allclose([*scores, *rest.score], detector.detect(LOG).score[300:])
    assert rest.rows.index[0] == 50


def test_a_state_at_rest_takes_an_acceptance(detector, here):
    assert "no state file" in run("accept", "s").err
    detect("0.csv")
    assert "Did you mean 'flow'?" in run("accept", "s", "flwo").err
    assert run("accept", "s", "heat").out.startswith("Nothing to accept: heat is not")
    assert run("accept", "s", "FLOW").out == "Accepted flow.\n"
    assert run("accept", "s").out.startswith("Nothing to accept")
    assert "no new rows" in detect("0.csv").err
    assert "Accepted 'flow'" in detect("1.csv", "--report", "r.html").err
    assert events()["start", "end"].row(0) == (LOG["time"][200], LOG["time"][299])
    detect("2.csv")
    assert pl.read_csv("r.csv")["alarm"].mean() < 0.05
    [record] = detector.monitor().restore("s").accepted
    assert (record.signal, record.row) == ("flow", 300)


def test_a_watch_tells_of_what_was_accepted_at_rest(here):
    detect("0.csv")
    run("accept", "s")
    (here / "t").write_bytes((here / "s").read_bytes())
    lines = piped(DAYS[1][:5].write_csv(), "m.fb", "--state", "s", "--events-only")[1]
    assert [line["event"] for line in lines] == ["accept", "end"]
    assert (lines[0]["signal"], lines[0]["time"]) == ("flow", "2024-05-01T00:04:59")
    verdicts = piped(DAYS[1][:2].write_csv(), "m.fb", "--state", "t")[1]
    assert [(verdict.get("accepted"), verdict["alarm"]) for verdict in verdicts] == [("flow", False), (None, False)]


def test_a_running_watch_takes_an_acceptance_at_once(detector, here):
    with Watcher("m.fb", "--state", "s", "--events-only", "--stale-after", "1h") as watcher:
        watcher.send(DAYS[0].write_ndjson())
        watcher.until(lambda: watcher.lines)
        assert "Did you mean 'flow'?" in run("accept", "s", "flwo").err
        assert run("accept", "s").out == "Accepted flow.\n"
        watcher.until(lambda: len(watcher.lines) == 3)
        assert run("accept", "s").out.startswith("Nothing to accept")
    assert [line["event"] for line in watcher.lines] == ["start", "accept", "end"]
    assert [record.signal for record in detector.monitor().restore("s").accepted] == ["flow"]


def test_a_method_that_takes_no_correction_says_so(tmp_path):
    fb.fit(plant=TANKS, method="box").detect(tank_log(100, "level1+0.02@40"), state=tmp_path / "s")
    assert "cannot take a correction" in run("accept", tmp_path / "s").err
