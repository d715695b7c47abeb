"""The options for reading a log. One that is listed here is taken by every command and function, and kept in models."""

from dataclasses import dataclass
from typing import Annotated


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
