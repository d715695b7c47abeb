"""Delimited text: separators, headers, numbers, and files that must be refused."""

import gzip

import numpy as np
import polars as pl
import pytest

import faultbound as fb
from faultbound.io.files import streams as limits
from faultbound.io.read import read_table
from faultbound.io.table import Reading

AB = {"a": [1.5, 3.0], "b": [2.0, -4.25]}


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,2\n3,-4.25",
        "a;b\r\n1,5;2\r\n3;-4,25\r\n",
        "a\tb\r1.5\t2\r3\t-4.25\r",
        "a|b\r\r\n1.5|2\r\r\n3|-4.25\r\r\n",
        "  a   b\n 1.5  2\n   3 -4.25\n",
        "a b\n1,5 2\n3 -4,25\n",
        "# a b\n1.5 2\n3 -4.25\n",
        "# made by a logger\n# a,b\n1.5,2\n# paused\n3,-4.25\n",
        '"a","b"\n"1,5","2"\n"3","-4,25"\n',
        ' "a" , "b" \n 1.5 , "2" \n 3 , −4.25\n',
        "sep=;\na;b;\n1.5;2;\n3;-4.25;\n",
        "a,b\n1.5,2,\n3,-4.25,\n",
        "a,b,\n1.5,2\n3,-4.25\n",
        "Pump 3, week 7\n\nSerial:,123\n\na,b\nm3/h,bar\n\n1.5,2\n\n3,-4.25\n,\n\n",
        "Report,\n,\na,b\n1.5,2\n3,-4.25\nEnd of report\n",
        "a,b\n---,---\n1.5,2\na,b\n3,-4.25\n\x1a",
        ",a,b\n0,1.5,2\n1,3,-4.25\n",
        '"a" "b"\n"1" 1.5 2\n"2" 3 -4.25\n',
        ",,\n,a,b\n,1.5,2\n,3,-4.25\n",
        "\ufeffa,b\n+1.5,2e0\n3.,-4.25\n",
    ],
)
def test_the_same_table_in_many_spellings(saved, text):
    assert fb.read(saved(text)).to_dict(as_series=False) == AB


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_encodings_and_gzip(saved, encoding, pack):
    path = saved(pack("Größe;T (°C)\r\n1,5;2\r\n".encode(encoding)))
    assert fb.read(path).to_dicts() == [{"Größe": 1.5, "T (°C)": 2.0}]


def test_another_code_page_is_named(saved):
    assert fb.read(saved("Расход;b\n1;2\n".encode("cp1251")), encoding="cp1251").columns == ["Расход", "b"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1.234,5;1\n12,5;1\n1.000;1\n", [1234.5, 12.5, 1000]),
        ("a;b\n1.234;0,5\n987;1\n", [1234, 987]),
        ("a;b\n1.234;1\n2.345;1\n", [1.234, 2.345]),
        ("a\tb\n1,234\t1\n2,345\t1\n", [1.234, 2.345]),
        ("a;b\n1,234;1\n2,345;1\n", [1.234, 2.345]),
        ("a;b\n1 234,5;1\n1\u202f000;1\n", [1234.5, 1000]),
        ('a,b\n"1,234",0.5\n"1,234,567",1\n', [1234, 1234567]),
        ("a;b\n1.234.567,891;1\n0,5;1\n", [1234567.891, 0.5]),
        ("a;b\n1'234.5;1\n12%;1\n", [1234.5, 12]),
        ("a;b\n(1.5);1\n2.5-;1\n１２;1\n", [-1.5, -2.5, 12]),
        ("a\n1,5\n2,25\n", [1.5, 2.25]),
        ("a\n1\n\n2\n", [1, None, 2]),
        (
            "a,b\nBad Input,I/O Timeout\n1,2\nCalc Failed,2\nNA,2\n#N/A,3\n,\n2,2\n",
            [None, 1, None, None, None, None, 2],
        ),
        ('a,note\n1,"two\nlines, here"\n2,6" pipe\n3,8" pipe\n4,"say ""hi"""\n', [1, 2, 3, 4]),
    ],
)
def test_numbers(saved, text, expected):
    assert fb.read(saved(text))["a"].to_list() == expected


def test_a_label_of_numbers_and_words_keeps_its_words(saved):
    assert fb.read(saved("a,fault\n1,0\n2,leak\n3,0\n"))["fault"].to_list() == ["0", "leak", "0"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1,2\n3,4\n", ["x0", "x1"]),
        ("A title\n1.5 2 3\n3 4 5\n", ["x0", "x1", "x2"]),
        ("2024-01-01 00:00,ON,2\n2024-01-01 00:01,OFF,4\n", ["time", "x0", "x1"]),
        ("2024-01-01 00:00:00 1 2\n2024-01-01 00:01:00 3 4\n", ["time", "x0", "x1"]),
        ("time a\n2024-01-01 00:00:00 1\n2024-01-01 00:01:00 3\n", ["time", "a"]),
        ("Flow rate   Level (m)\n1  2\n3  4\n", ["Flow rate", "Level (m)"]),
        ("time,101,102\n0,1.5,2\n1,3,4\n", ["time", "101", "102"]),
        ("0,1,2\n1.5,2,3\n1,3,4\n", ["0", "1", "2"]),
        (",a\n2024-01-01,1\n2024-01-02,2\n", ["time", "a"]),
        ("Site,North\nDate,2024-01-01\ntime,a\n0,1\n1,2\n", ["time", "a"]),
        ("Model,Serial\n7,123\n\nflow,level\n1,2\n1,2\n", ["flow", "level"]),
        ("Site,North\nflow,level\n1,2\n3,4\n", ["flow", "level"]),
        ("a,b,c\nShutdown,Comm Fail,Odd\n1,2,3\n3,4,5\n", ["a", "b", "c"]),
        ("time,a\n0 days 00:00:01,1\n0 days 00:00:02,2\n", ["time", "a"]),
        ("id,time,value\n1,0,5\n2,1,5\n3,2,6\n", ["time", "id", "value"]),
        ("h,v\nm,m/s\n1,2\n", ["h", "v"]),
        ("u,v,h\n1,2,3\n4,5,6\n", ["u", "v", "h"]),
        ("time,FT1,PT1\n,Feed flow,Feed pressure\ns,m3/h,bar\n0,1,2\n1,1,2\n", ["time", "FT1", "PT1"]),
        ('"Feed\nflow",\'=b\n1,2\n', ["Feed flow", "=b"]),
        ("time,a,b\n", ["time", "a", "b"]),
        ("time,a,b\n2024-01-01 00:00,,\n2024-01-01 00:01,,\n", ["time", "a", "b"]),
        ("pump,valve\nON,open\nOFF,open\n", ["pump", "valve"]),
        ("time,Error,Bad\n0,1,2\n1,2,3\n", ["time", "Error", "Bad"]),
        ("error,missing\n0,1\n1,2\n", ["error", "missing"]),
    ],
)
def test_names(saved, text, names):
    assert fb.read(saved(text)).columns == names


def test_units_and_line_numbers_are_kept(saved):
    table = read_table(
        saved("Title\ntime,a,b (kPa)\n[s],[m3/h],\n,Avg,Avg\n0,1,2\n\n1,2\n2,3,4\nTotal,6,6\n"), Reading()
    )
    assert table.units == {"a": "m3/h", "b (kPa)": "kPa"}
    assert table.lines.tolist() == [5, 7, 8]
    assert [note.partition(", ")[2][:15] for note in table.notes] == ["line 7: too few", "line 9: a foote"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "log.csv is empty"),
        ("\n \r\n", "log.csv is empty"),
        (np.random.default_rng(0).bytes(5000), "binary"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        ("a,b\n1,2\n" + "\0" * 500, "line 3: this is binary"),
        ("a,b,c\n1,2,3\n4,5", "line 3: the file is cut short"),
        ("time,a\n2024-01-01,1\n2024-0", "line 3: the file is cut short"),
        ('a,b\n1,2\n3,"4', "line 3: a quote"),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 999, mtime=0)[:-12], "gzip file that is cut short"),
        ('[{"a": 1, "b": 2}]', "JSON"),
        ("words\n" * 2000, "limit of 1,000 lines"),
        ("time,a\n2024-13-45x,1\n2024-01-01,1\n2024-01-02,2\n", "line 2, column 'time'"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "line 4: it has 3 cells"),
        ("a b c\n1 2 3\n1 2 3\n4 6\n1 2 3\n1 2 3\n", "line 4: it has 2 cells"),
        ("a\tb\n1,234\t2\n987\t2\n", "line 2: the comma in '1,234'"),
        ("a,b\n1,2\n" + "9" * (limits.LONGEST_LINE + 1), "line 3: it is longer than the limit"),
        ("1," * limits.MOST_COLUMNS + "1\n", "20,001 columns"),
        (b"PK\x03\x04 and no more", "not an Excel workbook, or is cut short"),
        (b"PAR1\x15\x00 and no more", "not a Parquet file, or is cut short"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_files_are_refused_with_the_place_and_the_cause(saved, content, message):
    with pytest.raises(fb.InputError, match=message) as refusal:
        fb.read(saved(content))
    assert "log.csv" in str(refusal.value)


def test_a_file_that_unpacks_too_far_is_refused(saved, monkeypatch):
    monkeypatch.setattr(limits, "_FREE_BYTES", 10_000)
    with pytest.raises(fb.InputError, match="unpacks to more than the limit"):
        fb.read(saved(gzip.compress(b"1,2\n" * 100_000)))


def test_a_path_is_never_a_pattern(saved, monkeypatch):
    monkeypatch.setattr("faultbound.io.files.delimited.BLOCK_BYTES", 8)
    assert fb.read(saved("a,b\n1.5,2\n3,-4.25\n", "log[1].csv")).equals(pl.DataFrame(AB))
