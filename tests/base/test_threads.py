"""Work on other threads keeps its order, and loses no error."""

from functools import partial

import pytest

from faultbound.base.threads import ahead, behind, side_by_side


def inverse(number):
    return 1 / number


def test_items_made_ahead_keep_their_order_up_to_an_error():
    taken = []
    with pytest.raises(ZeroDivisionError):
        for item in ahead(map(inverse, [1, 2, 4, 0, 8])):
            taken.append(item)
    assert taken == [1, 0.5, 0.25]


@pytest.mark.parametrize("numbers", [[1, 2, 0], [1, 2, 0, 4, 8]])
def test_jobs_left_behind_run_in_turn_and_stop_at_an_error(numbers):
    done = []
    with pytest.raises(ZeroDivisionError), behind() as start:
        for number in numbers:
            start(partial(lambda number: done.append(1 / number), number))
    assert done == [1, 0.5]


@pytest.mark.parametrize("cores", [1, 3])
def test_work_side_by_side_is_a_map(cores, monkeypatch):
    monkeypatch.setattr("faultbound.base.threads.cores", lambda: cores)
    assert side_by_side(inverse, range(1, 20), "Inverting") == [1 / number for number in range(1, 20)]
    with pytest.raises(ZeroDivisionError):
        side_by_side(inverse, [1, 0, "a"], "Inverting")
