"""A plant as plain state equations, in which its instruments and dead times are further states and parameters.

    a sensor's lag          ds/dt = (h − s) / lag, and the sensor reads s
    noise with a memory     w ← a w + √(1 − a²) n, with a = exp(−dt / memory), and the reading gains sd · w
    noise on an input       the same, and the equations get the logged value less sd · w
    an offset               a parameter at zero that never moves
    a dead time             up to three states with successive past values, and a line of slots that feeds them

Numbers that `identify` changes are passed by name, so that a change to them compiles nothing.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from faultbound.expressions.tree import Call, Name, Node
from faultbound.plant.dead_time import Tap, reached_from
from faultbound.plant.definition import Definition
from faultbound.plant.entries import Noise, Parameter, Range

# The share of the row that has passed: now, and in the middle of the integrator's step.
NOW, MIDDLE = Name("\0now"), Name("\0middle")
# Before a state's name: its value at the start of the row.
AT_START = "\0start "
# This share of a noise with memory stays white, so that no reading is ever exact.
_WHITE = 0.1


class Variable(NamedTuple):
    """A state. `source` is the state, input or output whose value it has in a plant at rest."""

    tree: Node
    continuous: bool
    range: Range | None = None
    initial: float | None = None
    disturbance: float = 0.0
    source: str = ""


class Sensor(NamedTuple):
    tree: Node
    white: float  # the deviation of the noise that no state stands for
    twin: str  # the state that it reads, but for its errors


@dataclass
class System:
    """The plant's own states and parameters come first."""

    plant: Definition
    states: dict[str, Variable] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    offsets: list[int] = field(default_factory=list)  # the output of each further parameter
    trees: dict[str, Node] = field(default_factory=dict)  # of the terms and unknowns, by key
    unknowns: dict[str, Range] = field(default_factory=dict)
    sensors: list[Sensor] = field(default_factory=list)
    numbers: dict[str, float] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)  # for a state, how many rows its next value waits
    breaks: set[float] = field(default_factory=set)  # the shares of a row at which a delayed value turns

    def number(self, value: float) -> Name:
        self.numbers[name := f"\0number {len(self.numbers)}"] = value
        return Name(name)

    def state(self, variable: Variable) -> Name:
        self.states[name := self.next_state.name] = variable
        return Name(name)

    @property
    def next_state(self) -> Name:
        return Name(f"\0state {len(self.states)}")


def system_of(plant: Definition, errors: bool = True) -> System:
    """Without `errors`, the instruments have no offsets and no states for their noise, as a simulation draws those."""
    system, (trees, taps, originals) = System(plant, parameters=dict(plant.parameters)), plant.undelayed
    for name, state in plant.states.items():
        spread = state.disturbance.spread if state.disturbance else 0.0
        system.states[name] = Variable(0.0, state.derivative is not None, state.range, state.initial, spread)
    true: dict[str, Node] = {}
    for name, channel in plant.inputs.items():
        if channel.noise and errors:
            true[name] = _call("subtract", Name(name), _error(system, channel.noise, 1.0, Name(name)))
    trees = {key: _replaced(tree, true) for key, tree in trees.items()}
    system.trees = {key: tree for key, tree in trees.items() if key.startswith(("terms.", "unknowns."))}
    for name in (key.removeprefix("unknowns.") for key in trees if key.startswith("unknowns.")):
        system.unknowns[name] = plant.unknowns[originals.get(name, name)].range
    for name, state in plant.states.items():
        variable = system.states[name]._replace(tree=trees[f"states.{name}"])
        if state.disturbance and state.disturbance.memory and errors:
            variable = variable._replace(
                tree=_call("add", variable.tree, _error(system, state.disturbance, 1.0, 0.0)), disturbance=0.0
            )
        system.states[name] = variable
    for name in plant.outputs:
        system.sensors.append(_sensor(system, name, trees[f"outputs.{name}"], errors))
    slopes = [variable.tree for variable in system.states.values() if variable.continuous]
    integrated = reached_from(slopes, system.trees, ["terms", "unknowns"]) if taps else set()
    for name, tap in taps.items():
        system.trees[f"terms.{name}"] = _tap(system, tap, true.get(tap.source, Name(tap.source)), name in integrated)
    return system


def _error(system: System, noise: Noise, share: float, reading: Node) -> Node:
    pole, own = noise.pole(system.plant.dt), system.next_state
    # The range is three deviations each way, whose prior has a variance of 3.
    system.state(Variable(_call("multiply", system.number(pole), own), False, (-3, 3), 0.0, math.sqrt(1 - pole**2)))
    error = _call("multiply", system.number(share * noise.spread), own)
    return _call("multiply", error, reading) if noise.relative else error


def _sensor(system: System, name: str, tree: Node, errors: bool) -> Sensor:
    plant, output = system.plant, system.plant.outputs[name]
    if output.lag:
        like = system.states.get(tree.name) if isinstance(tree, Name) else None
        slope = _call("divide", _call("subtract", tree, system.next_state), system.number(output.lag))
        tree = system.state(Variable(slope, True, like.range if like else None, source=f"outputs.{name}"))
    twin, white = tree.name if isinstance(tree, Name) and tree.name in system.states else "", output.noise.spread
    if output.noise.memory and errors:
        tree, white = _call("add", tree, _error(system, output.noise, math.sqrt(1 - _WHITE**2), tree)), _WHITE * white
    if output.offset and errors:
        system.parameters[f"\0offset {name}"] = Parameter.model_construct(value=0.0, tolerance=output.offset)
        system.offsets.append(list(plant.outputs).index(name))
        tree = _call("add", tree, Name(f"\0offset {name}"))
    return Sensor(tree, white, twin)


def _tap(system: System, tap: Tap, source: Node, integrated: bool) -> Node:
    """With rows = d + f, it lies between the values d + 1, d and d − 1 rows back, and passes the middle one when the
    share f of the row has gone. An input is held for a row, and a state is linear between rows."""
    plant, (whole, part) = system.plant, divmod(tap.rows, 1)
    held = tap.source in plant.inputs or not system.states[tap.source].continuous
    like = plant.states.get(tap.source)
    span = like.range if like else plant.inputs[tap.source].range

    def earlier(value: Node, rows: int) -> Node:
        if rows == 0:
            return Name(AT_START + tap.source) if like else value
        system.lines |= {system.next_state.name: rows - 1} if rows > 1 else {}
        return system.state(Variable(value, False, span, like.initial if like else None, source=tap.source))

    moving = integrated and not held
    newer = earlier(source, int(whole) - 1) if moving and whole else source
    middle = earlier(newer, 1) if moving and whole else earlier(source, int(whole))
    older, turn = earlier(middle, 1) if part else middle, system.number(part)
    if integrated and part:
        system.breaks.add(part)
    before = _call("less", MIDDLE, turn)
    if held:
        return _call("where", before, older, middle)
    towards = _call("where", before, _call("subtract", middle, older), _call("subtract", newer, middle))
    if not moving:
        towards = _call("subtract", middle, older)
    elif not whole:  # the newer value is the state itself, and less than a row on
        towards = _call("where", before, towards, _call("divide", towards, _call("maximum", NOW, 1e-9)))
    return _call("add", middle, _call("multiply", _call("subtract", NOW, turn), towards))


def _call(operation: str, *arguments: Node) -> Call:
    return Call(operation, arguments)


def _replaced(node: Node, by: Mapping[str, Node]) -> Node:
    if isinstance(node, Call) and by:
        return Call(node.operation, tuple(_replaced(argument, by) for argument in node.arguments))
    return by.get(node.name, node) if isinstance(node, Name) else node
