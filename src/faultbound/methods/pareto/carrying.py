"""How a front carries over from the training rows to the validation rows, each member at a logit of zero."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints
from faultbound.logs.labels import HEALTHY
from faultbound.methods.pareto.training import Members

# Neighbours on the front are close, and some swap by chance. The order holds up to this share of all pairs.
_MOST_CROSSED = 0.1


class Carried(NamedTuple):
    shifts: Floats  # how far each member moves, in the plane of the two error rates
    crossings: int  # the pairs of members that change places in either rate

    @property
    def pairs(self) -> int:
        return len(self.shifts) * (len(self.shifts) - 1) // 2

    @property
    def order_holds(self) -> bool:
        return self.crossings <= _MOST_CROSSED * self.pairs

    def sentence(self) -> str:
        moves = f"On the validation rows the front's error rates move by {100 * self.shifts.mean():.1f} points"
        if not self.pairs:
            return f"{moves}. It has one member, as no trade-off was found on the training rows."
        order = "holds" if self.order_holds else "does not hold, which suggests overfitting or too few faults"
        return f"{moves} on average. Its order {order}: {self.crossings} of {self.pairs} pairs change places."


def validation_errors(members: Members) -> tuple[Ints, Ints]:
    """Each member's false alarms and misses, and the healthy and faulty rows."""
    healthy, alarm = members.validation.labels == HEALTHY, members.validation.scores > 0
    errors = np.column_stack([alarm[:, healthy].sum(axis=1), (~alarm[:, ~healthy]).sum(axis=1)])
    return errors, np.array([healthy.sum(), (~healthy).sum()])


def carried(members: Members) -> Carried:
    errors, rows = validation_errors(members)
    before, after = members.errors / members.trained_on, errors / rows
    swapped = ((before[:, None] - before) * (after[:, None] - after) < 0).any(axis=2)
    return Carried(np.hypot(*(after - before).T), int(swapped.sum()) // 2)
