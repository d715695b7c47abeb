"""Open a path, standard input or a gzip file as plain bytes, within limits that are far above real logs."""

import gzip
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import polars as pl

from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike
from faultbound.numerics.jit import cache_folder

MOST_COLUMNS = 20_000
LONGEST_LINE = 2**20
# The header must stand within this many lines of the top.
LONGEST_PREAMBLE = 1000
# A file may unpack to this size, or to this many times its own if that is more. Real logs pack 3 to 30 times.
_FREE_BYTES = 512 * 2**20
_MOST_GROWTH = 100
CELL_BYTES = 8


def check_columns(count: int, source: str) -> None:
    if count > MOST_COLUMNS:
        raise InputError(
            f"{source} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Put each signal in a column and each time in a row."
        )


def line_too_long(source: str, line: int) -> InputError:
    return InputError(f"{source}, line {line}: it is longer than the limit of {LONGEST_LINE:,} bytes. Is this a log?")


def check_growth(size: float, stored: float, source: str, remedy: str) -> None:
    if size > (limit := max(_FREE_BYTES, _MOST_GROWTH * stored)):
        raise InputError(f"{source} unpacks to more than the limit of {limit / 2**20:,.0f} MiB. {remedy}")


@contextmanager
def damage_reported(source: str, what: str) -> Iterator[None]:
    """Libraries for binary formats raise errors of every kind on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:120].rstrip(".")
        raise InputError(f"{source} is not {what}, or is cut short or damaged ({cause}). Export it again.") from None


_BLOCK = 2**22


class Opened(NamedTuple):
    """`path` is where a library may read the same bytes by itself, if anywhere."""

    file: IO[bytes]
    source: str
    size: int
    path: Path | None

    def read(self, start: int = 0, size: int = -1) -> bytes:
        self.file.seek(start)
        return self.file.read(size)


def scratch_file() -> IO[bytes]:
    """It has no name, and goes when it is closed. The usual temporary folder is often memory, so it is not there."""
    return tempfile.TemporaryFile(dir=cache_folder())


@contextmanager
def open_log(path: PathLike) -> Iterator[Opened]:
    piped = str(path) == "-"
    source = "Standard input" if piped else str(path)
    if piped and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("Nothing is piped to standard input. Give a file's name instead of -.")
    try:
        with ExitStack() as files:
            file: IO[bytes] = sys.stdin.buffer if piped else files.enter_context(Path(path).open("rb"))
            plain = None if piped or not Path(path).is_file() else Path(path).absolute()
            plain = plain if str(plain).isprintable() else None  # libraries take no name that is not UTF-8
            if plain is None:
                if not piped and Path(path).is_char_device():
                    raise InputError(f"{source} is a device, not a log.")
                shutil.copyfileobj(file, file := files.enter_context(scratch_file()), _BLOCK)
            opened = Opened(file, source, file.seek(0, 2), plain)
            if opened.read(0, 2) == b"\x1f\x8b":
                opened = _unpacked(opened, files.enter_context(scratch_file()))
            if not opened.size:
                raise InputError(f"{source} is empty.")
            yield opened
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None


def _unpacked(packed: Opened, target: IO[bytes]) -> Opened:
    packed.file.seek(0)
    try:
        with gzip.GzipFile(fileobj=packed.file, mode="rb") as stream:
            while block := stream.read(_BLOCK):
                target.write(block)
                check_growth(target.tell(), packed.file.tell(), packed.source, "If it is a log, unpack it first.")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{packed.source} is a gzip file that is cut short or damaged. Copy it again.") from None
    return Opened(target, packed.source, target.tell(), None)
