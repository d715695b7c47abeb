"""The kinds of data that come in, the results that go out, and model files."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from rigs import TANKS, tank_log

import faultbound as fb

LOG = tank_log(400, "p2*0.8@300")
COLUMNS = {column.name: column.to_numpy() for column in LOG}


@pytest.fixture(scope="module")
def tanks():
    return fb.fit(plant=TANKS)


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        LOG.to_dict(as_series=False),
        LOG.to_dicts(),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).drop(columns="time").set_index(pd.date_range("2024", periods=400, freq="s", tz="CET")),
        LOG.select(TANKS.columns).to_numpy(),
        LOG.select(reversed(LOG.columns)).rename(lambda name: f" {name.upper()}"),
        LOG.lazy(),
    ],
    ids=["arrays", "lists", "records", "pandas", "dated index", "matrix", "other names", "lazy"],
)
def test_each_kind_of_data_gives_the_same_verdicts(tanks, data):
    result = tanks.detect(data)
    np.testing.assert_array_equal(result.score, tanks.detect(LOG).score)
    assert len(result.rows) == 400
    assert list(result.events["blame"]) == ["p2"]


def test_pandas_gets_pandas_on_its_own_index(tanks):
    frame = pd.DataFrame(COLUMNS, index=np.arange(400) + 7)
    result = tanks.detect(frame)
    assert result.rows.index.equals(frame.index)
    assert isinstance(result.events, pd.DataFrame)


def test_each_run_of_a_list_starts_afresh(tanks):
    result = tanks.detect([LOG, LOG])
    np.testing.assert_array_equal(result.score, np.tile(tanks.detect(LOG).score, 2))
    assert result.events["log"].to_list() == ["Log 1", "Log 2"]


def test_a_missing_column_is_named(tanks):
    renamed = LOG.rename({"level2": "level_2"})
    for use in (tanks.detect, lambda log: tanks.monitor().update(log.row(0, named=True))):
        with pytest.raises(fb.InputError, match=r"'level2'. Did you mean 'level_2'"):
            use(renamed)


def test_a_live_row_may_lack_a_key_or_hold_text(tanks):
    monitor, rows = tanks.monitor(), LOG.to_dicts()
    del rows[2]["level1"]
    rows[3]["level2"] = "Bad Input"
    statuses = [monitor.update(row).status for row in rows[:5]]
    assert statuses == ["warming-up", "ok", "degraded", "degraded", "ok"]


def test_evaluate_counts_what_detect_gives(tanks):
    alarm, figures = tanks.detect(LOG).alarm, tanks.evaluate(LOG, label="fault")
    assert figures.missed_rate.value == pytest.approx(1 - alarm[300:].mean())
    assert figures.missed_rate.low <= figures.missed_rate.value <= figures.missed_rate.high
    assert figures.f1 == pytest.approx(2 * alarm[300:].sum() / (100 + alarm.sum()))
    assert (figures.incidents, figures.incidents_found, figures.false_events) == (1, 1, 0)
    assert figures.delay_rows == np.argmax(alarm[300:])
    assert tanks.evaluate(LOG).false_events == 1


@pytest.mark.parametrize("far", [0, 1, -0.1, "often", "1/blue moon", "0/week", "1%/day", np.nan, None])
def test_a_senseless_rate_is_refused(far):
    with pytest.raises(fb.InputError):
        fb.fit(plant=TANKS, far=far)


def test_a_cut_or_newer_model_is_refused(tanks, tmp_path):
    tanks.save(path := tmp_path / "model.fb")
    with zipfile.ZipFile(path) as archive:
        card = json.loads(archive.read("model.json"))
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(fb.InputError, match="cut short"):
        fb.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(card | {"format": 99}))
    with pytest.raises(fb.InputError, match="Upgrade faultbound"):
        fb.load(path)
