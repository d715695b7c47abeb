"""`fit`: from equations, healthy history or labelled history to a detector."""

import os
from typing import Any

import numpy as np

from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike
from faultbound.base.schemas import Names, checked, validated
from faultbound.calibration.delays import Delays, rows_in
from faultbound.calibration.promise import parse_target
from faultbound.detector.detector import Detector
from faultbound.detector.plant import Plant
from faultbound.io.period_lists import Periods
from faultbound.io.sources import Data
from faultbound.io.table import Reading
from faultbound.methods.registry import Way, method_class
from faultbound.plant.definition import Definition
from faultbound.plant.history import declared_by
from faultbound.preprocess.classes import check_classes
from faultbound.preprocess.conditions import Roles, suggested_conditions
from faultbound.preprocess.labels import find_labels
from faultbound.preprocess.periods import open_history
from faultbound.preprocess.prepare import prepare
from faultbound.storage.model import Job, model_of
from faultbound.storage.summary import sampled

_DELAYS = Delays()


@checked
def fit(
    data: Data = None,
    *,
    plant: Plant | PathLike | None = None,
    label: Periods = None,
    healthy: object = None,
    exclude: Periods = None,
    between: Periods = None,
    conditions: Names = (),
    batch: str | None = None,
    method: str = "auto",
    far: float | str = 0.01,
    confidence: float = 0.9,
    ignore: Names = (),
    running: str | None = None,
    on_delay: int | str = _DELAYS.on,
    off_delay: int | str = _DELAYS.off,
    reading: Reading | None = None,
    seed: int = 0,
    **method_options: Any,
) -> Detector:
    """Fit a detector that keeps a false-alarm rate.

    Args:
        data: A path, a pandas or Polars frame, a mapping of columns, a 2-D array, or a list of these (separate
            runs). It is healthy unless `label` is given. With a plant it is optional.
        plant: A plant file, or a `Plant`.
        label: The column that marks faulty rows, or a file or frame of periods with `start`, `end` and `label`. With a
            plant, it only keeps those rows out of the fit.
        healthy: The label, or labels, that mean healthy. By default false, 0, no, normal, healthy and ok do.
        exclude: Periods to leave out: "2024-02-10..2024-02-12", pairs, or a file or frame with `start` and `end`.
        between: The only periods to use, given in the same ways.
        conditions: Signals that explain the others and are never at fault, such as weather, load or set points.
            "time of day" and "time of week" are built in.
        batch: A column whose change starts a batch. Progress through it, and through each phase, is a condition.
        method: "auto", or another name from docs/methods.md.
        far: A share of healthy rows in alarm (0.01, "1%"), or a budget of events ("1/week").
        confidence: How sure the fit must be that the rate holds.
        ignore: Columns to leave out.
        running: A condition such as "AMP > 5". Rows where it is false are `off`.
        on_delay: The rows in alarm, or the time, after which an event opens.
        off_delay: The rows without an alarm, or the time, after which it closes.
        reading: How to read the files. The model remembers it for later logs.
        seed: The same seed and data give the same detector.
        **method_options: Those of `read`, such as `time`, and the method's own. An unknown one is an error.
    """
    equations = checked_plant(data, plant, label, healthy, seed)
    way: Way = "plant" if equations else "history" if label is None else "labelled"
    kind = method_class(way, method)
    roles = Roles([conditions] if isinstance(conditions, str) else conditions, batch)
    if (roles.conditions or batch) and not kind.takes_conditions:
        remedy = "Declare them as the plant's inputs." if equations else "Use the method 'auto', or leave them out."
        raise InputError(f"The method {kind.name!r} takes no conditions or batches. {remedy}")
    reading = (reading or Reading()).taking(method_options).updated(batch=batch)
    options = validated(kind.Options, method_options, f"Method {method!r}", "option")

    tables, label = open_history(
        data, reading, equations.columns if equations else (), label, healthy, exclude, between
    )
    labels = None if label is None else find_labels(tables, label, healthy)
    ignored = [ignore] if isinstance(ignore, str) else ignore
    declared = declared_by(equations, tables)._replace(is_open=kind.takes_other_signals) if equations else None
    schema, history, notes = prepare(tables, reading, declared, labels, ignored, running, roles)
    if tables and not history.stretches:
        raise InputError(f"{tables[0].source} has no rows" + (f" in which {running}." if running else "."))
    del tables
    if equations and labels:
        history = history.without_faults()

    delays = Delays(on=rows_in(on_delay, schema.period, "on_delay"), off=rows_in(off_delay, schema.period, "off_delay"))
    target = parse_target(far, confidence, schema.period, delays)
    job = Job(
        way=way,
        method=kind.name,
        options=options.model_dump(mode="json"),
        log=schema,
        plant=equations,
        labels=labels,
        far=target.far,
        confidence=confidence,
        seed=int(seed),
    )
    learner, job = job.learner(kind, history)
    if labels and way == "labelled":
        notes += check_classes(history, labels, schema.signals)
    notes += suggested_conditions(schema.signals, history) if kind.takes_conditions else []
    found = learner.calibrate(history, target, delays)
    notes += [*found.notes, *learner.findings(found.parameters, found.limit)]
    summary = None if way == "labelled" else sampled(found.history or history, 2 * target.rows_needed)
    return Detector(model_of(job, delays, found, notes, summary))


def checked_plant(
    data: Data, plant: Plant | PathLike | None, label: Periods, healthy: object, seed: int
) -> Plant | None:
    """The plant, if there is one, once the arguments are known to go together."""
    if data is None and (plant is None or label is not None):
        raise InputError("Give a log to learn from" + ("." if plant else ", a plant's equations, or both."))
    if healthy is not None and label is None:
        raise InputError("healthy= (--healthy) names a label, so it needs label= (--label) too.")
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise InputError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
    if not isinstance(plant, Definition | str | os.PathLike | None):
        raise InputError(f"plant must be a path or a Plant, not a {type(plant).__name__}.")
    return Plant.load(plant) if isinstance(plant, str | os.PathLike) else plant
