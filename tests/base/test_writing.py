import io

import polars as pl
import pytest

import faultbound as fb
from faultbound.base.outputs import whole_file
from faultbound.io.csv_output import write_csv


@pytest.mark.parametrize(
    ("mishap", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), fb.InputError)]
)
def test_a_failed_write_leaves_the_old_file_alone(tmp_path, mishap, seen):
    (tmp_path / "out").write_text("old")
    with pytest.raises(seen), whole_file(tmp_path / "out") as file:
        file.write(b"half")
        raise mishap
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


def test_text_stays_text_in_a_spreadsheet():
    write_csv(pl.DataFrame({"=a": ["+1", "@b", "c-d"], "n": [-1, 2, 3]}), file := io.BytesIO())
    assert file.getvalue().decode().split() == ["'=a,n", "'+1,-1", "'@b,2", "c-d,3"]
