"""What a model can see: the smallest fault of each cause that would show, and what it would be confused with."""

import math
from itertools import compress

import numpy as np
import polars as pl

from faultbound.base.errors import InputError, listed
from faultbound.charts.words import number
from faultbound.preprocess.history import History, no_history
from faultbound.scoring.injection import biases_in, injected
from faultbound.scoring.method import Sensitivity
from faultbound.scoring.simulated_faults import faults_of
from faultbound.storage.model import Model

_MOST_TOLD = 3


def stated_sensitivity(model: Model) -> Sensitivity | None:
    """The method's own answer, if it has one without a log."""
    return model.method.sensitivity(model.parameters, model.card.limit, no_history(len(model.card.job.log.signals)))


def sensitivity_of(model: Model, history: History) -> Sensitivity:
    """The method's own answer, or else that of a search. `history` may be empty."""
    method, limit = model.method, model.card.limit
    if found := method.sensitivity(model.parameters, limit, history):
        return found
    if plant := method.setting.plant:
        return injected(method, model.layout, limit, faults_of(plant, history, method.setting.seed))
    if not history.stretches:
        raise InputError(
            f"The method {method.name!r} finds its sensitivity by adding faults to a healthy log. Give one."
        )
    return injected(method, model.layout, limit, biases_in(method, history))


def sensitivity_frame(model: Model, found: Sensitivity) -> pl.DataFrame:
    names, plant = list(model.causes), model.card.job.plant
    kinds = ["actuator"] * len(plant.inputs if plant else ())
    kinds += ["sensor"] * (len(model.card.job.log.signals) - len(kinds)) + ["parameter"] * len(model.method.suspects)
    columns = {
        "name": names,
        "kind": kinds,
        "smallest": found.smallest,
        "unit": list(model.causes.values()),
        "confused_with": [", ".join(compress(names, rivals)) for rivals in found.confused],
    }
    return pl.DataFrame(columns).filter(~np.isnan(found.smallest))


def blind_spots(model: Model) -> list[str]:
    found = stated_sensitivity(model)
    return worst_of(sensitivity_frame(model, found), found) if found else []


def worst_of(frame: pl.DataFrame, found: Sensitivity) -> list[str]:
    """Sentences on what is seen least well."""
    sizes, lines = frame["smallest"].to_numpy(), []
    if blind := frame.filter(np.isinf(sizes))["name"].to_list():
        lines.append(f"No fault of {listed(blind)} would show.")
    relative = np.nan_to_num(sizes / found.scales[~np.isnan(found.smallest)])
    dullest = [frame.row(int(k), named=True) for k in np.argsort(-relative, kind="stable") if sizes[k] < math.inf]
    if told := [f"{row['name']} by {number(row['smallest'])} {row['unit']}".strip() for row in dullest[:_MOST_TOLD]]:
        lines.append(f"To show, the least visible faults must move {', '.join(told)}.")
    if confused := frame.filter(pl.col("confused_with") != "")["name"].to_list():
        lines.append(f"A fault of {listed(confused)} may be put down to another cause.")
    return lines
