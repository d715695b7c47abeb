"""`faultbound pick`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from faultbound.base.outputs import MODEL, check_outputs
from faultbound.cli.arguments import Force, ModelFile
from faultbound.cli.terminal import show, tell


def pick(
    model: ModelFile,
    output: Annotated[Path | None, Option("--output", "-o", metavar="MODEL", help="Save the pick here.")] = None,
    by: Annotated[str | None, Option(metavar="f1|cost|far", help="Best F1, least cost or fewest misses.")] = None,
    cost_ratio: Annotated[float | None, Option(help="The false alarms that one missed row is worth.")] = None,
    far: Annotated[str | None, Option(metavar="RATE", help="A new ceiling, as 0.5% or 1/week.")] = None,
    region: Annotated[
        tuple[str, str] | None, Option(metavar="FAR MISSED", help="The most of each that is of interest: 0.5% 40%.")
    ] = None,
    member: Annotated[int | None, Option(help="Take this member, by its number.")] = None,
    force: Force = False,
) -> None:
    """Show a pareto model's front, or pick from it again."""
    check_outputs([(output, MODEL)], [model], force)
    from faultbound.detector.detector import load

    detector = load(model)
    if changed := any(wish is not None for wish in (by, cost_ratio, far, region, member)):
        detector = detector.pick(by, cost_ratio=cost_ratio, far=far, region=region, member=member)
    front = detector.front
    if output:
        detector.save(output)
    show(front)
    show("\n" + detector.info(notes=False))
    if output or changed:
        tell(f"Saved {output}." if output else "Nothing was saved. Add -o MODEL to keep this pick.")
