"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from faultbound.base.errors import InputError

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file made by `fit`.")]
Logs = Annotated[list[Path], Argument(metavar="LOG...", help="Logs, each a separate run. - is standard input.")]
Time = Annotated[str | None, Option("--time", metavar="COLUMN", help="The time column, if it is not found.")]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="A workbook's sheet, by name or number.")]
Encoding = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="The text's encoding, if not UTF-8, UTF-16 or cp1252.")
]
DayFirst = Annotated[
    bool | None,
    Option(
        "--day-first/--month-first", help="How to read 01/02/2024, where the log leaves it open.", show_default=False
    ),
]
Resample = Annotated[
    str | None, Option("--resample", metavar="PERIOD", help="Align the rows to a period such as 1min, looking back.")
]
Label = Annotated[str | None, Option("--label", metavar="COLUMN", help="The column that marks faulty rows.")]
Healthy = Annotated[
    list[str] | None,
    Option("--healthy", metavar="LABEL", help="A label that means healthy, if not false, 0, normal or ok."),
]
History = Annotated[list[Path] | None, Argument(metavar="[LOG...]", help="History, each log a separate run.")]
PlantFile = Annotated[Path | None, Option(metavar="FILE", help="A plant file with the equations.")]
Far = Annotated[str, Option(metavar="RATE", help="False alarms: a share of rows, or events as 1/week.")]
Confidence = Annotated[float, Option(help="How sure the fit must be that the rate holds.")]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to leave out.")]
Running = Annotated[str | None, Option(metavar="EXPR", help="When the plant runs, as in 'AMP > 5'.")]
Report = Annotated[Path | None, Option("--report", metavar="REPORT.html", help="Also write a page with pictures.")]
Force = Annotated[bool, Option("--force", help="Replace files that are not earlier outputs of the same kind.")]
Seed = Annotated[int, Option("--seed", min=0, help="The same seed gives the same result.")]


def settings(pairs: list[str] | None, flag: str) -> dict[str, Any]:
    """NAME=VALUE pairs. A value is JSON where it can be, else text."""
    import json

    found = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"Write {flag} as NAME=VALUE, not {pair!r}.")
        try:
            found[name.strip()] = json.loads(value)
        except (ValueError, RecursionError):
            found[name.strip()] = value
    return found
