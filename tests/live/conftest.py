import pytest
from rigs import TANKS, tank_log

import faultbound as fb


@pytest.fixture(scope="session")
def tanks():
    return fb.fit(plant=TANKS)


@pytest.fixture(scope="session")
def model(tanks, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "tanks.fb"
    tanks.save(path)
    return path


@pytest.fixture(scope="session")
def log():
    """A sensor reads high from row 40 to row 60."""
    return tank_log(200, "level1+0.02@40:60").drop("fault")
