"""`faultbound learn`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from faultbound.base.errors import InputError
from faultbound.base.outputs import MODEL, check_outputs
from faultbound.cli.arguments import Between, Exclude, Force, ModelFile, periods, reads_logs
from faultbound.cli.terminal import show, tell


@reads_logs
def learn(
    model: ModelFile,
    output: Annotated[Path, Option("--output", "-o", metavar="NEW", help="The model file to write.")],
    logs: Annotated[list[str] | None, Argument(metavar="[LOG...]", help="New healthy logs.")] = None,
    change: Annotated[
        str, Option(metavar="auto|mode|recalibration", help="Keep old levels, or replace them.")
    ] = "auto",
    drop: Annotated[list[str] | None, Option(metavar="NAME", help="A tag to retire.")] = None,
    rename: Annotated[list[str] | None, Option(metavar="OLD=NEW", help="A tag's new name.")] = None,
    exclude: Exclude = None,
    between: Between = None,
    force: Force = False,
    **reading: Any,
) -> None:
    """Make a new model that also knows these healthy rows. The old history is not needed."""
    if not force and output.exists() and Path(model).exists() and output.samefile(model):
        raise InputError(f"{output} is the model to learn from. Choose another name, or replace it with --force.")
    check_outputs([(output, MODEL)], [*(logs or []), *(exclude or []), *(between or [])], force)
    if wrong := [pair for pair in rename or [] if "=" not in pair]:
        raise InputError(f"--rename takes OLD=NEW, not {wrong[0]!r}.")
    from faultbound.detector.detector import load

    keywords: dict[str, Any] = {"change": change, "drop": drop, **periods(exclude, between), **reading}
    names = {old.strip(): new.strip() for old, _, new in (pair.partition("=") for pair in rename or [])}
    detector = load(model).learn(logs or None, rename=names, **keywords)
    detector.save(output)
    show(detector.info())
    tell(f"Saved {output}.")
