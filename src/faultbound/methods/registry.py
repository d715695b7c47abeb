"""Every method, by what the user brings and by name. To add one, write its module and list it here."""

from importlib import import_module
from typing import Any, Literal, TypeAlias

from faultbound.base.errors import InputError, suggestion
from faultbound.calibration.learner import Learner
from faultbound.scoring.method import Method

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
        "auto": "regression.method:Regression",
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


# Revisions that can still score, but no longer be trained.
_RETIRED: dict[tuple[Way, str, int], str] = {
    ("plant", "innovations", 1): "retired.innovations:FirstInnovations",
    ("history", "dynamic", 1): "retired.dynamic:Dynamic",
    ("labelled", "diagnosis", 1): "retired.diagnosis:Diagnosis",
}


# Methods that nobody asks for by name, and that `auto` hands some histories to.
_HANDED = {"charted-innovations": "charted.method:Charted", "extended-innovations": "charted.method:Extended"}


def stored_class(way: Way, name: str, revision: int) -> type[Method[Any]]:
    """The method that a model's file names."""
    if retired := _RETIRED.get((way, name, revision)):
        return _imported(retired)
    found = method_class(way, name if name in METHODS[way] else "auto")
    found = handed_class(name) if name in _HANDED and way == "plant" else found
    if (found.name, found.revision) != (name, revision):
        raise InputError(f"This version has no revision {revision} of a method {name[:40]!r}.")
    return found


def method_class(way: Way, name: str) -> type[Learner[Any]]:
    if name not in METHODS[way]:
        if ways := [_NEEDS[other] for other in METHODS if name in METHODS[other]]:
            raise InputError(f"The method {name!r} needs {', or '.join(ways)}.")
        raise InputError(f"There is no method {name!r}. {suggestion(name, METHODS[way])}")
    return _imported(METHODS[way][name])


def handed_class(name: str) -> type[Learner[Any]]:
    return _imported(_HANDED[name])


def _imported(home: str) -> type[Any]:
    module, _, attribute = home.partition(":")
    found: type[Any] = getattr(import_module(f"faultbound.methods.{module}"), attribute)
    return found
