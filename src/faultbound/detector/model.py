"""A fitted model, and its file."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import Field, JsonValue, ValidationError

from faultbound.alarms.delays import Delays
from faultbound.alarms.promise import Promise
from faultbound.alarms.validation import Validation
from faultbound.base.archive import damaged, read_archive, write_archive
from faultbound.base.durations import spoken
from faultbound.base.errors import InputError, listed
from faultbound.base.records import UnsoundError, arrays_in, rebuilt
from faultbound.base.schemas import Strict, validated
from faultbound.base.version import __version__
from faultbound.base.writing import PathLike
from faultbound.logs.labels import Labels
from faultbound.logs.schema import Schema
from faultbound.methods.method import Method, Setting
from faultbound.methods.registry import Way, method_class
from faultbound.plant.definition import Definition

FORMAT = 1
_SOURCES = {"plant": "a plant's equations", "history": "healthy history", "labelled": "labelled history"}


class Job(Strict):
    """What was asked for: all that it takes to make the method, before any training."""

    way: Way
    method: str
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

    def make_method(self) -> Method[Any]:
        kind = method_class(self.way, self.method)
        faults = self.labels.faults if self.labels and self.way == "labelled" else ()
        setting = Setting(self.log.signals, self.plant, faults, self.log.period, self.far, self.confidence, self.seed)
        return kind(setting, validated(kind.Options, self.options, f"Method {self.method!r}", "option"))


class Card(Strict):
    """All of a model but its arrays. `notes` are the fit's findings about the data."""

    format: int = FORMAT
    version: str = __version__
    job: Job
    limit: float
    promise: Promise
    delays: Delays
    notes: tuple[str, ...]
    validation: Validation | None = None


@dataclass(frozen=True)
class Model:
    card: Card
    parameters: Any

    @cached_property
    def method(self) -> Method[Any]:
        return self.card.job.make_method()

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
            "Method": f"{job.method}{options}, from {job.source}" + (f" ({job.plant.name})" if job.plant else ""),
            "Signals": listed((signal.name for signal in job.log.signals), 12),
            "Period": spoken(job.log.period) if job.log.period else "none: rows are taken as evenly spaced",
            "Running": job.log.running,
            "Faults": listed(self.method.faults, 25),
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


def write_model(model: Model, path: PathLike) -> None:
    write_archive(path, "model", model.card.model_dump(mode="json"), arrays_in(model.parameters))


def read_model(path: PathLike) -> Model:
    description, arrays = read_archive(path, "model", FORMAT)
    try:
        card = Card.model_validate(description)
        job = card.job
        json.dumps(description["job"], ensure_ascii=False).encode()  # JSON can spell characters that do not exist
        columns = job.plant.columns if job.plant else None
        if (job.way == "plant") != bool(columns) or len(set(job.log.names)) != len(job.log.names):
            raise UnsoundError("signals")
        if columns and columns != [signal.name for signal in job.log.signals]:
            raise UnsoundError("signals")
        method = job.make_method()
        return Model(card, rebuilt(method.Parameters, arrays, method.sizes()))
    except UnsoundError as error:
        raise damaged(path, "model", str(error)) from None
    except (ValidationError, UnicodeEncodeError):
        raise damaged(path, "model", "model.json") from None
    except InputError as error:
        raise InputError(f"{path} may come from a newer faultbound, or be damaged. {error}") from None
