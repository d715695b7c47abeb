"""`faultbound evaluate`."""

from typing import Annotated

from typer import Option

from faultbound.cli.arguments import Healthy, Label, Logs, ModelFile, Time
from faultbound.cli.terminal import show


def evaluate(
    model: ModelFile,
    logs: Logs,
    label: Label = None,
    healthy: Healthy = None,
    time: Time = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Measure false alarms and misses. Without a label, the logs are healthy."""
    from faultbound.detector.detector import load

    evaluation = load(model).evaluate(logs, label=label, healthy=healthy, time=time)
    show(evaluation.model_dump_json(indent=2) if as_json else evaluation)
