"""The times that `identify` estimates: sensors' lags, their noise's memory, and dead times written as numbers."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from faultbound.plant.definition import Definition

_TOKEN = re.compile(r"`[^`]*`|(?<![\w.])delay\s*\(|[(),]")
_NUMBER = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")

D = TypeVar("D", bound=Definition)


class Timing(NamedTuple):
    """`owner` is an output, or the expression that is delayed. Delays that are written alike are one."""

    kind: Literal["lag", "memory", "delay"]
    owner: str
    seconds: float

    @property
    def name(self) -> str:
        return f"delay({self.owner})" if self.kind == "delay" else f"{self.owner}.{self.kind}"


def timings_of(plant: Definition) -> list[Timing]:
    found = [Timing("lag", name, output.lag) for name, output in plant.outputs.items() if output.lag]
    found += [Timing("memory", name, o.noise.memory) for name, o in plant.outputs.items() if o.noise.memory]
    return found + list({timing: None for text in plant.formulas.values() for timing, _ in _delays_in(text)})


def _delays_in(text: str) -> Iterator[tuple[Timing, tuple[int, int]]]:
    """Each with the place of its number, from left to right."""
    brackets: list[list[int]] = []  # for a delay, the ends of its opening and of its comma
    for token in _TOKEN.finditer(text):
        if token[0].endswith("("):
            brackets.append([token.end()] if token[0] != "(" else [])
        elif token[0] == "," and brackets and brackets[-1]:
            brackets[-1].append(token.end())
        elif token[0] == ")":
            ends = brackets.pop()
            if len(ends) > 1 and (number := _NUMBER.fullmatch(text, ends[1], token.start())):
                yield Timing("delay", text[ends[0] : ends[1] - 1].strip(), float(number[1])), number.span(1)


def with_timings(plant: D, seconds: Sequence[float]) -> D:
    """In the order of `timings_of`."""
    if not (new := dict(zip(timings_of(plant), seconds, strict=True))):
        return plant

    def rewritten(text: str | None) -> str | None:
        for timing, (start, stop) in reversed(list(_delays_in(text or ""))):
            text = text and text[:start] + f"{new[timing]:.12g}" + text[stop:]
        return text

    outputs = {}
    for name, output in plant.outputs.items():
        noise = output.noise.model_copy(update={"memory": new.get(Timing("memory", name, output.noise.memory or 0))})
        lag = new.get(Timing("lag", name, output.lag or 0))
        outputs[name] = output.model_copy(update={"equals": rewritten(output.equals), "lag": lag, "noise": noise})
    changes: dict[str, Any] = {
        "terms": {name: rewritten(text) for name, text in plant.terms.items()},
        "unknowns": {
            name: one.model_copy(update={"zero": rewritten(one.zero)}) for name, one in plant.unknowns.items()
        },
        "states": {
            name: state.model_copy(update={"derivative": rewritten(state.derivative), "next": rewritten(state.next)})
            for name, state in plant.states.items()
        },
        "outputs": outputs,
    }
    return plant.model_construct(**{name: getattr(plant, name) for name in Definition.model_fields} | changes)
