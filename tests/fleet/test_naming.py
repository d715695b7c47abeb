from pathlib import PureWindowsPath

from hypothesis import example, given
from hypothesis import strategies as st

from faultbound.fleet.assets import file_stems


@given(st.sets(st.text(min_size=1) | st.text("aA./\\%: ", min_size=1), max_size=8))
@example({"..", "../up", "/etc/x", "C:\\x", "nul", "P1", "p1", "x" * 500, "x" * 501, "a/b", "a%2Fb", "\udcff"})
def test_each_asset_gets_a_file_of_its_own_inside_the_folder(names):
    stems = file_stems(list(names)).values()
    assert len({stem.casefold() for stem in stems}) == len(names)
    for stem in stems:
        assert PureWindowsPath("out", stem).parts == ("out", stem)
        assert not stem.startswith(".")
        assert stem.lower() != "nul"
        assert len(stem.encode()) < 200


def test_ordinary_names_are_kept():
    names = ["P-101", "Pump 7.a", "Kühler_2", "007"]
    assert list(file_stems(names).values()) == names
