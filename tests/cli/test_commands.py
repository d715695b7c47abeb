import json
import shutil
import subprocess
import sys

import polars as pl
import pytest
from rigs import run


@pytest.fixture(scope="module")
def demo_files(tmp_path_factory):
    demo = run("demo", "-o", files := tmp_path_factory.mktemp("demo"))
    assert demo.code == 0
    assert "Incidents found  1 of 1" in demo.out
    return files


@pytest.fixture
def folder(demo_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(demo_files, tmp_path, dirs_exist_ok=True)


def test_from_simulation_to_evaluation(folder):
    assert (
        run("simulate", "demo-tanks.toml", "-o", "log.csv", "--inputs", "demo-log.csv", "--fault", "p3-20%@500").code
        == 0
    )
    assert "1% of healthy rows" in run("fit", "--plant", "demo-tanks.toml", "-o", "m.fb").out
    detected = run("detect", "m.fb", "log.csv", "-o", "rows.csv", "--events", "events.csv")
    assert detected.code == 0
    assert "1 event in 6,000 rows" in detected.out
    rows = pl.read_csv("rows.csv")
    assert rows.columns == ["time", "score", "limit", "alarm", "status", "blame"]
    assert set(rows["alarm"]) == {0, 1}
    assert pl.read_csv("events.csv")["blame"].to_list() == ["p3"]
    assert json.loads(run("evaluate", "m.fb", "log.csv", "--label", "fault", "--json").out)["f1"] > 0.99
    assert "three-tank" in run("info", "m.fb").out


def test_a_methods_option_reaches_the_model(folder):
    run("fit", "--plant", "demo-tanks.toml", "-o", "m.fb", "--method", "knn", "--option", "samples=200")
    assert "samples=200" in run("info", "m.fb").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("detect demo-model.fb absent.csv -o out.csv", "absent.csv"),
        ("detect demo-model.fb demo-log.csv demo-events.csv -o out.csv", "demo-events.csv has no column 'u1'"),
        ("detect demo-log.csv demo-log.csv", "not a faultbound model"),
        ("detect demo-model.fb demo-log.csv -o demo-log.csv", "also an input"),
        ("fit --plant demo-tanks.toml -o demo-log.csv", "not a name for a model"),
        ("detect demo-model.fb -o demo-log.csv demo-events.csv", "would be lost"),
        ("detect demo-model.fb demo-log.csv -o rows.parquet", "not a name for a rows file"),
        ("fit --plant demo-tanks.toml -o demo-report.html", "is not a model"),
        ("detect demo-model.fb demo-log.csv -o demo-events.csv", "is not a rows file"),
        ("detect demo-model.fb demo-log.csv --events demo-tanks.toml", "is not an events file"),
        ("detect demo-model.fb demo-log.csv -o demo-log.csv --force", "also an input"),
        ("simulate demo-tanks.toml -o demo-events.csv", "is not a simulated log"),
        ("compare demo-log.csv -o demo-events.csv", "is not a table of methods"),
        ("identify rough.toml demo-log.csv -o demo-tanks.toml", "is not a plant file from identify"),
        ("watch demo-model.fb --state demo-log.csv", "is not a state file"),
        ("fit -o out.fb", "Give a log"),
        ("fit --plant demo-tanks.toml -o nowhere/out.fb", "does not exist"),
        ("fit --plant demo-tanks.toml -o out.fb --method kn", "Did you mean 'knn'"),
        ("simulate demo-tanks.toml -o out.csv --initial h1=high", "h1"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(folder, arguments, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    ran = run(*arguments.split())
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        "fit --plant demo-tanks.toml -o out",
        "detect demo-model.fb demo-log.csv -o out",
        "detect demo-model.fb demo-log.csv --events out",
        "simulate demo-tanks.toml -o out",
        "compare demo-log.csv --label fault --method box -o out",
    ],
)
def test_only_force_replaces_a_strangers_file_and_our_own_needs_none(folder, command):
    (folder / "out").write_text("Pump 3, week 7")
    assert [run(*command.split(), *force).code for force in ([], ["--force"], [])] == [2, 0, 0]


def test_sigterm_leaves_no_half_written_file(folder):
    stop = "os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)"
    code = f"import os, signal; from faultbound.cli.main import main; {stop}; main()"
    before = set(folder.iterdir())
    done = subprocess.run([sys.executable, "-c", code, "simulate", "demo-tanks.toml", "-o", "new.csv"], check=False)
    assert (done.returncode, set(folder.iterdir())) == (143, before)


def test_help_imports_nothing_heavy():
    code = "import sys, faultbound.cli.main; print(*{'numpy', 'polars', 'numba', 'pydantic'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
