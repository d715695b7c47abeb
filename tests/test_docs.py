"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest
from rigs import run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(text_of(page))], ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    """As a module of its own, since kernels need a file."""
    (tmp_path / f"page_{page.stem.replace('-', '_')}.py").write_text("\n".join(EXAMPLE.findall(text_of(page))), "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert vars(__import__(f"page_{page.stem.replace('-', '_')}")).keys() > vars(type(re)("empty")).keys()


def test_the_commands_of_the_walk_through_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = re.search(r"(^    .*\n)+", text_of(ROOT / "docs/equations.md"), re.MULTILINE)[0].splitlines()
    for program, *words in map(shlex.split, commands):
        if program == "cd":
            monkeypatch.chdir(words[0])
        else:
            assert run(*words).code == 0, words


def test_an_asset_is_kept_up_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = text_of(ROOT / "docs/upkeep.md")
    exec(EXAMPLE.search(text)[1], {})
    ran = [run(*shlex.split(words)) for words in re.findall(r"^    faultbound (.*)", text, re.MULTILINE)]
    assert [each.err for each in ran if each.code] == []
    _, _, guard, _, meter, offsets, _, mode, _, _ = (each.out for each in ran)
    assert (guard, meter) == ("Accepted TT1.\n", "Accepted FT1.\n")
    assert re.search(r"recalibration of 'FT1' by (3\.9|4)[\d.]*, 'TT1' by (2\.9|3)", offsets)
    assert "new operating mode" in mode
    assert pl.read_csv("rows.csv")["alarm"].mean() < 0.02


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text_of(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in headings], anchor
