"""Frames kept on disk in numbered bins, for work on more rows than memory holds."""

import io
from collections import defaultdict
from collections.abc import Iterator
from typing import IO

import polars as pl

from faultbound.base.arrays import Ints


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._parts: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._parts)

    def add(self, frame: pl.DataFrame, number: int) -> None:
        buffer = io.BytesIO()
        frame.write_ipc_stream(buffer, compression="uncompressed")
        self._parts[number].append((self._file.seek(0, 2), self._file.write(buffer.getbuffer())))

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
