"""Faults to simulate, written like `p2*0.9@300`: what changes, how, and from which row."""

import re
from dataclasses import dataclass

import numpy as np

from faultbound.base.errors import InputError, suggestion
from faultbound.plant.definition import Definition

_FORM = re.compile(
    r"(?P<target>.+?)\s*(?P<change>[-+*=])\s*(?:(?P<amount>-?\d*\.?\d+(?:e[-+]?\d+)?)(?P<percent>%)?|(?P<stuck>stuck))"
    r"\s*(?:@\s*(?P<start>\d{1,12})(?::(?P<stop>\d{1,12}))?)?"
)


@dataclass(frozen=True)
class Fault:
    """Within `rows`, a value becomes gain · value + offset. A `stuck` one keeps its first value."""

    target: str
    rows: slice
    gain: float = 1.0
    offset: float = 0.0
    stuck: bool = False
    table: str = ""  # "outputs" picks the output, where a parameter or an input has its name too


def parse_fault(text: str, plant: Definition, rows: int) -> Fault:
    match = _FORM.fullmatch(text.strip()[:300])
    if not match or (match["stuck"] and match["change"] != "="):
        raise InputError(
            f"Cannot read the fault {text!r}. Write NAME*0.9, NAME-10%, NAME+0.01, NAME=0 or NAME=stuck, "
            "then @ROW or @ROW:END."
        )
    names = {name: name for name in plant.parameters}
    names |= {key: name for name, channel in plant.channels for key in (name, channel.column or name)}
    if match["target"] not in names:
        raise InputError(
            f"The fault {text!r} names no parameter, input or output. {suggestion(match['target'], names)}"
        )
    start, stop = int(match["start"] or 0), min(int(match["stop"] or rows), rows)
    if start >= stop:
        raise InputError(f"The fault {text!r} covers none of the {rows:,} rows. Start it earlier.")
    target, span, change = names[match["target"]], slice(start, stop), match["change"]
    if match["stuck"]:
        return Fault(target, span, stuck=True)
    amount = float(match["amount"]) * (-1 if change == "-" else 1)
    if not np.isfinite(amount):
        raise InputError(f"The size of the fault {text!r} is too large to be a number.")
    if match["percent"]:
        return Fault(target, span, gain=amount / 100 + (change in "+-"))
    if change == "*":
        return Fault(target, span, gain=amount)
    return Fault(target, span, gain=float(change != "="), offset=amount)
