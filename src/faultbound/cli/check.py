"""`faultbound check`."""

from typing import Annotated, Any

from typer import Argument

from faultbound.cli.arguments import reads_logs
from faultbound.cli.terminal import show


@reads_logs
def check(
    log: Annotated[str, Argument(metavar="LOG", help="A log. - is standard input.")],
    **reading: Any,
) -> None:
    """Show what is read from a log, and what is odd in it."""
    from faultbound.preprocess import check as checking

    show(checking.check(log, **reading))
