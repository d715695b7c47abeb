"""The entries of a plant file's tables, each checked by itself."""

import math
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from faultbound.base.schemas import Strict

MOST_POINTS = 10_000
_SIZES = ("sd", "bound")


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if not 0 < ends[1] - ends[0] < math.inf:
        raise ValueError("write a range as [lowest, highest]")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_ascending)]
Formula = Annotated[str, BeforeValidator(lambda text: repr(text) if type(text) in (int, float) else text)]
Size = Annotated[float, Field(gt=0, lt=1e100)]
Seconds = Annotated[float, Field(ge=1e-12, lt=1e15)]
Number = Annotated[float, Field(gt=-1e100, lt=1e100)]


class Noise(Strict):
    """Normal with `sd`, cut off at `bound`. With `bound` alone it is uniform. Sizes that are written as percentages
    are `relative` to the reading. `memory` is the correlation time."""

    sd: Size | None = None
    bound: Size | None = None
    memory: Seconds | None = None
    relative: bool = False

    @model_validator(mode="before")
    @classmethod
    def _read_percentages(cls, keys: Any) -> Any:
        given = {size: keys[size] for size in _SIZES if keys.get(size) is not None} if isinstance(keys, dict) else {}
        shares = {size: text.strip()[:-1] for size, text in given.items() if str(text).strip().endswith("%")}
        if not shares:
            return keys
        if len(shares) < len(given):
            raise ValueError("write `sd` and `bound` both as numbers, or both as percentages")
        try:
            return keys | {size: float(text) / 100 for size, text in shares.items()} | {"relative": True}
        except ValueError:
            raise ValueError('write a share of the reading as a percentage, such as "0.5%"') from None

    @model_serializer(mode="wrap")
    def _write_percentages(self, usual: SerializerFunctionWrapHandler) -> dict[str, Any]:
        keys: dict[str, Any] = usual(self)
        if keys.pop("relative", False):
            keys |= {size: f"{100 * keys[size]:.13g}%" for size in _SIZES if keys.get(size)}
        return keys

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        if self.sd is None and self.bound is None:
            raise ValueError("give `sd`, `bound` or both")
        return self

    def pole(self, dt: float) -> float:
        """The correlation of successive rows."""
        return math.exp(-dt / self.memory) if self.memory else 0.0

    @property
    def spread(self) -> float:
        """The standard deviation, with the cut-off taken into account."""
        if self.sd is None or (self.bound is not None and self.bound < 1e-3 * self.sd):
            return (self.bound or 0.0) / math.sqrt(3)
        cut = min((self.bound or math.inf) / self.sd, 40.0)
        density = math.exp(-(cut**2) / 2) / math.sqrt(2 * math.pi)
        return self.sd * math.sqrt(1 - 2 * cut * density / math.erf(cut / math.sqrt(2)))


class Parameter(Strict):
    """`tolerance` is an absolute number, or a percentage of the value such as "3%"."""

    value: float
    tolerance: float | str
    unit: str = ""

    @field_validator("tolerance", mode="before")
    @classmethod
    def _is_a_size(cls, tolerance: Any) -> Any:
        try:
            size = float(tolerance.strip().removesuffix("%") if isinstance(tolerance, str) else tolerance)
        except (TypeError, ValueError, OverflowError):
            size = math.nan
        if not 0 <= size < math.inf:
            raise ValueError('write a tolerance as a percentage, "3%", or as a number that is not negative')
        return tolerance.strip() if "%" in str(tolerance) else size

    @property
    def margin(self) -> float:
        """The tolerance in the parameter's own units."""
        if isinstance(self.tolerance, str):
            return abs(self.value) * float(self.tolerance.removesuffix("%")) / 100
        return self.tolerance


class Input(Strict):
    range: Range | None = None
    noise: Noise | None = None
    unit: str = ""
    column: str | None = None


class State(Strict):
    derivative: Formula | None = None
    next: Formula | None = None
    range: Range | None = None
    initial: float | None = None
    disturbance: Noise | None = None
    unit: str = ""

    @model_validator(mode="after")
    def _has_one_equation(self) -> Self:
        if (self.derivative is None) == (self.next is None):
            raise ValueError("give either `derivative` or `next`")
        if self.disturbance and self.disturbance.relative:
            raise ValueError("write the size of a `disturbance` as a number")
        return self


class Unknown(Strict):
    """The value within `range` at which `zero` is zero."""

    zero: Formula
    range: Range
    unit: str = ""


class Output(Strict):
    """`lag` is the sensor's time constant, and `offset` the largest calibration error of a healthy one."""

    equals: Formula
    noise: Noise
    lag: Seconds | None = None
    offset: Size | None = None
    unit: str = ""
    column: str | None = None


Axis = Annotated[tuple[Number, ...], Field(min_length=2, max_length=MOST_POINTS)]


class Lookup(Strict):
    """A table, linear between its points and flat beyond them. With `y`, `values` holds a list for each x."""

    x: Axis
    y: Axis | None = None
    values: tuple[Any, ...] = Field(max_length=MOST_POINTS)

    @field_validator("x", "y")
    @classmethod
    def _is_sorted(cls, axis: tuple[float, ...] | None) -> Any:
        if falls := [(one, other) for one, other in pairwise(axis or ()) if other <= one]:
            raise ValueError(f"the points must rise, and {falls[0][1]:g} follows {falls[0][0]:g}. Sort them")
        return axis

    @field_validator("values")
    @classmethod
    def _holds_numbers(cls, values: tuple[Any, ...]) -> Any:
        def number(value: Any) -> float:
            if isinstance(value, bool) or not hasattr(value, "__float__") or not abs(value) < 1e100:
                raise ValueError(f"{repr(value)[:40]} is not a finite number")
            return float(value)

        rows = (row.tolist() if hasattr(row, "tolist") else row for row in values)
        return tuple(tuple(map(number, row)) if isinstance(row, list | tuple) else number(row) for row in rows)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.values) != len(self.x):
            raise ValueError(f"`values` has {len(self.values)} entries, and needs one for each of the {len(self.x)} x")
        for x, row in zip(self.x, self.values, strict=True):
            if (len(row) if isinstance(row, tuple) else None) != (self.y and len(self.y)):
                needed = (
                    f"a list of {len(self.y)} numbers, one for each y" if self.y else "a number, as there is no `y`"
                )
                raise ValueError(f"the entry of `values` for x = {x:g} must be {needed}")
        if len(self.x) * len(self.y or [0]) > MOST_POINTS:
            raise ValueError(f"a table may have at most {MOST_POINTS:,} values")
        return self


class Loop(Strict):
    """A PI controller for simulations: input = start + gain (e + ∫e dt / integral_time), e = setpoint − reading."""

    output: str
    input: str
    setpoint: Range | Number
    gain: Number
    integral_time: Seconds | None = None
    start: Number | None = None
