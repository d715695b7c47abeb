"""A model or state file that has been altered gives a result or an InputError."""

import random
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from rigs import process_log

import faultbound as fb
from faultbound.runtime.state import _checksum
from faultbound.storage.archive import read_archive, write_archive

STORED = Path(__file__).parent / "stored"
LOG = process_log(400, seed=1).drop("fault")
ODD = [None, 0, -1, 1e308, 10**400, float("nan"), "", "x", "\ud800", [], {}]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A learned model, and a state of its ancestor."""
    folder, first = tmp_path_factory.mktemp("files"), fb.fit(LOG, far=0.02)
    first.learn(drop="heat").save(folder / "model")
    first.monitor().save(folder / "state")
    return folder


def places_in(value, place=()):
    parts = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    for key, part in parts:
        yield (*place, key)
        yield from places_in(part, (*place, key))


def put(description, place, value):
    reduce(getitem, place[:-1], description)[place[-1]] = value


@pytest.mark.parametrize("name", ["learned", "labelled-stacking.fb", "plant-auto.fb"])
def test_any_description_is_read_or_refused(name, files, tmp_path):
    rng, path = random.Random(0), files / "model" if name == "learned" else STORED / name
    for _ in range(40):
        description, arrays = read_archive(path, "model", 2)
        put(description, rng.choice([*places_in(description)]), rng.choice(ODD))
        write_archive(tmp_path / "odd", "model", description, arrays)
        with suppress(fb.InputError):
            assert fb.load(tmp_path / "odd").info().encode()


@pytest.mark.parametrize(
    ("place", "value"), [(("validation", "confusion", "counts", 0, 0), 10**400), (("notes",), ["\ud800"])], ids=[0, 1]
)
def test_what_cannot_be_told_is_refused_at_load(place, value, tmp_path):
    description, arrays = read_archive(STORED / "labelled-stacking.fb", "model", 2)
    put(description, place, value)
    write_archive(tmp_path / "odd", "model", description, arrays)
    with pytest.raises(fb.InputError, match="damaged"):
        fb.load(tmp_path / "odd")


def test_a_daily_cycle_needs_a_known_time_zone(files, tmp_path):
    description, arrays = read_archive(files / "model", "model", 2)
    description["job"]["log"]["zone"] = "Europe/Nowhere"
    description["job"]["log"]["signals"][-1]["kind"] = "time of day"
    write_archive(tmp_path / "odd", "model", description, arrays)
    with pytest.raises(fb.InputError, match="time zone 'Europe/Nowhere'"):
        fb.load(tmp_path / "odd")


@pytest.mark.parametrize(("name", "value"), [("centre", 1e300), ("centre", np.nan), ("deviations", np.inf)])
def test_a_summary_that_no_log_could_give_is_refused(name, value, files, tmp_path):
    description, arrays = read_archive(files / "model", "model", 2)
    arrays[f"summary.{name}"][0] = value
    write_archive(tmp_path / "odd", "model", description, arrays)
    with pytest.raises(fb.InputError, match=r"damaged.*summary"):
        fb.load(tmp_path / "odd")


@pytest.mark.parametrize("name", ["feed.ran", "events.slots.votes", "events.tallies.expected"])
def test_an_ancestors_state_of_another_shape_is_refused(name, files, tmp_path):
    description, arrays = read_archive(files / "state", "state", 2)
    arrays[f"verdicts.{name}"] = arrays[f"verdicts.{name}"][:0]
    write_archive(tmp_path / "odd", "state", description | {"checksum": _checksum(description, arrays)}, arrays)
    with pytest.raises(fb.InputError, match="damaged"):
        fb.load(files / "model").monitor().restore(tmp_path / "odd")


@pytest.mark.parametrize("path", sorted(STORED.glob("*.fb")), ids=lambda path: path.stem)
def test_a_number_that_is_nan_is_refused_rather_than_silence_the_alarms(path, tmp_path):
    description, arrays = read_archive(path, "model", 2)
    gappy = ("summary.deviations", "trials")
    names = [name for name, array in arrays.items() if array.dtype in ("f4", "f8", "u2") and array.size]
    names = [name for name in names if not name.endswith(gappy)]
    for name in random.Random(0).sample(names, min(len(names), 6)):
        spoilt = arrays[name].copy()
        spoilt.flat[0] = 0x7FC0 if spoilt.dtype == "u2" else np.nan
        write_archive(tmp_path / "odd", "model", description, arrays | {name: spoilt})
        with pytest.raises(fb.InputError, match="damaged"):
            fb.load(tmp_path / "odd")
