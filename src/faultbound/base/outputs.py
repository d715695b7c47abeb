"""Write a file whole or not at all, and never over a file that is not an earlier output of its kind."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

from faultbound.base.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
_BINARY_LOGS = (".gz", ".mat", ".parquet", ".xls", ".xlsx")
_OPENING_BYTES = 2**16


class Kind(NamedTuple):
    """A kind of output. Its files are known by their `opening`, a pattern. Names with `wrong_endings` are slips."""

    name: str
    opening: bytes
    wrong_endings: tuple[str, ...] = _BINARY_LOGS


PLANT_MARK = "# Fitted by faultbound identify.\n"
MODEL = Kind("a model", rb"PK\x03\x04.{26}model\.json", (*_BINARY_LOGS, ".csv", ".lvm", ".tsv"))
STATE = Kind("a state file", rb"PK\x03\x04.{26}state\.json", ())
ROWS = Kind("a rows file", rb"(time|row),score,limit,alarm,status,")
EVENTS = Kind("an events file", rb"(asset,)?start,end,rows,kind,|asset\n\Z")
COMPARISON = Kind("a table of methods", rb"method,way,false_alarm_rate,")
PLANT = Kind("a plant file from identify", re.escape(PLANT_MARK.encode()), ())
REPORT = Kind("a report", rb"\s*<!doctype html>.{,200}content=\"default-src 'none';.{,300}href=\"data:,\"", ())


@contextmanager
def whole_file(path: PathLike) -> Iterator[BinaryIO]:
    """Write beside the target and rename, so that a failure or an interrupt leaves the old file as it was."""
    try:
        if Path(path).is_char_device() or Path(path).is_fifo():  # renaming would replace the device itself
            with Path(path).open("wb") as device:
                yield device
            return
        target = Path(os.path.realpath(path))
        draft = target.parent / f".{target.name[:100]}.{secrets.token_hex(4)}.part"
        try:
            with draft.open("xb") as file:
                if target.is_file():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def check_outputs(
    outputs: Iterable[tuple[PathLike | None, Kind]], inputs: Iterable[PathLike | None] = (), force: bool = False
) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would destroy another file.

    A file is replaced only if it is empty or an earlier output of the same kind. `force` lifts that, but never lets
    an output replace an input or another output.
    """
    taken = [Path(path) for path in inputs if path is not None]
    for output, kind in ((Path(path), kind) for path, kind in outputs if path is not None):
        if str(output) == "-":
            raise InputError("An output needs a file's name, and '-' is none.")
        if output.is_dir():
            raise InputError(f"Cannot write {output}: it is a folder. Give a file's name.")
        if not output.parent.is_dir():
            raise InputError(f"Cannot write {output}: the folder {output.parent} does not exist.")
        if any(_same_file(output, other) for other in taken):
            raise InputError(f"{output} is also an input or another output. Choose a different name.")
        if not force and output.suffix.lower() in kind.wrong_endings:
            raise InputError(
                f"{output} is not a name for {kind.name}. Choose another ending, or check that no name is missing."
            )
        if not force and not may_replace(output, kind):
            raise InputError(
                f"{output} exists and is not {kind.name}, so it would be lost. Choose another name, or check that "
                "no name is missing." + " --force replaces it." * (kind != STATE)
            )
        taken.append(output)


def may_replace(path: Path, kind: Kind) -> bool:
    """Whether nothing is lost by writing an output of this kind there."""
    if not path.is_file():
        return True
    try:
        with path.open("rb") as file:
            opening = file.read(_OPENING_BYTES)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return not opening or bool(re.match(kind.opening, opening, re.DOTALL))


def make_folder(path: Path) -> None:
    """For a folder of outputs. Each file in it still passes `check_outputs`."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}.") from None


def _same_file(one: Path, other: Path) -> bool:
    if str(other) == "-":  # standard input may be a file that the shell has opened
        with suppress(OSError):
            return one.is_file() and os.path.samestat(one.stat(), os.fstat(0))
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
