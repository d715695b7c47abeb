"""The pictures of the methods that use equations. They show simulated healthy plants."""

from dataclasses import replace
from typing import Any

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError
from faultbound.detector.model import Model
from faultbound.detector.reporting.digest import digest_of
from faultbound.detector.reporting.timelines import timelines
from faultbound.detector.result import judge_table
from faultbound.logs.schema import Schema
from faultbound.logs.table import Table
from faultbound.plant.simulation import simulate
from faultbound.report.blocks import Block
from faultbound.report.charts.clouds import Cloud, cloud_picture
from faultbound.report.words import with_unit

_ROWS, _ROWS_BEFORE_A_STEP = 1000, 20


def _healthy_log(model: Model, rows: int, parameters: str) -> Table:
    plant = model.card.job.plant
    assert plant is not None
    log = simulate(plant, plant.warm_up + rows, None, (), parameters, {}, model.card.job.seed)
    return Table(log, "A simulated log", log.columns[0])


def _without_switches(model: Model) -> Model:
    """A simulated plant always runs, and its log has none of the columns that say so."""
    job = model.card.job
    schema = Schema(signals=job.log.signals, period=job.log.period)
    return replace(model, card=model.card.model_copy(update={"job": job.model_copy(update={"log": schema})}))


def innovations(model: Model) -> list[Block]:
    model = _without_switches(model)
    (picture,) = timelines(digest_of(model, [judge_table(model, _healthy_log(model, _ROWS, "corner"))]))
    caption = (
        "Every parameter stands at an end of its tolerance, which is as far as a healthy plant can stray from the "
        "equations. The inputs step at random within their ranges."
    )
    return [replace(picture, title="The score of a simulated healthy plant", caption=caption, titled=True)]


def per_step(model: Model) -> list[Block]:
    method: Any = model.method
    signals = model.card.job.log.signals
    steps = np.column_stack(Schema(signals=signals).numbers(_healthy_log(model, _ROWS_BEFORE_A_STEP, "nominal")))
    if not (found := list(method.step_sets(model.parameters, steps))):
        raise InputError("None of its rows could be judged.")
    step = found[-1]
    names = [with_unit(f"{signal.name} residual", signal.unit) for signal in signals[-len(step.read) :]]
    cloud = Cloud(step.training, names, step.bound.scores, step.bound.limit, reading=np.zeros(len(names)))
    caption = (
        "One simulated step. Each point is what a healthy plant within the tolerances could have read, less the "
        "reading. The row is healthy if the set holds the reading. Every row gets a set of its own."
    )
    return [cloud_picture("A residual cloud inside its bounding set", caption, cloud)]


def residual_space(model: Model) -> list[Block]:
    classifier, example = model.parameters.classifier, model.parameters.example
    contexts = len(classifier.projection.context_axes)

    def refused(residuals: Floats) -> Floats:
        points = np.hstack([np.tile(example[0, :contexts], (len(residuals), 1)), residuals])
        return np.asarray(~classifier.accepts(points), np.float64)

    names = [f"Whitened residual {k + 1}" for k in range(example.shape[1] - contexts)]
    caption = "Simulated healthy plants at a usual operating point, and what the classifier accepts there."
    cloud = Cloud(example[:, contexts:], names, refused, 0.5)
    return [cloud_picture("A residual cloud inside its bounding set", caption, cloud)]
