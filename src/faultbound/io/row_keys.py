"""Columns that say whose each row is: a tag's, in a long export, or an asset's, where several are stacked.

Such a column has few names, and they take turns in time. A status in a plain log has few names too, but its rows are
one series: each has a time of its own, in order.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats, Ints
from faultbound.io.cells import holds_text, is_status, numbers_of
from faultbound.io.stamps import seconds_of
from faultbound.io.table import folded
from faultbound.io.timeline import HOUR, is_even, net_rises, time_order

TAG_WORDS = "tag|var|variable|point|item|signal|channel|param|parameter|metric|node|field|entity|register|quantity"
ASSET_WORDS = "asset|machine|turbine|pump|unit|site|plant|station|well|engine|equipment|inverter|host|run"
_NAMED = re.compile(rf"(.*({TAG_WORDS}|{ASSET_WORDS}|sensor|device|meter)(name|id|no|nr|number)?|(.*\W)?(id|name))")
_SAMPLE_ROWS = 100_000
_SAMPLE_COLUMNS = 20
# Where under this share of rows is out of order or repeats a time, the rows are one series with a few flaws.
_FEW = 0.05


def is_named_as_key(name: str) -> bool:
    word = folded(name[-80:]).replace("_", " ")
    return bool(_NAMED.fullmatch(word) or _NAMED.fullmatch(word.replace(" ", "")))


def holds_numbers(column: pl.Series) -> bool:
    """Also among words, as one column of a long export holds every tag's values."""
    if not holds_text(column):
        return column.dtype.is_numeric() and column.count() > 0
    cells = column.drop_nulls()
    cells = cells.gather_every(len(cells) // 1000 + 1).cast(pl.String)
    return cells.cast(pl.Float64, strict=False).count() > len(cells) / 2


def keys_in(frame: pl.DataFrame, time: str | None, candidates: Collection[str]) -> list[str]:
    """Those of the candidates whose names take turns. Without a time, each row counts as having its own."""
    if not candidates:
        return []
    seconds = seconds_of(frame[time]) if time else np.arange(frame.height, dtype=np.float64)
    rising = seconds[:: -1 if net_rises(seconds[:_SAMPLE_ROWS]) < 0 else 1]
    latest = np.fmax.accumulate(rising)[:-1]
    if np.count_nonzero(rising[1:] < latest) <= _FEW * len(seconds):  # the start then shows all there is to see
        frame, seconds = frame.head(_SAMPLE_ROWS), seconds[:_SAMPLE_ROWS]
    is_series = np.count_nonzero(rising[1:] <= latest) <= _FEW * len(rising)
    possible = [
        column.name
        for column in frame.head(_SAMPLE_ROWS)
        if column.name in candidates and _may_be_names(column, or_numbers=not is_series)
    ]
    if not possible:
        return []
    order = time_order(seconds)
    order = np.arange(len(seconds)) if order is None else order
    values = [column for column in frame if column.name != time and column.name not in possible][:_SAMPLE_COLUMNS]
    values += [frame[name] for name in possible[:_SAMPLE_COLUMNS] if frame[name].dtype.is_numeric()]
    return [
        name
        for name in possible
        if _take_turns(frame[name], seconds, order, [column for column in values if column.name != name])
    ]


def _may_be_names(column: pl.Series, or_numbers: bool) -> bool:
    if not holds_text(column):
        is_possible = column.dtype.is_numeric() and (or_numbers or is_named_as_key(column.name))
        return is_possible and bool((column.cast(pl.Float64) % 1 == 0).all())
    if holds_numbers(column):
        return is_named_as_key(column.name)
    return not is_status(column)


def _take_turns(column: pl.Series, seconds: Floats, order: Ints, values: Sequence[pl.Series]) -> bool:
    is_text, is_named = holds_text(column), is_named_as_key(column.name)
    in_file = (column.cast(pl.String) if is_text else column).rank("dense").fill_null(0).to_numpy().astype(np.int64)
    order = order[in_file[order] > 0]
    in_file, names, times = in_file[in_file > 0], in_file[order], seconds[order]
    rows, count = len(names), int(names.max(initial=0))
    if not 2 <= count <= rows / 2:
        return False
    changes = int(np.count_nonzero(np.diff(names)))
    # In blocks: each name has a stretch of the file, and the stretches cover the same times.
    blocks = int(np.count_nonzero(np.diff(in_file)))
    if changes > max(2 * blocks, _FEW * rows) and abs(net_rises(seconds)) > rows / 2 - 2 * blocks:
        return True
    names, times, order = names[:_SAMPLE_ROWS], times[:_SAMPLE_ROWS], order[:_SAMPLE_ROWS]
    pairs = pl.DataFrame({"time": times, "name": names})
    # Side by side: each time has a row for each of several names.
    if pairs.n_unique() > 1.5 * pairs["time"].n_unique():
        is_whole = pairs.n_unique() >= 0.9 * len(pairs) and count <= 2 * np.max(
            pairs["time"].unique_counts().to_numpy()
        )
        return is_text or is_named or (is_whole and _are_apart(names, order, values, 1.5))
    # One after another: each row has its own time, but not as a logger of one series would give them.
    if not (is_text or is_named) or changes < rows / 4:
        return False
    returns = pairs.with_row_index().select(pl.col("index").diff().over("name"))["index"].drop_nulls()
    in_strict_turns = (returns == returns.median()).sum() >= 0.8 * len(returns)
    is_uneven = is_text and not is_even([times])
    if in_strict_turns and is_uneven and np.median(np.diff(times)) < HOUR:  # in bursts, as when they are polled
        return True
    return (in_strict_turns or is_uneven) and (is_named or _are_apart(names, order, values, 3))


def _are_apart(names: Ints, rows: Ints, values: Sequence[pl.Series], factor: float) -> bool:
    """Whether some column steps this much further from one name to the next than it does under one name."""
    by_name = np.argsort(names, kind="stable")
    across, along = np.diff(names) != 0, np.diff(names[by_name]) == 0
    for column in values:
        numbers = numbers_of(column.gather(rows), {})
        steps = [np.abs(np.diff(numbers)[across]), np.abs(np.diff(numbers[by_name])[along])]
        steps = [found[np.isfinite(found)] for found in steps]
        if all(map(len, steps)) and np.median(steps[0]) > factor * np.fmax(
            np.median(steps[1]), np.mean(steps[1]) / factor
        ):
            return True
    return False
