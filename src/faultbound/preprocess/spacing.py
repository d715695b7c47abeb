"""Whether a history's rows are one series at one period. A model learned from any other rows would be wrong."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from faultbound.base.arrays import Flags, Floats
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
        if _restart_share(seconds) > 1 / _ROWS_FOR_A_RESTART and not is_even([seconds]):
            steps = forward_steps(seconds)
            usual = spoken(float(f"{np.mean(steps[steps <= np.quantile(steps, 0.99)]):.1g}"))
            yield (
                f"{table.source} has rows at uneven times: half are within {spoken(np.median(steps))} of the last, "
                "but many come far later, and judging would start afresh at each. "
                f"Align them, as in --resample '{usual}'."
            )


def spacing_notes(tables: Sequence[Table]) -> Iterator[str]:
    """What weakens a fit, but may be all that the logger gives."""
    for table in (table for table in tables if table.time and table.frame.height >= _FEWEST_ROWS):
        seconds = seconds_of(table.frame[str(table.time)])
        if (share := _restart_share(seconds)) > 1 / _ROWS_FOR_A_RESTART:
            yield (
                f"{table.source}: the rows come in bursts of about {1 / share:.0f}, and judging starts afresh at each, "
                "so many will be warming-up. --resample to the bursts' own period avoids that."
            )
        if len(forward_steps(seconds)) < (1 - _MANY) * len(seconds) and _distinct(table).mean() > 1 - _MANY:
            yield (
                f"{table.source}: many rows share a time, and were taken as following one another. If they are of "
                "different assets or tags, name their column with --by or --name-column."
            )


def _restart_share(seconds: Floats) -> float:
    period = median_period([seconds])
    return np.count_nonzero(forward_steps(seconds) > (SHORT_GAP + 1.5) * period) / len(seconds) if period else 0.0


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
    is_new = _distinct(table) & ~table.frame[str(table.time)].is_first_distinct().to_numpy()
    return float(is_new[back].sum()) / len(rows)


def _distinct(table: Table) -> Flags:
    return table.frame.select(pl.exclude(pl.Object)).hash_rows().is_first_distinct().to_numpy()
