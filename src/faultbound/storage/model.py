"""A fitted model: what was asked for, what was found, and the method's parameters."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray
from pydantic import Field, JsonValue

from faultbound.base.durations import spoken
from faultbound.base.errors import listed
from faultbound.base.records import arrays_in
from faultbound.base.schemas import Strict, validated
from faultbound.base.version import __version__
from faultbound.calibration.delays import Delays
from faultbound.calibration.healthy import Calibrated
from faultbound.calibration.learner import Learner
from faultbound.calibration.promise import Promise
from faultbound.calibration.validation import Validation
from faultbound.methods.registry import Way, handed_class, stored_class
from faultbound.plant.definition import Definition
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import Labels
from faultbound.preprocess.schema import Schema
from faultbound.scoring.method import Method, Setting
from faultbound.storage.summary import Summary

FORMAT = 2
_SOURCES = {"plant": "a plant's equations", "history": "healthy history", "labelled": "labelled history"}


class Job(Strict):
    """What was asked for: all that it takes to make the method, before any training."""

    way: Way
    method: str  # its real name, never "auto"
    revision: int = 1
    options: dict[str, JsonValue]
    log: Schema
    plant: Definition | None
    labels: Labels | None
    far: float = Field(gt=0, lt=1)
    confidence: float = Field(gt=0, lt=1)
    seed: int = Field(ge=0)

    @property
    def source(self) -> str:
        return _SOURCES[self.way]

    @property
    def setting(self) -> Setting:
        faults = self.labels.faults if self.labels and self.way == "labelled" else ()
        return Setting(self.log.signals, self.plant, faults, self.log.period, self.far, self.confidence, self.seed)

    def make_method(self) -> Method[Any]:
        kind = stored_class(self.way, self.method, self.revision)
        return kind(self.setting, validated(kind.Options, self.options, f"Method {self.method!r}", "option"))

    def learner(self, kind: type[Learner[Any]], history: History) -> tuple[Learner[Any], "Job"]:
        """Of this kind, or of the one that it hands this history to, with the job that names it."""
        learner = kind(self.setting, kind.Options.model_validate(self.options))
        if other := learner.handed_to(history):
            learner = handed_class(other)(self.setting, learner.options)
        return learner, self.model_copy(update={"method": learner.name, "revision": learner.revision})


class Ancestor(Strict):
    """A model that this one was learned from, and what was learned. Its states carry over.

    `causes` holds each of its causes' place in this model, or -1. `until` is the time of the last row that was taught
    since, in seconds: 1e300 if the rows had no times, and None if there were none.
    """

    fingerprint: str
    lesson: str
    causes: tuple[int, ...]
    until: float | None


class Card(Strict):
    """All of a model but its arrays. `notes` are the fit's findings about the data.

    The `fingerprint` ties state files to the model. It is taken once, so it survives any later change of format.
    """

    format: int = FORMAT
    version: str = __version__
    fingerprint: str = ""
    job: Job
    limit: float
    promise: Promise
    delays: Delays
    notes: tuple[str, ...]
    validation: Validation | None = None
    lineage: tuple[Ancestor, ...] = ()


@dataclass(frozen=True)
class Model:
    card: Card
    parameters: Any
    summary: Summary | None = None

    @cached_property
    def method(self) -> Method[Any]:
        return self.card.job.make_method()

    @cached_property
    def layout(self) -> Any:
        return self.method.layout(self.parameters)

    @cached_property
    def causes(self) -> dict[str, str]:
        """Whatever can be blamed, in the order of the method's weights, with its unit."""
        signals = {signal.name: signal.unit for signal in self.card.job.log.signals}
        return signals | {
            name + " (parameter)" * (name in signals): unit for name, unit in self.method.suspects.items()
        }

    def facts(self) -> dict[str, str]:
        """What it watches and how, in words."""
        card, job = self.card, self.card.job
        options = "".join(f", {name}={value}" for name, value in job.options.items())
        facts = {
            "Method": f"{job.method} (revision {job.revision}){options}, from {job.source}"
            + (f" ({job.plant.name})" if job.plant else ""),
            "Signals": listed((signal.name for signal in job.log.signals if not signal.condition), 12),
            "Given": listed((signal.name for signal in job.log.signals if signal.condition), 12),
            "Period": spoken(job.log.period) if job.log.period else "none: rows are taken as evenly spaced",
            "Running": job.log.running,
            "Faults": listed(self.method.faults, 25),
            "Lineage": "; then ".join(ancestor.lesson for ancestor in card.lineage[-3:]),
            "Limit": f"{card.limit:.4g}",
            "Events": f"open after {card.delays.on} row(s) in alarm, close after {card.delays.off} without",
        }
        return {name: fact for name, fact in facts.items() if fact}

    def claims(self) -> list[str]:
        """The promise, and what was measured on held-out rows."""
        card = self.card
        return card.promise.sentences(card.job.log.period) + (
            card.validation.sentences(card.limit) if card.validation else []
        )


def fingerprint_of(card: Card, arrays: Mapping[str, NDArray[Any]]) -> str:
    told = card.model_dump(mode="json", include={"job", "limit", "delays"}, exclude_defaults=True)
    digest = hashlib.sha256(json.dumps(told, sort_keys=True).encode())
    for _, array in sorted(arrays.items()):
        digest.update(array.tobytes())
    return digest.hexdigest()


def model_of(
    job: Job,
    delays: Delays,
    fit: Calibrated,
    notes: Sequence[str],
    summary: Summary | None = None,
    lineage: Sequence[Ancestor] = (),
) -> Model:
    found = {"limit": fit.limit, "promise": fit.promise, "validation": fit.validation, "lineage": lineage}
    card = Card.model_validate({"job": job, "delays": delays, "notes": notes, **found})
    fingerprint = fingerprint_of(card, arrays_in(fit.parameters))
    return Model(card.model_copy(update={"fingerprint": fingerprint}), fit.parameters, summary)
