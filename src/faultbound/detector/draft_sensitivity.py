"""What a detector on a newly identified plant would see, for `identify` to report."""

from dataclasses import replace

import numpy as np

from faultbound.base.errors import listed
from faultbound.calibration.delays import Delays
from faultbound.calibration.promise import parse_target
from faultbound.evaluation.sensitivity import sensitivity_frame
from faultbound.methods.registry import method_class
from faultbound.plant.definition import Definition
from faultbound.plant.history import declared_by
from faultbound.plant.identification.report import Identification
from faultbound.preprocess.history import History, no_history
from faultbound.preprocess.schema import Schema
from faultbound.storage.model import Job, model_of

_FAR, _CONFIDENCE = 0.01, 0.9
# A fault is large from this share of a signal's range, or of a parameter's value.
_LARGE = 0.25


def with_sensitivity(identification: Identification, plant: Definition, history: History) -> Identification:
    kind, schema = method_class("plant", "auto"), Schema(signals=tuple(declared_by(plant, []).signals), period=plant.dt)
    job = Job(
        way="plant", method=kind.name, revision=kind.revision, options={}, log=schema, plant=plant, labels=None,
        far=_FAR, confidence=_CONFIDENCE, seed=0,
    )  # fmt: skip
    learner, target = kind(job.setting, kind.Options()), parse_target(_FAR, _CONFIDENCE, plant.dt, Delays())
    model = model_of(job, Delays(), learner.calibrate(no_history(len(schema.signals)), target, Delays()), [])
    if not (found := learner.sensitivity(model.parameters, model.card.limit, history)):
        return identification
    names, notes = np.array(list(model.causes)), []
    if len(blind := names[np.isinf(found.smallest)]):
        notes.append(f"On these equations alone, no fault of {listed(blind)} would show.")
    if len(dull := names[np.isfinite(found.smallest) & (found.smallest > _LARGE * found.scales)]):
        notes.append(f"On these equations alone, only large faults of {listed(dull)} would show.")
    if notes:
        notes.append("To see more, give `fit` the logs too, or look for a missing term, lag, input or sensor.")
    return replace(identification, notes=(*identification.notes, *notes), sensitivity=sensitivity_frame(model, found))
