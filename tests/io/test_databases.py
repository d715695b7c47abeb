"""SQLite, and a real PostgreSQL on loopback."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from rigs import process_log, run

import faultbound as fb

LOG = process_log(900, bias_from=700).drop("fault")
LOG = LOG.with_columns(time=datetime(2024, 1, 1) + pl.duration(minutes=pl.col("time")))
PASSWORD = "s3cret-word"
ROWS = ",".join(f"('{time}', {flow!r}, {pressure!r}, {heat!r})" for time, flow, pressure, heat in LOG.iter_rows())
SCRIPT = f"""
    CREATE TABLE log (time timestamp, flow double precision, pressure numeric, heat double precision);
    INSERT INTO log VALUES {ROWS};
"""


@pytest.fixture(scope="module")
def server():
    pytest.importorskip("adbc_driver_postgresql")
    if not (found := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        pytest.skip("PostgreSQL is not installed")
    programs, user = found[-1].parent, "nobody" if os.geteuid() == 0 else None  # it will not run as root
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        (Path(folder) / "password").write_text(PASSWORD)
        for path in (folder, Path(folder) / "password") if user else ():
            shutil.chown(path, user)

        def call(program, *words, **keywords):
            subprocess.run([programs / program, *words], cwd=folder, user=user, check=True, text=True, **keywords)

        call("initdb", "-D", "data", "-U", "plant", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync")
        settings = f"-c listen_addresses=127.0.0.1 -c port={port} -c unix_socket_directories= -c fsync=off"
        call("pg_ctl", "start", "-D", "data", "-l", "log", "-o", settings)
        try:
            address = f"postgresql://plant@127.0.0.1:{port}/postgres"
            call("psql", address, input=SCRIPT, env=os.environ | {"PGPASSWORD": PASSWORD})
            yield address
        finally:
            call("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@pytest.fixture
def postgresql(server, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    return server


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "plant 1?.db")) as database:
        database.executescript(SCRIPT)
    return f"sqlite:///{tmp_path}/plant 1?.db"


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request, monkeypatch, tmp_path):
    monkeypatch.setattr("faultbound.io.files.databases.BATCH_CELLS", 500)
    monkeypatch.chdir(tmp_path)
    return request.getfixturevalue(request.param)


LONG = " UNION ALL ".join(f"SELECT time, '{tag}' AS tag, {tag} AS value FROM log" for tag in LOG.columns[1:])


@pytest.mark.parametrize("query", ["SELECT * FROM log;", "SELECT * FROM log ORDER BY heat -- shuffled", LONG])
def test_verdicts_equal_those_on_the_same_rows(address, query):
    assert run("fit", address, "--query", query, "--between", "..2024-01-01 11:39", "-o", "m.fb").code == 0
    assert run("detect", "m.fb", address, "--query", query, "-o", "rows.csv").code == 0
    expected, rows = fb.fit(LOG[:700]).detect(LOG), pl.read_csv("rows.csv").sort("time")
    assert rows["status"].to_list() == expected.status.tolist()
    assert rows["score"].to_numpy() == pytest.approx(expected.score, rel=1e-3, nan_ok=True)
    with zipfile.ZipFile("m.fb") as model:
        assert not any(word in model.read("model.json").decode() for word in (PASSWORD, "SELECT"))


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM log RETURNING *",
        "WITH gone AS (DELETE FROM log RETURNING *) SELECT * FROM gone",
        "SELECT 1; COMMIT; DROP TABLE log",
        "SELECT 1) AS one; COMMIT; DROP TABLE log; SELECT * FROM (SELECT 1",
        "ATTACH 'new.db' AS other",
        "SELECT * FROM log FOR UPDATE",
        "SELECT * FROM nothing",
        "",
    ],
)
def test_a_query_may_only_read(address, query):
    with pytest.raises(fb.InputError, match="query"):
        fb.read(address, query=query)
    assert fb.read(address, query="SELECT * FROM log").height == LOG.height
    assert not Path("new.db").exists()


def test_no_rows_keep_their_names(address):
    assert fb.read(address, query="SELECT * FROM log WHERE flow < 0").columns == LOG.columns


def test_an_error_in_a_late_row_is_not_a_short_log(postgresql, monkeypatch):
    monkeypatch.setattr("faultbound.io.files.databases.BATCH_CELLS", 500)
    with pytest.raises(fb.InputError, match="division by zero"):
        fb.read(postgresql, query="SELECT k AS time, 1 / (9000 - k) AS a FROM generate_series(1, 9999) AS k")


def test_the_types_of_postgresql(postgresql):
    query = "SELECT '2024-01-01 05:30+05:30'::timestamptz AS t, true AS a, 1.5::real AS b, 2::int2 AS c, 'ON' AS d"
    assert fb.read(postgresql, query=query).rows() == [(datetime(2024, 1, 1, tzinfo=UTC), True, 1.5, 2, "ON")]


def test_sqlite_is_known_by_its_content_and_may_mix_words_with_numbers(sqlite):
    path = sqlite.removeprefix("sqlite:///")
    with pytest.raises(fb.InputError, match="tables are 'log'"):
        fb.read(path)
    frame = fb.read(path, query="SELECT 1 AS a UNION ALL SELECT 'Bad Input' UNION ALL SELECT 2.5")
    assert frame["a"].to_list() == [1, None, 2.5]


def test_a_wrong_password_is_not_quoted(server, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "not-the-word")
    ran = run("check", server, "--query", "SELECT 1")
    assert (ran.code, "PGPASSWORD" in ran.err, "not-the-word" in ran.err) == (2, True, False)


@pytest.mark.parametrize(
    "form", ["postgresql://a:{}@{}", "postgres://{1}?password={0}", "mysql://a:{}/@{}", "password={} host={}"]
)
@pytest.mark.parametrize("command", [["check"], ["fit", "-o", "m.fb"], ["fit", "-o", "models", "--by", "asset"]])
def test_a_password_in_an_address_is_refused_unquoted(server, form, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = run(*command, form.format(PASSWORD, server.partition("@")[2]), "--query", "SELECT 1")
    assert (ran.code, "PGPASSWORD" in ran.err, PASSWORD in ran.out + ran.err) == (2, True, False)
