"""`faultbound accept`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from faultbound.cli.terminal import show


def accept(
    state: Annotated[Path, Argument(metavar="STATE", help="The --state of `watch` or `detect`.")],
    signal: Annotated[
        str | None, Argument(metavar="[SIGNAL]", help="By default, all that are in alarm or drifting.")
    ] = None,
) -> None:
    """Say that a signal is right as it reads now.

    Its events end, and it is watched from its new level. A watch that runs on the state takes it at once.
    """
    from faultbound.runtime.acceptances import request

    if taken := request(state, signal):
        show(f"Accepted {', '.join(taken)}.")
    else:
        show(f"Nothing to accept: {'no signal is' if signal is None else f'{signal} is not'} in alarm or drifting.")
