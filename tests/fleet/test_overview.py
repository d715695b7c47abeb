"""The morning page, from the assets' own scans."""

import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from peers import dated
from rigs import process_log

import faultbound as fb
from faultbound.detector.scan import Outputs, scan
from faultbound.report.fleet_page import Entry, fleet_page
from faultbound.report.html import html_of

DAY = datetime(2024, 5, 1)


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    detector, folder = fb.fit(process_log(3000).drop("fault"), far="0.1%"), tmp_path_factory.mktemp("overview")

    def judged(name, bias, start=DAY, state=None):
        log = dated(process_log(400, seed=3), start).with_columns(pl.col("flow") + pl.Series(bias + np.zeros(400)))
        log.write_csv(folder / "log.csv")
        to = Outputs(report=folder / "page.html", state=state and folder / state)
        return Entry(name, "", scan(detector, [folder / "log.csv"], detector.reading(), to, asset=name).health, name)

    return judged


def test_assets_are_ranked_with_what_how_far_and_which_way(judged):
    rows = np.arange(400)
    entries = [
        judged("quiet", 0),
        judged("small", 4 * (rows >= 100)),
        judged("ended", 8 * (abs(rows - 100) < 20)),
        judged("<b>#1", (3 + rows / 40) * (rows >= 100)),
        judged("gappy", np.where(rows < 200, 0, np.nan)),
        judged("late", 0, DAY - timedelta(days=2)),
        Entry("broken", "It has no log.", None, ""),
    ]
    page = fleet_page(entries)
    assert page.headline == "3 of 7 assets need attention. 2 are unwatched"
    pressing, unwatched, ended = (section.blocks[0].columns for section in page.sections[:3])
    assert [link.text for link in pressing["Asset"]] == ["<b>#1", "small", "gappy"]
    assert pressing["What"] == ["flow high", "flow high", "flow lost"]
    assert [getattr(course, "text", course) for course in pressing["Course"]] == ["growing", "steady", ""]
    assert pressing["Since"][1] == "2024-05-01 00:01:40"
    assert float(pressing["How far off"][1].split()[0]) == pytest.approx(4, abs=0.3)
    assert re.match(r"Its log ends at 2024-04-29 .* before most others", unwatched["Why"][0])
    assert (unwatched["Why"][1], ended["Asset"][0].text) == ("It has no log.", "ended")
    assert [link.text for link in page.sections[3].blocks[0].items] == ["quiet"]
    assert '<a href="%3Cb%3E%231#event-1">&lt;b&gt;#1</a>' in html_of(page)


def test_growth_too_slow_for_one_file_shows_across_them(judged):
    days = [judged("pump", 4 + 2 * day, DAY + timedelta(seconds=400 * day), "s").health for day in range(2)]
    assert [day.concerns[0].course for day in days] == ["steady", "growing"]
    assert days[0].concerns[0].since == days[1].concerns[0].since
