"""A label column as numbers: 0 for healthy, 1 and up for the faults, and -1 where a row has no label."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import polars as pl

from faultbound.base.arrays import Ints
from faultbound.base.errors import InputError, listed
from faultbound.base.schemas import Strict
from faultbound.io.table import Table

UNLABELLED, HEALTHY = -1, 0
MOST_FAULTS = 200
HEALTHY_WORDS = ("false", "0", "no", "normal", "healthy", "ok")
_NO_LABEL = ["", "na", "nan", "null", "n/a"]


class Labels(Strict):
    column: str
    healthy: tuple[str, ...]
    faults: tuple[str, ...]

    def codes(self, table: Table) -> Ints:
        known = {name.lower(): code for code, name in enumerate(self.faults, 1)}
        known |= dict.fromkeys(self.healthy, HEALTHY)
        words = _spelled(table.columns([self.column])[0]).str.to_lowercase()
        return words.replace_strict(known, default=UNLABELLED, return_dtype=pl.Int64).to_numpy().astype(np.int64)


def find_labels(tables: Sequence[Table], column: str, healthy: object = None, known: Collection[str] = ()) -> Labels:
    """`healthy` is the label, or the labels, that mean healthy; "" means an empty cell. `known` are surely faults."""
    if healthy is None:
        good: tuple[str, ...] = HEALTHY_WORDS
    else:
        given = healthy if isinstance(healthy, Iterable) and not isinstance(healthy, str) else [healthy]
        words = [str(word).encode(errors="replace").decode() for word in given]
        good = tuple(_spelled(pl.Series(words, dtype=pl.String)).str.to_lowercase())
    good += tuple(_NO_LABEL[1:]) if "" in good else ()
    seen = pl.concat([_spelled(table.columns([column])[0]).unique() for table in tables]).unique()
    if len(seen) > MOST_FAULTS:
        raise InputError(
            f"The label column {column!r} has {len(seen)} different values, and the limit is {MOST_FAULTS}. "
            "Name the column that holds the class of each row."
        )
    spellings = {word.lower(): word for word in seen.sort(descending=True)}
    faults = sorted((word for key, word in spellings.items() if key not in (*good, *_NO_LABEL)), key=_in_number_order)
    doubtful = {word.lower() for word in faults} - {word.lower() for word in known}
    if doubtful and len(faults) > 1 and not any(word in spellings for word in good):
        raise InputError(
            f"No label in {column!r} is known to mean healthy: it holds {listed(faults)}. "
            "Name the healthy one with healthy= (--healthy)"
            + (", or give it as '' if the empty cells are healthy." if spellings.keys() & _NO_LABEL else ".")
        )
    return Labels(column=column, healthy=good, faults=tuple(faults))


def _in_number_order(word: str) -> str:
    """So that "F2" comes before "F10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), word)


def _spelled(column: pl.Series) -> pl.Series:
    """Labels as text, with 1, 1.0 and "1.00" all spelled "1"."""
    return column.cast(pl.String).fill_null("").str.strip_chars().str.replace(r"^(-?\d+)\.0*$", "${1}")
