"""Workbooks, Parquet, MATLAB, long exports and resampling."""

import gzip
import struct
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from scipy.io import savemat

import faultbound as fb

START = datetime(2024, 3, 4, 8)


def minute(count):
    return START + timedelta(minutes=count)


@pytest.fixture
def workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        book.add_worksheet("Cover").write_column(0, 0, ["limit", 3])
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "Week 10")
        sheet.write_row(2, 1, ["Date", "Time", "leak", "pump"])
        sheet.write_row(3, 3, ["m3/s"])
        for row, value in enumerate([1.23456789012e-12, "Bad Input", 1.234]):
            sheet.write_datetime(4 + row, 1, START.date(), book.add_format({"num_format": "dd/mm/yy"}))
            sheet.write_datetime(4 + row, 2, time(8, row), book.add_format({"num_format": "hh:mm"}))
            sheet.write_row(4 + row, 3, [value, row > 0])
    return tmp_path / "log.xlsx"


def test_a_workbook_keeps_every_digit_and_skips_its_cover(workbook):
    assert fb.read(workbook).rows() == [
        (minute(0), 1.23456789012e-12, False),
        (minute(1), None, True),
        (minute(2), 1.234, True),
    ]
    check = fb.check(workbook)
    assert check.signals["unit"][0] == "m3/s"
    assert [finding.lines for finding in check.findings if finding.column == "leak"] == [(6,)]


def test_a_sheet_is_chosen_by_name_or_number(workbook):
    for sheet in ("cover", 1, "1"):
        assert fb.read(workbook, sheet=sheet).to_dicts() == [{"limit": 3}]
    with pytest.raises(fb.InputError, match="Did you mean 'Data'"):
        fb.read(workbook, sheet="Dta")


def test_a_workbook_with_a_cell_in_the_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1000000", 1)
    with pytest.raises(fb.InputError, match="limit"):
        fb.read(tmp_path / "log.xlsx")


def test_an_old_excel_file(saved):
    def record(kind, body):
        return struct.pack("<HH", kind, len(body)) + body

    cells = record(0x204, struct.pack("<4H", 0, 0, 0, 4) + b"flow") + record(0x203, struct.pack("<3Hd", 1, 0, 0, 1.5))
    content = record(0x409, struct.pack("<3H", 0, 0x10, 0)) + record(0x443, bytes(12)) + cells + record(0x0A, b"")
    assert fb.read(saved(content, "log.xls")).to_dicts() == [{"flow": 1.5}]


def test_parquet_plain_and_packed(tmp_path, saved):
    frame = pl.DataFrame({"a": [1.5, 2.5], "stamp": [minute(0), minute(1)], "__index_level_0__": [0, 1]})
    frame.write_parquet(path := tmp_path / "log.parquet")
    for source in (path, saved(gzip.compress(path.read_bytes()))):
        assert fb.read(source).equals(frame.select("stamp", "a"))


def test_parquet_with_a_zone_that_is_an_offset():
    """PyArrow wrote it, with the zone +05:30."""
    assert fb.read(Path(__file__).with_name("offset.parquet"))["time"][0] == datetime(2024, 3, 9, 16, tzinfo=UTC)


def test_corrupt_parquet_is_refused_even_where_it_aborts_the_decoder(saved, tmp_path):
    log = pl.DataFrame({"a": np.arange(3000)})
    log.write_parquet(tmp_path / "sound.parquet", compression="uncompressed")
    damaged = bytearray((tmp_path / "sound.parquet").read_bytes())
    damaged[16] = 189  # in the first page's count of values
    with pytest.raises(fb.InputError, match="damaged"):
        fb.read(saved(bytes(damaged)))
    assert fb.read(tmp_path / "sound.parquet").equals(log)


def test_matlab_vectors_structures_and_matrices(tmp_path):
    savemat(path := tmp_path / "log.mat", {"gain": 2.0, "run": {"u": [4, 5, 7], "t": [0, 1, 2]}, "y": np.ones((3, 2))})
    assert fb.read(path).columns == ["t", "u", "y_1", "y_2"]
    savemat(path, {"data": np.arange(6).reshape(2, 3)})
    assert fb.read(path).to_dict(as_series=False) == {"x0": [0, 1, 2], "x1": [3, 4, 5]}


def long_text(records, header="Tag,Time,Value"):
    return "\n".join([header, *(",".join(map(str, record)) for record in records)]) + "\n"


@pytest.mark.parametrize(
    ("name", "good", "bad"), [("Quality", "Good", "Bad"), ("Quality", 192, 0), ("Validity", 1, 0), ("Status", 0, -249)]
)
@pytest.mark.parametrize("by_tag", [False, True])
def test_a_long_export_becomes_a_column_for_each_tag(saved, name, good, bad, by_tag):
    records = [
        (tag, minute(k), value, bad if (tag, k) == ("FT1", 1) else good)
        for k in range(3)
        for tag, value in [("FT1", k + 0.5), ("P2", "ON")]
    ]
    frame = fb.read(saved(long_text(sorted(records) if by_tag else records, f"Tag,Time,Value,{name}")))
    assert frame.to_dict(as_series=False) == {
        "Time": [*map(minute, range(3))],
        "FT1": [0.5, None, 2.5],
        "P2": ["ON"] * 3,
    }


@pytest.mark.parametrize("header", ["Messstelle,Zeit,Messung", ""])
def test_a_long_export_is_known_by_its_shape_too(saved, header):
    records = [(tag, minute(k), k) for k in range(3) for tag in ("FT1", "PT1")]
    assert fb.read(saved(long_text(records, header))).columns[1:] == ["FT1", "PT1"]


def test_a_status_beside_one_value_is_not_a_tag(saved):
    records = [(["ON", "OFF"][k % 2], minute(k), k) for k in range(6)]
    assert fb.read(saved(long_text(records, "pump,time,value"))).columns == ["time", "pump", "value"]


def test_a_long_frame_is_refused():
    with pytest.raises(fb.InputError, match="Pivot it"):
        fb.fit({"time": [0, 0, 1, 1], "tag": list("abab"), "value": [1, 2, 3, 4]})


SCATTERED = [
    ("a", minute(0), 1),
    ("b", minute(0.5), 10),
    ("a", minute(1.25), 2),
    ("b", minute(1.9), "Bad"),
    ("b", minute(2.5), 30),
]


def test_resampling_looks_only_backwards(saved):
    frame = fb.read(saved(long_text(SCATTERED)), resample="1min")
    assert frame.rows() == [(minute(0), 1, None), (minute(1), 1, 10), (minute(2), 2, None), (minute(3), 2, 30)]


def test_tags_at_different_times_are_not_judged_without_resampling(saved):
    with pytest.raises(fb.InputError, match="--resample"):
        fb.fit(saved(long_text(SCATTERED)))


def test_a_tag_that_goes_silent_is_not_held_for_ever_but_a_setpoint_is(saved):
    rows = [(minute(k), k, k if k < 30 else "", "" if k else 5) for k in range(100)]
    frame = fb.read(saved(long_text(rows, "time,alive,silent,setpoint")), resample="1min")
    assert frame.count().row(0) == (100, 100, 40, 100)


@pytest.mark.parametrize("resample", [None, "10min"])
def test_a_long_export_keeps_both_passes_through_a_repeated_hour(saved, resample):
    times = [datetime(2024, 10, 27, 1) + timedelta(minutes=10 * k - 60 * (k >= 12)) for k in range(24)]
    frame = fb.read(saved(long_text((tag, at, k) for tag in "ab" for k, at in enumerate(times))), resample=resample)
    assert frame.rows() == [(at, k, k) for k, at in enumerate(times)]


def test_a_grid_that_would_fill_memory_is_refused(saved):
    with pytest.raises(fb.InputError, match="longer period"):
        fb.read(saved("time,a\n1970-01-01,1\n2024-01-01,2\n"), resample="1s")
