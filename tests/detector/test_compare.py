"""`compare`, from Python and the command line."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from rigs import TANKS, process_log, run

import faultbound as fb
from faultbound.comparison.held_out import Log, split
from faultbound.io.table import Table
from faultbound.methods import registry
from faultbound.methods.bounded.method import Box

HEALTHY = process_log(3000).drop("fault")


def test_a_history_shows_what_the_shapes_gain():
    comparison = fb.compare(pd.DataFrame(HEALTHY.to_dict(as_series=False)), methods=["box", "ellipsoid"])
    box, ellipsoid = comparison
    assert ellipsoid.volume < box.volume / 5
    assert ellipsoid.missed_rate.value < 0.2 < box.missed_rate.value
    assert max(box.false_alarm_rate.value, ellipsoid.false_alarm_rate.value) < 0.02
    assert comparison.table.loc[1, "volume"] == ellipsoid.volume
    assert comparison.detectors["history", "box"].promise.rows == 2100


def test_the_rates_come_from_later_rows_that_no_fit_saw():
    shifted = HEALTHY.with_columns(pl.col("flow") + 5.0 * (pl.col("time") >= 2100))
    for log in shifted, shifted.reverse():
        assert fb.compare(log, methods="ellipsoid").table["false_alarm_rate"][0] == 1


def test_test_logs_give_what_evaluate_gives():
    log = process_log(1000, 700, bias=1.5, seed=1)
    comparison = fb.compare(process_log(2000), label="fault", test=log, methods="ellipsoid")
    evaluation = comparison.detectors["history", "ellipsoid"].evaluate(log, label="fault")
    assert comparison.entries[0].missed_rate == evaluation.missed_rate
    assert comparison.entries[0].false_alarm_rate == evaluation.false_alarm_rate


def test_a_plant_is_simulated_at_its_corners_and_with_faults():
    comparison = fb.compare(plant=TANKS, methods=["auto", "ellipsoid"], faults="p2*0.9", rows=500)
    auto, ellipsoid = comparison
    assert auto.missed_rate.value < 0.2 < ellipsoid.missed_rate.value
    assert auto.volume is None
    assert 1e-11 < ellipsoid.volume < 1e-9
    assert "worst of 9" in str(comparison)


def test_a_slow_method_is_measured_on_a_sample():
    (entry,) = fb.compare(HEALTHY, methods="ellipsoid", seconds=1e-9)
    assert entry.note.startswith("Slow")
    assert entry.missed_rate.value < 0.2


class Broken(Box):
    def train(self, history, folds):
        raise ZeroDivisionError("no luck")


def test_new_methods_appear_and_failures_become_rows(monkeypatch):
    monkeypatch.setattr("faultbound.methods.bounded.method.Broken", Broken, raising=False)
    known = {name: registry.METHODS["history"][name] for name in ("superlevel", "ball")}
    monkeypatch.setitem(registry.METHODS, "history", {"new": "bounded.method:Broken", **known})
    new, superlevel, ball = fb.compare(np.random.default_rng(0).normal(size=(1000, 30)))
    assert "no luck" in new.note
    assert "too large" in superlevel.note
    assert ball.false_alarm_rate.value < 0.03


def labelled(*spans):
    classes = np.concatenate([np.full(length, kind) for kind, length in spans])
    return Log(Table(pl.DataFrame({"row": np.arange(len(classes))}), "log"), classes)


@pytest.mark.parametrize(
    ("logs", "words"),
    [
        ([labelled((0, 50), (1, 50))] * 4, "last 1 of 4 logs"),
        ([labelled((0, 20), (1, 10), (0, 35), (1, 10), (0, 25))], "last 30%"),
        ([labelled((0, 10), (1, 5), (0, 10), (1, 5), (0, 200))], "last 1 of 2 incidents"),
        ([labelled((0, 150), (1, 150))], "flatters"),
    ],
)
def test_labelled_logs_are_cut_so_that_both_parts_have_faults(logs, words):
    learning, held_out, where = split(logs)
    assert words in where
    assert sum(len(log.classes) for log in learning + held_out) == sum(len(log.classes) for log in logs)
    for part in learning, held_out:
        assert set(np.concatenate([log.classes for log in part])) == {0, 1}
    if "flatters" not in where:
        assert all(log.classes[0] == 0 or log.table.frame["row"][0] == 65 for log in held_out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": "elipsoid"}, "Did you mean 'ellipsoid'"),
        ({"methods": "pareto"}, "needs a label"),
        ({"options": {"knn": {"kk": 2}}}, "unknown option 'kk'"),
        ({"faults": "p2*0.9"}, "need plant"),
        ({"far": "often"}, "not a false-alarm rate"),
        ({"far": 1e-5, "methods": ["box", "ball"]}, "needs at least"),
    ],
)
def test_mistakes_that_concern_every_method_are_errors(arguments, message):
    with pytest.raises(fb.InputError, match=message):
        fb.compare(HEALTHY, **arguments)


def test_the_command(tmp_path):
    HEALTHY.write_csv(tmp_path / "log.csv")
    words = "compare", tmp_path / "log.csv", "--method", "box,knn", "--option", "knn.k=2"
    assert run(*words, "-o", tmp_path / "table.csv").out.splitlines()[0].split()[:3] == ["method", "false", "alarms"]
    methods = json.loads(run(*words, "--json").out)["methods"]
    assert pl.read_csv(tmp_path / "table.csv")["volume"].to_list() == [entry["volume"] for entry in methods]
    assert run(*words, "--option", "k=2").code == 2
