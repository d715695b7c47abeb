import numpy as np
import pytest
from rigs import live

import faultbound as fb
from faultbound.storage.archive import read_archive, write_archive


def test_a_restored_monitor_carries_on(tanks, model, log, tmp_path):
    monitor, rows = tanks.monitor(), log.to_dicts()
    for row in rows[:50]:
        monitor.update(row)
    monitor.save(tmp_path / "state")
    restored = fb.load(model).monitor().restore(tmp_path / "state")
    assert restored.in_event
    assert [restored.update(row) for row in rows[50:]] == live(tanks, log)[50:]
    assert not restored.in_event


@pytest.mark.parametrize(
    "spoil",
    [
        lambda description, arrays: (description, arrays | {"steps.columns": 2 + arrays["steps.columns"]}),
        lambda description, arrays: (description, dict(list(arrays.items())[1:])),
        lambda description, arrays: (description, {"other": np.zeros(3)}),
        lambda description, arrays: (description | {"notes": [1]}, arrays),
        lambda description, arrays: (description | {"format": 1}, {"memory": np.zeros(3)}),
        lambda description, arrays: ({"format": 2}, arrays),
    ],
)
def test_a_damaged_state_is_refused_and_changes_nothing(tanks, log, tmp_path, spoil):
    monitor, path = tanks.monitor(), tmp_path / "state"
    monitor.save(path)
    monitor.update(log.row(0, named=True))
    description, arrays = read_archive(path, "state", 2)
    write_archive(path, "state", *spoil(description, arrays))
    with pytest.raises(fb.InputError, match="damaged"):
        monitor.restore(path)
    assert monitor.update(log.row(1, named=True)) == live(tanks, log[:2])[1]


def test_a_model_is_not_a_state(tanks, model):
    with pytest.raises(fb.InputError, match="not a faultbound state"):
        tanks.monitor().restore(model)
