"""Headers, encodings and times that were once misread, and the options for where a guess is wrong."""

from datetime import datetime, timedelta

import polars as pl
import pytest
import xlsxwriter
from rigs import process_log, run

import faultbound as fb
from faultbound.io.files.header import units_in_names
from faultbound.io.read import read_table
from faultbound.io.stamps import seconds_of, seconds_of_cell
from faultbound.io.table import Reading


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("time,V,V,V", ["V", "V (2)", "V (3)"]),
        ("time,V,V,V (2)", ["V", "V (3)", "V (2)"]),
        ("time,Volt,Volt,Power\n,east,west,east", ["Volt east", "Volt west", "Power"]),
        (",P1,,P2\ntime,flow,head,flow", ["P1 flow", "head", "P2 flow"]),
    ],
)
def test_repeated_names_are_told_apart(saved, header, names):
    assert fb.read(saved(f"{header}\n0,1,2,3\n1,4,5,7\n")).columns[1:] == names


def test_a_phase_is_no_unit():
    names = ["Energy Wh (A)", "Voltage (A)", "Voltage (B)", "Current (A)", "Pump A (bar)", "Oven (C)", "Flow (l/s) (2)"]
    assert list(map(units_in_names(names).get, names)) == ["Wh", None, None, "A", "bar", "C", "l/s"]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["Время", "Ток А"], "cp1251"),
        (["T1", "Давление (бар)"], "cp1251"),
        (["流量", "温度(℃)"], "cp932"),
        (["No1ポンプ", "圧力"], "cp932"),
        (["Größe m³", "Direção (°)"], "cp1252"),
        (["µS", "°C"], "cp1252"),
        (["温度", "Ток"], "utf-8"),
    ],
)
def test_code_pages_are_told_from_the_text(saved, names, encoding):
    assert fb.read(saved((";".join(names) + "\r\n" + "1,5;2\r\n" * 500).encode(encoding))).columns == names


def test_a_code_page_that_cannot_be_told_is_refused(saved):
    with pytest.raises(fb.InputError, match="--encoding"):
        fb.read(saved("时间,流量,压力\n1,2,3\n".encode("gbk")))


def test_a_byte_order_mark_on_each_line(saved):
    assert fb.read(saved('\ufeff"a",b\n\ufeff"1",2\n\ufeff"3",4\n')).rows() == [(1, 2), (3, 4)]


def test_excel_durations_past_a_day(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Time", "a"])
        sheet.write_column(1, 0, days := [0.25, 0.75, 1, 1.5, 3, 70.5], book.add_format({"num_format": "[h]:mm:ss"}))
        sheet.write_column(1, 1, days)
    assert fb.read(tmp_path / "log.xlsx")["Time"].to_list() == [86_400 * day for day in days]


@pytest.mark.parametrize(
    ("header", "cells", "options"),
    [
        ("", "{epoch}", {}),
        ("MESS_DATUM", "%Y%m%d%H", {}),
        ("Date,Hour", "%Y-%m-%d,{hour}", {}),
        ("Date,Time", "%Y%m%d,{hour}00", {}),
        ("Date,Hour,Minute", "%d.%m.%Y,%H,0", {}),
        ("when", "%y%m%d%H", {"time_format": "%y%m%d%H"}),
        ("Date,Time", "%Y/%j,%Hh%M", {"time_format": "%Y/%j %Hh%M"}),
        ("time", "{minutes}", {"time_format": "min"}),
    ],
)
def test_times(saved, header, cells, options):
    times = [datetime(2004, 3, 14, 21) + timedelta(hours=k) for k in range(6)]
    seconds = [int((time - datetime(1970, 1, 1)).total_seconds()) for time in times]
    stamps = [
        t.strftime(cells).format(epoch=s, minutes=s // 60, hour=t.hour) for t, s in zip(times, seconds, strict=True)
    ]
    table = read_table(saved(f"{header},a\n" + ",1.5\n".join([*stamps, ""])), Reading().updated(**options))
    assert (table.frame.width, table.frame[:, 0].to_list()) == (2, times)
    if "," not in header:  # as a live row gives it
        assert seconds_of_cell(stamps[0], table.reading) == seconds_of(table.frame[:, 0])[0]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("101,102\n1,2\n3,4\n", {"header_row": 1}, {"101": [1, 3], "102": [2, 4]}),
        ("a,b\nfeed,lift\n1,2\n", {"header_row": 2}, {"feed": [1], "lift": [2]}),
        ("0,1,2\n3,4,5\n", {"header_row": 0}, {"x0": [0, 3], "x1": [1, 4], "x2": [2, 5]}),
        ('a^b\n1^"2"\n\n3^4\n', {"separator": "^"}, {"a": [1, 3], "b": [2, 4]}),
        ("a;b\n1.234;1\n2.345;1\n", {"decimal": ","}, {"a": [1234, 2345], "b": [1, 1]}),
        ("a\tb\n1,234\t2\n987\t2\n", {"decimal": ".", "separator": "tab"}, {"a": [1234, 987], "b": [2, 2]}),
    ],
)
def test_an_option_overrules_the_guess(saved, text, options, expected):
    assert fb.read(saved(text), **options).to_dict(as_series=False) == expected


@pytest.mark.parametrize(
    "options",
    [{"header_row": 9}, {"header_row": -1}, {"separator": "ab"}, {"decimal": ";"}, {"time_format": "%Q"},
     {"time_format": "weekly"}, {"name_column": "tag"}, {"value_column": "a"}, {"query": "SELECT 1"}, {"shet": 1}],
    ids=str,
)  # fmt: skip
def test_an_option_that_cannot_be_meant_is_refused(saved, options):
    with pytest.raises(fb.InputError):
        fb.read(saved("time,a\n0,1\n1,2\n"), **options)


def test_a_model_remembers_its_options(saved, tmp_path):
    log = process_log(600).drop("fault").with_columns(time=datetime(2024, 1, 2) + pl.duration(minutes=pl.col("time")))
    path = saved("1~2~3~4\n" + log.write_csv(separator="~", decimal_comma=True, datetime_format="%d%m%y %H%M"))
    options = ["--header-row", 2, "--separator", "~", "--decimal", ",", "--time-format", "%d%m%y %H%M"]
    model = tmp_path / "m.fb"
    assert run("fit", path, *options, "-o", model).code == 0
    assert run("detect", model, path, "-o", tmp_path / "rows.csv").code == 0
    expected = fb.load(model).detect(log).rows
    rows = pl.read_csv(tmp_path / "rows.csv", try_parse_dates=True)
    assert rows.select("time", "status").equals(expected.select("time", "status"))
