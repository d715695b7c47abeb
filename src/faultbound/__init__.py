"""Fault detection for physical processes, at a false-alarm rate that you choose and can trust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from faultbound.base.errors import InputError as InputError
from faultbound.base.version import __version__ as __version__

if TYPE_CHECKING:
    from faultbound import sets as sets
    from faultbound.detector.comparison.comparing import compare as compare
    from faultbound.detector.comparison.table import Comparison as Comparison
    from faultbound.detector.detector import Detector as Detector
    from faultbound.detector.detector import load as load
    from faultbound.detector.evaluation import Evaluation as Evaluation
    from faultbound.detector.fitting import fit as fit
    from faultbound.detector.front import Front as Front
    from faultbound.detector.monitor import Monitor as Monitor
    from faultbound.detector.monitor import Verdict as Verdict
    from faultbound.detector.outlook import Trend as Trend
    from faultbound.detector.result import Result as Result
    from faultbound.fleet.fleets import Fleet as Fleet
    from faultbound.fleet.fleets import detect_fleet as detect_fleet
    from faultbound.fleet.fleets import fit_fleet as fit_fleet
    from faultbound.logs.checking import Check as Check
    from faultbound.logs.checking import check as check
    from faultbound.logs.reading import read as read
    from faultbound.plant.plant import Plant as Plant

# Public names load on first use, so that `faultbound --help` does not wait for the compiler.
_HOMES = {
    "Check": "logs.checking",
    "Comparison": "detector.comparison.table",
    "Detector": "detector.detector",
    "Evaluation": "detector.evaluation",
    "Fleet": "fleet.fleets",
    "Front": "detector.front",
    "Monitor": "detector.monitor",
    "Plant": "plant.plant",
    "Result": "detector.result",
    "Trend": "detector.outlook",
    "Verdict": "detector.monitor",
    "check": "logs.checking",
    "compare": "detector.comparison.comparing",
    "detect_fleet": "fleet.fleets",
    "fit": "detector.fitting",
    "fit_fleet": "fleet.fleets",
    "load": "detector.detector",
    "read": "logs.reading",
}


def __getattr__(name: str) -> Any:
    if name == "sets":
        return import_module("faultbound.sets")
    if name not in _HOMES:
        raise AttributeError(f"module 'faultbound' has no attribute {name!r}")
    return getattr(import_module(f"faultbound.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return ["InputError", "__version__", "sets", *_HOMES]
