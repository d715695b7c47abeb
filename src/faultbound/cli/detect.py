"""`faultbound detect`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from faultbound.base.writing import check_outputs
from faultbound.cli.arguments import DayFirst, Encoding, Logs, ModelFile, Resample, Sheet, Time
from faultbound.cli.terminal import show, show_table, tell


def detect(
    model: ModelFile,
    logs: Logs,
    output: Annotated[Path | None, Option("--output", "-o", metavar="ROWS.csv", help="Each row's verdict.")] = None,
    events: Annotated[Path | None, Option(metavar="EVENTS.csv", help="One line for each incident.")] = None,
    time: Time = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    day_first: DayFirst = None,
    resample: Resample = None,
) -> None:
    """Judge logs, and list the events."""
    check_outputs([output, events], [model, *logs])
    from faultbound.detector.detector import load
    from faultbound.detector.result import summary
    from faultbound.detector.scanning import scan

    detector = load(model)
    reading = detector.reading().updated(
        time=time, sheet=sheet, encoding=encoding, day_first=day_first, resample=resample
    )
    found = scan(detector, logs, reading, output, events)
    tell(*found.notes)
    show(summary(found.statuses, found.events.height))
    show("\n".join(found.outlook.sentences()))
    show_table(found.events)
