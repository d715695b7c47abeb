import json
import subprocess
import sys
from datetime import datetime
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from peers import PATIENCE, Watcher, assert_as_detect, dated, piped, wait_for
from rigs import TAGS, TANKS, live, process_log, tank_log

import faultbound as fb

FORMS = {
    "csv": lambda log: log.write_csv(),
    "european": lambda log: log.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n", include_bom=True),
    "quoted": lambda log: log.rename(str.upper).write_csv(quote_style="always").rstrip(),
    "json": lambda log: log.write_ndjson(),
}


@pytest.mark.parametrize("form", FORMS)
def test_verdicts_equal_detects(tanks, model, log, form):
    gappy = log.with_columns(log["level2"].clone().scatter([5, 6], None)).filter(~pl.col("time").is_between(90, 93))
    for rows in (gappy, dated(gappy), dated(gappy).with_columns(pl.col("time").dt.replace_time_zone(None))):
        ran, verdicts = piped(FORMS[form](rows), model)
        assert (ran.code, ran.err[:17]) == (0, "4 rows never came")
        assert [verdict.get("missed") for verdict in verdicts[89:92]] == [None, 4, None]
        assert_as_detect(verdicts, tanks, rows)


@pytest.mark.parametrize(
    "times",
    [
        {"Date": pl.col("time").dt.strftime("%d/%m/%Y"), "Clock": pl.col("time").dt.strftime("%H:%M:%S")},
        {"timestamp": pl.col("time").dt.epoch("ms").cast(pl.Float64)},
        {"Time (min)": pl.int_range(pl.len()) / 60},
    ],
)
def test_times_are_read_as_the_historys_were(tmp_path, times):
    log = dated(process_log(1500), datetime(2024, 5, 21)).select(*TAGS, **times).rename({"Clock": "Time"}, strict=False)
    log.write_csv(tmp_path / "history.csv")
    (detector := fb.fit(tmp_path / "history.csv")).save(tmp_path / "m.fb")
    log = log[np.r_[:30, 33:60]]
    expected = detector.detect(log)
    np.testing.assert_array_equal([verdict.score for verdict in live(detector, log)], expected.score)
    for form in ("csv", "json"):
        assert_as_detect(piped(FORMS[form](log), tmp_path / "m.fb")[1], detector, log)


def test_rows_are_resampled_as_the_history_was(tmp_path):
    process_log(6000).drop("fault").write_csv(tmp_path / "history.csv")
    (detector := fb.fit(fb.read(tmp_path / "history.csv", resample="4s"))).save(tmp_path / "m.fb")
    log = process_log(402, 300, seed=1).with_columns(heat=pl.when(pl.col("time") % 3 == 0).then("heat"))
    log.write_csv(tmp_path / "log.csv")
    with mock.patch("faultbound.live.inbox._READ_BYTES", 500), mock.patch("faultbound.live.inbox._MOST_BYTES", 1):
        ran, verdicts = piped(log[np.r_[:9, 8, 2, 9:402]].write_csv(), tmp_path / "m.fb")
    assert "skipped 1 late, 1 repeated" in ran.err
    assert verdicts == detector.detect(tmp_path / "log.csv").rows[:-1].to_dicts()


@pytest.mark.parametrize("form", ["csv", "json"])
def test_a_quality_column_counts_as_in_a_file(tanks, model, log, tmp_path, form):
    is_odd = pl.col("time") % 50 == 7
    words = {"level1 quality": ("Bad", "Good"), "status": ("error", "ok"), "quality": ("bad", "good")}
    log = log.with_columns(
        **{name: pl.when(is_odd).then(pl.lit(a)).otherwise(pl.lit(b)) for name, (a, b) in words.items()}
    )
    log.write_csv(tmp_path / "log.csv")
    verdicts = piped(FORMS[form](log), model)[1]
    assert verdicts[7]["status"] == "degraded"
    assert_as_detect(verdicts, tanks, tmp_path / "log.csv")


def test_the_times_key_can_be_named(tanks, model, log):
    assert_as_detect(piped(log.rename({"time": "when"}).write_ndjson(), model, "--time", "when")[1], tanks, log)


def test_many_blocks_without_times_have_all_the_fields_of_the_rows_file(tmp_path):
    detector = fb.fit(process_log(2000).drop("time", "fault"))
    detector.save(tmp_path / "m.fb")
    log = process_log(9000, 8000, seed=1).drop("time")
    assert piped(log.write_csv(), tmp_path / "m.fb")[1] == detector.detect(log).rows.to_dicts()


def test_bad_messages_are_counted_and_skipped(tanks, model, log):
    lines = log.write_ndjson().encode().splitlines()
    untimed, undated = ({**log.row(9, named=True), "time": time} for time in (None, "soon"))
    bad = [b"{", b"[1]", b"\xff", b"[" * 99999, b" " * 3_000_000 + b"{}", b'{"other": 1}', b'{"time": 1e300}']
    bad += [json.dumps(untimed).encode(), json.dumps(undated).encode()]
    ran, verdicts = piped(b"\n".join([*lines[:9], *bad, b"", lines[8], lines[2], *lines[9:]]), model)
    assert ran.code == 0
    assert "Line 10: It is not JSON" in ran.err
    assert "Judged 200 rows; skipped 1 late, 9 malformed, 1 repeated." in ran.err
    assert_as_detect(verdicts, tanks, log)


CELLS = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.text("0129-:/TZ+.e ", max_size=26),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@given(st.lists(st.dictionaries(st.sampled_from(["time", "u1", "level1", "other"]), CELLS), max_size=6))
def test_no_message_stops_the_watch(model, log, rows):
    ran, _ = piped(log[:1].write_ndjson() + "\n".join(map(json.dumps, rows)), model)
    assert ran.code == 0


def test_bad_lines_of_csv_are_skipped(tanks, model, log):
    lines = log.write_csv().splitlines()
    ran, verdicts = piped("\n".join([*lines[:9], "1,2", lines[0], '"open', *lines[9:]]), model)
    assert "skipped 3 malformed" in ran.err
    assert_as_detect(verdicts, tanks, log)


def test_one_stamp_far_ahead_does_not_blind_the_watch(model, log, tmp_path):
    wrong, state = log.with_columns(log["time"].clone().scatter(100, 1e7)), tmp_path / "state"
    piped(wrong[:101].write_csv(), model, "--state", state)
    ran, verdicts = piped(wrong[101:].write_csv(), model, "--state", state)
    assert [verdict["time"] for verdict in verdicts] == log["time"][101:].to_list()
    assert "set back" in ran.err


def test_events_equal_detects_across_a_restart(tanks, model, log, tmp_path):
    log, arguments = dated(log), [model, "--events-only", "--state", tmp_path / "state"]
    ran, [start] = piped(log[:50].write_csv(), *arguments)
    assert "An event is still open" in ran.err
    ran, [end] = piped(log.write_csv(), *arguments)
    assert "with an event open" in ran.err
    assert "skipped 49 late, 1 repeated" in ran.err
    assert (start["event"], start["start"], start["end"], start["rows"]) == ("start", end["start"], None, 3)
    [expected] = tanks.detect(log).events.to_dicts()
    times = {name: expected[name].isoformat() for name in ("start", "end")}
    assert end == {"event": "end", "id": start["id"], **expected, **times}


def test_each_verdict_comes_at_once_and_the_state_survives_a_kill(tanks, model, log, tmp_path):
    state = tmp_path / "state"
    with Watcher(model, "--state", state, "--save-every", "1ms") as watcher:
        for count, line in enumerate(log[:50].write_ndjson().splitlines(keepends=True), 1):
            watcher.send(line)
            watcher.until(lambda count=count: len(watcher.lines) == count)
        wait_for(lambda: tanks.monitor().restore(state).stream.rows_taken == 50)
    assert tanks.monitor().restore(state).in_event
    assert_as_detect(watcher.lines + piped(log[50:].write_csv(), model, "--state", state)[1], tanks, log)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot ask a process to stop")
def test_silence_is_an_event_and_a_stop_saves_the_state(tanks, model, log, tmp_path):
    state = tmp_path / "state"
    with Watcher(model, "--events-only", "--stale-after", "200ms", "--state", state, "--save-every", "1h") as watcher:
        watcher.until(lambda: watcher.lines)
        watcher.send(log[:10].write_csv())
        watcher.until(lambda: len(watcher.lines) == 6)
        assert "Judged 10 rows" in watcher.stop()
    assert [line["event"] for line in watcher.lines] == ["no-data", "start", "data", "end", "no-data", "start"]
    assert [line["kind"] for line in watcher.lines[1::2]] == ["lost"] * 3
    assert tanks.monitor().restore(state).stream.rows_taken == 10


def test_a_tag_that_is_renamed_is_lost_in_both_outputs(model, log):
    text = log[:100].write_csv() + log[100:150].rename({"level2": "LT2"}).write_csv() + log[150:].write_csv()
    ran, verdicts = piped(text, model)
    assert [verdict.get("lost") for verdict in verdicts[125:155]] == ["level2"] * 25 + [None] * 5
    assert "Lost: level2." in ran.err
    lost = [line for line in piped(text, model, "--events-only")[1] if line["kind"] == "lost"]
    assert [(line["start"], line["end"], line["blame"]) for line in lost] == [
        (100, None, "level2"),
        (100, 149, "level2"),
    ]


def test_another_unit_on_standard_input_is_refused(model, log):
    header, rows = log.write_csv().split("\n", 1)
    assert len(piped(f"{header}\ns,,,m,m,m\n{rows}", model)[1]) == len(log)
    assert "'level2' in cm, but the model has it in m" in piped(f"{header}\ns,,,m,cm,m\n{rows}", model)[0].err


def test_an_event_that_was_announced_ends_after_a_kill(model, log, tmp_path):
    arguments = [model, "--events-only", "--state", tmp_path / "state", "--save-every", "1h"]
    with Watcher(*arguments) as watcher:
        watcher.send(log[:50].write_csv())
        watcher.until(lambda: watcher.lines)
        assert "in use by another" in piped("", *arguments)[0].err
    end = piped(log[50:].write_csv(), *arguments)[1][-1]
    assert (end["event"], end["id"], end["start"]) == ("end", watcher.lines[0]["id"], watcher.lines[0]["start"])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot ask a process to stop")
def test_a_blocked_output_and_a_broken_log_neither_freeze_the_watch_nor_lose_a_line(tanks, model, tmp_path):
    log, state = tank_log(3000).drop("fault").filter(pl.col("time") != 5), tmp_path / "state"
    log.write_csv(tmp_path / "log.csv")
    command = [sys.executable, "-m", "faultbound", "watch", model, "--state", state]
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    with (tmp_path / "log.csv").open() as source, subprocess.Popen(command, stdin=source, **pipes) as process:
        process.stderr.close()
        wait_for(lambda: state.exists() and tanks.monitor().restore(state).stream.rows_taken == len(log))
        process.terminate()
        assert process.wait(PATIENCE) == 0
        first = list(map(json.loads, process.stdout))
    assert 0 < len(first) < len(log)
    assert_as_detect(first + piped("", model, "--state", state)[1], tanks, log)


def test_a_state_from_another_model_is_refused_and_kept(model, log, tmp_path):
    fb.fit(plant=TANKS, far="2%").monitor().save(state := tmp_path / "state")
    before = state.read_bytes()
    ran, verdicts = piped(log.write_csv(), model, "--state", state)
    assert (ran.code, verdicts, state.read_bytes()) == (2, [], before)
    assert "another model" in ran.err


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda log: log.rename({"level2": "levl2"}).write_csv(), "has no 'level2'. Did you mean 'levl2'?"),
        (lambda log: log.rename({"level2": "levl2"}).write_ndjson(), "Did you mean 'levl2'?"),
        (lambda log: log[::2].write_csv(), "a row every 2 s"),
    ],
)
def test_a_feed_that_does_not_fit_the_model_is_refused(model, log, spoil, message):
    ran, verdicts = piped(spoil(log), model)
    assert (ran.code, verdicts) == (2, [])
    assert message in ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--topic rows", "Name the broker"),
        ("--mqtt unused", "what the broker is for"),
        ("--opcua unused", "which nodes"),
        ("--mqtt unused --tags plant", "{tag}"),
        ("--mqtt unused --map u1=a", "no address for 'u2'"),
        ("--mqtt unused --tags {tag} --map levl1=a", "Did you mean 'level1'"),
        ("--mqtt unused --tags {tag} --map u1=u2", "share an address"),
        ("--stale-after soon", "not a length of time"),
    ],
)
def test_options_that_make_no_sense_are_refused(model, arguments, message):
    ran, _ = piped("", model, *arguments.split())
    assert ran.code == 2
    assert message in ran.err


@pytest.mark.parametrize(("extra", "module"), [("mqtt", "paho"), ("opcua", "asyncua")])
def test_a_missing_extra_names_the_install_command(model, extra, module):
    with mock.patch.dict(sys.modules, {module: None}):
        ran, _ = piped("", model, f"--{extra}", "unused", "--tags", "{tag}")
    assert f'pip install "faultbound[{extra}]"' in ran.err
