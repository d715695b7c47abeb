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
from faultbound.plant.belief import DOUBT, UNKNOWN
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
    """It takes the fingerprint that states of format 1 know their model by. A plant's default was then "rk4"."""
    if (plant := card.job.plant) and plant.integrator == "rk4":
        job = card.job.model_copy(update={"plant": plant.model_copy(update={"integrator": "auto"})})
        card = card.model_copy(update={"job": job})
    job = card.job.model_copy(update={"method": _DEFAULTS[card.job.way]} if card.job.method == "auto" else {})
    return card.model_copy(update={"format": FORMAT, "job": job, "fingerprint": fingerprint_of(card, arrays)})


def upgraded_arrays(card: Card, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """`pareto` did not know how far a healthy trend goes, so none is too far."""
    if card.job.method != "pareto" or "coefficients" not in arrays:
        return dict(arrays)
    members = arrays["coefficients"].shape[:1]
    return {**arrays, "level": np.zeros(len(card.job.log.signals)), "wander": np.full(members, np.inf)}


def upgraded_state(
    model: Model, description: Mapping[str, Any], memory: bytes, fresh: Mapping[str, NDArray[Any]]
) -> dict[str, NDArray[Any]]:
    """The named arrays. `fresh` holds those of a stream as it starts."""
    names = max(len(model.causes), len(model.method.faults), len(model.method.views))
    shapes = {
        "steps.clock": np.empty(1, _CLOCK),
        "steps.columns": np.empty((8, len(model.card.job.log.columns))),
        **_first_memory(model, {name: array for name, array in fresh.items() if name.startswith("method.")}),
        "verdicts.latest": np.empty(4 + len(model.method.details)),
        "verdicts.events.timer": np.empty(1, _TIMER),
        "verdicts.events.tallies": np.empty(names, _TALLY),
    }
    identity = {part: description.get(part) for part in ("model", "layout")}
    checksum = hashlib.sha256(json.dumps([identity, description["notes"]]).encode() + memory).hexdigest()
    if checksum != description["checksum"] or len(memory) != sum(array.nbytes for array in shapes.values()):
        raise UnsoundError("memory")
    arrays, offset = {}, 0
    for name, array in shapes.items():
        arrays[name] = np.frombuffer(memory, array.dtype, array.size, offset).reshape(array.shape)
        offset += array.nbytes
    timer, tallies = arrays.pop("verdicts.events.timer")[0], arrays.pop("verdicts.events.tallies")
    return _with_belief(model, arrays, fresh) | _first_event(timer, tallies, fresh)


def _first_memory(model: Model, fresh: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
    """The arrays of the method's memory, as they were. Only those of a plant's methods have changed."""
    if not (plant := model.card.job.plant):
        return fresh
    n, p, u, m = len(plant.states), len(plant.parameters), len(plant.inputs), len(plant.outputs)
    causes, belief = p + 2 * u + 2 * m + 1, "method.belief." if "method.belief.error" in fresh else "method."
    shapes: dict[str, tuple[int, ...]] = {
        belief + "vectors": (4, max(n, u, m) + 1),
        belief + "covariance": (n, n),
        belief + "error": (causes, n),
    }
    if model.card.job.method == "innovations":
        shapes |= {"method.evidence.sums": (4, 2 * p + 3, m), "method.evidence.best": (4, p + m + 2)}
        shapes["blame"] = (causes * (2 * p + 2) + m + 1, 1)
    counted = {"method.complete_rows": np.empty(1, np.int64)} if model.card.job.method == "residual-space" else {}
    return {name: np.empty(shape) for name, shape in shapes.items()} | counted


def _with_belief(
    model: Model, arrays: dict[str, NDArray[Any]], fresh: Mapping[str, NDArray[Any]]
) -> dict[str, NDArray[Any]]:
    """The observer's memory has gained rows, and its errors have become columns. Blame starts afresh."""
    if plant := model.card.job.plant:
        belief = "method.belief." if "method.belief.error" in fresh else "method."
        vectors = fresh[belief + "vectors"].copy()
        vectors[:4] = arrays[belief + "vectors"]
        vectors[DOUBT] = np.where(vectors[UNKNOWN] > 0, np.inf, 0.0)
        arrays[belief + "vectors"] = vectors
        arrays[belief + "error"] = arrays[belief + "error"][[*range(len(plant.parameters)), -1]].T
        arrays.pop("blame", None)
    return arrays


def _first_event(timer: Any, tallies: NDArray[Any], fresh: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Format 1 had one event at a time. It takes the first slot."""
    arrays = {name: array.copy() for name, array in fresh.items() if name.startswith("verdicts.events.")}
    clock, slots, votes, names = (arrays[f"verdicts.events.{name}"] for name in ("clock", "slots", "tallies", "names"))
    clock["row"] = timer["row"]
    if timer["open"] or timer["streak"]:
        clock["begun"] = clock["busy"] = slots["number"][0, 0] = votes["number"][0] = 1
        for name in ("streak", "first", "last", "frozen", "start", "end", "peak", "open"):
            slots[name][0, 0] = timer[name]
        for name in ("blame", "peak", "expected", "actual"):
            votes[name][0] = tallies[name][: votes.shape[1]]
        votes["low"][0] = votes["high"][0] = np.nan
        slots["votes"][0, 0], slots["leader"][0, 0] = timer["alarms"], np.argmax(votes["blame"][0])
        names[0] = tallies["fault"][: names.shape[2]], tallies["seen_by"][: names.shape[2]]
    return arrays
