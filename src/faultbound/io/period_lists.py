"""Periods as people give them: FROM..TO, pairs, or a file or frame with a start and an end in each row."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from faultbound.base.errors import InputError, listed
from faultbound.io.files.tables import untimed_table
from faultbound.io.sources import frame_of, is_pandas
from faultbound.io.table import Reading, folded

Periods: TypeAlias = Any

MOST_PERIODS = 100_000
_BETWEEN = re.compile(r"\.{2,}|\sto\s")
_WHEN = r"(?:\w+ )?(?:{})(?: ?(?:at|on|date|time|date ?time|timestamp|utc))*"
_COLUMNS = {
    "start": _WHEN.format("start|started|from|begin|opened"),
    "end": _WHEN.format("end|ended|to|until|stop|finish|finished|closed"),
    "label": "label",
    "asset": "asset",
    "log": "log",
}
_SCHEMA = dict.fromkeys([*_COLUMNS, "place"], pl.String()) | {"line": pl.Int64()}


@dataclass(frozen=True)
class PeriodList:
    """`cells` are text, as what they mean depends on the log's clock. A period that was typed has no `line`."""

    cells: pl.DataFrame
    option: str
    source: str


def with_period_lists(options: Mapping[str, Any]) -> dict[str, Any]:
    """A fleet's options, with their periods read once for all its assets."""
    given = {name: options[name] for name in ("exclude", "between", "label") if options.get(name) is not None}
    if isinstance(given.get("label"), str) and not is_table(given["label"]):
        del given["label"]
    return {**options, **{name: period_list(periods, name) for name, periods in given.items()}}


def of_asset(options: Mapping[str, Any], asset: str) -> dict[str, Any]:
    """Those options, with only the periods that name this asset or none."""
    is_own = pl.col("asset").is_null() | (pl.col("asset") == asset)
    return {
        name: replace(value, cells=value.cells.filter(is_own)) if isinstance(value, PeriodList) else value
        for name, value in options.items()
    }


def period_list(periods: Periods, option: str) -> PeriodList:
    if isinstance(periods, PeriodList):
        return periods
    option = f"{option}= (--{option})"
    periods = list(periods.reshape(-1)) if isinstance(periods, np.ndarray) and periods.ndim < 2 else periods
    if isinstance(periods, list) and len(periods) == 2 and all(map(_is_moment, periods)):
        raise InputError(f"{option}: {periods!r} may be one period or two. Give a pair as (FROM, TO), or 'FROM..TO'.")
    if isinstance(periods, list) and periods and all(isinstance(row, Mapping) for row in periods):
        periods = {name: [row.get(name) for row in periods] for name in periods[0]}
    is_one = is_table(periods) or isinstance(periods, str) or not isinstance(periods, Iterable)
    items = [periods] if is_one or (isinstance(periods, tuple) and _is_pair(periods)) else list(periods)
    tables = [_from_table(item, option) for item in items if is_table(item)]
    typed = pl.DataFrame([_typed(item, option) for item in items if not is_table(item)], _SCHEMA)
    cells = pl.concat([typed, *(cells for cells, _ in tables)])
    if len(cells) > MOST_PERIODS:
        raise InputError(f"{option} has {len(cells):,} periods, and the limit is {MOST_PERIODS:,}.")
    return PeriodList(cells, option, ", ".join(source for _, source in tables) or "the list")


def is_table(item: object) -> bool:
    if isinstance(item, str):
        return os.path.isfile(item) or bool(re.search(r"\.(?i:csv|tsv|txt|xlsx?|parquet|gz)$", item))  # noqa: PTH113
    is_frame = hasattr(item, "__arrow_c_stream__") or is_pandas(item)
    return isinstance(item, os.PathLike | Mapping | pl.LazyFrame) or (is_frame and hasattr(item, "columns"))


def _is_moment(item: object) -> bool:
    if isinstance(item, str):
        return not _BETWEEN.search(item) and not is_table(item)
    return not isinstance(item, Iterable) and not is_table(item)


def _is_pair(item: Any) -> bool:
    return (
        isinstance(item, tuple | list | np.ndarray)
        and getattr(item, "ndim", 1) == 1
        and len(item) in (2, 3)
        and all(map(_is_moment, item))
    )


def _typed(item: Any, option: str) -> dict[str, str | None]:
    if _is_pair(item):
        start, end, label = [*map(_text, item), None][:3]
        shown = f"{start or ''}..{end or ''}"
    else:
        shown, label = _text(item) or "", None
        ends = [part.strip() or None for part in _BETWEEN.split(shown)]
        start, end = (ends[0], ends[-1]) if len(ends) <= 2 else (None, None)
    if not start and not end:
        raise InputError(f"{option}: {shown[:60]!r} is not a period. Write it like 2024-02-10..2024-02-12.")
    return {"start": start, "end": end, "label": label, "place": repr(shown[:80])}


def _text(cell: object) -> str | None:
    try:
        if isinstance(cell, timedelta | np.timedelta64):
            return f"{np.timedelta64(cell) / np.timedelta64(1, 's'):f}s"
        text = "" if cell is None else str(cell).encode(errors="replace").decode().strip()
    except (TypeError, ValueError):  # months have no length, and Python prints no number of thousands of digits
        raise InputError("A period has an end that is no time. Give a date, a row, or a length in days.") from None
    return None if text in ("", "NaT", "nan", "<NA>") else text


def _from_table(item: Any, option: str) -> tuple[pl.DataFrame, str]:
    if isinstance(item, str | os.PathLike):
        table = untimed_table(Path(item), Reading().updated(decimal="."), verbatim=("asset", "label"))
        frame, source, lines = table.frame, table.source, table.lines
    else:
        frame, source, lines = frame_of(item, option), "the table", None
    found = {
        role: [name for name in frame.columns if re.fullmatch(pattern, re.sub(r"[\W_]+", " ", folded(name)).strip())]
        for role, pattern in _COLUMNS.items()
    }
    for role in ("start", "end"):
        exact = [name for name in found[role] if folded(name) == role]
        is_date_and_time = [folded(name)[-4:] for name in found[role]] == ["date", "time"]
        found[role] = exact or found[role]
        if len(found[role]) != 1 and not is_date_and_time:
            raise InputError(f"{option}: {source} needs one column {role!r}. It has {listed(frame.columns)}.")
    columns = {role: _joined([frame[name] for name in names], frame.height) for role, names in found.items()}
    numbers, noun = (np.arange(frame.height), "row") if lines is None else (lines, "line")
    cells = pl.DataFrame(columns | {"place": [f"{source}, {noun} {k}" for k in numbers], "line": numbers}, _SCHEMA)
    cells = cells.filter(pl.any_horizontal(pl.col("start", "end", "label").is_not_null()))
    if len(startless := cells.filter(pl.col("start").is_null())):
        raise InputError(f"{option}: {startless['place'][0]} has no start. Fill it in, or delete the row.")
    return cells, source


def _joined(columns: list[pl.Series], rows: int) -> pl.Series:
    """A date and its time of day as one text. Date-times that all lie at midnight are how frames hold days."""
    texts = []
    for column in columns:
        if column.dtype == pl.Datetime and (column.dt.truncate("1d") == column).all():
            column = column.dt.date()
        text = pl.Series(list(map(_text, column)), dtype=pl.String)
        texts.append(text.str.strip_suffix(".0") if column.dtype.is_float() else text)
    if not texts:
        return pl.repeat(None, rows, dtype=pl.String, eager=True)
    return pl.select(pl.concat_str(map(pl.lit, texts), separator=" ", ignore_nulls=True)).to_series().replace("", None)
