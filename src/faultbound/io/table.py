"""A log as it was read: its cells, its time column, and where each row came from."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import Literal

import polars as pl
from pydantic import Field

from faultbound.base.arrays import Ints
from faultbound.base.errors import InputError, listed, suggestion
from faultbound.base.schemas import Strict, validated
from faultbound.io.options import Options

DateOrder = Literal["day-month-year", "month-day-year", "year-month-day"]


class Reading(Strict, Options):
    """How to read a log. A model keeps this, and reads later logs in the same way."""

    # What the history showed. These settle only what a later log, or a live row, leaves open.
    date_order: DateOrder | None = None
    clock: str | None = None  # the column with the time of day, where the date has its own
    time_unit: float | None = Field(default=None, gt=0)  # in seconds, where times are numbers
    time_origin: float = 0.0  # in seconds since 1970, where those numbers count days
    decimal_mark: Literal[".", ","] | None = None
    good_quality: str | None = None
    long_columns: tuple[str, ...] = ()  # those of a long export's tags, and then of its values
    digit_dates: bool = False  # whether 2024031408 is a date, and not seconds since 1970
    label: str | None = None  # a column that is therefore neither a quality nor the names of tags
    batch: str | None = None  # the column of batches' names
    batch_clock: bool = False  # whether the time starts again in each batch, and so cannot order the rows

    def updated(self, **options: object) -> "Reading":
        """This reading, with those options changed that are not None. An empty text unsets one."""
        given = {name: None if value == "" else value for name, value in options.items() if value is not None}
        return validated(Reading, self.model_dump() | given, "Reading the log", "option")

    def taking(self, keywords: dict[str, object]) -> "Reading":
        """This reading, updated with those keywords that are options of reading. They are taken out of the dict."""
        return self.updated(**{name: keywords.pop(name) for name in Options.__annotations__ if name in keywords})

    def with_label(self, label: object) -> "Reading":
        return self.updated(label=label) if isinstance(label, str) else self

    def for_later_logs(self) -> "Reading":
        """A later log may plainly write its dates the other way, so the user's choice is kept as the usual order.

        A query is not kept: it names the history's rows, and a model runs nothing that it holds.
        """
        return self.model_copy(update={"day_first": None, "query": None})


@dataclass(frozen=True)
class Table:
    """`time` names a column of date-times or of seconds. Columns that are not `named` go by their order.

    `lines` are the rows' line numbers in their file, and `reading` holds all that was settled in reading it.
    A piece of a large file that had to be sorted has its rows' `positions` in the file. So has a `part`, which is
    one of the stretches, numbered from 0, that periods left of a log. Columns that are set `aside` are no signals.
    In a table that `is_sparse`, the rows of one time are still to be joined.
    """

    frame: pl.DataFrame
    source: str
    time: str | None = None
    named: bool = True
    units: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    lines: Ints | None = None
    reading: Reading = field(default_factory=Reading)
    positions: Ints | None = None
    part: int | None = None
    aside: tuple[str, ...] = ()
    is_sparse: bool = False

    def place(self, row: int) -> str:
        return f"row {row}" if self.lines is None else f"line {self.lines[row]}"

    def where(self, kept: pl.Series) -> "Table":
        if kept.all():
            return self
        lines, positions = (None if rows is None else rows[kept.to_numpy()] for rows in (self.lines, self.positions))
        return replace(self, frame=self.frame.filter(kept), lines=lines, positions=positions)

    def noting(self, *notes: str) -> "Table":
        return replace(self, notes=(*self.notes, *notes))

    def columns(self, names: Iterable[str]) -> list[pl.Series]:
        """The columns with these names, whatever their letter case or padding."""
        found = match_names(names, self.frame.columns)
        if absent := [name for name, column in found.items() if column is None]:
            spare = [column for column in self.frame.columns if column not in (*found.values(), self.time)]
            hint = f" {suggestion(absent[0], spare)}" if spare else ""
            raise InputError(f"{self.source} has no column {listed(absent)}.{hint}")
        return [self.frame.get_column(column) for column in found.values() if column is not None]


def only(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """As `select`, to which a name such as * would be a pattern."""
    return pl.DataFrame([frame[name] for name in names])


def line_list(lines: Collection[int] | pl.Series, noun: str = "line") -> str:
    first = ", ".join(map(str, islice(lines, 5)))
    return f"{noun}{'s' * (len(lines) > 1)} {first}" + f" and {len(lines) - 5:,} more" * (len(lines) > 5)


@lru_cache(maxsize=2**14)
def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def match_names(wanted: Iterable[str], present: Iterable[str]) -> dict[str, str | None]:
    """The present name for each wanted one. Exact matches go first, so `T` and `t` can both be columns."""
    wanted, exact = list(wanted), dict.fromkeys(present)
    if (taken := set(wanted)) <= exact.keys():
        return dict(zip(wanted, wanted, strict=True))
    loose = {folded(name): name for name in exact if name not in taken}
    return {name: name if name in exact else loose.pop(folded(name), None) for name in wanted}
