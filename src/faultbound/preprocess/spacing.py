"""Whether a history's rows are one series at one period. A model learned from any other rows would be wrong."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from faultbound.base.durations import spoken
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Table
from faultbound.io.timeline import SHORT_GAP, forward_steps, is_even, median_period, net_rises

# Judging starts afresh after each long gap. With one in so many rows, much of the log would go to warming up.
_ROWS_FOR_A_RESTART = 20
_FEWEST_ROWS = 50
# Overlapping exports and a repeated hour put fewer rows than this share in the wrong place.
_MANY = 0.25


def spacing_flaws(tables: Sequence[Table]) -> Iterator[str]:
    """What `check` reports and `fit` refuses."""
    for table in tables:
        if table.time is None or table.frame.height < _FEWEST_ROWS:
            continue
        seconds = seconds_of(table.frame[table.time])
        if _overlaid_share(table) > _MANY and not table.reading.wide:
            yield (
                f"{table.source} passes over the same times more than once, with other values. If it holds several "
                "assets, name their column with --by. If it holds several runs, give each as a log of its own. "
                "If the time is the wrong column, give --time."
            )
        steps = forward_steps(seconds)
        period = median_period([seconds])
        if period and (steps > (SHORT_GAP + 1.5) * period).mean() > 1 / _ROWS_FOR_A_RESTART and not is_even([seconds]):
            usual = spoken(float(f"{np.mean(steps[steps <= np.quantile(steps, 0.99)]):.1g}"))
            yield (
                f"{table.source} has rows at uneven times: half are within {spoken(period)} of the last, but many "
                f"come far later, and judging would start afresh at each. Align them, as in --resample '{usual}'."
            )


def _overlaid_share(table: Table) -> float:
    """The share of rows that go back to an earlier row's time, and are not that row again."""
    seconds = seconds_of(table.frame[str(table.time)])
    rows = np.arange(len(seconds))[:: -1 if net_rises(seconds) < 0 else 1]
    back = rows[1:][seconds[rows][1:] < np.fmax.accumulate(seconds[rows])[:-1]]
    if len(back) <= _MANY * len(rows):
        return 0.0
    # Rows in no order at all are only shuffled, and a coarse clock gives many of them one time.
    if np.count_nonzero(np.diff(seconds[rows]) < 0) > len(rows) / 10:
        return 0.0
    frame = table.frame.select(pl.exclude(pl.Object))
    is_new = frame.hash_rows().is_first_distinct() & ~frame[str(table.time)].is_first_distinct()
    return float(is_new.gather(back).sum()) / len(rows)
