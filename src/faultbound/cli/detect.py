"""`faultbound detect`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from faultbound.base.errors import InputError
from faultbound.base.outputs import BINARY_LOGS, check_outputs, check_suffix
from faultbound.cli.arguments import DayFirst, Encoding, Logs, ModelFile, Report, Resample, Sheet, Time
from faultbound.cli.fleets import By, Scheduler, Workers, fleet_in, report_fleet
from faultbound.cli.terminal import show, show_table, tell
from faultbound.report.html import check_report


def detect(
    model: ModelFile,
    logs: Logs,
    output: Annotated[Path | None, Option("--output", "-o", metavar="ROWS.csv", help="Each row's verdict.")] = None,
    events: Annotated[Path | None, Option(metavar="EVENTS.csv", help="One line for each incident.")] = None,
    report: Report = None,
    time: Time = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    day_first: DayFirst = None,
    resample: Resample = None,
    by: By = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Judge logs, and list the events.

    For a fleet, LOG is a folder of assets (or Parquet, with --by), and MODEL and --output are folders too.
    """
    options = {"time": time, "sheet": sheet, "encoding": encoding, "day_first": day_first, "resample": resample}
    if fleet := fleet_in(logs, by, workers, scheduler, report):
        from faultbound.fleet.fleets import detect_fleet

        done = detect_fleet(
            model, fleet, by=by, rows=output, events=events, workers=workers, scheduler=scheduler, **options
        )
        report_fleet(done)
        return
    check_outputs([output, events], [model, *logs])
    check_report(report, [output, events, model, *logs])
    from faultbound.detector.detector import load
    from faultbound.detector.scan import scan
    from faultbound.runtime.run import summary

    detector = load(model)
    for table in (output, events):
        check_suffix(table, "a CSV file", BINARY_LOGS)
        _keep_if_a_log(table, detector.signals)
    reading = detector.reading().updated(**options)
    found = scan(detector, logs, reading, output, events, report)
    tell(*found.notes)
    show(summary(found.statuses, found.events.height))
    show("\n".join(found.outlook.sentences()))
    show_table(found.events)
    if report:
        tell(f"Wrote {report}.")


def _keep_if_a_log(output: Path | None, signals: list[str]) -> None:
    """`-o *.csv` would make the first log the output."""
    if output is not None and output.is_file():
        with suppress(OSError), output.open(encoding="utf-8", errors="ignore") as file:
            header = file.readline(1_000_000).casefold()
            if all(name.casefold() in header for name in signals) and not re.match(
                r"(time|row),score,|start,end,", header
            ):
                raise InputError(f"{output} is a log of the model's signals, and would be lost. Choose another name.")
