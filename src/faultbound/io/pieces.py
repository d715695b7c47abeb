"""A file of any size as pieces in time order, in bounded memory.

The pieces are parsed once and set aside on disk. If they turn out not to be in order, their rows are dealt into
bins of time, each of which is small enough to sort.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import IO

import numpy as np
import polars as pl

from faultbound.base.arrays import Ints
from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike
from faultbound.base.threads import behind
from faultbound.io.files.streams import scratch_file
from faultbound.io.files.tables import open_file, timed_tables
from faultbound.io.long_columns import shape_of
from faultbound.io.long_exports import Reshaper
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Reading, Table
from faultbound.io.timeline import HOUR, may_repeat, median_period, net_rises, no_clock_changes, without_clock_changes


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._parts: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._parts)

    def add(self, frame: pl.DataFrame, number: int) -> None:
        start = self._file.seek(0, 2)
        frame.write_ipc_stream(self._file, compression="uncompressed")
        self._parts[number].append((start, self._file.seek(0, 2) - start))

    def scatter(self, frame: pl.DataFrame, numbers: Ints) -> None:
        """Put each row in the bin of its number. Rows keep their order within a bin."""
        rows = pl.DataFrame({"bin": numbers}).with_row_index().group_by("bin").agg("index")
        for number, indices in zip(rows["bin"], rows["index"], strict=True):
            self.add(frame[indices], number)

    def bins(self, reverse: bool = False) -> Iterator[pl.DataFrame]:
        for number in sorted(self._parts, reverse=reverse):
            yield pl.concat([self._read(*part) for part in self._parts[number]], how="vertical_relaxed")

    def _read(self, start: int, size: int) -> pl.DataFrame:
        self._file.seek(start)
        return pl.read_ipc_stream(self._file.read(size))


# Times sampled from each piece, to choose the bins' edges.
_SAMPLES = 32
# Names that no log has, for the columns that travel with the rows.
_POSITION, _STEADY = "\0position", "\0steady"


def read_pieces(path: PathLike, reading: Reading, signals: Collection[str] = ()) -> Iterator[Table]:
    """The file as consecutive pieces, none of which has a row earlier than those of the piece before."""
    with open_file(path, reading, signals) as file:
        tables = timed_tables(file, reading, signals, whole=False)
        first = next(tables)
        reshaper = Reshaper(first, signals, to_judge=True)
        if first.time is None:
            yield from chain([first], tables)
        elif (second := next(tables, None)) is None:
            yield reshaper.whole(first)
        else:
            with scratch_file() as parsed, scratch_file() as dealt:
                pieces = map(reshaper.screened, chain([first, second], tables))
                for piece in _in_order(pieces, reshaper, Spool(parsed), Spool(dealt)):
                    # Assets that follow one another in a large file meet only once it is sorted.
                    if piece.positions is not None and (flaw := shape_of(piece, signals).flaw):
                        raise InputError(flaw)
                    yield piece


def _in_order(tables: Iterable[Table], reshaper: Reshaper, parsed: Spool, dealt: Spool) -> Iterator[Table]:
    notes: dict[str, None] = {}
    samples, rises, rows, is_ordered = [], 0, 0, not reshaper.is_needed
    memory, latest, period = no_clock_changes(), -np.inf, np.nan
    with behind() as start:
        for number, table in enumerate(tables):
            frame = reshaper.learn(table)
            start(partial(parsed.add, frame, number))
            notes |= dict.fromkeys(table.notes)
            seconds = seconds_of(frame[:, 0])
            rises, rows = rises + net_rises(seconds), rows + len(seconds)
            if len(seconds := seconds[np.isfinite(seconds)]):
                period = (median_period([seconds]) or np.nan) if np.isnan(period) else period
                steady = without_clock_changes(seconds, period, memory)
                is_ordered &= bool((np.diff(steady, prepend=latest) >= 0).all())
                latest = steady[-1]
                samples.append(np.quantile(seconds, (np.arange(_SAMPLES) + 0.5) / _SAMPLES))
    model = replace(table, frame=table.frame.clear(), lines=None, notes=tuple(notes))
    edges = np.sort(np.concatenate([[], *samples]))[_SAMPLES::_SAMPLES]
    if is_ordered:
        yield from (replace(model, frame=frame) for frame in parsed.bins())
    elif reshaper.is_needed:
        # Both passes through a repeated hour must share a bin.
        edges = np.where(may_repeat(edges), edges // HOUR * HOUR, edges)
        for frame in parsed.bins():
            dealt.scatter(frame, np.searchsorted(edges, seconds_of(frame[:, 0]), side="right"))
        for number, frame in enumerate(dealt.bins(), 1):
            yield reshaper.reshaped(frame, number == len(dealt)).noting(*notes)
    else:
        for frame in _with_order(parsed, rows, rises < 0, period):
            dealt.scatter(frame, np.searchsorted(edges, frame[_STEADY].to_numpy(), side="right"))
        for frame in dealt.bins():
            frame = frame.sort(_STEADY, maintain_order=True)
            yield replace(model, frame=frame.drop(_POSITION, _STEADY), positions=frame[_POSITION].to_numpy())


def _with_order(parsed: Spool, rows: int, newest_first: bool, period: float) -> Iterator[pl.DataFrame]:
    """The pieces from the oldest end of the file, with each row's place in it and the time that it sorts by."""
    memory, done = no_clock_changes(), 0
    for frame in parsed.bins(reverse=newest_first):
        frame, positions = frame.reverse() if newest_first else frame, done + np.arange(frame.height)
        steady = without_clock_changes(np.array(seconds_of(frame[:, 0])), period, memory)
        done += frame.height
        yield frame.with_columns(
            pl.Series(_POSITION, rows - 1 - positions if newest_first else positions), pl.Series(_STEADY, steady)
        )
