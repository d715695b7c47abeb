"""Parquet and MATLAB files, whose columns come with names and types."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from faultbound.base.errors import InputError, listed
from faultbound.io.files.header import Header, units_in_names
from faultbound.io.files.streams import CELL_BYTES, Opened, check_columns, check_growth
from faultbound.io.files.workbooks import damage_reported
from faultbound.io.table import Table

PARQUET, MATLAB = b"PAR1", b"MATLAB "
PIECE_CELLS = 2**21
_DEEPEST_STRUCTURE = 4


class ParquetFile:
    def __init__(self, opened: Opened) -> None:
        self.opened = opened
        with damage_reported(opened.source, "a Parquet file"):
            opened.file.seek(0)
            scan = pl.scan_parquet(opened.path or opened.file, glob=False, hive_partitioning=False)
            names = scan.collect_schema().names()
            check_columns(len(names), opened.source)
            self._rows = scan.select(pl.len()).collect().item()
        self._scan = scan.select(pl.nth(k).alias(str(k)) for k in range(len(names)))
        self.layout = _layout(names)

    def whole(self) -> list[Table]:
        size = self._rows * len(self.layout.names) * CELL_BYTES
        check_growth(size, self.opened.size, self.opened.source, "Use a part of it, or `faultbound detect`.")
        with damage_reported(self.opened.source, "a Parquet file"):
            return [Table(self._scan.collect(), self.opened.source)]

    def pieces(self) -> Iterator[Table]:
        rows = max(PIECE_CELLS // len(self.layout.names), 1)
        for start in range(0, max(self._rows, 1), rows):
            with damage_reported(self.opened.source, "a Parquet file"):
                frame = self._scan.slice(start, rows).collect()
            yield Table(frame, self.opened.source)


class MatlabFile:
    """Its longest vectors are the signals. A matrix gives one for each column, and alone it has no names."""

    def __init__(self, opened: Opened) -> None:
        from scipy.io import loadmat, whosmat

        source = opened.source
        if opened.read(0, 10) == b"MATLAB 7.3":
            raise InputError(f"{source} is a MATLAB 7.3 (HDF5) file. Save it with save(name, '-v7').")
        with damage_reported(source, "a MATLAB file"):
            size = sum(math.prod(shape) for _, shape, _ in whosmat(opened.file)) * CELL_BYTES
            check_growth(size, opened.size, source, "Save it with save(name, '-v6').")
            arrays = dict(_arrays_in(loadmat(opened.file, simplify_cells=True), "", _DEEPEST_STRUCTURE))
        if not arrays:
            raise InputError(f"{source} holds no vector or matrix of numbers. Save tables and time series as arrays.")
        rows = max(max(array.shape) for array in arrays.values())
        kept = {
            name: array.reshape(rows, -1) if len(array) == rows else array.T
            for name, array in arrays.items()
            if rows in array.shape
        }
        check_columns(sum(array.shape[1] for array in kept.values()), source)
        last_parts = Counter(name.rpartition(".")[2] for name in kept)
        names, columns = [], []
        for path, array in kept.items():
            name = last if last_parts[last := path.rpartition(".")[2]] == 1 else path
            count = array.shape[1]
            names += [name] if count == 1 else [f"{name}_{k + 1}" * (len(kept) > 1) for k in range(count)]
            columns += list(array.T.astype(float))
        self.layout = _layout(names)
        shorter = [name for name in arrays if name not in kept]
        notes = (f"{source}: left out, as they have fewer than {rows:,} rows: {listed(shorter)}.",) * bool(shorter)
        self._table = Table(pl.DataFrame({str(k): column for k, column in enumerate(columns)}), source, notes=notes)

    def whole(self) -> list[Table]:
        return [self._table]

    def pieces(self) -> Iterator[Table]:
        yield self._table


def _arrays_in(variables: Mapping[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, Mapping) and depth:
            yield from _arrays_in(value, f"{prefix}{name}.", depth - 1)
        elif isinstance(value, np.ndarray) and name[0] != "_" and value.dtype.kind in "biuf" and 0 < value.ndim < 3:
            yield from [(prefix + name, value)] * (value.size > 1)


def _layout(names: list[str]) -> Header:
    if len({name.strip() for name in names}) == len(names):
        names = [name.strip() for name in names]
    return Header(names, units_in_names(names), 0 if any(names) else None, 0)
