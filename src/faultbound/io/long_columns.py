"""Which columns of a long export hold its tags and values, and whether a log holds several assets."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import polars as pl

from faultbound.base.errors import InputError, listed
from faultbound.io.cells import holds_text, is_status
from faultbound.io.quality import is_quality_name
from faultbound.io.row_keys import ASSET_WORDS, TAG_WORDS, holds_numbers, is_named_as_key, keys_in
from faultbound.io.table import Table, folded, match_names, only

_TAG = re.compile(rf"(.*({TAG_WORDS}|sensor))?(name|id|path|index)?")
_SURE_TAG = re.compile(rf".*({TAG_WORDS})(name|id|path|index)?")
_ASSET = re.compile(rf".*({ASSET_WORDS})(name|id|no|nr|number)?")
_SURE_ASSET = re.compile(r"(asset|machine|turbine|equipment|device|engine)(name|id|no|nr)?")
_VALUE = re.compile(r".{0,10}(value|val|wert|valor|valeur|valore|reading)|measurement|state")
_UNIT = re.compile(r".{0,11}(units?|uom|einheit)|unitof.*|unitsabbreviation")
_SAMPLE_ROWS = 200_000
_MOST_COLUMNS = 30


class LongColumns(NamedTuple):
    """A tag's name is made of its cells in all of `tags`."""

    tags: tuple[str, ...]
    value: str
    quality: str | None
    unit: str | None


class Shape(NamedTuple):
    """`flaw` says why the rows are not one asset's."""

    long: LongColumns | None = None
    flaw: str = ""


def shape_of(table: Table, signals: Collection[str]) -> Shape:
    """`signals` are the names that the caller expects, as columns or as tags."""
    reading, frame = table.reading, table.frame
    if reading.wide or not frame.height:
        return Shape()
    if table.time is None and (reading.name_column or reading.value_column):
        raise InputError(f"{table.source} has no time column, which a long export needs. Name it with --time.")
    others = [name for name in frame.columns if name != table.time]
    watched = {*match_names(signals, others).values()} - {None} if table.named else set()
    label = match_names([reading.label or ""], others)[reading.label or ""]
    spare = [name for name in others if name not in watched and name != label and not is_quality_name(name)]
    if table.time is None:
        spare = [name for name in spare if folded(name) != folded(reading.batch or "")]
        keys = keys_in(frame, None, [name for name in spare if holds_text(frame[name])])
        advice = "Name the time with --time. If the column is only a status, give --wide."
        flaw = f"{table.source} has rows that take turns by {listed(keys)}, but no time to join them by. {advice}"
        return Shape(flaw=flaw) if keys else _stacked(table, _in_blocks(frame, spare))
    if watched or (label and not reading.name_column):
        return _stacked(table, keys_in(frame, table.time, spare) or _in_blocks(frame, spare))
    given = [reading.name_column] if isinstance(reading.name_column, str) else reading.name_column or ()
    tags = [column.name for column in table.columns(given)]
    value = table.columns([reading.value_column])[0].name if reading.value_column else None
    if not (tags or value) and reading.long_columns and {*reading.long_columns} <= {*others}:
        *tags, value = reading.long_columns
    spare = [name for name in spare if name != value]
    keys = [] if tags else keys_in(frame, table.time, spare)
    head = frame.head(_SAMPLE_ROWS)
    tags = tags or _best_tag(head, keys or _named_tags(head, table.time, spare, signals, value), signals)
    if not tags and value:
        raise InputError(f"{table.source}: no column is plainly that of the tags' names. Give --name-column.")
    if not tags:
        return _stacked(table, _in_blocks(frame, spare))
    qualities = [name for name in others if is_quality_name(name) and name not in (*tags, value)]
    quality = min(qualities, key=lambda name: bool(re.search("(?i)status|flag", name)), default=None)
    rest = [name for name in spare if name not in tags]
    if not table.named and len(rest) == 2 and not value:
        rest, quality = rest[:1], rest[1]
    value = value or _value_among(only(head, rest), head[tags[0]], is_sure=bool(keys or given))
    if value is None:
        if given:
            raise InputError(f"{table.source}: the values may be in {listed(rest)}. Choose with --value-column.")
        return _stacked(table, tags if keys else _in_blocks(frame, spare))
    if keys and not _named(_VALUE, [value]) and (_named(_ASSET, tags) or not _is_plainly_a_key(head[tags[0]])):
        return _stacked(table, tags)
    rest.remove(value) if value in rest else None
    second = _second_key(frame, table.time, tags, value, rest)
    unit = next((name for name in _named(_UNIT, rest) if name not in second), None)
    long = LongColumns((*second, *tags), value, quality, unit)
    # Where the tags repeat under each name of the second key, those are assets. Otherwise they only complete a name.
    is_fleet = second and _ids(frame, long.tags).n_unique() >= 1.5 * _ids(frame, tags).n_unique()
    return Shape(long, _stacked(table, second, tags).flaw if is_fleet else "")


def _in_blocks(frame: pl.DataFrame, spare: list[str]) -> list[str]:
    """Assets whose rows follow one another in time look like one asset's modes, so only their column's name tells."""
    columns = (frame[name].drop_nulls() for name in _named(_SURE_ASSET, spare))
    named = (c for c in columns if holds_text(c) or (c.dtype.is_numeric() and re.search("(?i)asset|id|n[or]$", c.name)))
    return [c.name for c in named if not is_status(c) and 1 < c.rle_id().n_unique() == c.n_unique() < len(c) / 2]


def _stacked(table: Table, keys: Sequence[str], tags: Sequence[str] = ()) -> Shape:
    if not keys:
        return Shape()
    key = max(keys, key=lambda name: (is_named_as_key(name), holds_text(table.frame[name])))
    names = table.frame[key].drop_nulls().unique(maintain_order=True).cast(pl.String).str.strip_suffix(".0")
    return Shape(flaw=several_assets(table.source, key, names, tags))


def several_assets(source: str, key: str, names: Iterable[str], tags: Sequence[str]) -> str:
    as_tags = " ".join(f"--name-column {name!r}" for name in (key, *tags)) + " and --value-column" * (not tags)
    return (
        f"{source} has rows of several assets, told apart by {key!r}: "
        f"{listed(names, 4)}. Give --by {key!r} (by= of fit_fleet and detect_fleet), or keep one asset's rows. "
        f"If they are tags of one asset, give {as_tags}. If the column is only a status, give --wide."
    )


def _named(pattern: re.Pattern[str], names: Sequence[str]) -> list[str]:
    return [name for name in names if (word := re.sub(r"[\W_]", "", folded(name[-80:]))) and pattern.fullmatch(word)]


def _is_plainly_a_key(column: pl.Series) -> bool:
    return holds_text(column) or is_named_as_key(column.name)


def _holds_signals(column: pl.Series, signals: Collection[str]) -> bool:
    return holds_text(column) and any(match_names(signals, column.drop_nulls().unique().cast(pl.String)).values())


def _named_tags(
    head: pl.DataFrame, time: str, spare: list[str], signals: Collection[str], value: str | None
) -> list[str]:
    """Tags that do not take turns, as where there is only one, are known by the model or by the columns' names."""
    if len(spare) > _MOST_COLUMNS:
        return []
    if known := [name for name in spare if signals and _holds_signals(head[name], signals)]:
        return known

    def may_be_tags(name: str) -> bool:
        if folded(name) in ("id", "name", "index"):  # may number the rows, or label long stretches of them
            in_turns = head[name].rle_id().n_unique() > head.height / 10 or not head[time].is_sorted()
            return in_turns and 1 < head[name].n_unique() <= head.height / 2
        return holds_text(head[name]) or bool(re.search("(?i)tag|id", name))

    tags = [name for name in _named(_TAG, spare) if may_be_tags(name)]
    is_bare = len(spare) == 2 and tags and holds_text(head[tags[0]]) and head[tags[0]].n_unique() > 1
    return tags if value or is_bare or _named(_VALUE, spare) else []


def _best_tag(head: pl.DataFrame, names: list[str], signals: Collection[str]) -> list[str]:
    def merit(name: str) -> tuple[int, ...]:
        column = head[name]
        named = (_named(_SURE_TAG, [name]), not _named(_UNIT, [name]), is_named_as_key(name))
        return _holds_signals(column, signals), holds_text(column), *map(bool, named), column.n_unique()

    return sorted(names, key=merit, reverse=True)[:1]


def _value_among(rest: pl.DataFrame, tag: pl.Series, is_sure: bool) -> str | None:
    """The one column that is named as the value, or else the one that holds numbers. None where several do."""
    numbers = [column for column in rest if holds_numbers(column) and column.count() >= len(column) / 2]
    named = [name for name in _named(_VALUE, rest.columns) if rest[name].count()]
    named = [name for name in named if holds_numbers(rest[name]) or not numbers or folded(name) != "state"]
    named = [name for name in named if holds_numbers(rest[name])] or named
    if len(named) == 1 and len({column.name for column in numbers} - {*named}) <= 2 * is_sure:
        return named[0]
    # A tag's number says nothing that its name does not, and neither does the number of the row.
    numbers = [
        c
        for c in numbers
        if not (
            is_named_as_key(c.name)
            or _counts_rows(c)
            or pl.DataFrame({"tag": tag, "other": c}).n_unique() == tag.n_unique() > 1
        )
    ] or numbers
    found = [column.name for column in numbers] or [column.name for column in rest if holds_text(column)]
    return found[0] if len(found) == 1 else None


def _counts_rows(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and bool((column.cast(pl.Float64).diff().abs() == 1).all())


def _second_key(frame: pl.DataFrame, time: str, tags: list[str], value: str, rest: list[str]) -> list[str]:
    """A column whose names take turns even within one tag."""
    rest = [name for name in rest[:_MOST_COLUMNS] if _is_plainly_a_key(frame[name])]
    for name in sorted(rest, key=lambda name: (not holds_text(frame[name]), not is_named_as_key(name))):
        pairs = pl.DataFrame({"tag": _ids(frame, tags), "name": frame[name]})
        counts = pairs.unique(maintain_order=True).group_by("tag", maintain_order=True).len()
        if len(mixed := counts.filter(pl.col("len") == pl.col("len").max().clip(2))):
            rows = only(frame, [time, value, name]).filter(pairs["tag"] == mixed["tag"][0])
            if keys_in(rows, time, [name]):
                return [name]
    return []


def _ids(frame: pl.DataFrame, tags: Sequence[str]) -> pl.Series:
    return only(frame, tags).hash_rows()
