"""Pick again from a fitted Pareto front, without training."""

from typing import Any

from faultbound.alarms.calibration import check_length
from faultbound.alarms.picking import pick_from
from faultbound.alarms.promise import parse_target
from faultbound.base.errors import InputError
from faultbound.base.schemas import validated
from faultbound.detector.model import Model
from faultbound.methods.pareto.choice import Choice
from faultbound.methods.pareto.method import Pareto


def pareto_of(model: Model) -> Pareto:
    if not isinstance(model.method, Pareto):
        raise InputError(
            f"This model's method, {model.card.job.method!r}, has no front to pick from. Fit a labelled log with "
            "method='pareto' (--method pareto)."
        )
    return model.method


def pick_again(model: Model, far: float | str | None, **wishes: Any) -> Model:
    """`wishes` are a `Choice`'s fields, or None. They replace the whole of the earlier choice."""
    card, earlier = model.card, pareto_of(model).findings(model.parameters, model.card.limit)
    given = {name: wish for name, wish in wishes.items() if wish is not None}
    target = card.promise.target
    if far is not None:
        target = parse_target(far, target.confidence, card.job.log.period, card.delays)
        given = given if "cost_ratio" in given else {"pick": "far"} | given
    options = card.job.options | validated(Choice, given, "Cannot pick", "option").model_dump(mode="json")
    card = card.model_copy(update={"job": card.job.model_copy(update={"options": options, "far": target.far})})
    method = pareto_of(Model(card, model.parameters))
    check_length(model.parameters.healthy_rows, target, method)
    (members, limit, promise), validation = pick_from(method, model.parameters, target, card.delays)
    notes = (*(note for note in card.notes if note not in earlier), *method.findings(members, limit))
    changes = {"limit": limit, "promise": promise, "validation": validation, "notes": notes}
    return Model(card.model_copy(update=changes), members)
