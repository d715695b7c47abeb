"""Files from a released version keep opening, and give the verdicts that they gave then.

Never make the files in stored/ again. For a new method or revision, add its own with
`python tests/contract/test_stored.py`. Those named rough have drift, two modes, two groups of signals and gaps.
"""

import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import faultbound as fb
from faultbound.methods.registry import METHODS, handed_class, method_class

STORED = Path(__file__).parent / "stored"
MODELS = sorted(path.stem for path in STORED.glob("*.fb"))


def with_inflow(log):
    """A signal that the plant file does not mention."""
    return log.with_columns(inflow=pl.col("u1") + pl.col("u2") + 1e-7 * np.sin(np.arange(len(log)) ** 2))


def log_for(name):
    if "rough" in name:
        return pl.read_parquet(STORED / "rough.parquet")
    if "extended" in name:
        return with_inflow(pl.read_csv(STORED / "tanks.csv"))
    return pl.read_csv(STORED / ("tanks.csv" if name.startswith("plant") else "process.csv"))


def revisions_without_a_file():
    jobs = [fb.load(STORED / f"{name}.fb").model.card.job for name in MODELS]
    kept = {(job.way, job.method, job.revision) for job in jobs}
    kinds = {(way, name): method_class(way, name) for way in METHODS for name in METHODS[way]}
    kinds |= {("plant", name): handed_class(f"{name}-innovations") for name in ("charted", "extended")}
    return {key: kind for key, kind in kinds.items() if (key[0], kind.name, kind.revision) not in kept}


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_gives_its_verdicts(name, tmp_path):
    fb.load(STORED / f"{name}.fb").save(tmp_path / "again.fb")
    then = pl.read_csv(STORED / f"{name}.csv")
    assert then["alarm"].any()
    for path in (STORED / f"{name}.fb", tmp_path / "again.fb"):
        result = fb.load(path).detect(log_for(name))
        # Processors round differently, and the sets that refit on each row go through a solver.
        np.testing.assert_allclose(result.score, then["score"].to_numpy(), rtol=0.02, atol=0.02)
        assert list(result.status) == then["status"].to_list()
        # The plant's first default blamed a sensor in the first row of this clog, and now names the pipe at once.
        assert np.sum(result.blame != then["blame"].fill_null("").to_numpy()) <= (name == "plant-auto")


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_state_carries_on_even_with_its_model_saved_again(name, tmp_path):
    fb.load(STORED / f"{name}.fb").save(tmp_path / "again.fb")
    monitor, log = fb.load(tmp_path / "again.fb").monitor().restore(STORED / f"{name}.state"), log_for(name)
    statuses = [monitor.update(row).status for row in log[len(log) // 2 :].iter_rows(named=True)]
    assert statuses == pl.read_csv(STORED / f"{name}.csv")["status"][len(log) // 2 :].to_list()


@pytest.mark.parametrize("name", ["history-auto-rough", "history-knn", "history-psvc", "labelled-stacking"])
def test_a_file_names_its_real_method_and_holds_no_padding(name, tmp_path):
    fb.load(STORED / f"{name}.fb").save(tmp_path / "again.fb")
    with zipfile.ZipFile(tmp_path / "again.fb") as archive:
        job = json.loads(archive.read("model.json"))["job"]
    assert (job["method"], job["revision"]) == (name.split("-")[1].replace("auto", "dynamic"), 1)
    arrays = np.load(tmp_path / "again.fb")
    assert not any(arrays[key].shape[1:][-1:] == (64,) for key in arrays if key != "model.json")


def test_every_revision_has_a_stored_model():
    assert not revisions_without_a_file()


def test_a_stored_plant_opens():
    assert fb.Plant.load(STORED / "tanks.toml").parameters["p2"].margin == pytest.approx(0.03 * 2.25e-5)


def store_new_revisions():
    sys.path.insert(0, str(Path(__file__).parent.parent))
    from rigs import TANKS, process_log, tank_log

    small = {
        ("plant", "residual-space"): {"members": 1, "rounds": 1, "operating_points": 300},
        ("labelled", "auto"): {"trees": 5},
    }
    for (way, method), kind in revisions_without_a_file().items():
        source = {
            "plant": {"plant": TANKS} | ({} if method in ("auto", "residual-space") else {"samples": 80}),
            "history": {"data": process_log(400, seed=1).drop("fault")},
            "labelled": {"data": [process_log(200, 150, seed=seed) for seed in range(1, 6)], "label": "fault"},
        }[way]
        if method == "charted":  # logs whose first pump is weaker than the equations say
            method, source = "auto", {"plant": TANKS, "data": tank_log(600, "u1*0.8").drop("fault")}
        if method == "extended":
            method, source = "auto", {"plant": TANKS, "data": with_inflow(tank_log(600).drop("fault"))}
        store(
            fb.fit(method=method, far=0.02, **source, **small.get((way, method), {})),
            f"{way}-{kind.name}-{kind.revision}",
        )
        if (way, method) == ("history", "auto"):
            store(
                fb.fit(log_for("rough").head(120), far=0.05),
                f"{way}-{kind.name}-{kind.revision}-rough",
            )


def store(detector, name):
    log, monitor = log_for(name), detector.monitor()
    detector.save(STORED / f"{name}.fb")
    detector.detect(log).rows.select("score", "alarm", "status", "blame").write_csv(
        STORED / f"{name}.csv", float_precision=4
    )
    for row in log[: len(log) // 2].iter_rows(named=True):
        monitor.update(row)
    monitor.save(STORED / f"{name}.state")


if __name__ == "__main__":
    store_new_revisions()
