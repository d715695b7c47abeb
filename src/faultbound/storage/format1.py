"""Migrate model and state files of format 1.

Its models name their method as it was asked for, and hold padded arrays. Its states are one run of bytes.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultbound.base.records import UnsoundError
from faultbound.storage.model import FORMAT, Card, Model, fingerprint_of

_DEFAULTS = {"plant": "innovations", "history": "dynamic", "labelled": "diagnosis"}
_CLOCK = np.dtype([("period", "f8"), ("time", "f8"), ("running", "?"), ("restart", "?")], align=True)
_TIMER = np.dtype(
    [
        *[(name, "i8") for name in ("on", "off", "streak", "row", "first", "last", "alarms", "frozen")],
        *[(name, "f8") for name in ("start", "end", "peak")],
        ("open", "?"),
    ],
    align=True,
)
_TALLY = np.dtype([(name, "f8") for name in ("blame", "peak", "expected", "actual", "fault", "seen_by")])


def upgraded_card(card: Card, arrays: Mapping[str, NDArray[Any]]) -> Card:
    """It takes the fingerprint that states of format 1 know their model by."""
    job = card.job.model_copy(update={"method": _DEFAULTS[card.job.way]} if card.job.method == "auto" else {})
    return card.model_copy(update={"format": FORMAT, "job": job, "fingerprint": fingerprint_of(card, arrays)})


def upgraded_state(
    model: Model, description: Mapping[str, Any], memory: bytes, method: Mapping[str, NDArray[Any]]
) -> dict[str, NDArray[Any]]:
    """The named arrays. `method` holds the method's own, as it starts."""
    tallies = max(len(model.causes), len(model.method.faults), len(model.method.views))
    shapes = {
        "steps.clock": np.empty(1, _CLOCK),
        "steps.columns": np.empty((8, len(model.card.job.log.columns))),
        **method,
        "verdicts.latest": np.empty(4 + len(model.method.details)),
        "verdicts.events.timer": np.empty(1, _TIMER),
        "verdicts.events.tallies": np.empty(tallies, _TALLY),
    }
    identity = {part: description.get(part) for part in ("model", "layout")}
    checksum = hashlib.sha256(json.dumps([identity, description["notes"]]).encode() + memory).hexdigest()
    if checksum != description["checksum"] or len(memory) != sum(array.nbytes for array in shapes.values()):
        raise UnsoundError("memory")
    arrays, offset = {}, 0
    for name, array in shapes.items():
        arrays[name] = np.frombuffer(memory, array.dtype, array.size, offset).reshape(array.shape)
        offset += array.nbytes
    return arrays
