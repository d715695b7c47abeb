"""The smallest fault that is stated is about the smallest that is found."""

import numpy as np
import pytest
from rigs import process_log, run

import faultbound as fb


@pytest.fixture(scope="module")
def ellipsoid():
    return fb.fit(process_log(3000).drop("fault"), method="ellipsoid")


def test_in_a_log_twice_the_stated_bias_is_found_and_half_of_it_mostly_is_not(ellipsoid):
    table = ellipsoid.sensitivity(process_log(3000, seed=1))
    assert table.columns == ["name", "kind", "smallest", "unit", "confused_with"]

    def found(bias):
        return np.mean([len(ellipsoid.detect(process_log(400, 200, bias, seed)).events) > 0 for seed in range(2, 12)])

    assert found(2 * table["smallest"][0]) == 1
    assert found(table["smallest"][0] / 2) < 0.5


def test_the_command_prints_the_table_or_asks_for_a_log(ellipsoid, tmp_path):
    ellipsoid.save(model := tmp_path / "model.fb")
    process_log(500).write_csv(log := tmp_path / "log.csv")
    assert "pressure  sensor" in run("sensitivity", model, log).out
    assert "healthy log" in run("sensitivity", model).err
    with pytest.raises(fb.InputError, match="longer"):
        ellipsoid.sensitivity(process_log(10))
