"""MATLAB files."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from faultbound.base.errors import InputError, listed
from faultbound.io.files.header import plain_layout
from faultbound.io.files.streams import CELL_BYTES, Opened, check_columns, check_growth, damage_reported
from faultbound.io.table import Table

MATLAB = b"MATLAB "
_DEEPEST_STRUCTURE = 4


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
        self.layout = plain_layout(names)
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
