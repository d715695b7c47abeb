"""A model's file. Nothing in it is trusted: its arrays are checked against their declarations."""

import json
from zoneinfo import ZoneInfo

from numpy.linalg import LinAlgError
from pydantic import ValidationError

from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike
from faultbound.base.records import UnsoundError, arrays_in, rebuilt, statistics_of
from faultbound.preprocess.schema import Schema
from faultbound.storage.archive import damaged, read_archive, write_archive
from faultbound.storage.format1 import upgraded_arrays, upgraded_card
from faultbound.storage.model import FORMAT, Card, Job, Model
from faultbound.storage.summary import Summary


def write_model(model: Model, path: PathLike) -> None:
    arrays = arrays_in(statistics_of(model.parameters)) | arrays_in(model.summary or (), "summary.")
    write_archive(path, "model", model.card.model_dump(mode="json"), arrays)


def read_model(path: PathLike) -> Model:
    description, arrays = read_archive(path, "model", FORMAT)
    try:
        card = Card.model_validate(description)
        json.dumps(description["job"], ensure_ascii=False).encode()  # JSON can spell characters that do not exist
        json.dumps(description, ensure_ascii=False).encode(errors="surrogateescape")  # notes may quote a file's name
        if is_first := card.format == 1:
            card, arrays = upgraded_card(card, arrays), upgraded_arrays(card, arrays)
        job = card.job
        columns = job.plant.columns if job.plant else None
        if (job.way == "plant") != bool(columns) or len(set(job.log.names)) != len(job.log.names):
            raise UnsoundError("signals")
        if columns and columns != [signal.name for signal in job.log.signals[: len(columns)]]:
            raise UnsoundError("signals")
        if card.validation and sum(map(sum, card.validation.confusion.counts)) > 2**53:
            raise UnsoundError("validation")
        _check_zone(job.log)
        method = job.make_method()
        if columns and len(columns) < len(job.log.signals) and not method.takes_other_signals:
            raise UnsoundError("signals")
        sizes = _sizes(job) | {"faults": len(method.faults), "classes": 1 + len(method.setting.faults)}
        summary = rebuilt(Summary, arrays, _sizes(job), "summary.") if "summary.centre" in arrays else None
        model = Model(card, rebuilt(method.Parameters, arrays, sizes, padded=is_first), summary)
        if any(not -1 <= cause < len(model.causes) for ancestor in card.lineage for cause in ancestor.causes):
            raise UnsoundError("lineage")
        return model
    except (UnsoundError, LinAlgError) as error:
        raise damaged(path, "model", str(error)) from None
    except (ValidationError, UnicodeEncodeError):
        raise damaged(path, "model", "model.json") from None
    except InputError as error:
        raise InputError(f"{path} may come from a newer faultbound, or be damaged. {error}") from None


def _check_zone(schema: Schema) -> None:
    if schema.zone and any(signal.kind == "time of day" for signal in schema.signals):
        try:
            ZoneInfo(schema.zone)
        except (KeyError, ValueError, OSError):
            raise InputError(f"Its time zone {schema.zone[:60]!r} is not known here. Upgrade tzdata.") from None


def _sizes(job: Job) -> dict[str, int]:
    parts = ("states", "parameters", "inputs", "outputs") if job.plant else ()
    return {"signals": len(job.log.signals)} | {name: len(getattr(job.plant, name)) for name in parts}
