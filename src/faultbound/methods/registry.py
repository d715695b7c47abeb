"""Every method, by what the user brings and by name. To add one, write its module and list it here."""

from importlib import import_module
from typing import Any, Literal, TypeAlias

from faultbound.base.errors import InputError, suggestion
from faultbound.methods.method import Method

Way: TypeAlias = Literal["plant", "history", "labelled"]


def _sets_in(module: str) -> dict[str, str]:
    names = ["box", "ball", "ellipsoid", "knn", "parzen", "ocsvm", "superlevel"]
    classes = ["Box", "Ball", "Ellipsoid", "KNN", "Parzen", "OneClassSVM", "Superlevel"]
    return {name: f"{module}:{kind}" for name, kind in zip(names, classes, strict=True)}


# Modules are imported on use, as some need heavy libraries.
METHODS: dict[Way, dict[str, str]] = {
    "plant": {
        "auto": "innovations.method:Innovations",
        "residual-space": "residual_space.method:ResidualSpace",
        **_sets_in("per_step.method"),
    },
    "history": {
        "auto": "dynamic.method:Dynamic",
        "psvc": "psvc.method:Psvc",
        **_sets_in("bounded.method"),
    },
    "labelled": {
        "auto": "diagnosis.method:Diagnosis",
        "pareto": "pareto.method:Pareto",
        "stacking": "stacking.method:Stacking",
        "psvc": "psvc.method:Psvc",
    },
}
_NEEDS: dict[Way, str] = {
    "plant": "a plant's equations (plant=, --plant)",
    "history": "healthy history, and no plant",
    "labelled": "a label column (label=, --label), and no plant",
}


def method_class(way: Way, name: str) -> type[Method[Any]]:
    if name not in METHODS[way]:
        if ways := [_NEEDS[other] for other in METHODS if name in METHODS[other]]:
            raise InputError(f"The method {name!r} needs {', or '.join(ways)}.")
        raise InputError(f"There is no method {name!r}. {suggestion(name, METHODS[way])}")
    module, _, attribute = METHODS[way][name].partition(":")
    found: type[Method[Any]] = getattr(import_module(f"faultbound.methods.{module}"), attribute)
    return found
