"""`faultbound evaluate`."""

from typing import Annotated

from typer import Option

from faultbound.base.outputs import REPORT, check_outputs
from faultbound.cli.arguments import (
    DayFirst,
    Encoding,
    Force,
    Healthy,
    Label,
    Logs,
    ModelFile,
    Report,
    Resample,
    Sheet,
    Time,
)
from faultbound.cli.terminal import show, tell


def evaluate(
    model: ModelFile,
    logs: Logs,
    label: Label = None,
    healthy: Healthy = None,
    time: Time = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    day_first: DayFirst = None,
    resample: Resample = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    report: Report = None,
    force: Force = False,
) -> None:
    """Measure false alarms and misses. Without a label, the logs are healthy."""
    check_outputs([(report, REPORT)], [model, *logs], force)
    from faultbound.detector.detector import load
    from faultbound.io.sources import open_tables

    detector = load(model)
    reading = detector.reading().updated(
        time=time, sheet=sheet, encoding=encoding, day_first=day_first, resample=resample
    )
    tables = open_tables(logs, reading, detector.model.card.job.log.names)
    evaluation = detector.evaluate(tables, label=label, healthy=healthy)
    tell(*dict.fromkeys(note for table in tables for note in table.notes))
    show(evaluation.model_dump_json(indent=2) if as_json else evaluation)
    if report:
        tell(f"Wrote {evaluation.report(report, force=force)}.")
