"""`faultbound fit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from faultbound.base.errors import InputError
from faultbound.base.outputs import MODEL, REPORT, check_outputs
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
from faultbound.cli.fleets import By, Scheduler, Workers, fleet_in, report_fleet
from faultbound.cli.terminal import show, tell


@reads_logs
def fit(
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    logs: History = None,
    plant: PlantFile = None,
    label: Label = None,
    healthy: Healthy = None,
    condition: Condition = None,
    batch: Batch = None,
    method: Annotated[str, Option(metavar="NAME", help="How to score the rows.")] = "auto",
    far: Far = "1%",
    confidence: Confidence = 0.9,
    exclude: Exclude = None,
    between: Between = None,
    ignore: Ignore = None,
    running: Running = None,
    on_delay: Annotated[str | None, Option(metavar="ROWS|TIME", help="Alarm that opens an event (3).")] = None,
    off_delay: Annotated[str | None, Option(metavar="ROWS|TIME", help="Quiet that closes an event (20).")] = None,
    option: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="An option of the method.")] = None,
    report: Report = None,
    seed: Seed = 0,
    by: By = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    force: Force = False,
    **reading: Any,
) -> None:
    """Fit a detector on equations, healthy logs or labelled logs.

    For a fleet, LOG is a folder of assets (or one table, with --by), and MODEL is a folder that gets one for each.
    """
    if (fleet := fleet_in(logs or [], by, workers, scheduler, report)) is None:
        check_outputs(
            [(output, MODEL), (report, REPORT)],
            [*(logs or []), plant, label, *(exclude or []), *(between or [])],
            force,
        )
    from faultbound.detector.fit import fit as fit_detector
    from faultbound.evaluation.sensitivity import blind_spots

    keywords: dict[str, Any] = {
        "plant": plant, "label": label, "healthy": healthy, "method": method, "far": far, "confidence": confidence,
        "ignore": ignore, "running": running, "on_delay": on_delay, "off_delay": off_delay,
        "conditions": condition, "batch": batch, "seed": seed, **reading, **periods(exclude, between),
    }  # fmt: skip
    options = settings(option, "--option")
    others = ("data", "reading", "exclude", "between", "models", "by", "workers", "scheduler", "force")
    if clash := options.keys() & {*keywords, *others}:
        raise InputError(f"{min(clash)!r} is not an option of a method. See `faultbound fit --help`.")
    if report and method == "stacking":
        options.setdefault("curves", True)
    given = {name: value for name, value in keywords.items() if value is not None}
    if fleet:
        from faultbound.fleet.fleets import fit_fleet

        where: dict[str, Any] = {"by": by, "workers": workers, "scheduler": scheduler, "force": force}
        report_fleet(fit_fleet(fleet, output, **(where | given | options)))
        return
    detector = fit_detector(logs or None, **(given | options))
    detector.save(output)
    show("\n".join([detector.info(notes=False), *blind_spots(detector.model)]))
    tell(*detector.notes, f"Saved {output}.")
    if report:
        tell(f"Wrote {detector.report(report, force=force)}.")
