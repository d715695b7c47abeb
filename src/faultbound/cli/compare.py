"""`faultbound compare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from faultbound.base.errors import InputError
from faultbound.base.outputs import COMPARISON, REPORT, check_outputs, whole_file
from faultbound.cli.arguments import (
    Batch,
    Between,
    Condition,
    Confidence,
    Exclude,
    Far,
    Force,
    Healthy,
    History,
    Ignore,
    Label,
    PlantFile,
    Report,
    Running,
    Seed,
    periods,
    reads_logs,
    settings,
)
from faultbound.cli.terminal import show, tell

_METHOD = "A method to include; may be repeated, or a list with commas. By default, all that suit the data."
_TEST = "A log to measure on. By default the later part of the logs is held out."
_FAULT = "With a plant: a fault to simulate, such as p2*0.9@300. May be repeated."
_SECONDS = "A method that would take longer to judge the rows is measured on a sample."


@reads_logs
def compare(
    logs: History = None,
    plant: PlantFile = None,
    label: Label = None,
    healthy: Healthy = None,
    method: Annotated[list[str] | None, Option("--method", "--methods", metavar="NAME", help=_METHOD)] = None,
    option: Annotated[list[str] | None, Option(metavar="METHOD.NAME=VALUE", help="An option of one method.")] = None,
    test: Annotated[list[str] | None, Option(metavar="LOG", help=_TEST)] = None,
    fault: Annotated[list[str] | None, Option("--fault", metavar="FAULT", help=_FAULT)] = None,
    rows: Annotated[int, Option(help="The length of each simulated log.")] = 2000,
    seconds: Annotated[float, Option(help=_SECONDS)] = 10.0,
    far: Far = "1%",
    confidence: Confidence = 0.9,
    exclude: Exclude = None,
    between: Between = None,
    condition: Condition = None,
    batch: Batch = None,
    ignore: Ignore = None,
    running: Running = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="CSV", help="Also write the table here.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON, with their intervals.")] = False,
    report: Report = None,
    seed: Seed = 0,
    force: Force = False,
    **reading: Any,
) -> None:
    """Fit every method on part of your data, and measure them on the rest."""
    check_outputs([(output, COMPARISON), (report, REPORT)], [*(logs or []), *(test or []), plant], force)
    from faultbound.comparison import compare as comparing
    from faultbound.io.csv_output import write_csv

    options: dict[str, dict[str, Any]] = {}
    for key, value in settings(option, "--option").items():
        owner, dot, name = key.partition(".")
        if not dot:
            raise InputError(f"Say which method the option {key!r} is for, as in --option knn.k=2.")
        options.setdefault(owner, {})[name] = value
    comparison = comparing.compare(
        logs or None,
        plant=plant,
        label=label,
        healthy=healthy,
        methods=[name.strip() for names in method or () for name in names.split(",")],
        options=options,
        conditions=condition or (),
        batch=batch,
        test=test or None,
        faults=fault or (),
        rows=rows,
        seconds=seconds,
        far=far,
        confidence=confidence,
        ignore=ignore or (),
        running=running,
        seed=seed,
        **periods(exclude, between),
        **reading,
    )
    show(comparison.to_json() if as_json else comparison)
    if output:
        with whole_file(output) as file:
            write_csv(comparison.frame(), file)
    if report:
        tell(f"Wrote {comparison.report(report, force=force)}.")
