"""One small case of each kind of fault that fuzzing has found."""

import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from rigs import TANKS, process_log

import faultbound as fb

LOG = process_log(300).drop("fault")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fb.fit(LOG, method=None), "method=None will not do.*string"),
        (lambda: fb.fit(LOG, ignore=[0]), "ignore\\[0\\]=0 will not do"),
        (lambda: fb.fit(LOG, running=True), "running=True will not do"),
        (lambda: fb.fit(LOG, exclude=(0, np.timedelta64(1, "M"))), "an end that is no time"),
        (lambda: fb.fit(LOG, exclude=(0, 10**5000)), "an end that is no time"),
        (lambda: fb.fit(LOG, exclude={"start": [range(3), "5s"], "end": [3, 5]}), "no number, time or text"),
        (lambda: fb.fit(LOG, exclude={"start": pd.NA, "end": [3]}), "is not a column"),
        (lambda: fb.load(None), "path=None will not do"),
        (lambda: fb.read("C:\0data"), "path holds a character"),
        (lambda: fb.compare(LOG, options=["knn"]), "options=.* dictionary"),
        (lambda: TANKS.simulate(10.5), "rows=10.5 will not do.*integer"),
        (lambda: TANKS.simulate(10, seed=-1), "seed must be 0 or more"),
        (lambda: TANKS.simulate(10, faults="level1+1e400"), "too large"),
        (lambda: fb.fit(LOG.with_columns(pl.col("flow") * 1e-200)), "'flow' are under"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(fb.InputError, match=message):
        call()


@pytest.mark.parametrize(("ignore", "signals"), [(None, 3), ({"heat"}, 2), (np.array(["heat", "flow"]), 1)])
def test_other_kinds_of_list_and_number_will_do(ignore, signals):
    assert len(fb.fit(LOG, method="box", far=np.float32(0.1), ignore=ignore, seed=np.int64(1)).signals) == signals


def test_a_column_name_is_no_wildcard(tmp_path):
    LOG.unpivot(index="time", variable_name="*").sort("time").write_csv(tmp_path / "long.csv")
    assert sorted(fb.read(tmp_path / "long.csv").columns) == sorted(LOG.columns)


def test_a_far_cell_is_refused_whatever_size_its_sheet_states(tmp_path):
    LOG.head(5).write_excel(book := io.BytesIO())
    with zipfile.ZipFile(book) as source, zipfile.ZipFile(tmp_path / "far.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'<c r="D6"', b'<c r="XFD1048576"'))
    with pytest.raises(fb.InputError, match="unpacks to more than"):
        fb.read(tmp_path / "far.xlsx")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_or_closed_standard_output_gives_no_traceback():
    def version(output):
        command = [sys.executable, "-m", "faultbound", "--version"]
        ran = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True, env=buffered)
        return ran.returncode, ran.stderr

    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    reader, writer = os.pipe()
    os.close(reader)
    with Path("/dev/full").open("wb") as full, os.fdopen(writer, "wb") as closed:
        assert version(closed) == (1, "")
        assert version(full) == (2, "Error: No space left on device (standard output or the cache folder).\n")


@pytest.mark.parametrize("time", [10**400, "\ud800"], ids=["huge", "surrogate"])
def test_a_live_row_with_a_senseless_time_is_no_data(time):
    monitor = fb.fit(LOG, method="box", far=0.1).monitor()
    assert monitor.update(LOG.row(0, named=True), time).status == "no-data"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_file_may_have_a_name_that_is_not_utf8(tmp_path):
    with (tmp_path / "caf\udce9.parquet").open("wb") as file:
        LOG.write_parquet(file)
    assert fb.read(file.name).equals(LOG)


def test_a_model_with_half_a_character_is_refused(tmp_path):
    fb.fit(LOG, method="box", far=0.1).save(tmp_path / "good.fb")
    with zipfile.ZipFile(tmp_path / "good.fb") as source, zipfile.ZipFile(tmp_path / "bad.fb", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'"unit": ""', rb'"unit": "\ud800"'))
    with pytest.raises(fb.InputError, match="damaged"):
        fb.load(tmp_path / "bad.fb")
