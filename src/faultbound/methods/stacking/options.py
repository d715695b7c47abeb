"""The stack's options. The defaults are the paper's, and the libraries' where it gives none."""

from typing import Literal

from pydantic import Field

from faultbound.base.schemas import Strict


class StackingOptions(Strict):
    fill: Literal["mean", "zero"] = "mean"
    most_missing: float = Field(default=0.5, ge=0, lt=1)
    variance: float = Field(default=0.95, gt=0, le=1)
    components: int | None = Field(default=None, ge=1, le=100_000)
    importance: float = Field(default=0.95, gt=0, le=1)
    forest_trees: int = Field(default=30, ge=1, le=2000)
    forest_depth: int = Field(default=2, ge=1, le=64)
    stumps: int = Field(default=51, ge=1, le=2000)
    boosting_rounds: int = Field(default=100, ge=1, le=2000)
    boosting_depth: int = Field(default=6, ge=1, le=16)
    svm_c: float = Field(default=1.0, ge=1e-3, le=1e4)
    search: bool = False
    curves: bool = False
