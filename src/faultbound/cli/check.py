"""`faultbound check`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from faultbound.cli.arguments import DayFirst, Encoding, Resample, Sheet, Time
from faultbound.cli.terminal import show


def check(
    log: Annotated[Path, Argument(metavar="LOG", help="A log. - is standard input.")],
    time: Time = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    day_first: DayFirst = None,
    resample: Resample = None,
) -> None:
    """Show what is read from a log, and what is odd in it."""
    from faultbound.preprocess import check as checking

    show(checking.check(log, time=time, sheet=sheet, encoding=encoding, day_first=day_first, resample=resample))
