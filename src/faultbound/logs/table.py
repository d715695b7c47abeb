"""A log as it was read: its cells, its time column, and where each row came from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from faultbound.base.errors import InputError, listed, suggestion
from faultbound.base.schemas import Strict, validated


class Reading(Strict):
    """How to read a log. A model keeps this, and reads later logs in the same way."""

    time: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    day_first: bool | None = None
    resample: str | None = None

    def updated(self, **options: object) -> "Reading":
        """This reading, with those options changed that are not None."""
        given = {name: value for name, value in options.items() if value is not None}
        return validated(Reading, self.model_dump() | given, "Reading the log", "option")


def row_number(row: int) -> str:
    return f"row {row}"


@dataclass(frozen=True)
class Table:
    """`time` names a column of date-times or of seconds. Columns that are not `named` go by their order."""

    frame: pl.DataFrame
    source: str
    time: str | None = None
    named: bool = True
    units: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    place: Callable[[int], str] = row_number

    def columns(self, names: Iterable[str]) -> list[pl.Series]:
        """The columns with these names, whatever their letter case or padding."""
        found = match_names(names, self.frame.columns)
        if absent := [name for name, column in found.items() if column is None]:
            spare = [column for column in self.frame.columns if column not in found.values()]
            hint = f" {suggestion(absent[0], spare)}" if spare else ""
            raise InputError(f"{self.source} has no column {listed(absent)}.{hint}")
        return [self.frame[column] for column in found.values() if column is not None]


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def match_names(wanted: Iterable[str], present: Iterable[str]) -> dict[str, str | None]:
    """The present name for each wanted one. Exact matches go first, so `T` and `t` can both be columns."""
    wanted, exact = list(wanted), dict.fromkeys(present)
    taken = set(wanted)
    loose = {folded(name): name for name in exact if name not in taken}
    return {name: name if name in exact else loose.pop(folded(name), None) for name in wanted}
