"""The state file: all that a stream remembers, so that another process can carry on from it.

Kernels trust their memory, counters and indices included. So it is taken back only with a checksum that ties its
bytes to their layout and to the model.
"""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from faultbound.base.archive import damaged, read_archive, write_archive
from faultbound.base.errors import InputError
from faultbound.base.records import arrays_in
from faultbound.base.writing import PathLike
from faultbound.detector.model import Model
from faultbound.detector.stream import Stream

FORMAT = 1


class Keeper:
    """Saves and restores one stream. `notes` are a few numbers that the stream's user keeps with it."""

    def __init__(self, model: Model, stream: Stream) -> None:
        self._model, self._arrays = model, arrays_in(stream.state)

    def save(self, path: PathLike, notes: Mapping[str, float] | None = None) -> None:
        memory = b"".join(array.tobytes() for array in self._arrays.values())
        kept = dict(notes or {})
        description = {"format": FORMAT, **self._identity, "notes": kept, "checksum": self._checksum(memory, kept)}
        write_archive(path, "state", description, {"memory": np.frombuffer(memory, np.uint8)})

    def restore(self, path: PathLike) -> dict[str, float]:
        """Take the file's memory, and return its notes. A file that is refused changes nothing."""
        description, arrays = read_archive(path, "state", FORMAT)
        if "memory" not in arrays or not description.keys() >= {*self._identity, "notes", "checksum"}:
            raise damaged(path, "state")
        for part, origin in [("model", "another model"), ("layout", "another version of faultbound")]:
            if description[part] != self._identity[part]:
                raise InputError(f"{path} is a state from {origin}. Name another file, or delete it to start afresh.")
        memory, notes = arrays["memory"].tobytes(), description["notes"]
        size = sum(array.nbytes for array in self._arrays.values())
        if len(memory) != size or description["checksum"] != self._checksum(memory, notes):
            raise damaged(path, "state")
        offset = 0
        for array in self._arrays.values():
            array[...] = np.frombuffer(memory, array.dtype, array.size, offset).reshape(array.shape)
            offset += array.nbytes
        return dict(notes)

    @cached_property
    def _identity(self) -> dict[str, str]:
        card = self._model.card.model_dump(mode="json", include={"job", "limit", "delays"}, exclude_defaults=True)
        model = hashlib.sha256(json.dumps(card, sort_keys=True).encode())
        for _, array in sorted(arrays_in(self._model.parameters).items()):
            model.update(array.tobytes())
        layout = [(name, array.dtype.descr, array.shape) for name, array in self._arrays.items()]
        return {"model": model.hexdigest(), "layout": hashlib.sha256(json.dumps(layout).encode()).hexdigest()}

    def _checksum(self, memory: bytes, notes: object) -> str:
        return hashlib.sha256(json.dumps([self._identity, notes]).encode() + memory).hexdigest()
