import os
import shutil
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from datetime import datetime
from unittest import mock

import polars as pl
import pytest
from peers import wait_for
from polars.testing import assert_frame_equal
from rigs import TANKS, process_log, run, tank_log

import faultbound as fb
from faultbound.fleet.fleets import Fleet
from faultbound.fleet.jobs import Outcome

distributed = pytest.importorskip("distributed")
NAMES = ["007", "pump-1", "pump-2", "pump-3"]


def history(k):
    return process_log(1500, seed=k).drop("fault")


def later(k):
    return process_log(300, 100 + 10 * k, seed=10 + k).drop("fault")


def stacked(make, names=NAMES):
    return pl.concat(make(k).with_columns(Unit=pl.lit(name, pl.String)) for k, name in enumerate(names)).sort("time")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The assets' logs, and what one process makes of them."""
    root = tmp_path_factory.mktemp("fleet")
    for folder in ("history", "later", "models", "rows"):
        (root / folder).mkdir()
    for k, name in enumerate(NAMES):
        history(k).write_csv(root / f"history/{name}.csv")
        later(k).write_csv(root / f"later/{name}.csv")
        fb.fit(root / f"history/{name}.csv", far="2%").save(root / f"models/{name}.fb")
        run("detect", root / f"models/{name}.fb", root / f"later/{name}.csv", "-o", root / f"rows/{name}.csv")
    return root


@pytest.fixture(scope="module")
def events(data):
    found = {name: fb.load(data / f"models/{name}.fb").detect(later(k)).events for k, name in enumerate(NAMES)}
    assert all(map(len, found.values()))
    return pl.concat(frame.select(pl.lit(name).alias("asset"), pl.all()) for name, frame in found.items())


@pytest.fixture(scope="module")
def client():
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def assert_same_rows(folder, other):
    """A process that has just compiled a kernel may round otherwise than one that loads it."""
    assert files(folder).keys() == files(other).keys()
    for name in files(folder):
        assert_frame_equal(pl.read_csv(folder / name), pl.read_csv(other / name), rel_tol=1e-4, abs_tol=1e-5)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_commands_equal_one_process_and_outlast_bad_assets(data, events, client, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for name, content in (files(data / "history") | {"short.csv": b"a,b\n1,2\n", "README.md": b"Pumps"}).items():
        (logs / name).write_bytes(content)
    (logs / "empty").mkdir()
    cluster = ["--scheduler", client.scheduler.address]
    ran = run("fit", logs, "-o", tmp_path / "models", "--far", "2%", *cluster)
    assert (ran.code, ran.out) == (2, "4 of 6 assets fitted\n")
    assert "short failed." in ran.err
    assert "Could not do 'empty', 'short'." in ran.err
    assert files(tmp_path / "models") == files(data / "models")
    outputs = ["-o", tmp_path / "rows", "--events", tmp_path / "events.csv"]
    ran = run("detect", tmp_path / "models", data / "later", *outputs, *cluster)
    assert ran.code == 0
    assert f"4 of 4 assets judged: {len(events)} events in 1,200 rows" in ran.out
    assert_same_rows(tmp_path / "rows", data / "rows")
    columns = ["asset", "start", "end", "peak_score", "blame"]
    assert pl.read_csv(tmp_path / "events.csv", schema_overrides={"asset": pl.String})[columns].equals(events[columns])


def test_local_processes_listen_only_on_loopback_and_leave_no_trace(data, events, tmp_path):
    import psutil

    from faultbound.fleet import cluster

    def look_and_run(client, *job, run_all=cluster.run_all):
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        hosts.update(c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN")
        assert client.scheduler.address.startswith("tls://")
        ports = {c.laddr.port for process in family for c in process.net_connections() if c.status == "LISTEN"}
        pages = client.run(lambda dask_worker: dask_worker.http_server.port).values()
        assert not ports & {client.cluster.scheduler.http_server.port, *pages}
        return run_all(client, *job)

    hosts, environment = set(), dict(os.environ)
    with mock.patch.object(cluster, "run_all", look_and_run):
        fleet = fb.detect_fleet(data / "models", data / "later", workers=1)
    assert (hosts, dict(os.environ)) == ({"127.0.0.1"}, environment)
    assert fleet.events.equals(events)
    assert fleet.assets["rows"].to_list() == [300] * 4


def test_parquet_by_asset_equals_one_process(data, events, client, tmp_path):
    stacked(history).write_parquet(tmp_path / "history", partition_by="Unit")
    stacked(later, [*NAMES, "new", None]).write_parquet(tmp_path / "later.parquet")
    assert not fb.fit_fleet(tmp_path / "history", tmp_path / "m", by="unit", far="2%", scheduler=client).failed
    fleet = fb.detect_fleet(
        tmp_path / "m", tmp_path / "later.parquet", by="unit", rows=tmp_path / "r", scheduler=client
    )
    assert fleet.failed[""] == "300 rows have no 'Unit'."
    assert "no model" in fleet.failed["new"]
    assert fleet.events.equals(events)
    assert_same_rows(tmp_path / "r", data / "rows")


@pytest.mark.parametrize("form", ["text", "sqlite"])
def test_any_format_by_asset_equals_one_process(data, events, client, tmp_path, form):
    options = {}
    for name, make in (("history", history), ("later", later)):
        log = stacked(make)
        if form == "text":
            names, rows = log.write_csv(separator="~", decimal_comma=True).split("\n", 1)
            (tmp_path / name).write_text(f"{names}\ns~m3/h~bar~kW~\n{rows}Total~~~~\n")
        else:
            with closing(sqlite3.connect(tmp_path / name)) as database, database:
                database.execute(f"CREATE TABLE log ({', '.join(log.columns)})")
                database.executemany("INSERT INTO log VALUES (?, ?, ?, ?, ?)", log.rows())
            options = {"query": "SELECT * FROM log"}
    where = {"by": "unit", "scheduler": client, **options}
    remembered = {"separator": "~"} if form == "text" else {}
    assert not fb.fit_fleet(tmp_path / "history", tmp_path / "m", far="2%", **where, **remembered).failed
    fleet = fb.detect_fleet(tmp_path / "m", tmp_path / "later", rows=tmp_path / "r", **where)
    assert_same_rows(tmp_path / "r", data / "rows")
    assert ("m3/h" in fleet.events["unit"]) == (form == "text")


def test_each_asset_gets_its_own_periods(data, client, tmp_path):
    (tmp_path / "outages.csv").write_text("asset,start,end\n007,100,199\n,0,9\n")
    fleet = fb.fit_fleet(data / "history", tmp_path / "m", exclude=tmp_path / "outages.csv", scheduler=client)
    assert ["Used 1,390 of" in notes for notes in fleet.assets["notes"]] == [True, False, False, False]
    assert "Used 1,490 of" in fleet.assets["notes"][1]


def test_parquet_is_read_with_the_options_of_any_log(client, tmp_path):
    log = process_log(3000).drop("fault")
    log.write_parquet(tmp_path / "one.parquet")
    pl.concat([log.with_columns(Unit=1), log[:9].with_columns(Unit=2)]).write_parquet(tmp_path / "all.parquet")
    run("fit", tmp_path / "one.parquet", "-o", tmp_path / "one.fb", "--resample", "2s")
    options = ["--by", "Unit", "--resample", "2s", "--scheduler", client.scheduler.address]
    assert "2 failed" in run("fit", tmp_path / "all.parquet", "-o", tmp_path / "m", *options).err
    assert files(tmp_path / "m") == {"1.fb": (tmp_path / "one.fb").read_bytes()}


def test_names_from_data_stay_inside_the_folder(client, tmp_path):
    names = ["../out", str(tmp_path / "absolute"), "P1", "p1", "=1+1"]
    stacked(later, names).write_parquet(tmp_path / "all.parquet")
    stacked(history, names).write_parquet(tmp_path / "history.parquet")
    where = {"by": "Unit", "scheduler": client}
    fb.fit_fleet(tmp_path / "history.parquet", tmp_path / "m", **where)
    outputs = {"rows": tmp_path / "r", "events": tmp_path / "e.csv"}
    assert not fb.detect_fleet(tmp_path / "m", tmp_path / "all.parquet", **outputs, **where).failed
    assert {path.name for path in tmp_path.iterdir()} == {"all.parquet", "history.parquet", "m", "r", "e.csv"}
    assert len(files(tmp_path / "m")) == len(files(tmp_path / "r")) == 5
    assert "\n'=1+1," in (tmp_path / "e.csv").read_text()


def test_a_subfolder_holds_runs_and_one_model_may_serve_all(client, tmp_path):
    (tmp_path / "logs/rig").mkdir(parents=True)
    runs = [tmp_path / f"logs/rig/{day}.csv" for day in (1, 2)]
    for seed, path in enumerate(runs):
        tank_log(1000, "p2*0.5@950", seed=seed).write_csv(path)
    fb.fit_fleet(tmp_path / "logs", tmp_path / "m", plant=TANKS, label="fault", scheduler=client)
    fleet = fb.detect_fleet(tmp_path / "m/rig.fb", tmp_path / "logs", scheduler=client)
    # Fresh and cached machine code may round the estimate of a parameter differently in its last bit.
    assert_frame_equal(fleet.events.drop("asset"), fb.fit(runs, plant=TANKS, label="fault").detect(runs).events)


def test_an_asset_that_nobody_watches_is_named(data, client, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    shutil.copytree(data / "rows", tmp_path / "rows")
    for name in NAMES[:2]:
        shutil.copy(data / f"later/{name}.csv", logs)
    later(2).with_columns(pl.exclude("time") * float("nan")).write_csv(logs / "pump-2.csv")
    fleet = fb.detect_fleet(data / "models", logs, rows=tmp_path / "rows", scheduler=client)
    assert str(fleet).startswith("2 of 4 assets judged")
    assert "300 no-data" in fleet.failed["pump-2"]
    assert "a model, but no log" in fleet.failed["pump-3"]
    assert sorted(files(tmp_path / "rows")) == ["007.csv", "pump-1.csv", "pump-2.csv", "pump-3.csv.stale"]


def test_a_refit_leaves_one_model_when_a_namesake_has_gone(client, tmp_path):
    for names in (["P1", "p1"], ["P1"]):
        stacked(history, names).write_parquet(tmp_path / "all.parquet")
        fb.fit_fleet(tmp_path / "all.parquet", tmp_path / "m", by="Unit", method="box", scheduler=client)
    assert [name for name in files(tmp_path / "m") if name.startswith("P1")] == ["P1.fb"]
    stacked(later, ["P1"]).write_parquet(tmp_path / "all.parquet")
    assert list(fb.detect_fleet(tmp_path / "m", tmp_path / "all.parquet", by="Unit", scheduler=client).failed) == ["p1"]


def test_a_cluster_without_this_version_is_refused(data, client):
    with mock.patch.dict(sys.modules, {"faultbound.base.version": None}):  # the scheduler runs in this process
        ran = run("detect", data / "models", data / "later", "--scheduler", client.scheduler.address)
    assert (ran.code, "but one has none" in ran.err) == (2, True)


def test_assets_with_different_clocks_share_the_table():
    starts = {"a": [5.0], "b": [datetime(2024, 1, 1)]}
    frames = {name: pl.DataFrame({"start": start, "end": start}) for name, start in starts.items()}
    table = Fleet({name: Outcome(statuses=Counter(), events=frame) for name, frame in frames.items()}).events
    assert [start[:10] for start in table["start"]] == ["5.0", "2024-01-01"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("detect models later -o later", "among the logs"),
        ("detect models later --events later/007.csv", "among the logs"),
        ("detect models later -o rows --events rows/007.csv --force", "another output"),
        ("detect models later -o history", "is not a rows file"),
        ("detect models later --events models/007.fb", "is not an events file"),
        ("detect models later history", "one folder"),
        ("detect absent later", "Cannot read"),
        ("detect models later/007.csv --by Unit", "no column 'Unit'"),
        ("fit history -o pump.fb", "history/*"),
        ("fit history -o models --method nothing", "None of the 4 assets could be done. pump-3: There is no method"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(data, client, monkeypatch, arguments, message):
    monkeypatch.chdir(data)
    before = {path: path.is_file() and path.read_bytes() for path in data.rglob("*")}
    ran = run(*arguments.split(), "--scheduler", client.scheduler.address)
    assert (ran.code, message in ran.err) == (2, True), ran.err
    assert {path: path.is_file() and path.read_bytes() for path in data.rglob("*")} == before


def test_a_missing_extra_names_the_install_command(data):
    with mock.patch.dict(sys.modules, distributed=None):
        assert 'pip install "faultbound[fleet]"' in run("detect", data / "models", data / "later").err


def test_a_cluster_without_workers_is_not_waited_on_for_ever(client):
    from faultbound.fleet import cluster

    stranded = client.submit(abs, 1, resources={"absent": 1})
    with mock.patch.object(client, "wait_for_workers", side_effect=TimeoutError), pytest.raises(fb.InputError):
        list(cluster._as_done(client, [stranded]))


def detect_with_a_death(data, client, rows, once):
    """The worker that takes pump-2 is killed: the first time, or every time."""

    class Saboteur(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            import psutil

            is_judging = finish == "executing" and key.startswith("run")
            has_begun = is_judging and "pump-2" in repr(self.worker.state.tasks[key].run_spec.args)
            if has_begun and not (once and (rows.parent / "died").exists()):
                (rows.parent / "died").touch()
                psutil.Process().kill()

        def setup(self, worker):
            self.worker = worker

    # Dask does not replace a worker that dies while it starts.
    nannies = client.cluster.workers.values()
    wait_for(lambda: len(client.nthreads()) == 2 and all(n.process.status.name == "running" for n in nannies))
    client.register_plugin(Saboteur(), "saboteur")
    try:
        return fb.detect_fleet(data / "models", data / "later", rows=rows, scheduler=client)
    finally:
        client.unregister_worker_plugin("saboteur")


def test_a_killed_worker_changes_nothing(data, events, client, tmp_path):
    fleet = detect_with_a_death(data, client, tmp_path / "rows", once=True)
    assert (tmp_path / "died").exists()
    assert fleet.events.equals(events)
    assert_same_rows(tmp_path / "rows", data / "rows")


def test_an_asset_that_kills_every_worker_fails_alone(data, events, client, tmp_path):
    with mock.patch.object(client.cluster.scheduler, "allowed_failures", 0):
        fleet = detect_with_a_death(data, client, tmp_path / "rows", once=False)
    assert list(fleet.failed) == ["pump-2"]
    assert fleet.events.equals(events.filter(pl.col("asset") != "pump-2"))


def test_daily_files_carry_on_and_give_the_morning_page(data, events, client, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    outputs = ["--state", tmp_path / "states", "--report", tmp_path / "pages", "--events", tmp_path / "e.csv"]
    for rows, names in ((slice(200), NAMES), (slice(200, None), NAMES[:2]), (slice(200, None), NAMES[:2])):
        for k, name in enumerate(NAMES):
            later(k)[rows].write_csv(logs / f"{name}.csv") if name in names else (logs / f"{name}.csv").unlink(True)
        ran = run("detect", data / "models", logs, *outputs, "--scheduler", client.scheduler.address)
    assert ran.code == 2
    lasting = events.filter(pl.col("asset").is_in(NAMES[:2]), pl.col("end") >= 180)
    assert pl.read_csv(tmp_path / "e.csv")["start", "end"].rows() == lasting["start", "end"].rows()
    page = (tmp_path / "pages/index.html").read_text()
    assert "<h1>2 of 4 assets need attention. 2 are unwatched</h1>" in page
    assert 'href="assets/007.html#event-1"' in page
    assert sorted(files(tmp_path / "pages/assets")) == [
        "007.html",
        "pump-1.html",
        "pump-2.html.stale",
        "pump-3.html.stale",
    ]
    assert run("accept", tmp_path / "states/007.state").out == "Accepted flow.\n"
