import math

import numpy as np
import pytest

from faultbound.live.aligner import ONE_ROW, Aligner
from faultbound.live.arrivals import Arrivals
from faultbound.live.messages import read_tag
from faultbound.live.samples import Sample
from faultbound.live.tally import Tally
from faultbound.preprocess.schema import Signal

NAN = math.nan


def aligned(samples, holds=(ONE_ROW, ONE_ROW)):
    """Each (tag, time) arrives on time, unless a third number says when. Its value is its time."""
    tally, rows = Tally(lambda line: None), []
    aligner = Aligner(["a", "b"], holds, period=1.0, wait=0.5, tally=tally)
    for column, seconds, *delayed in samples:
        arrived = delayed[0] if delayed else seconds
        rows += aligner.rows(arrived)
        aligner.add(Sample(column, seconds, seconds, seconds, arrived))
        rows += aligner.rows(arrived)
    return np.array([[row.seconds, *row.cells] for row in rows + aligner.finish()]), dict(tally.skipped)


def test_a_backlog_may_come_one_tag_after_the_other():
    rows, _ = aligned([(column, t, 0) for column in (0, 1) for t in range(5)])
    np.testing.assert_array_equal(rows, [[t, t, t] for t in range(5)])


def test_a_fast_tag_is_sampled_and_an_offset_one_gives_its_latest():
    samples = sorted([(0, t / 4) for t in range(13)] + [(1, t + 0.5) for t in range(3)], key=lambda sample: sample[1])
    rows, skipped = aligned(samples)
    np.testing.assert_array_equal(rows, [[0, 0, NAN], [1, 0.75, 0.5], [2, 1.75, 1.5], [3, 2.75, 2.5]])
    assert skipped == {}


@pytest.mark.parametrize(("hold", "rows_held"), [(ONE_ROW, 1), (3, 4), (math.inf, 6)])
def test_a_tag_that_stops_goes_stale(hold, rows_held):
    rows, _ = aligned([(1, 0), *((0, t) for t in range(6))], (ONE_ROW, hold))
    np.testing.assert_array_equal(rows[:, 2], [0] * rows_held + [NAN] * (6 - rows_held))


def test_the_ticks_follow_a_sender_that_drifts_and_jitters():
    rng = np.random.default_rng(0)
    rows, _ = aligned([(column, 1.01 * t + rng.uniform(0, 0.1)) for t in range(500) for column in (0, 1)])
    assert len(rows) == 500
    assert np.abs(rows[:, 1:] - rows[:, :1]).max() < 0.15


def test_repeated_and_late_values_are_counted():
    rows, skipped = aligned([(0, 0), (0, 0), (1, 0), (1, 0), (0, 1), (0, 2), (1, 1, 2), (1, 2)])
    np.testing.assert_array_equal(rows, [[0, 0, 0], [1, 1, NAN], [2, 2, 2]])
    assert skipped == {"repeated": 2, "late": 1}


def test_a_quality_that_turns_bad_under_the_same_stamp_ends_a_hold():
    aligner = Aligner(["a", "b"], [ONE_ROW, math.inf], period=1.0, wait=0, tally=Tally(print))
    held = []
    for t, news in enumerate([5.0, None, NAN, 5.0]):
        aligner.add(Sample(0, 1.0, t, t, t))
        if news is not None:
            aligner.add(Sample(1, news, 0, 0, t))
        held += [row.cells[1] for row in aligner.rows(t)]
    np.testing.assert_array_equal(held, [5, 5, NAN, 5])


def three_tags(clock, rows=60, pace=1.0):
    """`clock(tag, row)` is how far a stamp is off. Each value is its true row."""
    told, made = [], []
    aligner = Aligner("abc", [ONE_ROW] * 3, period=1.0, wait=1.0, tally=Tally(told.append))
    for t in range(rows):
        for column in range(3):
            arrived = pace * (t + 0.01 * column)
            aligner.add(Sample(column, t, 1e6 + t + clock(column, t), t, arrived))
            made += aligner.rows(arrived)
        made += aligner.rows(pace * (t + 0.9))
    return np.array([row.cells for row in made + aligner.finish()]), " ".join(told)


@pytest.mark.parametrize("pace", [1.0, 0.001])
@pytest.mark.parametrize("since", [0, 20])
@pytest.mark.parametrize("tag", [0, 2])
@pytest.mark.parametrize("off", [5, -5, 7200, -7200])
def test_one_wrong_clock_costs_a_few_of_its_own_values_and_none_of_the_others(off, tag, since, pace):
    cells, told = three_tags(lambda column, t: off * (column == tag and t >= since), pace=pace)
    assert set(cells[:, 1]) >= set(range(60))
    np.testing.assert_array_equal(cells[-(52 - since) :], np.tile(np.arange(since + 8, 60)[:, None], 3))
    assert f"The clock of {'abc'[tag]!r} is" in told


@pytest.mark.parametrize("pace", [1.0, 0.001])
@pytest.mark.parametrize("off", [86_400, -86_400, -30])
def test_a_clock_that_all_tags_share_may_step(off, pace):
    cells, _ = three_tags(lambda column, t: off * (20 <= t < 40), pace=pace)
    np.testing.assert_array_equal(cells[~np.isnan(cells).all(axis=1)], np.tile(np.arange(60)[:, None], 3))


def test_one_stray_stamp_costs_one_value():
    cells, _ = three_tags(lambda column, t: 1e5 * (column == 0 and t == 20))
    assert (len(cells), np.isnan(cells).sum()) == (60, 1)


@pytest.mark.parametrize("is_backlog", [False, True])
def test_values_without_times_are_dated_by_arrival_but_for_a_backlog(is_backlog):
    arrivals, dated = Arrivals("ab", 1.0, Tally(print)), []
    sent = [*range(10), *(range(10, 20) if is_backlog else ()), *range(30, 40)]
    for t in sent:
        for column in (0, 1):
            dated += arrivals.dated(Sample(column, t, NAN, None, 29 + t / 1000 if 10 <= t < 20 else t))
    np.testing.assert_allclose([s.seconds - dated[0].seconds for s in dated], np.repeat(sent, 2), atol=0.1)


def test_a_long_gap_makes_no_rows():
    rows, _ = aligned([(column, t) for t in (0, 1, 1e6 + 0.5) for column in (0, 1)])
    assert list(rows[:, 0]) == [0, 1, 1e6 + 0.5]


@pytest.mark.parametrize(
    ("payload", "read"),
    [
        (b" 12.5\n", (12.5, None)),
        (b'"ON"', (1, None)),
        (b"Comm Fail", (NAN, None)),
        (b'{"Value": 2, "Timestamp": 7, "Quality": 192}', (2, 7)),
        (b'{"value": 2, "time": 7, "quality": "Uncertain"}', (NAN, 7)),
        (b'{"value": 1, "status": "Bad"}', (NAN, None)),
        (b'{"value": 1, "quality": "OK", "time": "1601-01-01T00:00:00Z"}', (1, None)),
    ],
)
def test_a_tags_payload(payload, read):
    np.testing.assert_equal(read_tag(payload, Signal(name="a", codes={"off": 0, "on": 1})), read)
