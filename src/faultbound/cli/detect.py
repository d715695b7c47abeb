"""`faultbound detect`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from faultbound.base.outputs import EVENTS, REPORT, ROWS, check_outputs
from faultbound.cli.arguments import (
    Between,
    Exclude,
    Force,
    Logs,
    ModelFile,
    Report,
    periods,
    reads_logs,
)
from faultbound.cli.fleets import By, Scheduler, Workers, fleet_in, report_fleet
from faultbound.cli.terminal import show, show_table, tell


@reads_logs
def detect(
    model: ModelFile,
    logs: Logs,
    output: Annotated[Path | None, Option("--output", "-o", metavar="ROWS.csv", help="Each row's verdict.")] = None,
    events: Annotated[Path | None, Option(metavar="EVENTS.csv", help="One line for each incident.")] = None,
    report: Report = None,
    exclude: Exclude = None,
    between: Between = None,
    by: By = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    force: Force = False,
    **reading: Any,
) -> None:
    """Judge logs, and list the events.

    For a fleet, LOG is a folder of assets (or one table, with --by), and MODEL and --output are folders too.
    """
    chosen = periods(exclude, between)
    if fleet := fleet_in(logs, by, workers, scheduler, report):
        from faultbound.fleet.fleets import detect_fleet

        where: dict[str, Any] = {"by": by, "workers": workers, "scheduler": scheduler, "force": force}
        where |= reading | chosen
        report_fleet(detect_fleet(model, fleet, rows=output, events=events, **where))
        return
    check_outputs(
        [(output, ROWS), (events, EVENTS), (report, REPORT)], [model, *logs, *(exclude or []), *(between or [])], force
    )
    from faultbound.detector.detector import load
    from faultbound.detector.scan import scan
    from faultbound.runtime.run import summary

    detector = load(model)
    found = scan(detector, logs, detector.reading().updated(**reading), output, events, report, **chosen)
    tell(*found.notes)
    show(summary(found.statuses, found.events.height))
    show("\n".join(found.outlook.sentences()))
    show_table(found.events)
    if report:
        tell(f"Wrote {report}.")
