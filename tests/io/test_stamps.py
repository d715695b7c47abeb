"""The time: its spellings, the order of day and month, and which column it is."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import faultbound as fb
from faultbound.io.sources import open_tables
from faultbound.io.stamps import seconds_of, seconds_of_cell
from faultbound.io.table import Reading

MOMENT = datetime(2024, 3, 25, 13, 5)


def table_of(reading=None, **columns):
    return open_tables(columns, reading or Reading())[0]


def stamps(start, step, count, layout):
    return [(start + step * k).strftime(layout) for k in range(count)]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-25T13:05:00", "2024-03-25 13:05", "2024/3/25 13:05:00.000", "25.03.2024 13:05:00,0", "25/3/24 13:05",
        "3/25/2024 1:05:00 PM", "25-Mar-24 13:05:00", "25 March 2024 13:05", "March 25th, 2024, 1:05 p.m.",
        "Mon, 25 Mar 2024 13:05:00", "25. März 2024 13:05", "2024-Mar-25 13:05", "20240325T130500", "20240325130500",
        "2024-03-25 13:05:00 CET", "2024-03-25_13-05-00", "25MAR2024:13:05:00", "Mon Mar 25 13:05:00 2024",
        "1711371900", "1711371900000", "1711371900000000000",
    ],
)  # fmt: skip
def test_files_frames_and_live_rows_read_a_time_alike(saved, cell):
    assert fb.read(saved(f'a;Time\n1;"{cell}"\n')).row(0) == (MOMENT, 1.0)
    table = table_of(a=[1], Time=[cell])
    assert table.frame.row(0) == (MOMENT, 1)
    assert seconds_of_cell(cell, table.reading) == seconds_of_cell(cell, Reading()) == 1711371900


def test_offsets_give_one_clock():
    cells = ["2024-10-27T02:59:00+02:00", "2024-10-27 02:00:00 +0100", "27/10/2024 01:01Z", "2024-10-26 21:32-03:30"]
    start = datetime(2024, 10, 27, 0, 59, tzinfo=UTC)
    assert table_of(t=cells).frame["t"].to_list() == [start + timedelta(minutes=k) for k in range(4)]


@pytest.mark.parametrize(
    "text",
    [
        "Date,Time,a\n25/03/2024,13:05:00,1\n",
        "a,Uhrzeit,Tag\n1,1:05 PM,2024-03-25 00:00:00\n",
        "Year,Month,Day,Hour,Minute,a\n2024,3,25,13,5,1\n",
        "Date,Time,a\n20240325,13:05,1\n",
        "Date,a\n45376.545138889,1\n",
    ],
)
def test_a_time_in_parts_or_in_days(saved, text):
    assert fb.read(saved(text)).rows() == [(MOMENT, 1.0)]


def test_the_end_of_a_day_and_a_midnight_without_its_time():
    times = table_of(time=["30/01/2024 23:00", "30/01/2024 24:00", "31/01/2024 01", "01/02/2024"]).frame["time"]
    assert [time.isoformat()[5:13] for time in times] == ["01-30T23", "01-31T00", "01-31T01", "02-01T00"]


def test_times_of_day_count_on_past_midnight():
    assert table_of(time=["23:59:59", "00:00:00", "0:00:01.5"]).frame["time"].to_list() == [86399, 86400, 86401.5]


@pytest.mark.parametrize("layout", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%d.%m.%y %H", "%m-%d-%y %H", "%y/%m/%d %H:%M"])
def test_a_steady_period_settles_the_day(layout):
    start = datetime(2011, 3, 4)
    assert table_of(time=stamps(start, timedelta(hours=1), 60, layout)).frame["time"][0] == start


@pytest.mark.parametrize("step", [timedelta(minutes=1), timedelta(days=1)])
def test_where_both_orders_are_steady_the_user_must_say(saved, step):
    path = saved("time,a\n" + ",1\n".join(stamps(datetime(2024, 3, 4), step, 8, "%d/%m/%Y %H:%M")) + ",1\n")
    with pytest.raises(
        fb.InputError, match=r"'time': '04/03/2024 00:00' may have the day or the month first.*--day-first"
    ):
        fb.read(path)
    assert fb.read(path, day_first=True)["time"][0] == datetime(2024, 3, 4)
    assert fb.read(path, day_first=False)["time"][0] == datetime(2024, 4, 3)


def test_the_historys_order_settles_only_what_a_later_log_leaves_open():
    history = table_of(Reading(day_first=True), time=["01/02/2024 00:00"]).reading.for_later_logs()
    assert table_of(history, time=["04/03/2024 00:00"]).frame["time"][0] == datetime(2024, 3, 4)
    assert seconds_of_cell("04/03/2024", history) == datetime(2024, 3, 4, tzinfo=UTC).timestamp()
    for start in (datetime(2024, 3, 4), datetime(2024, 3, 25)):
        later = table_of(history, time=stamps(start, timedelta(hours=1), 30, "%m/%d/%Y %H:%M"))
        assert later.frame["time"][0] == start


def test_times_in_bursts_settle_the_day_too():
    times = [datetime(2024, 3, 4, 23) + timedelta(minutes=5 * (k // 3), seconds=k % 3) for k in range(90)]
    assert table_of(time=[f"{time:%d/%m/%Y %H:%M:%S}" for time in times]).frame["time"].to_list() == times


def test_one_log_settles_the_order_for_the_others():
    tables = open_tables([{"time": ["04/03/2024"]}, {"time": ["04/13/2024"]}], Reading())
    assert [table.frame["time"][0] for table in tables] == [datetime(2024, 4, 3), datetime(2024, 4, 13)]


def test_a_last_row_without_a_time_is_no_footer(saved):
    assert fb.read(saved("time,a\n0,1\n1,2\n,3\nTotal,6\n,\n"))["a"].to_list() == [1, 2, 3]


@pytest.mark.parametrize("cell", ["2024-02-30 00:00", "2024-01-01 25:00", "2024-01-01 00:00Z", "12"])
def test_a_bad_time_is_refused_with_its_line(saved, cell):
    with pytest.raises(fb.InputError, match=f"line 4, column 'time': '{cell}' is not a time"):
        fb.read(saved(f"time,a\n2024-01-01 00:00,1\n2024-01-01 00:01,1\n{cell},1\n2024-01-01 00:03,1\n"))


def test_elapsed_time_is_scaled_once_by_its_unit(saved):
    frame = fb.read(saved("Time (min),a\n0,1\n0.5,2\n1,3\n"))
    for data in (frame, frame.clone(), saved("t,a\nms,V\n0,1\n30000,2\n60000,3\n")):
        table = open_tables(data, Reading())[0]
        assert seconds_of(table.frame[:, 0]).tolist() == [0, 30, 60]
    assert seconds_of_cell(500, table.reading) == 0.5


NOISE = np.random.default_rng(0).normal(20, 2, 300).round(2)
COUNT = np.arange(300)


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ({"a": NOISE, "t": COUNT}, "t"),
        ({"Time": np.random.default_rng(0).permutation(300), "a": NOISE}, "Time"),
        ({"a": NOISE, "time_s": np.cumsum(NOISE)}, "time_s"),
        ({"when": 1_700_000_000 + 60 * COUNT, "a": NOISE}, "when"),
        ({"calibrated": ["2024-01-01"] * 300, "a": NOISE, "seconds": COUNT}, "seconds"),
        ({"t": NOISE, "time": NOISE}, None),
        ({"a": NOISE, "t": COUNT // 7 / 10}, None),
        ({"T": COUNT, "a": NOISE}, None),
        ({"Run time": COUNT, "Cycle time": NOISE}, None),
        ({"total": 1.7e9 + np.cumsum(NOISE), "a": NOISE}, None),
        ({"a": NOISE, "calibrated": ["2024-01-01"] * 300}, None),
    ],
)
def test_a_number_is_the_time_only_if_it_is_named_so_and_behaves_so(columns, time):
    assert table_of(**columns).time == time


def test_a_column_that_is_only_named_like_a_time_is_reported():
    assert "'time' does not advance like a time" in table_of(time=NOISE).notes[0]
    assert table_of(Reading(time="time"), time=NOISE).time == "time"
    assert open_tables(pl.DataFrame({"t": COUNT}), Reading(), ["T"])[0].time is None
