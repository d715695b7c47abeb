"""What rows were against what they were called, and the figures that follow from that."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import NonNegativeInt, model_validator

from faultbound.base.arrays import Flags, Ints
from faultbound.base.schemas import Strict

HEALTHY_NAME, UNNAMED = "healthy", "unnamed"


class Figures(Strict):
    """One class against the rest. A figure is None where no row could give it."""

    name: str
    rows: int
    precision: float | None
    recall: float | None
    f1: float | None


class Confusion(Strict):
    """`counts[i][j]` rows of `classes[i]` were called `classes[j]`. The first class is healthy: no alarm."""

    classes: tuple[str, ...]
    counts: tuple[tuple[NonNegativeInt, ...], ...]

    @model_validator(mode="after")
    def _is_square(self) -> Self:
        if {len(self.counts), *map(len, self.counts)} != {len(self.classes)} or not any(map(any, self.counts)):
            raise ValueError("a confusion matrix has a row and a column for each class, and is not empty")
        return self

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.counts) / np.sum(self.counts))

    @property
    def mcc(self) -> float | None:
        """Matthews's correlation, for any number of classes (Gorodkin, Comput. Biol. Chem. 28, 2004)."""
        counts = np.array(self.counts, float)
        total, true, called = counts.sum(), counts.sum(axis=1), counts.sum(axis=0)
        spread = math.sqrt(true @ (total - true) * (called @ (total - called)))
        return float((np.trace(counts) * total - true @ called) / spread) if spread else None

    @property
    def figures(self) -> tuple[Figures, ...]:
        counts = np.array(self.counts)
        sums = zip(self.classes, counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0), strict=True)
        return tuple(
            Figures(
                name=name,
                rows=rows,
                precision=right / called if called else None,
                recall=right / rows if rows else None,
                f1=2 * right / (rows + called) if rows else None,
            )
            for name, right, rows, called in sums
        )

    @property
    def detection(self) -> "Confusion":
        """Healthy against faulty, whatever the fault was called."""
        counts = np.array(self.counts)
        halves = slice(1), slice(1, None)
        merged = tuple(tuple(int(counts[rows, columns].sum()) for columns in halves) for rows in halves)
        return Confusion(classes=(HEALTHY_NAME, "faulty"), counts=merged)


def confusion_of(truth: Ints, faults: Sequence[str], alarm: Flags, fault: Ints, names: Sequence[str]) -> Confusion:
    """`truth` is 0, or 1 + an index of `faults`. `fault` indexes `names`, and is -1 for an alarm with no name."""
    places = {name.lower(): place for place, name in enumerate(faults, 1)}
    classes = [HEALTHY_NAME, *faults]
    columns = []
    for name in (*names, UNNAMED):
        columns.append(places.setdefault(name.lower(), len(classes)))
        classes += [name] * (columns[-1] == len(classes))
    size = len(classes)
    called = np.where(alarm, np.array(columns)[fault], 0)
    counts = np.bincount(truth * size + called, minlength=size * size).reshape(size, size)
    kept = np.flatnonzero(counts.any(axis=0) | counts.any(axis=1) | (np.arange(size) == 0))
    return Confusion(classes=tuple(classes[k] for k in kept), counts=counts[np.ix_(kept, kept)].tolist())
