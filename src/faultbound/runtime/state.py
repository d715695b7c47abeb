"""The state file: all that a stream remembers, so that another process can carry on from it.

Kernels trust their memory, counters and indices included. So it is taken back only with a checksum that ties it to
the model.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike
from faultbound.base.records import UnsoundError, arrays_in
from faultbound.runtime.stream import Stream
from faultbound.storage.archive import damaged, read_archive, write_archive
from faultbound.storage.format1 import upgraded_state
from faultbound.storage.model import Ancestor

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
        ancestors = {ancestor.fingerprint: ancestor for ancestor in stream.model.card.lineage}
        is_own = description["model"] == stream.model.card.fingerprint
        if not is_own and description["model"] not in ancestors:
            raise InputError(f"{path} is a state from another model. Name another file, or delete it to start afresh.")
        if description["format"] == 1:
            arrays = _by_field(
                upgraded_state(stream.model, description, arrays["memory"].tobytes(), arrays_in(stream.state))
            )
        elif description["checksum"] != _checksum(description, arrays):
            raise UnsoundError
        if not is_own:
            ancestor, notes = ancestors[description["model"]], description["notes"]
            arrays, is_alike = _inherited(arrays, own, ancestor), -1 not in ancestor.causes
            description["notes"] = {name: notes[name] for name in notes if is_alike or name in ("trail", "run")}
        if any((own[name].shape, own[name].dtype) != (array.shape, array.dtype) for name, array in arrays.items()):
            raise UnsoundError
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, UnsoundError):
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


def _inherited(
    old: Mapping[str, NDArray[Any]], own: Mapping[str, NDArray[Any]], ancestor: Ancestor
) -> dict[str, NDArray[Any]]:
    """What carries over to a model that was learned from the state's own: the clock, the events and the acceptances.

    The method starts afresh, but for corrections that were accepted after the last row that it was taught.
    """
    places = np.array([*ancestor.causes, -1])
    arrays = {
        name: array.copy() for name, array in own.items() if not name.startswith("method.") or name.endswith(".offsets")
    }
    for name, array in arrays.items():
        if name.startswith(("steps.clock.", "verdicts.feed.", "verdicts.events.clock.", "accepted.")):
            array[...] = old[name]
        elif name.startswith(("verdicts.events.tallies.", "verdicts.absences.")) or name.endswith(".offsets"):
            kept = np.flatnonzero(places[: old[name].shape[-1]] >= 0) if name in old else places[:0]
            array[..., places[kept]] = old[name][..., kept] if len(kept) else 0
        elif name.startswith(("verdicts.events.slots.", "verdicts.events.names")):
            array[...] = old[name][tuple(map(slice, array.shape))]
    slots, tallies = "verdicts.events.slots.", "verdicts.events.tallies."
    for name in (slots + "leader", "accepted.signal"):
        arrays[name] = places[arrays[name]]
    is_void = arrays[slots + "leader"] < 0  # an event of a retired tag ends with it
    arrays[slots + "number"][is_void], arrays[slots + "open"][is_void] = 0, False
    arrays[tallies + "slot"] = np.minimum(arrays[tallies + "slot"], is_void.shape[1] - 1)
    arrays["verdicts.events.clock.busy"][:] = np.count_nonzero(arrays[slots + "number"])
    later = arrays["accepted.signal"][arrays["accepted.time"] > (ancestor.until or np.nan)]
    for name in (name for name in arrays if name.endswith(".offsets") and ancestor.until is not None):
        arrays[name] *= np.isin(np.arange(len(arrays[name])), later)
    return arrays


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
