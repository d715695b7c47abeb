"""What the user can choose about the residual-space classifier."""

from typing import Literal

from pydantic import Field

from faultbound.base.schemas import Strict


class ResidualSpaceOptions(Strict):
    """docs/residual-space.md explains each."""

    member: Literal["svm", "network"] = "svm"
    members: int = Field(default=3, ge=1, le=20)
    first_stage: bool = True
    components: int | None = Field(default=None, ge=1, le=200)
    rounds: int = Field(default=10, ge=1, le=50)
    least_gain: float = Field(default=0.001, ge=0, lt=1)
    batch: int = Field(default=80, ge=10, le=500)
    operating_points: int = Field(default=6000, ge=300, le=60_000)
