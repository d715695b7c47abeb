"""Drifts, losses and angles, in words and in pictures."""

import numpy as np
import polars as pl
from rigs import run
from scipy.signal import lfilter

import faultbound as fb


def log(rows, seed):
    rng = np.random.default_rng(seed)
    load, wander = rng.normal(size=rows), lfilter([0.02], [1, -0.998], rng.normal(size=rows))
    noise = rng.normal(0, 0.1, (3, rows))
    return pl.DataFrame({"flow": 5 * load + noise[0], "amps": load + noise[1], "dp": wander + noise[2]})


def test_a_drift_and_a_loss_are_told_apart_from_alarms(tmp_path):
    fb.fit(log(6000, 0)).save(tmp_path / "m.fb")
    row = pl.int_range(pl.len())
    later = log(5000, 1).with_columns(
        pl.col("dp") + row.clip(0, 3500) * 7e-4, amps=pl.when(~row.is_between(500, 599)).then("amps")
    )
    later.write_csv(tmp_path / "log.csv")
    out = run("detect", tmp_path / "m.fb", tmp_path / "log.csv", "--report", tmp_path / "r.html").out
    assert "\ndrift: the signal stands off" in out
    assert "\nlost: the signals" in out
    page = (tmp_path / "r.html").read_text()
    for words in ("dp drifting high", "too slowly for an alarm", "<td>amps (lost)</td>", ">drift event</text>"):
        assert words in page


def test_an_angle_is_shown_within_its_turn():
    def winds(rows, seed, error=0):
        rng = np.random.default_rng(seed)
        wind = lfilter([8], [1, -0.95], rng.normal(size=rows))
        vane = wind + rng.normal(size=rows) + error * (np.arange(rows) >= 100)
        return {"wind direction": wind % 360, "vane angle": vane % 360, "other": rng.normal(size=rows)}

    result = fb.fit(winds(4000, 0), conditions="wind direction").detect(winds(300, 1, -40))
    figure = result.plot(0)
    figure.draw_without_rendering()
    labels = [float(label.get_text()) for label in figure.axes[0].get_yticklabels()]
    values = [*labels, *result.events["expected", "actual"].row(0), *result.expected["vane angle"].drop_nulls()]
    assert 0 <= min(values) < 90 < 270 < max(values) < 360
