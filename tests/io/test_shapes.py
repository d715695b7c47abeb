"""Long exports, stacked assets, tables side by side and quality columns, and the plain logs that resemble them."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from rigs import process_log, run

import faultbound as fb

START = datetime(2024, 3, 4, 8)
LEVELS = {"volts": 230.0, "amps": 5.0, "hertz": 50.0}


def at(seconds):
    return START + timedelta(seconds=seconds)


def text_of(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def records(lag):
    """Each tag is logged `lag` seconds after the one before it."""
    tags = list(enumerate(LEVELS.items()))
    return [(at(60 * k + lag * j), tag, level + k % 3 / 10) for k in range(12) for j, (tag, level) in tags]


def means(frame):
    return {column.name: round(column.mean(), 1) for column in frame[:, 1:]}


@pytest.mark.parametrize("lag", [0, 1, 20])
@pytest.mark.parametrize("in_blocks", [False, True])
def test_a_long_export_is_known_whatever_its_names_and_order(saved, lag, in_blocks):
    rows = sorted(records(lag), key=lambda row: row[1]) if in_blocks else records(lag)
    frame = fb.read(saved(text_of("wann,was,wieviel", rows)))
    assert means(frame) == {"volts": 230.1, "amps": 5.1, "hertz": 50.1}


def test_registers_known_by_their_numbers(saved):
    rows = [(when, 40001 + list(LEVELS).index(tag), value) for when, tag, value in records(1)]
    assert means(fb.read(saved(text_of("time,register,raw", rows)))) == {"40001": 230.1, "40002": 5.1, "40003": 50.1}


def test_a_meter_with_codes_that_look_like_dates_and_a_time_in_numbers(saved):
    codes = dict(zip(LEVELS, ["32.7.0", "31.7.0", "14.7.0"], strict=True))
    rows = [(k, codes[tag], value, 1.7e9 + (when - START).seconds) for k, (when, tag, value) in enumerate(records(1))]
    assert means(fb.read(saved(text_of("seq,obis,x,read_at", rows)))) == {
        "32.7.0": 230.1,
        "31.7.0": 5.1,
        "14.7.0": 50.1,
    }


def test_tags_without_a_time_are_not_one_signal(saved):
    with pytest.raises(fb.InputError, match="take turns by 'was'"):
        fb.fit(saved(text_of("was,wieviel", [row[1:] for row in records(0)])))


def influx(hosts):
    head = "#group,false,false,true,true,false,false,true,true,true\n#datatype,string,long,dateTime:RFC3339,"
    head += "dateTime:RFC3339,dateTime:RFC3339,double,string,string,string\n#default,_result,,,,,,,,\n"
    series = [(host, tag) for host in hosts for tag in LEVELS]
    rows = [
        ("", "", table, *(f"{t.isoformat()}Z" for t in (at(0), at(999), when)), value + len(host), tag, "power", host)
        for table, (host, field) in enumerate(series)
        for when, tag, value in records(0)
        if tag == field
    ]
    return text_of(head + ",result,table,_start,_stop,_time,_value,_field,_measurement,host", rows)


def test_influxdb_with_one_host_and_with_two(saved):
    assert means(fb.read(saved(influx(["a"])))) == {"volts": 231.1, "amps": 6.1, "hertz": 51.1}
    found = means(fb.read(path := saved(influx(["a", "bb"]))))
    assert (found["a.amps"], found["bb.amps"], len(found)) == (6.1, 7.1, 6)
    with pytest.raises(fb.InputError, match="--by 'host'"):
        fb.fit(path)


def test_home_assistant_with_states_that_are_words(saved):
    rows = [(f"sensor.{tag}", value, when) for when, tag, value in sorted(records(7), key=lambda row: row[1])]
    rows[3] = ("sensor.amps", "unavailable", rows[3][2])
    rows += [("switch.pump", ["on", "off"][k % 2], at(100 * k)) for k in range(4)]
    frame = fb.read(saved(text_of("entity_id,state,last_changed", rows)))
    assert frame.drop("last_changed").count().to_dicts() == [
        {"sensor.amps": 11, "sensor.hertz": 12, "sensor.volts": 12, "switch.pump": 4}
    ]


def fleet(names, lag=0):
    logs = (process_log(100, seed=k).drop("fault") for k in range(len(names)))
    return pl.concat(
        log.with_columns(pl.col("time") + lag * k, pl.col("flow") + 20 * k, who=pl.lit(name))
        for k, (log, name) in enumerate(zip(logs, names, strict=True))
    )


@pytest.mark.parametrize("names", [["A", "B", "C"], [7, 8, 9]])
@pytest.mark.parametrize("order", [["who", "time"], ["time", "who"]])
def test_stacked_assets_are_refused_by_their_column(saved, names, order):
    path = saved((log := fleet(names).sort(order)).write_csv())
    for source in (path, log, fb.read(path)):
        with pytest.raises(fb.InputError, match="--by 'who'"):
            fb.fit(source)
    assert "--by 'who'" in str(fb.check(path))


def test_assets_with_times_of_their_own_are_refused_too():
    with pytest.raises(fb.InputError, match="--by 'who'"):
        fb.fit(fleet(["A", "B", "C"], lag=0.1).sort("time"))
    with pytest.raises(fb.InputError, match="--by 'asset'"):
        fb.fit(fleet(["A", "B", "C"], lag=100).rename({"who": "asset"}))


@pytest.mark.parametrize("is_long", [False, True])
def test_a_model_does_not_judge_stacked_assets_even_in_pieces(saved, tmp_path, monkeypatch, is_long):
    log = fleet(["A", "B"]).rename({"who": "site"})
    log = log.unpivot(index=["time", "site"]).sort("site", "time") if is_long else log
    fb.fit(process_log(600).drop("fault")).save(tmp_path / "m.fb")
    monkeypatch.setattr("faultbound.io.files.delimited.BLOCK_BYTES", 4000)
    ran = run("detect", tmp_path / "m.fb", saved(log.write_csv()))
    assert (ran.code, "--by 'site'" in ran.err) == (2, True)


def test_runs_that_pass_over_the_same_times_are_refused():
    with pytest.raises(fb.InputError, match="same times more than once"):
        fb.fit(fleet(["A", "B"]).drop("who"))


def test_uneven_rows_are_refused_until_they_are_resampled(saved):
    rng = np.random.default_rng(0)
    steps = np.where(rng.random(1500) < 0.25, rng.uniform(30, 90, 1500), rng.uniform(0.5, 3, 1500))
    path = saved(process_log(1500).drop("fault").with_columns(time=steps.cumsum()).write_csv())
    with pytest.raises(fb.InputError, match="--resample '20 s'"):
        fb.fit(path)
    assert np.mean(fb.fit(path, resample="20 s").detect(path).status == "warming-up") < 0.05


def test_a_fit_reports_bursts_and_shared_times():
    log = process_log(1500).drop("fault")
    assert "bursts of about 10" in str(fb.fit(log.with_columns(pl.col("time") + pl.col("time") // 10 * 50)).notes)
    assert "share a time" in str(fb.fit(log.with_columns(pl.col("time") // 2)).notes)


RNG = np.random.default_rng(0)
LOOKALIKES = {
    "the day of the week": {"day": [f"{d}day" for d in ["Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun"]] * 20},
    "a machine that cycles": {"mode": (mode := RNG.choice(["loaded", "idle"], 140)), "x": (mode == "idle") * 50.0},
    "a coarse clock": {"time": np.arange(140) // 10, "ms": np.arange(140) % 10 * 100},
    "a shuffled log": {"time": RNG.permutation(140), "grade": np.repeat(["red", "blue"], 70)},
    "a label": {"status": ["OK"] * 130 + ["Fail"] * 10},
    "a quality that is measured": {"Air quality": RNG.integers(150, 250, 140)},
    "a date among the signals": {"service date": [f"2023-0{k // 50 + 1}-01" for k in range(140)], "y": 1.5},
}


@pytest.mark.parametrize("columns", LOOKALIKES.values(), ids=LOOKALIKES)
def test_a_plain_log_stays_as_it_is(saved, columns):
    log = pl.DataFrame({"time": np.arange(140), "x": np.sin(np.arange(140) / 9)} | columns)
    log = log.with_columns(time=START + pl.duration(minutes=pl.col("time")))
    check = fb.check(saved(log.write_csv()))
    assert check.signals["signal"].to_list() == log.columns[1:]
    assert (check.rows, check.signals["missing"].sum(), "--by" in str(check)) == (140, 0, False)


def test_the_user_settles_the_shape_and_the_model_remembers(saved):
    log = process_log(600).drop("fault").unpivot(index="time", variable_name="k", value_name="mean")
    path = saved(log.with_columns(peak=pl.col("mean") + 1).write_csv())
    with pytest.raises(fb.InputError, match="--value-column"):
        fb.fit(path)
    assert fb.read(path, wide=True).columns == ["time", "k", "mean", "peak"]
    detector = fb.fit(path, name_column="k", value_column="mean")
    assert detector.detect(path).score == pytest.approx(detector.detect(process_log(600)).score, nan_ok=True)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("Good", "true", "false"), ("Quality", 192, 0), ("Status", "Good", "Uncertain"), ("StatusCode", 0, 2**31)],
)
def test_the_quality_beside_one_value(saved, name, good, bad):
    path = saved(text_of(f"time,Value,{name}", [(at(60 * k), k, bad if k == 2 else good) for k in range(4)]))
    assert fb.read(path)["Value"].to_list() == fb.read(path, resample="1min")["Value"].to_list() == [0, 1, None, 3]
    assert fb.check(path).signals["signal"].to_list() == ["Value"]


@pytest.mark.parametrize("header", ["time,FT,FT Quality,PT,PT Quality", "time,FT,Quality,PT,Quality"])
def test_a_quality_beside_each_value(saved, header):
    frame = fb.read(
        saved(text_of(header, [(0, 1, "Good", 2, "Bad"), (1, 3, "Bad", 4, "Good"), (2, 5, "Good", 6, "Good")]))
    )
    assert frame.select("FT", "PT").rows() == [(1, None), (None, 4), (5, 6)]


def test_a_label_is_no_quality():
    log = process_log(900, bias_from=700).select(
        "time", "flow", quality=pl.col("fault").replace_strict("bias", "bad", default="good")
    )
    detector = fb.fit(log[:700].drop("quality"))
    assert detector.detect(log).alarm.sum() < 20
    assert detector.evaluate(log, label="quality", healthy="good").missed_rate.value < 0.2


@pytest.mark.parametrize("header", ["Time,a,Time,b", "a Time,a,b Time,b", ",a,,b"])
def test_tables_side_by_side_are_joined_by_their_times(saved, header):
    frame = fb.read(saved(text_of(header, [(at(60 * k), k, at(60 * k + 60), 10 + k) for k in range(3)])))
    assert frame.rows() == [(at(0), 0, None), (at(60), 1, 10), (at(120), 2, 11), (at(180), None, 12)]


def test_a_summary_beside_the_log_is_left_out_unless_it_is_resampled(saved):
    rows = [(at(60 * k), k, "", *((at(180 * k), 90 + k) if k < 2 else ("", ""))) for k in range(6)]
    path = saved(text_of("Date,kW,,Day,kWh", rows))
    assert fb.read(path).columns == ["Date", "kW"]
    assert "left out 'kWh'" in str(fb.check(path))
    assert fb.read(path, resample="1min")["kWh"].to_list() == [90, 90, 90, 91, 91, 91]


def test_a_pandas_index_of_several_levels_keeps_its_time():
    frame = pd.DataFrame({"asset": 7, "when": [at(60 * k) for k in range(60)], "x": np.arange(60.0)})
    check = fb.check(frame.set_index(["asset", "when"]))
    assert (check.time, check.period, check.signals["signal"].to_list()) == ("when", 60, ["x"])
    with pytest.raises(fb.InputError, match="--by 'asset'"):
        fb.fit(pd.concat([frame, frame.assign(asset=8)]).set_index(["asset", "when"]))
