"""Long exports, which have a line for each tag and time: find their columns, pivot them and resample."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from faultbound.base.durations import seconds_in
from faultbound.base.errors import InputError, listed
from faultbound.io.cells import holds_text, words_of
from faultbound.io.files.streams import check_columns
from faultbound.io.quality import good_codes, is_quality_name
from faultbound.io.resampler import Aligner
from faultbound.io.table import Table, folded, match_names

_TAG = re.compile(
    r"(.*(tag|var|variable|point|item|signal|sensor|channel|param|parameter|metric|node|field))?(name|id|path|index)?"
)
_VALUE = re.compile(r".{0,10}(value|val|wert|valor|valeur|valore|reading|measurement)")
_UNIT = re.compile(r".{0,11}(units?|uom|einheit)")
_SAMPLE_ROWS = 200_000


class LongColumns(NamedTuple):
    tag: str
    value: str
    quality: str | None
    unit: str | None


def find_long(table: Table, signals: Collection[str]) -> LongColumns | None:
    """The columns are known by their names, or by each time having a line for each of several names."""
    others = [name for name in table.frame.columns if name != table.time]
    if table.time is None or not 2 <= len(others) <= 12 or not table.frame.height:
        return None
    if table.named and any(match_names(signals, others).values()):
        return None

    def named(pattern: re.Pattern[str], names: list[str]) -> list[str]:
        return [name for name in names if (word := re.sub(r"[\W_]", "", folded(name))) and pattern.fullmatch(word)]

    head = table.frame.head(_SAMPLE_ROWS)
    values = named(_VALUE, others)
    tags = [name for name in named(_TAG, others) if holds_text(head[name]) or re.search("(?i)tag|id", name)]
    tags = [name for name in tags if _may_be_tags(head, table.time, name)]
    quality, unit = next(filter(is_quality_name, others), None), next(iter(named(_UNIT, others)), None)
    numbers = [name for name in others if head[name].dtype.is_numeric() and name not in (*tags, quality)]
    if tags and len(values) == 1 and len(set(numbers) - {*values}) <= 2:
        tag = max(tags, key=lambda name: (head[name].n_unique(), holds_text(head[name])))
        if len(numbers) <= 1 or _is_keyed(head, table.time, tag):
            return LongColumns(tag, values[0], quality, unit)
    for tag in (name for name in others if holds_text(head[name]) and name not in (quality, unit)):
        rest = values or [name for name in others if name not in (tag, quality, unit)]
        if not table.named and len(rest) == 2:
            rest, quality = rest[:1], rest[1]
        is_known = any(match_names(signals, head[tag].drop_nulls().unique().cast(pl.String)).values())
        if (
            len(rest) == 1
            and rest != [tag]
            and (is_known or _is_keyed(head, table.time, tag) or (tag in tags and head[tag].n_unique() > 1))
        ):
            return LongColumns(tag, rest[0], quality, unit)
    return None


def _may_be_tags(head: pl.DataFrame, time: str, name: str) -> bool:
    """A column called only `id` or `name` may number the rows, or label long stretches of them."""
    if folded(name) not in ("id", "name", "index") or _is_keyed(head, time, name):
        return True
    in_turns = head[name].rle_id().n_unique() > head.height / 10 or not head[time].is_sorted()
    return in_turns and 1 < head[name].n_unique() <= head.height / 2


def _is_keyed(head: pl.DataFrame, time: str, tag: str) -> bool:
    return head[[time, tag]].n_unique() > 1.5 * head[time].n_unique()


class Tags:
    """Learns a long export's tags, units and quality codes from all its pieces, then splits each piece by tag."""

    def __init__(self, columns: LongColumns, first: Table) -> None:
        self.columns, self.source, self.time = columns, first.source, str(first.time)
        self.units: dict[str, str] = {}
        self._qualities: Counter[str] = Counter()
        self._usual = first.reading.good_quality
        self._unused = [name for name in first.frame.columns if name not in (*columns, first.time)]

    def learn(self, table: Table) -> pl.DataFrame:
        """Returns the piece's records in a plain form: time, tag, value and quality."""
        tag, value, quality, unit = self.columns
        frame = table.frame.select(
            time=table.frame[self.time],
            tag=_text(table.frame[tag]).replace("", None),
            value=table.frame[value],
            quality=words_of(_text(table.frame[quality])).replace("", None) if quality else pl.lit(None, pl.String),
            unit=_text(table.frame[unit]) if unit else pl.lit(None, pl.String),
        ).drop_nulls(["time", "tag"])
        found = frame.group_by("tag", maintain_order=True).agg(pl.col("unit").drop_nulls().first())
        check_columns(len(found), self.source)
        self.units |= {name: self.units.get(name) or unit or "" for name, unit in found.iter_rows()}
        check_columns(len(self.units), self.source)
        self._qualities.update(dict(frame["quality"].drop_nulls().value_counts().iter_rows()))
        return frame.drop("unit")

    def good_codes(self) -> list[str]:
        return good_codes([code for code, _ in self._qualities.most_common()], self.columns.quality or "", self._usual)

    def notes(self) -> list[str]:
        tag, value, quality, _ = self.columns
        notes = [f"A long export: each of the {len(self.units):,} tags in {tag!r} became a column of {value!r}."]
        notes += [f"It leaves out {listed(self._unused)}."] * bool(self._unused)
        good = self.good_codes()
        if bad := {code: count for code, count in self._qualities.most_common() if code not in good}:
            notes.append(f"{sum(bad.values()):,} values are missing, as their {quality!r} is {listed(bad)}.")
        return [f"{self.source}: {' '.join(notes)}"]

    def split(self, records: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """Each tag's times and values, in the file's order. A bad value is null."""
        good = pl.col("quality").is_null() | pl.col("quality").is_in(self.good_codes())
        records = records.select("time", "tag", value=pl.when(good).then("value"))
        parts = records.partition_by("tag", as_dict=True, include_key=False)
        none = records.drop("tag").clear()
        return {tag: _with_own_type(parts.get((tag,), none)) for tag in self.units}


def _text(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text.str.strip_chars().str.normalize("NFC")


def _with_own_type(records: pl.DataFrame) -> pl.DataFrame:
    numbers = records["value"].cast(pl.Float64, strict=False)
    return records.with_columns(numbers) if numbers.null_count() == records["value"].null_count() else records


# Tags share their times if some tag has a value in this share of the rows.
_SHARED_ROWS = 2 / 3
_FULL_ENOUGH = 0.9
_ADVICE = "Align them with --resample, as in --resample 1min (in Python, fb.read(path, resample='1min'))."


class Reshaper:
    """Give it each piece to `learn`. Then give the records back to `reshaped`, by consecutive stretches of time."""

    def __init__(self, first: Table, signals: Collection[str], to_judge: bool) -> None:
        """A table that is `to_judge` is refused if its tags seldom share a time."""
        resample, columns = first.reading.resample, find_long(first, signals)
        if resample and first.time is None:
            raise InputError(f"{first.source} has no time column, so it cannot be resampled. Name one with --time.")
        self.is_needed = bool(resample or columns)
        self._first, self._signals, self._to_judge = (
            replace(first, frame=first.frame.clear(), lines=None),
            signals,
            to_judge,
        )
        self._tags = Tags(columns, first) if columns else None
        self._aligner = Aligner(seconds_in(resample) if resample else None, first.source)

    def whole(self, table: Table) -> Table:
        return self.reshaped(self.learn(table), is_last=True) if self.is_needed else table

    def learn(self, table: Table) -> pl.DataFrame:
        """The piece's records, with the time first."""
        return self._tags.learn(table) if self._tags else table.frame

    def reshaped(self, records: pl.DataFrame, is_last: bool) -> Table:
        table, time = self._first, str(self._first.time)
        if self._tags:
            tags = self._tags.split(records)
            reading = table.reading.updated(good_quality=next(iter(self._tags.good_codes()), None))
            units = {tag: unit for tag, unit in self._tags.units.items() if unit}
            table = replace(table, named=True, units=units, reading=reading).noting(*self._tags.notes())
        else:
            # In a wide log an empty cell is a time at which only other tags were logged.
            tags = {c.name: pl.DataFrame({"time": records[time], "value": c}).drop_nulls() for c in records.drop(time)}
        if not tags:
            return table
        frame = self._aligner.aligned(tags, time, is_last)
        table = replace(table, frame=frame, time=frame.columns[0])
        if table.reading.resample or not frame.height:
            return table
        wanted = [name for name in match_names(self._signals, tags).values() if name] or list(tags)
        shares = [len(tags[name]) / frame.height for name in wanted]
        if max(shares) < _SHARED_ROWS and self._to_judge:
            raise InputError(f"{table.source} has tags that are logged at different times. {_ADVICE}")
        if sum(shares) < _FULL_ENOUGH * len(shares):
            table = table.noting(
                f"{table.source}: Many rows lack some tags, which are logged at other times. {_ADVICE}"
            )
        return table
