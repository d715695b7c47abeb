"""Sums of Gaussian bumps, f(x) = b + Σᵢ wᵢ exp(−γ ‖x − cᵢ‖²): every RBF machine here is scored by this."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.numerics.jit import leaf
from faultbound.numerics.lanes import LANES, in_lanes, out_of_lanes, sum_squared_gaps


class Radial(NamedTuple):
    """Standardise the points first: single precision cannot hold a small spread around a large mean."""

    centres: Annotated[Singles, f"blocks dimensions {LANES}"]
    weights: Annotated[Singles, f"blocks {LANES}"]  # zero in the last block's spare lanes
    gamma: float
    bias: float

    def statistics(self) -> "StoredRadial":
        sizes = np.max((self.weights != 0) * np.arange(1, LANES + 1), axis=1, initial=0)
        centres, weights = out_of_lanes(self.centres, sizes), out_of_lanes(self.weights, sizes)
        return StoredRadial(centres, weights, sizes, self.gamma, self.bias)


class StoredRadial(NamedTuple):
    centres: Annotated[Singles, "centres dimensions"]
    weights: Annotated[Singles, "centres"]
    sizes: Annotated[Ints, "blocks", f"<{LANES + 1}"]  # machines that share a sum each own whole blocks of it
    gamma: float
    bias: float

    def is_sound(self) -> bool:
        return bool(self.sizes.sum() == len(self.weights))

    def laid_out(self) -> Radial:
        return Radial(in_lanes(self.centres, self.sizes), in_lanes(self.weights, self.sizes), self.gamma, self.bias)


def radial_of(centres: Floats, weights: Floats, gamma: float, bias: float = 0.0) -> Radial:
    """From (count, dimensions) centres and their (count,) weights."""
    spare = -len(weights) % LANES
    blocks = np.pad(centres, ((0, spare), (0, 0))).reshape(-1, LANES, centres.shape[1]).transpose(0, 2, 1)
    padded = np.pad(weights, (0, spare)).reshape(-1, LANES)
    return Radial(np.ascontiguousarray(blocks, np.float32), padded.astype(np.float32), float(gamma), float(bias))


def radial_of_svm(machine: Any) -> Radial:
    """The decision function of a two-class or one-class scikit-learn SVM, whose `gamma` was given as a number."""
    return radial_of(machine.support_vectors_, machine.dual_coef_[0], machine.gamma, machine.intercept_[0])


@leaf
def exp_minus(x: np.float32) -> np.float32:
    """exp(−x) for x ≥ 0, to about 1e-6 of its value, in a form that vectorises. It levels off near 1e-26."""
    power = np.float32(-1.442695041) * (x if x < np.float32(60.0) else np.float32(60.0))
    whole = np.rint(power)
    f = power - whole
    tail = np.float32(0.05550327) + f * (np.float32(0.009671513) + f * np.float32(0.001340043))
    fraction = np.float32(1.0) + f * (np.float32(0.6931472) + f * (np.float32(0.2402224) + f * tail))
    return np.float32(fraction * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32))


@leaf
def squared_distances(centres: Singles, block: int, point: Singles, distances: Singles) -> None:
    """Fill the (LANES,) `distances` from a point to one block of centres."""
    sum_squared_gaps(centres[block], (point,), (distances,))


@leaf
def block_sum(radial: Radial, block: int, point: Singles, scratch: Singles) -> float:
    """One block's part of the sum. `scratch` has LANES entries."""
    squared_distances(radial.centres, block, point, scratch)
    gamma, total = np.float32(radial.gamma), np.float32(0.0)
    for lane in range(LANES):
        total += radial.weights[block, lane] * exp_minus(gamma * scratch[lane])
    return float(total)


@leaf
def radial_value(radial: Radial, point: Singles, scratch: Singles) -> float:
    total = radial.bias
    for block in range(len(radial.weights)):
        total += block_sum(radial, block, point, scratch)
    return total
