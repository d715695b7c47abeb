"""Fault detection for physical processes, at a false-alarm rate that you choose and can trust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from faultbound.base.errors import InputError as InputError
from faultbound.base.version import __version__ as __version__

if TYPE_CHECKING:
    from faultbound import sets as sets
    from faultbound.comparison.compare import Comparison as Comparison
    from faultbound.comparison.compare import compare as compare
    from faultbound.detector.detector import Detector as Detector
    from faultbound.detector.detector import load as load
    from faultbound.detector.fit import fit as fit
    from faultbound.detector.monitor import Monitor as Monitor
    from faultbound.detector.monitor import Verdict as Verdict
    from faultbound.detector.plant import Plant as Plant
    from faultbound.detector.result import Evaluation as Evaluation
    from faultbound.detector.result import Result as Result
    from faultbound.fleet.fleets import Fleet as Fleet
    from faultbound.fleet.fleets import detect_fleet as detect_fleet
    from faultbound.fleet.fleets import fit_fleet as fit_fleet
    from faultbound.io.read import read as read
    from faultbound.methods.pareto.front import Front as Front
    from faultbound.preprocess.check import Check as Check
    from faultbound.preprocess.check import check as check
    from faultbound.trend.outlook import Trend as Trend

# Public names load on first use, so that `faultbound --help` does not wait for the compiler.
_HOMES = {
    "Check": "preprocess.check",
    "Comparison": "comparison.compare",
    "Detector": "detector.detector",
    "Evaluation": "detector.result",
    "Fleet": "fleet.fleets",
    "Front": "methods.pareto.front",
    "Monitor": "detector.monitor",
    "Plant": "detector.plant",
    "Result": "detector.result",
    "Trend": "trend.outlook",
    "Verdict": "detector.monitor",
    "check": "preprocess.check",
    "compare": "comparison.compare",
    "detect_fleet": "fleet.fleets",
    "fit": "detector.fit",
    "fit_fleet": "fleet.fleets",
    "load": "detector.detector",
    "read": "io.read",
}


def __getattr__(name: str) -> Any:
    if name == "sets":
        return import_module("faultbound.sets")
    if name not in _HOMES:
        raise AttributeError(f"module 'faultbound' has no attribute {name!r}")
    return getattr(import_module(f"faultbound.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return ["InputError", "__version__", "sets", *_HOMES]
