"""False alarms against misses at every limit, and the limit that pays best."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints


class Tradeoff(NamedTuple):
    """Rising limits, each halfway between two scores, with the rows that each gets wrong."""

    limits: Floats
    false_alarms: Ints
    misses: Ints

    def best(self, lowest: float = -np.inf, miss_cost: float | None = None, slack: float = 0.0) -> float:
        """The limit from `lowest` up with the best F1, or with the least false alarms + `miss_cost` × misses.

        With `slack`, it is the highest limit whose loss is within that share of the least.
        """
        first = min(int(np.searchsorted(self.limits, lowest)), len(self.limits) - 1)
        false_alarms, misses = self.false_alarms[first:], self.misses[first:]
        if miss_cost is None:
            loss = (false_alarms + misses) / (2 * self.misses[-1] - misses + false_alarms)
        else:
            loss = false_alarms + miss_cost * misses
        choice = np.flatnonzero(loss <= (1 + slack) * loss.min())[-1] if slack else np.argmin(loss)
        return max(float(self.limits[first + choice]), lowest)


def tradeoff(scores: Floats, faulty: Flags) -> Tradeoff:
    """`scores` are finite. The last limit is the highest score, and misses every faulty row."""
    values, place = np.unique(scores, return_inverse=True)
    healthy_below, misses = (np.cumsum(np.bincount(place[rows], minlength=len(values))) for rows in (~faulty, faulty))
    limits = np.append(values[:-1] / 2 + values[1:] / 2, values[-1])
    return Tradeoff(limits, healthy_below[-1] - healthy_below, misses)
