import html
import re
import subprocess
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from rigs import TAGS, process_log, run

import faultbound as fb
from faultbound.charts.words import Clock, told_apart
from faultbound.report import traces as tracing

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def detector():
    return fb.fit(process_log(3000).drop("fault"), method="ellipsoid")


@pytest.fixture
def folder(detector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    detector.save("m.fb")
    process_log(1000, 700).write_csv("log.csv")
    return tmp_path


def words_in(path):
    body = path.read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def biased(rows, *spans, size=8.0):
    log = process_log(rows, seed=3)
    bias = np.zeros(rows)
    for start, stop in spans:
        bias[start:stop] = size
    return log.with_columns(pl.col("flow") + bias)


def dated(log, zone=None):
    start = datetime(2024, 3, 1, tzinfo=zone and ZoneInfo(zone))
    return log.with_columns(time=pl.lit(start) + pl.duration(seconds=pl.col("time")))


def test_the_top_says_what_happened_and_what_was_not_monitored(detector, tmp_path):
    log = dated(biased(4000, (600, 720)), "Europe/Oslo")
    log = log.with_columns(pl.when(pl.int_range(4000) >= 300).then(pl.col(TAGS)))[np.r_[:2000, 2600:4000]]
    words = words_in(detector.detect(log.sample(fraction=1, shuffle=True, seed=0)).report(tmp_path / "r.html"))
    top = words.partition("Timeline")[0]
    assert "1 incident: flow high" in top
    assert "From 2024-03-01 00:10:00 to 2024-03-01 00:11:59 (2 min)" in top
    assert "Not monitored: 10 min in gaps with no rows, 5 min without readings." in top
    assert "at most 1% of healthy rows" in top
    order = ["Timeline", "Events", "Expected against actual", "Trend", "Findings about the data", "How the detector"]
    assert sorted(order, key=words.index) == order


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda log: log, "No incidents"),
        (lambda log: log.drop("time"), "There is no time column"),
        (lambda log: dated(log[:1]), "1 row"),
        (lambda log: log[:0], "The log has no rows"),
        (lambda log: log.with_columns(pl.col(TAGS) * np.nan), "Nothing could be judged"),
        (
            lambda log: log.with_columns(pl.when(pl.col("time") > 150).then(pl.col(TAGS))),
            "of the time was not monitored",
        ),
        (lambda log: log.with_columns(flow=np.inf), "1 incident, still open: flow"),
        (lambda log: log.with_columns(flow=100.0), "flow stopped changing, at 100"),
        (lambda log: [log] * 10, "The 8 logs with the most alarms"),
    ],
)
def test_odd_logs_give_a_sensible_page(detector, tmp_path, change, told):
    result = detector.detect(change(process_log(300, seed=1)))
    assert told in words_in(result.report(tmp_path / "r.html"))
    assert "row" in result._repr_html_()


def test_a_decline_is_told_at_the_top_and_drawn(detector, tmp_path):
    log = process_log(4000, seed=5).with_columns(pl.col("flow") + pl.col("time") / 4000)
    top, _, rest = words_in(detector.detect(dated(log, "Asia/Tokyo")).report(tmp_path / "r.html")).partition("Timeline")
    assert "health is declining" in top
    assert "expected crossing" in rest


def test_thousands_of_events_give_a_small_page(detector, tmp_path):
    result = detector.detect(biased(100_000, *((k, k + 5) for k in range(0, 99_000, 40)), (99_500, 99_900)))
    report = result.report(tmp_path / "r.html")
    assert f"{len(result.events):,} incidents" in words_in(report)
    assert f"Event {len(result.events)}: flow high" in words_in(report)
    assert len(result.events) > 2000
    assert report.stat().st_size < 2e6


def test_a_one_row_spike_shows_in_a_long_log(detector):
    result = detector.detect(biased(300_000, (123_456, 123_457), size=50.0))
    axes = result.plot().axes[0]
    band = np.vstack([path.vertices for part in axes.collections for path in part.get_paths()])
    place, height = band[np.argmax(band[:, 1])]
    assert height == result.score[123_456] < axes.get_ylim()[1]
    assert abs(place - 123_456) < 300
    assert len(band) < 10_000


def test_an_events_plot_has_the_readings_and_what_was_expected(detector):
    log = biased(9000, (100, 110), (4090, 4110))
    result = detector.detect(log)
    actual, expected = result.plot(1).axes[0].lines
    rows = actual.get_xdata().astype(int)
    assert rows[0] < 4050 < 4150 < rows[-1]
    np.testing.assert_allclose(actual.get_ydata(), log["flow"][rows])
    gaps = actual.get_ydata() - expected.get_ydata()
    np.testing.assert_allclose(gaps[(rows >= 4090) & (rows < 4110)], 8, atol=1.5)
    assert not (abs(gaps[(rows < 4090) | (rows >= 4110)]) > 3).any()
    with pytest.raises(fb.InputError, match="from 0 to 1"):
        result.plot(2)


def test_a_signal_is_plotted_against_its_band(detector):
    result = detector.detect(biased(700, (300, 400)))
    axes = result.plot(signal="FLOW").axes[0]
    [band] = (drawn for drawn in axes.collections if drawn.get_label() == "healthy")
    is_inside = band.get_paths()[0].contains_points(axes.lines[0].get_xydata())
    assert is_inside[50:300].mean() > 0.95
    assert not is_inside[300:400].any()
    np.testing.assert_allclose(axes.lines[1].get_ydata(), result.expected["flow"])
    with pytest.raises(fb.InputError, match="Did you mean 'flow'"):
        result.plot(signal="flwo")


def test_a_long_event_shows_its_gap_apart(detector):
    gap = detector.detect(biased(20_000, (5000, 20_000))).plot(0).axes[1].lines[1]
    np.testing.assert_allclose(gap.get_ydata()[gap.get_xdata() > 5100], 8, atol=1)


def test_one_pass_keeps_the_most_serious_events(detector, monkeypatch):
    monkeypatch.setattr(tracing, "MOST_TRACED", 3)
    spans = [(10, 20), (3000, 9000), (9500, 9600), (12_000, 12_030), (12_280, 12_330), (19_990, 20_000)]
    stream = tracing.TracingStream(detector.model)
    stream.run(detector.detect(biased(20_000, *spans)).runs[0].table)
    traced = stream.finish()
    events = stream.all_events()
    traced = {first: traced[number] for first, number in events[["first", "number"]].tolist() if number in traced}
    assert sorted(traced) == [3000, 9500, 19_990]  # the last is still open
    long = traced[3000].causes[0]
    assert long.known[:, 0].sum() == pytest.approx(8000, abs=20)
    assert len(long.first) <= 400


def test_the_command_line_and_python_say_the_same(detector, folder):
    assert run("detect", "m.fb", "log.csv", "--report", "command.html").code == 0
    assert words_in(folder / "command.html") == words_in(detector.detect("log.csv").report(folder / "python.html"))


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("fit log.csv --label fault --method stacking -o new.fb", "Learning curves"),
        ("evaluate m.fb log.csv --label fault", "Found 1 of 1 incident"),
        ("evaluate m.fb log.csv", "clearly over that"),
        ("compare log.csv --ignore fault --methods box,ellipsoid --far 5%", "False alarms against misses"),
    ],
)
def test_each_command_writes_its_report(folder, command, told):
    assert run(*command.split(), "--report", "r.html").code == 0
    assert told in words_in(folder / "r.html")


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("detect m.fb log.csv --report log.csv", "also an input"),
        ("detect m.fb log.csv -o out.html --report out.html", "another output"),
        ("detect m.fb --report log.csv other.csv", "is not a report"),
        ("detect m.fb . --report r.html", "among the logs"),
        ("fit . -o models --report r.html", "not a fleet"),
        ("fit log.csv -o new.fb --report absent/r.html", "does not exist"),
        ("evaluate m.fb log.csv --report m.fb", "also an input"),
        ("compare log.csv --report log.csv", "also an input"),
    ],
)
def test_a_report_never_costs_a_file(folder, command, told):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    ran = run(*command.split())
    assert (ran.code, told in ran.err) == (2, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_demo_leaves_the_users_folder_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert re.search(r"file://\S+demo-report.html", run("demo").err)
    assert not list(tmp_path.iterdir())


def test_only_drawing_loads_matplotlib_and_nothing_loads_pyplot(folder):
    code = (
        "import sys, faultbound as fb; result = fb.load('m.fb').detect('log.csv'); result._repr_html_();"
        "print('matplotlib' in sys.modules); result.report('r.html'); result.plot()._repr_png_();"
        "print('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\nFalse\n"


@pytest.mark.parametrize("features", [1, 2, 5])
def test_a_sets_plot_parts_the_points_as_the_set_does(features):
    points = np.random.default_rng(0).normal(size=(1000, features))
    fitted = fb.sets.Ellipsoid(far=0.05).fit(points)
    lines = {line.get_label(): line for line in fitted.plot(1.5 * points).axes[0].lines}
    assert len(lines["outside"].get_xdata()) == np.sum(~fitted.contains(1.5 * points)) > 0


def test_an_outline_is_the_shadow_of_the_set():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(4000, 4)) @ rng.normal(size=(4, 4))
    fitted = fb.sets.Ellipsoid(far=0.05).fit(points)
    (outline,) = fitted.plot(features=[0, 2]).axes[0].collections[-1].get_paths()
    assert outline.contains_points(points[fitted.contains(points)][:, [0, 2]]).mean() > 0.998
    assert not outline.contains_points(points[:, [0, 2]]).all()


def test_a_wide_subspace_is_drawn_so_that_its_classes_part():
    history = np.random.default_rng(0).normal(size=(600, 12))
    lines = {line.get_label(): line for line in fb.fit(history, method="psvc", far="5%").plot().axes[0].lines}
    assert np.median(lines["negative class"].get_ydata()) > np.quantile(lines["inside"].get_ydata(), 0.9)


def test_numbers_and_times_read_as_people_write_them():
    assert told_apart(93.31, 1e-21) == ("93.3", "0")
    assert told_apart(100000.12, 100000.47) == ("100,000.12", "100,000.47")
    assert [Clock("seconds").span(s) for s in (0.5, 59, 3599.9, 115_200)] == ["500 ms", "59 s", "60 min", "1 d 8 h"]
