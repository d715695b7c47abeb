"""The veto ensemble, B_E = B₁ ∩ B₂ ∩ … (Ritsma 2019, 9-16), as arrays that a kernel evaluates.

A member's objection to a point is minus its decision function, so it is positive outside the member's set.
"""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints, Singles
from faultbound.numerics.jit import kernel, leaf
from faultbound.numerics.lanes import LANES
from faultbound.sets.radial import Radial, block_sum, radial_of, radial_of_svm


class Veto(NamedTuple):
    """Any number of SVMs, their blocks of support vectors end to end, and of networks with one hidden layer."""

    machines: Radial
    ends: Annotated[Ints, "machines"]  # the block after each SVM's last
    biases: Annotated[Floats, "machines"]
    hidden: Annotated[Singles, f"networks inputs_and_one {LANES}"]  # each rectifier's weights, then its bias
    output: Annotated[Singles, f"networks {LANES}+1"]

    def is_sound(self) -> bool:
        blocks, dimensions, _ = self.machines.centres.shape
        return self.hidden.shape[1] == dimensions + 1 and bool(np.all((self.ends >= 0) & (self.ends <= blocks)))

    def accepts(self, points: Floats) -> Flags:
        """Which points every member accepts."""
        return self.objections(points, 0.0) <= 0

    def objections(self, points: Floats, enough: float = np.inf) -> Floats:
        flat = np.ascontiguousarray(points.reshape(-1, points.shape[-1]), np.float32)
        return _objections(self, flat, enough).reshape(points.shape[:-1])

    @property
    def support_vectors(self) -> int:
        return int(np.count_nonzero(self.machines.weights))


def no_veto(dimensions: int) -> Veto:
    nothing = radial_of(np.zeros((0, dimensions)), np.zeros(0), 1.0)
    networks = np.zeros((0, dimensions + 1, LANES), np.float32), np.zeros((0, LANES + 1), np.float32)
    return Veto(nothing, np.zeros(0, np.int64), np.zeros(0), *networks)


def veto_of_svm(machine: Any) -> Veto:
    radial = radial_of_svm(machine)
    ends, biases = np.array([len(radial.weights)]), np.array([radial.bias])
    return no_veto(machine.n_features_in_)._replace(machines=radial, ends=ends, biases=biases)


def veto_of_network(network: Any) -> Veto:
    """From a two-class scikit-learn network with LANES rectifiers."""
    hidden, output = (np.vstack(layer) for layer in zip(network.coefs_, network.intercepts_, strict=True))
    hidden, output = (np.ascontiguousarray(layer, np.float32) for layer in (hidden[None], output.T))
    return no_veto(network.n_features_in_)._replace(hidden=hidden, output=output)


def joined(members: Sequence[Veto]) -> Veto:
    """One veto of them all. Their SVMs must share one γ."""
    radials = [member.machines for member in members]
    centres, weights = np.concatenate([r.centres for r in radials]), np.concatenate([r.weights for r in radials])
    firsts = np.cumsum([0, *(len(radial.weights) for radial in radials)])
    return Veto(
        Radial(centres, weights, radials[0].gamma, 0.0),
        np.concatenate([member.ends + first for member, first in zip(members, firsts, strict=False)]),
        np.concatenate([member.biases for member in members]),
        np.concatenate([member.hidden for member in members]),
        np.concatenate([member.output for member in members]),
    )


@leaf
def objection(veto: Veto, point: Singles, enough: float, scratch: Singles) -> float:
    """The strongest objection, or the first that is over `enough`."""
    strongest, first = -np.inf, 0
    for member in range(len(veto.ends)):
        decision = veto.biases[member]
        for block in range(first, veto.ends[member]):
            decision += block_sum(veto.machines, block, point, scratch)
        strongest, first = max(strongest, -decision), veto.ends[member]
        if strongest > enough:
            return strongest
    for member in range(len(veto.hidden)):
        strongest = max(strongest, -_network_value(veto, member, point, scratch))
        if strongest > enough:
            break
    return strongest


@leaf
def _network_value(veto: Veto, member: int, point: Singles, scratch: Singles) -> float:
    for lane in range(LANES):
        scratch[lane] = veto.hidden[member, len(point), lane]
    for k in range(len(point)):
        coordinate = point[k]
        for lane in range(LANES):
            scratch[lane] += veto.hidden[member, k, lane] * coordinate
    total = veto.output[member, LANES]
    for lane in range(LANES):
        total += veto.output[member, lane] * (scratch[lane] if scratch[lane] > 0 else np.float32(0.0))
    return float(total)


@kernel
def _objections(veto: Veto, points: Singles, enough: float) -> Floats:
    values, scratch = np.empty(len(points)), np.empty(LANES, np.float32)
    for i in range(len(points)):
        values[i] = objection(veto, points[i], enough, scratch)
    return values
