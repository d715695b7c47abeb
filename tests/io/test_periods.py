"""`exclude`, `between` and labels from a list of periods."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs import process_log, run

import faultbound as fb
from faultbound.io.sources import open_tables
from faultbound.io.table import Reading
from faultbound.preprocess.history import assemble
from faultbound.preprocess.periods import labelled, within
from faultbound.preprocess.schema import Schema, Signal

START = datetime(2024, 2, 1)


def hourly(rows=1440, **faults):
    return process_log(rows, **faults).drop("fault").with_columns(time=START + pl.duration(hours=pl.col("time")))


LOG = hourly()


def spans(log=LOG, reading=None, **periods):
    parts = within(open_tables(log, reading or Reading()), **periods)
    return [(int(part.positions[0]), int(part.positions[-1])) for part in parts]


@pytest.mark.parametrize(
    "period",
    [
        "2024-02-13..2024-02-14",
        "13.02.2024 .. 14.02.2024",
        "2/13/24..2/14/24",
        "13 Feb 2024 to February 14, 2024",
        "20240213..20240214",
        "45335..45336.96",
        "2024-02-13T00:00..2024-02-14 11:00 PM",
        ("2024-02-13", "2024-02-14"),
        [(date(2024, 2, 13), date(2024, 2, 14))],
        [[np.datetime64("2024-02-13T00:00"), pd.Timestamp("2024-02-14 23:00")]],
        ["2024-02-13", "2024-02-14..2024-02-14"],
        {"Start Date": ["13/02/2024"], "Start Time": ["00:00"], "End Date": ["14/02/2024"], "End Time": ["23:30"]},
        [{"from": "2024-02-13", "to": "2024-02-14"}],
        pd.DataFrame({"start": pd.to_datetime(["2024-02-13"]), "end": pd.to_datetime(["2024-02-14"])}),
    ],
    ids=lambda period: str(period)[:30],
)
def test_one_period_in_many_spellings(period):
    assert spans(between=period) == [(288, 335)]
    assert spans(exclude=period) == [(0, 287), (336, 1439)]


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        ("2024-02", (0, 695)),
        ("March 2024..", (696, 1439)),
        ("..02/2024", (0, 695)),
        ("2024", (0, 1439)),
        ("2024-02-01 08:00..12:00", (8, 12)),
    ],
)
def test_an_end_includes_all_that_it_names(period, expected):
    assert spans(between=period) == [expected]


def test_day_and_month_stand_as_in_the_log(saved):
    path = saved(LOG.write_csv(datetime_format="%d/%m/%Y %H:%M"))
    assert spans(path, between="02/03/2024") == [(720, 743)]
    assert spans(reading=Reading().updated(day_first=False), between="02/03/2024") == [(48, 71)]


def test_dates_are_in_the_zone_of_the_log():
    log = LOG[:99].with_columns(pl.col("time").dt.replace_time_zone("Europe/Berlin"))
    assert spans(log, between="2024-02-02") == [(24, 47)]
    assert spans(log, between=(None, datetime(2024, 2, 1, 3, tzinfo=UTC))) == [(0, 4)]


def test_elapsed_time_and_rows():
    assert spans(process_log(600), between=["30..1.5min", (timedelta(minutes=5), None)]) == [(30, 90), (300, 599)]
    assert spans(LOG.drop("time"), exclude=(10, 19)) == [(0, 9), (20, 1439)]


@pytest.mark.parametrize(
    ("period", "message"),
    [
        (["2024-02-03..2024-02-04", "2023-02-03..2023-02-04"], r"'2023-02-03..2023-02-04' matches no row.*2024-02-01"),
        ({"start": ["2021-01-01"], "end": ["2021-01-02"]}, "matches no row"),
        ("2024-02-14..2024-02-13", "ends before it starts"),
        ("2024-02-30..2024-03-01", "cannot read '2024-02-30'"),
        ("02/03/2024", "day or the month first"),
        ("2024-02-03T00:00Z..", "without a zone"),
        (["2024-02-03", "2024-02-09"], "one period or two"),
        ("2024", "No row is left"),
        ("..", "not a period"),
        ("outages.csv", "Cannot read outages.csv"),
        ({"begins": [1], "end": [2]}, "needs one column 'start'"),
        ({"asset": ["A", "B"], "start": ["2024", "2024"], "end": [None, None]}, "'A', 'B'"),
    ],
)
def test_periods_that_cannot_be_meant_are_refused(period, message):
    with pytest.raises(fb.InputError, match=message):
        spans(exclude=period)


PIECES = [*"0123456789-./: TZ+e", "..", "2024", "02", "9999", "Feb", " to ", "pm", "min", "inf", "\n", "٣", "\ud800"]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_is_a_period_or_is_refused(text):
    with suppress(fb.InputError):
        assert all(0 <= first <= last < len(LOG) for first, last in spans(between=text))


def test_an_excluded_row_breaks_the_history_but_not_the_run():
    schema = Schema(signals=(Signal(name="flow"),), period=3600)
    history, _ = assemble(schema, within(open_tables(LOG.reverse(), Reading()), "2024-02-01 10:00"), None)
    assert [(len(stretch), stretch.run) for stretch in history.stretches] == [(10, 0), (1429, 0)]
    assert history.source_rows[:2].tolist() == [1439, 1438]


def test_work_orders_in_a_workbook_label_the_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "orders.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Order", "Start", "End", "Label"])
        sheet.write_row(1, 0, [71, date(2019, 2, 2), date(2019, 2, 3), "leak"])
        sheet.write_row(2, 0, [72, date(2024, 2, 2), date(2024, 2, 3), "leak"])
        sheet.write_row(3, 0, [73, date(2024, 3, 31), None, "wear"])
    (table,), column = labelled(open_tables(LOG, Reading()), str(tmp_path / "orders.xlsx"))
    assert table.frame[column].rle().struct.unnest().rows() == [
        (24, "normal"), (48, "leak"), (1344, "normal"), (24, "wear"),
    ]  # fmt: skip
    assert "line 2" in table.notes[0]


def test_the_commands_take_periods_and_an_events_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = hourly(bias_from=1200)
    log.write_csv("log.csv")
    (tmp_path / "orders.csv").write_text("start;end;label\n22.03.2024;;bias\n")
    assert run("fit", "log.csv", "--between", "..2024-03-21", "-o", "a.fb").code == 0
    assert fb.load("a.fb").limit == fb.fit(log[:1200]).limit

    assert run("detect", "a.fb", "log.csv", "--between", "2024-03", "-o", "rows.csv", "--events", "e.csv").code == 0
    result = fb.load("a.fb").detect(pd.DataFrame(log.to_dict(as_series=False)), between="2024-03")
    assert pl.read_csv("rows.csv")["score"].to_numpy() == pytest.approx(result.score, rel=1e-4, nan_ok=True)
    assert result.score == pytest.approx(fb.load("a.fb").detect(log[696:]).score, nan_ok=True)
    assert spans(exclude="e.csv")[-1][1] == 1199

    assert run("evaluate", "a.fb", "log.csv", "--label", "orders.csv").code == 0
    by_column = fb.load("a.fb").evaluate(log.with_columns(fault=pl.int_range(1440) >= 1200), label="fault")
    assert fb.load("a.fb").evaluate(log, label="orders.csv").false_alarm_rate == by_column.false_alarm_rate
    missed = run("detect", "a.fb", "log.csv", "--between", "2023", "-o", "none.csv")
    assert (missed.code, "matches no row" in missed.err, (tmp_path / "none.csv").exists()) == (2, True, False)
