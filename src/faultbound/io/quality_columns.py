"""Columns that give the quality of the value beside them, in a log with a column for each signal."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from faultbound.base.errors import listed
from faultbound.io.cells import holds_text
from faultbound.io.quality import code_of, good_codes, is_good, is_quality_name, stated_quality
from faultbound.io.row_keys import holds_numbers
from faultbound.io.table import Table, folded, match_names

# Under these names any code is a quality. A `status` or a `flag` is one only in OPC's words or codes.
_SURE = re.compile(r"qualit|valid|good|questionable|^q$")
_OPC = re.compile(r"good.*|bad.*|uncertain.*|192|0x.*|-?\d{7,}")
_OWN_WORDS = re.compile(r"qualit\w*|valid\w*|status\w*|flags?|good|questionable|value|[\W_]")
_MOST_CODES = 12
_SAMPLE_ROWS = 100_000


class QualityColumns:
    """Found in a log's first piece, and applied to each. A column that the model watches, or a label, is none."""

    def __init__(self, first: Table, signals: Collection[str]) -> None:
        self._columns: dict[str, tuple[str, str]] = {}  # each one's signal and good code
        frame, usual = first.frame.head(_SAMPLE_ROWS), first.reading.good_quality
        taken = {first.time, *match_names([*signals, first.reading.label or ""], frame.columns).values()}
        named = [name for name in frame.columns if is_quality_name(_unnumbered(name)) and name not in taken]
        if not named or first.time is None or first.reading.wide:
            return
        codes = {name: _codes(frame[name]) for name in named if not frame[name].dtype.is_nested()}
        codes = {name: found for name, found in codes.items() if _are_qualities(found, name, usual)}
        values = [c.name for c in frame if c.name not in (first.time, *codes) and (holds_numbers(c) or not c.count())]
        values = [name for name in values if frame[name].count()] or values
        for name, signal in _owners(codes, values, frame.columns).items():
            if signal != first.time:
                self._columns[name] = signal, next(iter(good_codes(list(codes[name]), name, usual)), "good")

    def applied(self, table: Table) -> Table:
        """The table, in which values of bad quality are missing."""
        for name, (signal, usual) in self._columns.items():
            codes = list(_codes(table.frame[name]))
            bad = [code for code in codes if code not in (usual, *good_codes(codes, name, usual))]
            cells = table.frame[signal]
            # In a log that is resampled, an empty cell would hold the value before it.
            blank = None if not table.reading.resample else "Bad" if holds_text(cells) else float("nan")
            kept = pl.when(pl.lit(_spelled(table.frame[name])).is_in(bad)).then(pl.lit(blank)).otherwise(pl.lit(cells))
            notes = [f"{table.source}: {signal!r} is missing where {name!r} is {listed(bad)}."] * bool(bad)
            table = replace(
                table,
                frame=table.frame.with_columns(kept.alias(signal)),
                aside=(*table.aside, name),
                reading=table.reading.updated(good_quality=usual if stated_quality(usual, name) is None else None),
            ).noting(*notes)
        return table


def row_qualities(keys: Sequence[str], signals: Sequence[str], label: str | None) -> dict[str, str]:
    """In a live row: the keys that may be qualities, each with the key of its signal."""
    named = [key for key in keys if is_quality_name(_unnumbered(key)) and key not in (*signals, label)]
    return _owners(named, signals, keys)


def speaks_against(cell: object, name: str, usual: str | None) -> bool:
    """Whether such a key, going by one row, says that its signal is not good."""
    code, name = code_of(cell), _unnumbered(name)
    is_quality = (_SURE.search(folded(name)) or _OPC.fullmatch(code)) and not re.fullmatch(r"-?\d*\.\d+", code)
    return bool(is_quality) and not is_good({name: cell}, usual)


def _owners(qualities: Collection[str], values: Sequence[str], columns: Sequence[str]) -> dict[str, str]:
    beside, owners = dict(zip(columns[1:], columns, strict=False)), {}
    in_pairs = {*values} <= {beside.get(name) for name in qualities}
    for name in qualities:
        own = [value for value in values if _stem(value) == _stem(name) != ""]
        if signal := own[0] if own else values[0] if len(values) == 1 else beside.get(name) if in_pairs else None:
            owners[name] = signal
    return owners


def _unnumbered(name: str) -> str:
    return re.sub(r"( \(\d+\)|\.\d+)$", "", name)


def _stem(name: str) -> str:
    return _OWN_WORDS.sub("", folded(re.sub(r"\s*[(\[]\D.*[)\]]$", "", name[-200:])))


def _spelled(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().str.to_lowercase().str.strip_suffix(".0").replace("", None)


def _codes(column: pl.Series) -> dict[str, int]:
    """The count of each, the commonest first."""
    return dict(_spelled(column).drop_nulls().alias("code").value_counts(sort=True).head(100).iter_rows())


def _are_qualities(codes: dict[str, int], name: str, usual: str | None) -> bool:
    if not 0 < len(codes) <= _MOST_CODES or any(re.fullmatch(r"-?\d*\.\d+", code) for code in codes):
        return False
    is_sure, total = _SURE.search(folded(_unnumbered(name))), sum(codes.values())
    if is_sure and not _stem(_unnumbered(name)) and (usual or max(codes.values()) >= 0.8 * total):
        return True
    is_stated = any(stated_quality(code, name) is not None and (is_sure or _OPC.fullmatch(code)) for code in codes)
    known = (count for code, count in codes.items() if stated_quality(code, name) is not None or code == "0")
    return is_stated and sum(known) > total / 2
