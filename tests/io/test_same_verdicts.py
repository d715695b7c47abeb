"""A log gets the same verdicts however it was saved, and however large it is."""

import gzip
import io
import subprocess
import sys
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs import TAGS, process_log, run

import faultbound as fb
from faultbound.io.pieces import read_pieces

START = datetime(2024, 10, 5, 22)


def dated(log, start=START):
    stamps = pl.lit(start) + pl.duration(minutes=pl.col("time").cast(pl.Int64))
    return log.select(stamps.alias("time"), pl.col(TAGS).round(4))


HISTORY, LOG = dated(process_log(1500)), dated(process_log(150, bias_from=100, seed=1))
DATES = [
    "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p", "%d.%m.%Y %H:%M:%S",
    "%d-%b-%y %H:%M", "%B %d %Y %H:%M", "%s", "%d/%m/%Y{separator}%H:%M",
]  # fmt: skip


@pytest.fixture(scope="module")
def detector():
    return fb.fit(HISTORY, far="5%")


@pytest.fixture(scope="module")
def folder(detector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    detector.save(folder / "model.fb")
    return folder


@st.composite
def saved_logs(draw):
    separator, mark = draw(st.sampled_from([",", ";", "\t", "  "])), draw(st.sampled_from(".,"))
    layout = draw(st.sampled_from(DATES))
    case, padding = draw(st.sampled_from([str.lower, str.upper, str.title])), draw(st.sampled_from(["", " "]))
    quote = '"' * (mark == separator or draw(st.booleans()))
    tags = draw(st.permutations(TAGS))
    times = ["date", "time"] if "{separator}" in layout else ["time"]
    stamps = LOG["time"].dt.to_string(layout.replace("{separator}", "|"))
    rows = [[case(name) + padding for name in times + tags]]
    rows += [[""] * len(times) + ["°C"] * 3] * (separator != "  " and draw(st.booleans()))
    for stamp, values in zip(stamps, LOG.select(tags).rows(), strict=True):
        rows.append([*stamp.split("|"), *(str(value).replace(".", mark) for value in values)])
    is_quoted = separator == "  " and " " in layout
    lines = [
        separator.join(f'"{cell}"' if quote or (is_quoted and " " in cell) else cell for cell in row) for row in rows
    ]
    lines.insert(draw(st.integers(0, len(lines))), "")
    title = draw(
        st.lists(st.sampled_from(["Kühler 3", "", "Exported 05/10/2024 22:00", f"Site{separator}North"]), max_size=3)
    )
    text = draw(st.sampled_from(["\n", "\r\n", "\r"])).join([*title, *lines, ""])
    content = text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    return gzip.compress(content, mtime=0) if draw(st.booleans()) else content


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(content=saved_logs())
def test_a_log_gets_the_same_verdicts_in_each_form(detector, folder, content):
    (folder / "log.txt").write_bytes(content)
    expected, found = detector.detect(LOG), detector.detect(folder / "log.txt")
    assert expected.alarm[100:110].all()
    assert found.rows.drop("time").equals(expected.rows.drop("time"))
    assert found.rows["time"].dt.replace_time_zone(None).equals(LOG["time"])


BIG = dated(process_log(1200, bias_from=900, seed=2), datetime(2024, 10, 26, 20))
CHANGED = BIG.with_columns(pl.col("time") - pl.duration(hours=(pl.int_range(1200) >= 420).cast(pl.Int64)))
LONG = CHANGED.unpivot(index="time", variable_name="tag")
LARGE_LOGS = {
    "in order": BIG,
    "no time": BIG.drop("time"),
    "clock change": CHANGED,
    "newest first": CHANGED.reverse(),
    "shuffled with repeats": pl.concat([BIG, BIG[::7]]).sample(fraction=1, shuffle=True, seed=0),
    "a slower stretch": pl.concat([BIG[:800], BIG[800::3]]),
    "lost times": BIG.reverse().with_columns(pl.when(pl.int_range(1200) % 97 > 0).then("time")),
    "text comes late": BIG.with_columns(BIG["flow"].cast(pl.String).scatter(1150, "Bad Input")),
    "day settled late": dated(process_log(1200), datetime(2024, 3, 4, 6)).with_columns(
        pl.col("time").dt.to_string("%m/%d/%Y %H:%M")
    ),
    "times of day": BIG.with_columns(pl.col("time").dt.to_string("%H:%M:%S")),
    "long": LONG,
    "resampled": LONG.with_columns(pl.col("time") + pl.duration(seconds=pl.col("tag").str.len_chars())),
}


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("name", LARGE_LOGS)
def test_a_file_in_pieces_gets_the_verdicts_of_the_whole(detector, folder, monkeypatch, name, form):
    getattr(LARGE_LOGS[name], f"write_{form}")(path := folder / "big")
    resample = "1min" if name == "resampled" else None
    command = ["detect", folder / "model.fb", path, "-o", folder / "rows", "--events", folder / "events"]

    def outputs():
        ran = run(*command, *["--resample", resample] * bool(resample))
        return ran.code, ran.out, (folder / "rows").read_text(), (folder / "events").read_text()

    whole = outputs()
    monkeypatch.setattr("faultbound.io.files.delimited.BLOCK_BYTES", 5000)
    monkeypatch.setattr("faultbound.io.files.parquet.PIECE_CELLS", 500)
    monkeypatch.setattr("faultbound.detector.scan._BIN_ROWS", 250)
    assert len(list(read_pieces(path, detector.reading().updated(resample=resample), TAGS))) > 4
    assert outputs() == whole
    scores = pl.read_csv(io.StringIO(whole[2]), infer_schema_length=None)["score"].to_numpy()
    np.testing.assert_array_equal(scores, detector.detect(fb.read(path, resample=resample)).score)


def test_a_large_file_at_another_period_is_refused(folder, monkeypatch):
    monkeypatch.setattr("faultbound.io.files.delimited.BLOCK_BYTES", 5000)
    BIG[::2].write_csv(folder / "slow")
    assert "every 2 min" in run("detect", folder / "model.fb", folder / "slow").err


def test_a_model_remembers_how_a_frame_was_read(saved):
    def russian(log):
        text = (
            log.rename({"flow": "Расход"}).write_csv(datetime_format="%d.%m.%Y %H:%M").replace("\n", "\n,м3/ч,,\n", 1)
        )
        return saved(text.encode("cp1251"))

    history = fb.read(russian(dated(process_log(1000), datetime(2024, 3, 4))), encoding="cp1251", day_first=True)
    events = (
        fb.fit(history, far="5%").detect(russian(dated(process_log(60, bias_from=40), datetime(2024, 5, 6)))).events
    )
    assert events.select("start", "blame", "unit").row(-1) == (datetime(2024, 5, 6, 0, 40), "Расход", "м3/ч")


def test_a_later_file_without_a_header_goes_by_the_historys_order(detector, saved):
    np.testing.assert_array_equal(
        detector.detect(saved(LOG.write_csv(include_header=False))).score, detector.detect(LOG).score
    )


def test_standard_input_is_read_and_never_overwritten(folder):
    LOG.write_csv(path := folder / "piped.csv")
    program = [sys.executable, "-m", "faultbound"]
    piped = subprocess.run([*program, "check", "-"], input=gzip.compress(path.read_bytes()), capture_output=True)
    assert b"Rows     150" in piped.stdout
    with path.open() as log:
        refused = subprocess.run([*program, "detect", "m.fb", "-", "-o", path], stdin=log, capture_output=True)
    assert b"also an input" in refused.stderr
