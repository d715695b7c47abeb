"""`check`, and what is written for spreadsheets."""

import io

import numpy as np
import polars as pl
from rigs import run

import faultbound as fb
from faultbound.io.csv_output import write_csv


def test_check_finds_each_oddity_on_its_line(saved):
    noise = np.random.default_rng(0).normal(size=200).round(4).tolist()
    rows = [[k + 50 * (k >= 150), noise[k], ["OFF", "ON"][k // 100], f"shift {k}", 7] for k in range(200)]
    rows[10][1], rows[20][1], rows[30][1], rows[41] = "I/O Timeout", "", -9999, rows[40]
    rows[60], rows[61] = rows[61], rows[60]
    for row in rows[100:140]:
        row[1] = 0.5
    path = saved("Pump 3\ntime,flow,pump,note,limit\ns,l/s,,,\n" + "\n".join(",".join(map(str, row)) for row in rows))
    check = fb.check(path)
    assert (check.rows, check.time, check.period, check.end) == (200, "time", 1, 249)
    assert check.gaps.rows() == [(200, 51), (42, 2)]
    assert check.signals.select("kind", "unit", "missing").rows()[:3] == [
        ("number", "l/s", 2),
        ("status", "", 0),
        ("text", "", 0),
    ]
    expected = {
        "I/O Timeout": (14,), "missing value": (24,), "-9999": (34,), "repeated": (45,), "out of time order": (65,),
        "stuck": (104,), "gap": (154, 46), "holds text": (), "never changes": (),
    }  # fmt: skip
    assert {word: finding.lines for word in expected for finding in check.findings if word in finding.text} == expected
    assert len(check.findings) == len(expected)
    assert run("check", path) == (0, f"{check}\n", "")


def test_a_sound_frame_has_nothing_odd():
    assert str(fb.check({"a": [1, 3, 2]})).endswith("Nothing is odd.")


def test_names_stay_text_in_a_spreadsheet_and_are_read_back(saved):
    write_csv(pl.DataFrame({"=a": [-1.0, 2.0], "blame": ["@x", "-y"]}), file := io.BytesIO())
    assert file.getvalue() == b"'=a,blame\n-1.0,'@x\n2.0,'-y\n"
    assert fb.read(saved(file.getvalue())).columns == ["=a", "blame"]
