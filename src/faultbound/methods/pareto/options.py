"""The options of the Pareto method: how to search, and which member of the front to use."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from faultbound.base.schemas import Strict
from faultbound.methods.pareto.search import Search


def _share(value: object) -> object:
    return float(value.removesuffix("%")) / 100 if isinstance(value, str) and value.endswith("%") else value


Share = Annotated[float, BeforeValidator(_share), Field(ge=0, le=1)]


class Choice(Strict):
    """`pick` is the rule: the best F1, the least cost, or the fewest misses that `far` allows.

    `cost_ratio` is how many false alarms a missed row is worth. `region` is the largest shares of false alarms and
    of misses that are of interest. `member` counts from 1, and overrules the pick.
    """

    pick: Literal["f1", "cost", "far"] = "f1"
    cost_ratio: float | None = Field(default=None, gt=0, le=1e12)
    region: tuple[Share, Share] | None = None
    member: int | None = Field(default=None, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _a_ratio_means_cost(cls, given: Any) -> Any:
        return {"pick": "cost"} | given if isinstance(given, dict) and given.get("cost_ratio") is not None else given

    @model_validator(mode="after")
    def _cost_has_a_ratio(self) -> Self:
        if (self.pick == "cost") != (self.cost_ratio is not None):
            raise ValueError("a pick by cost, and no other, takes cost_ratio: the false alarms that one miss is worth")
        return self


class ParetoOptions(Search, Choice):
    """`window` is the rows in the moving average, or 0 for no detrending."""

    window: int = Field(default=1440, ge=0, le=100_000)

    @model_validator(mode="after")
    def _window_shows_a_change(self) -> Self:
        if self.window == 1:
            raise ValueError("window=1 would subtract each row from itself. Give more rows, or 0 for no detrending")
        return self
