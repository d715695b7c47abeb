"""The cache of machine code never runs stale code, and mends itself."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import faultbound

PROBE = """
from faultbound.numerics.jit import callback, kernel
from faultbound.probed import FACTOR

@kernel
def scaled(x):
    return FACTOR * x

@callback
def nothing(work, count, dt):
    pass
"""


def test_it_follows_an_imported_constant_and_survives_emptied_files(tmp_path):
    package = shutil.copytree(Path(faultbound.__file__).parent, tmp_path / "faultbound")
    (package / "probe.py").write_text(PROBE)

    def scaled(factor):
        (package / "probed.py").write_text(f"FACTOR = {factor}")
        code = "from faultbound.probe import scaled; print(scaled(1), len(scaled.stats.cache_hits))"
        names = {"PYTHONPATH": str(tmp_path), "FAULTBOUND_CACHE": str(tmp_path / "cache")}
        return subprocess.check_output(
            [sys.executable, "-Bc", code], env={"PATH": os.environ["PATH"]} | names, text=True
        ).split()

    assert [scaled(2), scaled(30)] == [["2", "0"], ["30", "0"]]
    for path in (tmp_path / "cache").rglob("*.nb?"):
        path.write_bytes(b"")
    assert [scaled(30), scaled(30)] == [["30", "0"], ["30", "1"]]
