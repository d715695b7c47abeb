"""The plant file's format, and the checks that make its equations safe to compile."""

from collections import Counter
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from faultbound.base.errors import InputError, listed, suggestion
from faultbound.base.schemas import Strict
from faultbound.expressions.parser import FUNCTIONS, parse
from faultbound.expressions.tree import Call, Node, Text, names_in
from faultbound.plant.dead_time import DELAY, Undelayed, in_order, reached_from, undelayed
from faultbound.plant.entries import Formula, Input, Lookup, Loop, Output, Parameter, State, Unknown

FORMAT = 1
MOST_ENTRIES = 200
MOST_UNKNOWNS = 20
MOST_CHARACTERS = 100_000
# What a rough plant holds where its file gives no tolerance or no noise.
ROUGH_TOLERANCE, UNSTATED_NOISE = "30%", 1e-30


class Definition(Strict):
    """Everything in a plant file."""

    format: int = FORMAT
    name: str = "plant"
    dt: float = Field(gt=0)
    integrator: Literal["auto", "euler", "rk4"] = "auto"
    substeps: int = Field(default=1, ge=1, le=10_000)
    constants: dict[str, float] = Field(default_factory=dict, max_length=10 * MOST_ENTRIES)
    tables: dict[str, Lookup] = Field(default_factory=dict, max_length=MOST_ENTRIES)
    parameters: dict[str, Parameter] = Field(default_factory=dict, max_length=MOST_ENTRIES)
    inputs: dict[str, Input] = Field(default_factory=dict, max_length=MOST_ENTRIES)
    terms: dict[str, Formula] = Field(default_factory=dict, max_length=10 * MOST_ENTRIES)
    unknowns: dict[str, Unknown] = Field(default_factory=dict, max_length=MOST_UNKNOWNS)
    states: dict[str, State] = Field(default_factory=dict, max_length=MOST_ENTRIES)
    outputs: dict[str, Output] = Field(min_length=1, max_length=MOST_ENTRIES)
    loops: dict[str, Loop] = Field(default_factory=dict, max_length=MOST_ENTRIES)

    @model_validator(mode="before")
    @classmethod
    def _is_a_known_format(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and keys.get("format", FORMAT) != FORMAT:
            raise ValueError(f"it has format {keys['format']!r}, and this version reads {FORMAT}. Upgrade faultbound.")
        return keys

    @model_validator(mode="after")
    def _equations_make_sense(self) -> Self:
        known = [*self.constants, *self.parameters, *self.inputs, *self.terms, *self.unknowns, *self.states]
        for names, what in (known, "defined"), (self.columns, "used as a column of the log"):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"{listed(repeated)} is {what} more than once. Rename one.")
        if hidden := [name for name in (*known, *self.outputs) if "\0" in name]:
            raise ValueError(f"the name {listed(hidden)} holds a null character. Rename it.")
        if taken := [name for name in self.tables if name in FUNCTIONS or name == DELAY]:
            raise ValueError(f"tables.{taken[0]}: a built-in function has that name. Rename the table.")
        for key, tree in self.trees.items():
            if unknown := [name for name in names_in(tree) if name not in known and name != "pi"]:
                raise ValueError(f"{key}: {unknown[0]!r} is not defined. {suggestion(unknown[0], known)}")
            if _quotes_text(tree):
                raise ValueError(f"{key}: quoted text is not allowed in an equation.")
        in_order(self.trees)
        for name in self.unknowns:
            if name not in reached_from([self.trees[f"unknowns.{name}"]], self.trees, ["terms"]):
                raise ValueError(f"unknowns.{name}: its `zero` does not contain {name!r}, so it cannot be solved for.")
        if sum(key.startswith("unknowns.") for key in self.undelayed.trees) > MOST_UNKNOWNS:
            raise ValueError(
                f"unknowns: there are over {MOST_UNKNOWNS}, counting those under a delay again. Use fewer."
            )
        self._check_instruments()
        self._check_loops()
        return self

    def _check_instruments(self) -> None:
        for name, output in self.outputs.items():
            if output.lag and self.integrator != "auto" and output.lag < self.dt / self.substeps:
                raise ValueError(f"outputs.{name}.lag is shorter than a step. Raise `substeps`, or drop `integrator`.")

    def _check_loops(self) -> None:
        driven = [loop.input for loop in self.loops.values()]
        for name, loop in self.loops.items():
            for key, target, known in ("output", loop.output, self.outputs), ("input", loop.input, self.inputs):
                if target not in known:
                    raise ValueError(f"loops.{name}.{key}: {target!r} is no {key}. {suggestion(target, known)}")
            if driven.count(loop.input) > 1:
                raise ValueError(f"loops.{name}.input: another loop drives {loop.input!r}. Keep one.")
            if self.inputs[loop.input].range is None:
                raise ValueError(f"loops.{name} needs limits. Add `range` to inputs.{loop.input}.")

    @property
    def formulas(self) -> dict[str, str]:
        """Each expression, under a key such as "states.h1"."""
        texts = {f"terms.{name}": text for name, text in self.terms.items()}
        texts |= {f"unknowns.{name}": unknown.zero for name, unknown in self.unknowns.items()}
        texts |= {f"states.{name}": state.derivative or state.next or "" for name, state in self.states.items()}
        return texts | {f"outputs.{name}": output.equals for name, output in self.outputs.items()}

    @cached_property
    def trees(self) -> dict[str, Node]:
        if sum(map(len, self.formulas.values())) > MOST_CHARACTERS:
            raise InputError(f"the equations have over {MOST_CHARACTERS:,} characters in all.")
        functions, trees = {name: 2 if table.y else 1 for name, table in self.tables.items()} | {DELAY: 2}, {}
        for key, text in self.formulas.items():
            try:
                trees[key] = parse(text, functions)
            except InputError as error:
                raise InputError(f"{key}: {error}") from None
        return trees

    @cached_property
    def undelayed(self) -> Undelayed:
        return undelayed(self.trees, self.constants, {*self.states, *self.inputs}, self.dt)

    @property
    def warm_up(self) -> int:
        """The fewest rows whose outputs can fix all the states, after the longest dead time."""
        longest = max((tap.rows for tap in self.undelayed.taps.values()), default=0.0)
        return -(-len(self.states) // len(self.outputs)) - int(-longest // 1)

    @property
    def channels(self) -> list[tuple[str, Input | Output]]:
        """The inputs, then the outputs: the order of a plant's signals everywhere."""
        return [*self.inputs.items(), *self.outputs.items()]

    @property
    def columns(self) -> list[str]:
        return [channel.column or name for name, channel in self.channels]


def with_rough_defaults(keys: dict[str, Any]) -> dict[str, Any]:
    """Fill in what `identify` is there to find. Anything malformed is left for the usual checks."""

    def parameter(entry: dict[str, Any]) -> dict[str, Any]:
        return {"tolerance": ROUGH_TOLERANCE} | entry

    def output(entry: dict[str, Any]) -> dict[str, Any]:
        noise = entry.get("noise", {})
        unsized = isinstance(noise, dict) and not noise.keys() & {"sd", "bound"}
        return entry | {"noise": noise | {"sd": UNSTATED_NOISE}} if unsized else entry

    return keys | {
        table: {name: filled(entry) if isinstance(entry, dict) else entry for name, entry in keys[table].items()}
        for table, filled in (("parameters", parameter), ("outputs", output))
        if isinstance(keys.get(table), dict)
    }


def _quotes_text(node: Node) -> bool:
    return isinstance(node, Text) or (isinstance(node, Call) and any(map(_quotes_text, node.arguments)))
