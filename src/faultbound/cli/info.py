"""`faultbound info`."""

from faultbound.cli.arguments import ModelFile
from faultbound.cli.terminal import show


def info(model: ModelFile) -> None:
    """Show what a model watches and promises."""
    from faultbound.detector.detector import load

    show(load(model).info())
