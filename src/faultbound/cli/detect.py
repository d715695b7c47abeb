"""`faultbound detect`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from faultbound.base.errors import InputError
from faultbound.base.outputs import EVENTS, REPORT, ROWS, STATE, check_outputs
from faultbound.cli.arguments import (
    Between,
    Exclude,
    Force,
    Logs,
    ModelFile,
    periods,
    reads_logs,
)
from faultbound.cli.fleets import By, Scheduler, Workers, fleet_in, report_fleet
from faultbound.cli.terminal import show, show_events, tell


@reads_logs
def detect(
    model: ModelFile,
    logs: Logs,
    output: Annotated[Path | None, Option("--output", "-o", metavar="ROWS.csv", help="Each row's verdict.")] = None,
    events: Annotated[Path | None, Option(metavar="EVENTS.csv", help="One line for each incident.")] = None,
    report: Annotated[
        Path | None, Option(metavar="REPORT.html", help="Also write a page with pictures. For a fleet, a folder.")
    ] = None,
    state: Annotated[
        Path | None, Option(metavar="FILE", help="Carry on from this file, and bring it up to date.")
    ] = None,
    expected: Annotated[bool, Option("--expected", help="Add each signal's expected value to the rows file.")] = False,
    exclude: Exclude = None,
    between: Between = None,
    by: By = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    force: Force = False,
    **reading: Any,
) -> None:
    """Judge logs, and list the events.

    For a fleet, LOG is a folder of assets (or one table, with --by), and MODEL, --output, --report and --state are
    folders too.
    """
    chosen = periods(exclude, between)
    if expected and not output:
        raise InputError("--expected adds columns to the rows file, so name one with -o.")
    if fleet := fleet_in(logs, by, workers, scheduler):
        from faultbound.fleet.fleets import detect_fleet

        where: dict[str, Any] = {"by": by, "workers": workers, "scheduler": scheduler, "force": force}
        where |= reading | chosen | {"report": report, "state": state, "expected": expected}
        report_fleet(detect_fleet(model, fleet, rows=output, events=events, **where))
        return
    check_outputs(
        [(output, ROWS), (events, EVENTS), (report, REPORT), (state, STATE)],
        [model, *logs, *(exclude or []), *(between or [])],
        force,
    )
    from faultbound.detector.detector import load
    from faultbound.detector.scan import Outputs, scan
    from faultbound.runtime.run import summary

    detector = load(model)
    found = scan(
        detector,
        logs,
        detector.reading().updated(**reading),
        Outputs(output, events, report, state, expected),
        **chosen,
    )
    tell(*found.notes)
    show(
        summary(found.statuses, found.events.height)
        + f", {found.still_open:,} still open" * bool(state and found.still_open)
    )
    show("\n".join([*found.batches.sentences(), *found.outlook.sentences()]))
    show_events(found.events)
    if report:
        tell(f"Wrote {report}.")
