"""Reports in a real browser."""

import os
import shutil

import pytest
from rigs import process_log, run

import faultbound as fb

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")

NAMES = {"flow": '<img src="x.png">$\\a$', "pressure": "</svg><script>alert(1)</script>", "heat": "温度 {{ 7*7 }} & co"}
LABEL = "<b>$x^$</b>"


@pytest.fixture(scope="module")
def visit():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox refuses to run as root
        browser = driver.chromium.launch(executable_path=CHROMIUM, chromium_sandbox=not is_root)

        def visit(path):
            page, heard = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True), []
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda what: heard.append(what))
            page.on("request", lambda request: heard.append(request.url))
            page.goto(path.as_uri())
            assert [what for what in heard if not str(what).startswith("data:")] == [path.as_uri()]
            assert page.evaluate("document.documentElement.scrollWidth") <= 1280
            assert page.locator("svg").first.bounding_box()["width"] > 600
            return page

        yield visit
        browser.close()


def test_the_demos_report_opens_without_errors_or_requests(visit, tmp_path):
    run("demo", "-o", tmp_path)
    page = visit(tmp_path / "demo-report.html")
    assert page.inner_text("h1") == "1 incident, still open: p2 10% low"
    page.click("td a")
    assert page.inner_text(":target").startswith("Event 1")


def test_names_and_labels_stay_text(visit, tmp_path):
    logs = [process_log(600, 450, seed=seed).rename(NAMES) for seed in range(6)]
    logs = [log.with_columns(log["fault"].replace("bias", LABEL)) for log in logs]
    detector = fb.fit(logs, label="fault", method="pareto", window=0)
    for subject in (detector, detector.detect(logs[0]), detector.evaluate(logs[0])):
        page = visit(subject.report(tmp_path / "report.html"))
        assert page.locator("img, script, td b, li b").count() == 0
        assert NAMES["flow"] in page.locator("svg text").all_text_contents()
        assert LABEL in page.inner_text("body")
        assert "<img" not in subject._repr_html_()
