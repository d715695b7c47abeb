"""Long exports, which have a line for each tag and time: pivot them and resample."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import polars as pl

from faultbound.base.durations import seconds_in
from faultbound.base.errors import InputError, listed
from faultbound.io.cells import words_of
from faultbound.io.files.streams import check_columns
from faultbound.io.long_columns import LongColumns, several_assets, shape_of
from faultbound.io.quality import good_codes
from faultbound.io.quality_columns import QualityColumns
from faultbound.io.resampler import Aligner
from faultbound.io.row_keys import is_named_as_key
from faultbound.io.table import Table, match_names


class Tags:
    """Learns a long export's tags, units and quality codes from all its pieces, then splits each piece by tag."""

    def __init__(self, columns: LongColumns, first: Table) -> None:
        self.columns, self.source, self.time = columns, first.source, str(first.time)
        self.units: dict[str, str] = {}
        self._qualities: Counter[str] = Counter()
        self._usual = first.reading.good_quality
        self._unused = [name for name in first.frame.columns if name not in (*columns.tags, *columns, first.time)]
        # A large file may give one asset's lines after another's, so that its first piece shows only one.
        keys = (first.frame[name] for name in self._unused if is_named_as_key(name))
        self._first_asset = {column.name: _text(column)[0] for column in keys if column.n_unique() == 1}
        self._first_times = first.frame[self.time].min(), first.frame[self.time].max()
        self._first_tags: list[str] | None = None

    def learn(self, table: Table) -> pl.DataFrame:
        """Returns the piece's records in a plain form: time, tag, value and quality."""
        tags, value, quality, unit = self.columns
        names = pl.concat_str([pl.lit(_text(table.frame[tag])) for tag in tags], separator=".", ignore_nulls=True)
        frame = table.frame.select(
            time=table.frame[self.time],
            tag=names.replace("", None),
            value=table.frame[value],
            quality=words_of(_text(table.frame[quality])).replace("", None) if quality else pl.lit(None, pl.String),
            unit=_text(table.frame[unit]) if unit else pl.lit(None, pl.String),
        )
        self._first_tags = self._first_tags or frame["tag"].drop_nulls().unique().to_list()
        for key, name in self._first_asset.items():
            again = frame["tag"].is_in(self._first_tags) & frame["time"].is_between(*self._first_times)
            if len(others := _text(table.frame[key]).filter(again & (_text(table.frame[key]) != name))):
                raise InputError(several_assets(self.source, key, [name, others[0]], tags))
        frame = frame.drop_nulls(["time", "tag"])
        found = frame.group_by("tag", maintain_order=True).agg(pl.col("unit").drop_nulls().first())
        check_columns(len(found), self.source)
        self.units |= {name: self.units.get(name) or unit or "" for name, unit in found.iter_rows()}
        check_columns(len(self.units), self.source)
        self._qualities.update(dict(frame["quality"].drop_nulls().value_counts().iter_rows()))
        return frame.drop("unit")

    def good_codes(self) -> list[str]:
        return good_codes([code for code, _ in self._qualities.most_common()], self.columns.quality or "", self._usual)

    def notes(self) -> list[str]:
        tags, value, quality, _ = self.columns
        notes = [f"A long export: each of the {len(self.units):,} tags in {listed(tags)} became a column of {value!r}."]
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
        """A table that is `to_judge` is refused if it holds several assets, or if its tags seldom share a time."""
        resample, (columns, self._flaw) = first.reading.resample, shape_of(first, signals)
        if self._flaw and (to_judge or (resample and not columns)):
            raise InputError(self._flaw)
        self._qualities = None if columns else QualityColumns(first, signals)
        if (resample or first.is_sparse) and first.time is None:
            raise InputError(f"{first.source} has no time column, so it cannot be aligned. Name one with --time.")
        self.is_needed = bool(resample or columns or first.is_sparse)
        self._first, self._signals, self._to_judge = (
            self.screened(replace(first, frame=first.frame.clear(), lines=None)),
            signals,
            to_judge,
        )
        self._tags = Tags(columns, first) if columns else None
        self._aligner = Aligner(seconds_in(resample) if resample else None, first.source)

    def whole(self, table: Table) -> Table:
        table = self.screened(table)
        if self.is_needed:
            notes, table = table.notes, self.reshaped(self.learn(table), is_last=True)
            table = replace(table, notes=tuple(dict.fromkeys([*notes, *table.notes])))
        return table.noting(self._flaw) if self._flaw else table

    def screened(self, table: Table) -> Table:
        """A piece of a wide log, without its values of bad quality."""
        return self._qualities.applied(table) if self._qualities else table

    def learn(self, table: Table) -> pl.DataFrame:
        """The piece's records, with the time first."""
        return self._tags.learn(table) if self._tags else table.frame

    def reshaped(self, records: pl.DataFrame, is_last: bool) -> Table:
        table, time = self._first, str(self._first.time)
        if self._tags:
            tags = self._tags.split(records)
            good, long = next(iter(self._tags.good_codes()), None), self._tags.columns
            reading = table.reading.updated(good_quality=good, long_columns=(*long.tags, long.value))
            units = {tag: unit for tag, unit in self._tags.units.items() if unit}
            table = replace(table, named=True, units=units, reading=reading).noting(*self._tags.notes())
        else:
            # In a wide log an empty cell is a time at which only other tags were logged.
            tags = {c.name: pl.DataFrame({"time": records[time], "value": c}).drop_nulls() for c in records.drop(time)}
        if not tags:
            return table
        frame = self._aligner.aligned(tags, time, is_last)
        frame = frame.with_columns(pl.col(pl.Float64).fill_nan(None))
        table = replace(table, frame=frame, time=frame.columns[0], is_sparse=False)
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
