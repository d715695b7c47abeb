"""Write a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from faultbound.base.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
BINARY_LOGS = (".gz", ".mat", ".parquet", ".xls", ".xlsx")
TEXT_LOGS = (".csv", ".lvm", ".tsv")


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


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would destroy another file."""
    taken = [Path(path) for path in inputs if path is not None]
    for output in (Path(path) for path in outputs if path is not None):
        if str(output) == "-":
            raise InputError("An output needs a file's name, and '-' is none.")
        if output.is_dir():
            raise InputError(f"Cannot write {output}: it is a folder. Give a file's name.")
        if not output.parent.is_dir():
            raise InputError(f"Cannot write {output}: the folder {output.parent} does not exist.")
        if any(_same_file(output, other) for other in taken):
            raise InputError(f"{output} is also an input or another output. Choose a different name.")
        taken.append(output)


def _same_file(one: Path, other: Path) -> bool:
    if str(other) == "-":  # standard input may be a file that the shell has opened
        with suppress(OSError):
            return one.is_file() and os.path.samestat(one.stat(), os.fstat(0))
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


def check_suffix(path: PathLike | None, kind: str, refused: Collection[str]) -> None:
    """A forgotten output name makes the next log the output. Its ending gives that away."""
    if path is not None and Path(path).suffix.lower() in refused:
        raise InputError(f"{path} is not a name for {kind}. Choose another ending, or check that no name is missing.")
