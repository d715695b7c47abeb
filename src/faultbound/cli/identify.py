"""`faultbound identify`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from faultbound.base.outputs import PLANT, check_outputs
from faultbound.cli.arguments import (
    Between,
    Exclude,
    Force,
    Healthy,
    Label,
    Logs,
    Running,
    periods,
    reads_logs,
)
from faultbound.cli.terminal import show, show_table, tell

_PLANT = "A plant file with rough values. It may lack tolerances and noise."
_MARGIN = "A factor on the narrowest tolerances that cover the logs (1.25)."


@reads_logs
def identify(
    plant: Annotated[Path, Argument(metavar="PLANT", help=_PLANT)],
    logs: Logs,
    output: Annotated[Path, Option("--output", "-o", metavar="FITTED.toml", help="The plant file to write.")],
    hold: Annotated[list[str] | None, Option(metavar="PARAMETER", help="Keep its value and tolerance.")] = None,
    margin: Annotated[float | None, Option(metavar="FACTOR", help=_MARGIN)] = None,
    label: Label = None,
    healthy: Healthy = None,
    running: Running = None,
    exclude: Exclude = None,
    between: Between = None,
    force: Force = False,
    **reading: Any,
) -> None:
    """Estimate a plant's parameters, timings, noise and tolerances from healthy logs."""
    check_outputs([(output, PLANT)], [plant, *logs], force)
    from faultbound.detector.plant import MARGIN, Plant

    fitted = Plant.load(plant, rough=True).identify(
        logs,
        hold=hold or (),
        margin=MARGIN if margin is None else margin,
        label=label,
        healthy=healthy,
        running=running,
        **periods(exclude, between),
        **reading,
    )
    fitted.save(output)
    found = fitted.identification
    for table in (table for table in (found.parameters, found.timings, found.outputs) if table.height):
        show_table(table, most=table.height)
        show("")
    tell(*found.notes, f"Saved {output}.")
