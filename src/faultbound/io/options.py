"""The options for reading a log. One that is listed here is taken by every command and function, and kept in models."""

from dataclasses import dataclass
from typing import Annotated, Literal


@dataclass(frozen=True)
class Help:
    """How the command line shows an option. Its flag is its name, and it is `typed` as declared, unless given."""

    value: str | None
    text: str
    flag: str | None = None
    typed: object = None


class Options:
    time: Annotated[str | None, Help("COLUMN", "The time column, if it is not found.")] = None
    day_first: Annotated[
        bool | None, Help(None, "How to read 01/02/2024, where the log leaves it open.", "--day-first/--month-first")
    ] = None
    resample: Annotated[str | None, Help("PERIOD", "Align the rows to a period such as 1min, looking back.")] = None
    encoding: Annotated[str | None, Help("NAME", "The text's encoding, such as cp1250.")] = None
    sheet: Annotated[str | int | None, Help("NAME", "A workbook's sheet, by name or number.", typed=str | None)] = None
    header_row: Annotated[int | None, Help("LINE", "The line with the columns' names, from 1. 0 if there is none.")] = (
        None
    )
    separator: Annotated[str | None, Help("CHARACTER", "What parts the cells, such as ';', tab or space.")] = None
    decimal: Annotated[Literal[".", ","] | None, Help(".|,", "The decimal mark.", typed=str | None)] = None
    time_format: Annotated[
        str | None, Help("FORMAT", "How times are written, as in '%d.%m.%y %H%M', or the unit of numbers, as in ms.")
    ] = None
    name_column: Annotated[
        str | tuple[str, ...] | None,
        Help("COLUMN", "In a long export, the column of the tags' names. May be repeated.", typed=list[str] | None),
    ] = None
    value_column: Annotated[str | None, Help("COLUMN", "In a long export, the column of values.")] = None
    wide: Annotated[
        bool | None, Help(None, "Each column is a signal of one asset, whatever it looks like.", "--wide/--no-wide")
    ] = None
    query: Annotated[str | None, Help("SQL", "What to read, where the log is a database.")] = None
