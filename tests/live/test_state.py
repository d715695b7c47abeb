import numpy as np
import pytest
from rigs import live

import faultbound as fb
from faultbound.base.archive import read_archive, write_archive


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
        lambda description, memory: (description, {"memory": ~memory}),
        lambda description, memory: (description, {"memory": memory[:-8]}),
        lambda description, memory: (description, {"other": np.zeros(3)}),
        lambda description, memory: (description | {"notes": [1]}, {"memory": memory}),
        lambda description, memory: (description | {"layout": "older"}, {"memory": memory}),
        lambda description, memory: ({"format": 1}, {"memory": memory}),
    ],
)
def test_a_damaged_state_is_refused_and_changes_nothing(tanks, log, tmp_path, spoil):
    monitor, path = tanks.monitor(), tmp_path / "state"
    monitor.save(path)
    monitor.update(log.row(0, named=True))
    description, arrays = read_archive(path, "state", 1)
    write_archive(path, "state", *spoil(description, arrays["memory"]))
    with pytest.raises(fb.InputError, match=r"damaged|another version"):
        monitor.restore(path)
    assert monitor.update(log.row(1, named=True)) == live(tanks, log[:2])[1]


def test_a_model_is_not_a_state(tanks, model):
    with pytest.raises(fb.InputError, match="not a faultbound state"):
        tanks.monitor().restore(model)
