"""Sets that bound healthy points, as scikit-learn outlier estimators. See docs/papers/sets.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from faultbound.sets.estimators import KNN, Ball, Box, Ellipsoid, OneClassSVM, Parzen, Superlevel

__all__ = ["KNN", "Ball", "Box", "Ellipsoid", "OneClassSVM", "Parzen", "Superlevel"]


def __getattr__(name: str) -> Any:
    """Estimators load on first use, so that detecting with a fitted set does not import scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module 'faultbound.sets' has no attribute {name!r}")
    return getattr(import_module("faultbound.sets.estimators"), name)


def __dir__() -> list[str]:
    return __all__
