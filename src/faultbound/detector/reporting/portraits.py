"""The picture that each method calls for. A method with none listed here still gets the rest of its report."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError
from faultbound.detector.front import front_of
from faultbound.detector.model import Model
from faultbound.detector.reporting import plant_portraits
from faultbound.report.blocks import Block, Picture
from faultbound.report.charts import clouds, errors, models
from faultbound.report.words import with_unit
from faultbound.sets.bound import Bound

_MOST_CORRELATED, _MOST_COEFFICIENTS, _MOST_IMPORTANT = 52, 50, 20


def portraits(model: Model) -> list[Block]:
    family = type(model.method).__module__.split(".")[-2]
    try:
        return _PORTRAITS[family](model) if family in _PORTRAITS else []
    except InputError as error:
        return [f"There is no picture, as the plant could not be simulated for one. {error}"]


def _bounded(model: Model) -> list[Block]:
    fitted, names = model.parameters, [with_unit(signal.name, signal.unit) for signal in model.card.job.log.signals]
    cloud = clouds.Cloud(fitted.sample, names, Bound(fitted.frame, fitted.shape).scores, model.card.limit)
    return [clouds.cloud_picture("Healthy rows inside their bounding set", "A sample of the history.", cloud)]


def _psvc(model: Model) -> list[Block]:
    from faultbound.methods.psvc.machine import outputs

    def log_odds(subspace: Any, points: Floats) -> Floats:
        return np.asarray(np.polyval(subspace.sigmoid, outputs(subspace.machine, points)))

    subspaces = {"Model subspace": model.parameters.model, "Residual subspace": model.parameters.residual}
    panels, limit, first = {}, model.card.limit, 1
    for title, subspace in subspaces.items():
        healthy, negatives = subspace.positives.astype(np.float64), subspace.negatives.astype(np.float64)
        names = [f"Component {first + k} (deviations)" for k in range(healthy.shape[1])]
        panels[title] = clouds.folded(clouds.Cloud(healthy, names, partial(log_odds, subspace), limit, negatives))
        first += len(names)
    sigmoids = {title: (subspace.sigmoid, subspace.reliability) for title, subspace in subspaces.items()}
    return [
        Picture(
            "The two subspaces and their boundaries",
            "The model subspace holds the usual variation, and the residual subspace what breaks the signals' "
            "relations. Beyond a boundary, that subspace raises the alarm by itself. Where components are joined "
            "into a distance, the boundary is that of a typical direction.",
            partial(clouds.draw_side_by_side, panels=panels),
            3.8,
        ),
        Picture(
            "From each machine's output to a probability",
            "Each circle is the share of healthy points among held-out points with about that output.",
            partial(models.draw_sigmoids, subspaces=sigmoids, limit=limit),
            2.8,
        ),
    ]


def _pareto(model: Model) -> list[Block]:
    front = front_of(model)
    training, validation = (
        front.members.select(f"{part}_far", f"{part}_missed", f"{part}_f1").to_numpy() for part in ("train", "valid")
    )
    slopes = front.coefficients.select("^member_.*$").to_numpy().T
    shown = np.sort(np.argsort(-abs(slopes).max(axis=0))[:_MOST_COEFFICIENTS])
    names, spare = (
        front.coefficients["signal"].gather(shown).to_list(),
        front.coefficients["could_go"].to_numpy()[shown],
    )
    picked = front.picked - 1
    return [
        Picture(
            "The Pareto front, and F1 along it",
            f"Each point is one member as it was trained, before its limit is set. {front.summary}",
            partial(models.draw_front, training=training, validation=validation, picked=picked),
            3.4,
        ),
        Picture(
            "The members' coefficients",
            "Each line is one member. Above zero, a rise in the signal points to a fault; below zero, a fall does."
            + " A star marks a signal that could go." * bool(spare.any())
            + f" The {len(shown)} largest are shown." * (len(shown) < slopes.shape[1]),
            partial(models.draw_coefficients, names=names, members=slopes[:, shown], picked=picked, spare=spare),
        ),
    ]


def _stacking(model: Model) -> list[Block]:
    from faultbound.methods.stacking.learners import LEARNERS

    stack, learners = model.parameters, [*LEARNERS, "stack"]
    panels = dict(zip(("Training (%)", "Held out (%)"), 100 * stack.accuracies, strict=True))
    bars = Picture("The accuracy of each learner", "", partial(errors.draw_bars, names=learners, panels=panels), 1.7)
    if not len(stack.curve_rows):
        return [bars, "For learning curves, fit with the option curves=true."]
    draw = partial(errors.draw_learning, learners=learners, rows=stack.curve_rows, accuracies=stack.curves)
    caption = "Where the held-out curve is still rising at its end, more labelled rows would help."
    return [Picture("Learning curves", caption, draw, 2.5), bars]


def _diagnosis(model: Model) -> list[Block]:
    known, signals = model.parameters.known, model.card.job.log.signals
    by_signal = known.importances[: known.banks.families * len(signals)].reshape(-1, len(signals)).sum(axis=0)
    order = np.argsort(-by_signal)[:_MOST_IMPORTANT]
    panels = {"Share of the trees' importance (%)": 100 * by_signal[order] / (by_signal.sum() or 1)}
    draw = partial(errors.draw_bars, names=[signals[j].name for j in order], panels=panels)
    return [Picture("The signals that tell the known faults apart", "", draw, 0.5 + 0.22 * len(order))]


def _dynamic(model: Model) -> list[Block]:
    layout, signals = model.parameters.layout, model.card.job.log.signals
    size = min(int(layout.sizes[0]), _MOST_CORRELATED)
    if size < 2:
        return []
    covariance = model.parameters.covariances[0, 1, :size, :size]
    deviations = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    names = [signals[j].name for j in layout.members[0, :size]]
    draw = partial(models.draw_correlations, names=names, correlations=covariance / np.outer(deviations, deviations))
    caption = (
        "The correlations of the smoothed healthy signals, apart from changes of operating mode and drift. A fault "
        "in a signal shows sooner where strong colours tie it to others."
    ) + f" {size} of the {len(signals):,} signals are shown." * (size < len(signals))
    return [Picture("How the signals move together", caption, draw, min(2.2 + 0.11 * size, 7.0))]


# By the folder under `methods`, so that drawing one method imports no other.
_PORTRAITS: dict[str, Callable[[Model], list[Block]]] = {
    "bounded": _bounded,
    "diagnosis": _diagnosis,
    "dynamic": _dynamic,
    "innovations": plant_portraits.innovations,
    "pareto": _pareto,
    "per_step": plant_portraits.per_step,
    "psvc": _psvc,
    "residual_space": plant_portraits.residual_space,
    "stacking": _stacking,
}
