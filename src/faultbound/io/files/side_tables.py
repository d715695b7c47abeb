"""Tables that stand side by side in one file, each with a time of its own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from faultbound.base.errors import listed
from faultbound.io.table import Reading, Table, folded, only
from faultbound.io.time_columns import is_time_name, spelling

_TIME_WORDS = re.compile(r"time ?stamp|time|date|zeit|datum|[\W_]")
_NUMBER = re.compile(r"( \(\d+\)|[._ ]?\d+)$")


class _Block(NamedTuple):
    clock: list[str]
    values: list[str]


class SideTables:
    """Puts the tables one below another, for the aligner to join by their times. A summary is left out."""

    def __init__(self, first: Table, places: Mapping[str, int], headings: Sequence[str], reading: Reading) -> None:
        """`places` are those of the table's columns in the file, whose `headings` may be empty."""
        self._blocks = [] if reading.wide else _blocks(first.frame, places, headings)
        self._notes: list[str] = []
        if len(self._blocks) < 2:
            self._blocks = []
            return
        rows = [first.frame[block.clock[0]].count() for block in self._blocks]
        kept = [b for b, count in zip(self._blocks, rows, strict=True) if reading.resample or count > max(rows) / 2]
        kept = [b for b in self._blocks[1:] if folded(reading.time or "") in map(folded, b.clock)] or kept
        if left := [name for block in self._blocks if block not in kept for name in block.values]:
            self._notes = [f"{first.source}: left out {listed(left)}, which stand beside the log with other times. "
                           "--resample reads them too."]  # fmt: skip
        self._blocks = kept

    def stacked(self, table: Table) -> Table:
        if not self._blocks:
            return table
        clock, filled = self._blocks[0].clock, [table.frame[block.clock[0]].is_not_null() for block in self._blocks]
        frames = [
            only(table.frame, [*own, *values]).rename(dict(zip(own, clock, strict=True))).filter(rows)
            for (own, values), rows in zip(self._blocks, filled, strict=True)
        ]
        lines = None if table.lines is None else np.concatenate([table.lines[rows.to_numpy()] for rows in filled])
        frame = pl.concat(frames, how="diagonal_relaxed")
        return replace(table, frame=frame, lines=lines, is_sparse=len(frames) > 1).noting(*self._notes)


def _blocks(frame: pl.DataFrame, places: Mapping[str, int], headings: Sequence[str]) -> list[_Block]:
    """A time that follows values starts a table, if a blank column or its name says so. `Last service` does not."""

    def is_time(name: str) -> bool:
        if frame[name].dtype.is_numeric():
            bare = _NUMBER.sub("", name)
            return len(bare) > 2 and is_time_name(bare) and frame[name].drop_nulls().is_sorted()
        return spelling(frame[name]) in ("date", "clock")

    def own_words(name: str) -> str:
        return _TIME_WORDS.sub("", folded(headings[places[name]]))

    if not frame.height or sum(not c.dtype.is_numeric() or is_time(c.name) for c in frame) < 2:
        return []
    runs = [(is_clock, list(names)) for is_clock, names in groupby(frame.columns, is_time)]
    if not runs[0][0]:
        return []
    blocks, taken = [_Block(runs[0][1], [])], set(places.values())
    for (is_clock, names), (_, following) in zip(runs[1:], [*runs[2:], (False, [])], strict=False):
        words, first = own_words(names[0]), blocks[0].clock
        is_apart = places[names[0]] - 1 not in taken or _NUMBER.sub("", words) == _NUMBER.sub("", own_words(first[0]))
        is_alike = following and frame[names[0]].dtype.is_numeric() == frame[first[0]].dtype.is_numeric()
        if (
            is_clock
            and is_alike
            and len(names) == len(first)
            and (is_apart or (words and words in own_words(following[0])))
        ):
            blocks.append(_Block(names, []))
        else:
            blocks[-1].values.extend(names)
    return blocks
