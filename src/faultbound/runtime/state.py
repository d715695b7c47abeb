"""The state file: all that a stream remembers, so that another process can carry on from it.

Kernels trust their memory, counters and indices included. So it is taken back only with a checksum that ties it to
the model.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike
from faultbound.base.records import UnsoundError, arrays_in
from faultbound.runtime.stream import Stream
from faultbound.storage.archive import damaged, read_archive, write_archive
from faultbound.storage.format1 import upgraded_state

FORMAT = 2


def write_state(stream: Stream, path: PathLike, notes: Mapping[str, Any]) -> None:
    """`notes` are what the stream's user keeps with it, as JSON."""
    arrays = _by_field(arrays_in(stream.state))
    description = {"format": FORMAT, "model": stream.model.card.fingerprint, "notes": dict(notes)}
    write_archive(path, "state", description | {"checksum": _checksum(description, arrays)}, arrays)


def read_state(stream: Stream, path: PathLike) -> dict[str, Any]:
    """Take the file's memory, and return its notes. A file that is refused changes nothing.

    What an earlier format did not remember stays as it is.
    """
    description, arrays = read_archive(path, "state", FORMAT)
    own = _by_field(arrays_in(stream.state))
    try:
        if description["model"] != stream.model.card.fingerprint:
            raise InputError(f"{path} is a state from another model. Name another file, or delete it to start afresh.")
        if description["format"] == 1:
            arrays = _by_field(
                upgraded_state(stream.model, description, arrays["memory"].tobytes(), arrays_in(stream.state))
            )
        elif description["checksum"] != _checksum(description, arrays):
            raise UnsoundError
        if any((own[name].shape, own[name].dtype) != (array.shape, array.dtype) for name, array in arrays.items()):
            raise UnsoundError
    except (KeyError, UnsoundError):
        raise damaged(path, "state") from None
    for name, array in arrays.items():
        own[name][...] = array
    return dict(description["notes"])


@contextmanager
def amended_notes(path: PathLike) -> Iterator[dict[str, Any]]:
    """A state's notes, to be changed in place without its model. Format 1 has none."""
    description, arrays = read_archive(path, "state", FORMAT)
    if description["format"] == 1:
        yield {}
        return
    if not {"model", "notes"} <= description.keys() or description.get("checksum") != _checksum(description, arrays):
        raise damaged(path, "state")
    yield description["notes"]
    if (checksum := _checksum(description, arrays)) != description["checksum"]:
        write_archive(path, "state", description | {"checksum": checksum}, arrays)


def _by_field(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Each field of a record array as a view of its own, so that no file depends on how records are packed."""
    views = {name: array for name, array in arrays.items() if not array.dtype.names}
    return views | {
        f"{name}.{field}": array[field] for name, array in arrays.items() for field in array.dtype.names or ()
    }


def _checksum(description: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(json.dumps([description["model"], description["notes"]]).encode())
    for name, array in sorted(arrays.items()):
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()
