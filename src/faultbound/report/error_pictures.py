"""The pictures and tables of a detector's errors, for a fit, an evaluation and a comparison alike."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from faultbound.calibration.confusion import Confusion, Figures
from faultbound.calibration.promise import Rate, Target
from faultbound.calibration.validation import CurvePoint
from faultbound.charts import errors as charts
from faultbound.charts.blocks import Block, Grid, Picture
from faultbound.charts.words import is_a_yes
from faultbound.storage.model import Model


def ends(rate: Rate) -> tuple[float, float, float]:
    return rate.value, rate.low, rate.high


def asked_share(target: Target) -> float:
    """NaN for a budget of events, which sets no share of the rows."""
    return np.nan if target.events_per_row else target.far


def _names(classes: Sequence[str]) -> list[str]:
    return [classes[0], "faulty"] if len(classes) == 2 and is_a_yes(classes[1]) else list(classes)


def confusion_picture(confusion: Confusion) -> Picture:
    draw = partial(charts.draw_confusion, classes=_names(confusion.classes), counts=np.array(confusion.counts))
    caption = "Counts of rows, shaded by their share of each labelled class. Those on the diagonal were called rightly."
    return Picture("Confusion matrix", caption, draw, min(1.6 + 0.42 * len(confusion.classes), 6.0))


def classes_grid(classes: Sequence[Figures]) -> Grid:
    columns = {"Class": _names([each.name for each in classes]), "Rows": [f"{each.rows:,}" for each in classes]}
    for name in ("Precision", "Recall", "F1"):
        figures = (getattr(each, name.lower()) for each in classes)
        columns[name] = ["" if figure is None else f"{figure:.3f}" for figure in figures]
    return Grid(dict(columns), list(columns)[1:])


def tradeoff_picture(curve: Sequence[CurvePoint], confusion: Confusion, far: float) -> list[Picture]:
    counts = np.array(confusion.detection.counts)
    if not curve or not counts.any(axis=1).all():
        return []
    chosen = counts[0, 1] / counts[0].sum(), counts[1, 0] / counts[1].sum()
    draw = partial(charts.draw_tradeoff, curve=np.array(curve)[:, 1:], chosen=chosen, far=far)
    caption = "A lower limit moves along the curve to the right: fewer misses, at the price of more false alarms."
    return [Picture("False alarms against misses", caption, draw, 3.0)]


def rate_picture(name: str, rate: Rate, far: float) -> Picture:
    draw = partial(charts.draw_false_alarms, methods=[charts.Measured(name, ends(rate))], far=far)
    return Picture("False alarms", "The interval allows for neighbouring rows being alike.", draw, 1.2)


def backtest_picture(model: Model) -> list[Picture]:
    backtest = model.card.promise.backtest
    return [rate_picture("back-test", backtest, asked_share(model.card.promise.target))] if backtest else []


def validation_blocks(model: Model) -> list[Block]:
    if not (validation := model.card.validation):
        return []
    return [
        confusion_picture(validation.confusion),
        classes_grid(validation.confusion.figures),
        *tradeoff_picture(validation.curve, validation.confusion, asked_share(model.card.promise.target)),
    ]
