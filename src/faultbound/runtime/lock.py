"""One program at a time may carry on from a state file. Two would overwrite each other."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike


class InUseError(InputError):
    """Another program holds the state."""


@contextmanager
def locked(state: PathLike, patience: float = 2.0) -> Iterator[None]:
    """Hold this from reading a state to the last write. The system frees it if the program dies."""
    lock = FileLock(f"{os.path.realpath(state)}.lock")
    try:
        lock.acquire(patience)
    except Timeout:
        raise InUseError(f"{state} is in use by another faultbound. Stop that one, or name another state.") from None
    except OSError as error:
        raise InputError(f"Cannot write beside {state}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()
