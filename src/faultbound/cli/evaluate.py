"""`faultbound evaluate`."""

from typing import Annotated, Any

from typer import Option

from faultbound.base.outputs import REPORT, check_outputs
from faultbound.cli.arguments import (
    Between,
    Exclude,
    Force,
    Healthy,
    Label,
    Logs,
    ModelFile,
    Report,
    periods,
    reads_logs,
)
from faultbound.cli.terminal import show, tell


@reads_logs
def evaluate(
    model: ModelFile,
    logs: Logs,
    label: Label = None,
    healthy: Healthy = None,
    exclude: Exclude = None,
    between: Between = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    report: Report = None,
    force: Force = False,
    **reading: Any,
) -> None:
    """Measure false alarms and misses. Without a label, the logs are healthy."""
    check_outputs([(report, REPORT)], [model, *logs], force)
    from faultbound.detector.detector import load

    evaluation = load(model).evaluate(logs, label=label, healthy=healthy, **periods(exclude, between), **reading)
    tell(*evaluation.notes)
    show(evaluation.model_dump_json(indent=2) if as_json else evaluation)
    if report:
        tell(f"Wrote {evaluation.report(report, force=force)}.")
