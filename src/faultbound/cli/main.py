"""The `faultbound` program: its commands, and how it ends."""

import atexit
import gc
import io
import signal
import sys
from contextlib import suppress

import typer

from faultbound.base.errors import InputError
from faultbound.base.progress import display
from faultbound.base.version import __version__
from faultbound.cli import (
    accept,
    check,
    compare,
    demo,
    detect,
    evaluate,
    fit,
    identify,
    info,
    learn,
    pick,
    sensitivity,
    simulate,
    watch,
)
from faultbound.cli.terminal import progress_bar, tell

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    demo.demo,
    check.check,
    fit.fit,
    detect.detect,
    learn.learn,
    evaluate.evaluate,
    compare.compare,
    pick.pick,
    simulate.simulate,
    identify.identify,
    info.info,
    sensitivity.sensitivity,
    watch.watch,
    accept.accept,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _program(version: bool = typer.Option(False, "--version", help="Show the version and exit.")) -> None:
    """Detect faults in physical processes, at a false-alarm rate that you choose and can trust."""
    if version:
        print(f"faultbound {__version__}")
        raise typer.Exit


def _unwind(number: int, _: object) -> None:
    """End as an exception does, which removes files that are half written."""
    signal.signal(number, signal.SIG_DFL)
    sys.exit(128 + number)


def main() -> None:
    """Exit 0 when the job ran, alarms or not, and 2 for bad input."""
    # A quarter of a short command would go to searching the libraries for garbage, as they load and at the exit.
    gc.set_threshold(5000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows console may lack a signal's characters
            stream.reconfigure(errors="backslashreplace")
    if sys.stderr.isatty():
        display.set(progress_bar)
    usual = signal.signal(signal.SIGTERM, _unwind)
    try:
        try:
            app(prog_name="faultbound")
        finally:
            signal.signal(signal.SIGTERM, usual)
            print(end="", flush=True)  # now, so that a failure is not left to the interpreter's exit
    except InputError as error:
        tell(f"Error: {error}")
        sys.exit(2)
    except OSError as error:  # mostly standard output or the cache: other files have their own messages
        if error.filename is None:
            with suppress(OSError):
                sys.stdout.close()  # drops what could not be written
        if isinstance(error, BrokenPipeError):  # the reader has seen enough, as with `| head`
            sys.exit(1)
        tell(f"Error: {error.strerror or error} ({error.filename or 'standard output or the cache folder'}).")
        sys.exit(2)
