"""The plant file's format, and the checks that make its equations safe to compile."""

import graphlib
import math
from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from faultbound.base.errors import InputError, listed, suggestion
from faultbound.base.schemas import Strict
from faultbound.expressions.parser import parse
from faultbound.expressions.tree import Call, Node, Text, names_in

FORMAT = 1
MOST_ENTRIES = 200
MOST_CHARACTERS = 100_000
# What a rough plant holds where its file gives no tolerance or no noise.
ROUGH_TOLERANCE, UNSTATED_NOISE = "30%", 1e-30


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if not 0 < ends[1] - ends[0] < math.inf:
        raise ValueError("write a range as [lowest, highest]")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_ascending)]
Formula = Annotated[str, BeforeValidator(lambda text: repr(text) if type(text) in (int, float) else text)]


class Noise(Strict):
    """Normal with `sd`, cut off at `bound`. With `bound` alone it is uniform."""

    sd: float | None = Field(default=None, gt=0, lt=1e100)
    bound: float | None = Field(default=None, gt=0, lt=1e100)

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        if self.sd is None and self.bound is None:
            raise ValueError("give `sd`, `bound` or both")
        return self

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
        return self


class Output(Strict):
    equals: Formula
    noise: Noise
    unit: str = ""
    column: str | None = None


class Definition(Strict):
    """Everything in a plant file."""

    format: int = FORMAT
    name: str = "plant"
    dt: float = Field(gt=0)
    integrator: Literal["euler", "rk4"] = "rk4"
    substeps: int = Field(default=1, ge=1, le=10_000)
    constants: dict[str, float] = Field(default_factory=dict, max_length=10 * MOST_ENTRIES)
    parameters: dict[str, Parameter] = Field(default_factory=dict, max_length=MOST_ENTRIES)
    inputs: dict[str, Input] = Field(default_factory=dict, max_length=MOST_ENTRIES)
    terms: dict[str, Formula] = Field(default_factory=dict, max_length=10 * MOST_ENTRIES)
    states: dict[str, State] = Field(min_length=1, max_length=MOST_ENTRIES)
    outputs: dict[str, Output] = Field(min_length=1, max_length=MOST_ENTRIES)

    @model_validator(mode="before")
    @classmethod
    def _is_a_known_format(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and keys.get("format", FORMAT) != FORMAT:
            raise ValueError(f"it has format {keys['format']!r}, and this version reads {FORMAT}. Upgrade faultbound.")
        return keys

    @model_validator(mode="after")
    def _equations_make_sense(self) -> Self:
        known = [*self.constants, *self.parameters, *self.inputs, *self.terms, *self.states]
        for names, what in (known, "defined"), (self.columns, "used as a column of the log"):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"{listed(repeated)} is {what} more than once. Rename one.")
        for key, tree in self.trees.items():
            if unknown := [name for name in names_in(tree) if name not in known and name != "pi"]:
                raise ValueError(f"{key}: {unknown[0]!r} is not defined. {suggestion(unknown[0], known)}")
            if _quotes_text(tree):
                raise ValueError(f"{key}: quoted text is not allowed in an equation.")
        self.terms_in_order()
        return self

    @cached_property
    def trees(self) -> dict[str, Node]:
        """Each parsed expression, under a key such as "states.h1"."""
        texts = {f"terms.{name}": text for name, text in self.terms.items()}
        texts |= {f"states.{name}": state.derivative or state.next or "" for name, state in self.states.items()}
        texts |= {f"outputs.{name}": output.equals for name, output in self.outputs.items()}
        if sum(map(len, texts.values())) > MOST_CHARACTERS:
            raise InputError(f"the equations have over {MOST_CHARACTERS:,} characters in all.")
        trees = {}
        for key, text in texts.items():
            try:
                trees[key] = parse(text)
            except InputError as error:
                raise InputError(f"{key}: {error}") from None
        return trees

    def terms_in_order(self) -> list[str]:
        """The terms, each after those that it uses."""
        uses = {name: [n for n in names_in(self.trees[f"terms.{name}"]) if n in self.terms] for name in self.terms}
        try:
            return list(graphlib.TopologicalSorter(uses).static_order())
        except graphlib.CycleError as error:
            raise InputError(f"the terms {listed(error.args[1][1:])} are defined in a circle.") from None

    @property
    def warm_up(self) -> int:
        """The fewest rows whose outputs can fix all the states."""
        return -(-len(self.states) // len(self.outputs))

    @property
    def channels(self) -> list[tuple[str, Input | Output]]:
        """The inputs, then the outputs: the order of a plant's signals everywhere."""
        return [*self.inputs.items(), *self.outputs.items()]

    @property
    def columns(self) -> list[str]:
        return [channel.column or name for name, channel in self.channels]


def with_rough_defaults(keys: dict[str, Any]) -> dict[str, Any]:
    """Fill in what `identify` is there to find. Anything malformed is left for the usual checks."""
    defaults: dict[str, dict[str, Any]] = {
        "parameters": {"tolerance": ROUGH_TOLERANCE},
        "outputs": {"noise": {"sd": UNSTATED_NOISE}},
    }
    return keys | {
        table: {name: default | entry if isinstance(entry, dict) else entry for name, entry in keys[table].items()}
        for table, default in defaults.items()
        if isinstance(keys.get(table), dict)
    }


def _quotes_text(node: Node) -> bool:
    return isinstance(node, Text) or (isinstance(node, Call) and any(map(_quotes_text, node.arguments)))
