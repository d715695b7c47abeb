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
    """One class against the rest. `in_alarm` counts any name. A figure is None where no row could give it."""

    name: str
    rows: int
    in_alarm: float | None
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
        sums = zip(self.classes, counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0), counts[:, 0], strict=True)
        return tuple(
            Figures(
                name=name,
                rows=rows,
                in_alarm=1 - quiet / rows if rows else None,
                precision=right / called if called else None,
                recall=right / rows if rows else None,
                f1=2 * right / (rows + called) if rows else None,
            )
            for name, right, rows, called, quiet in sums
        )

    @property
    def detection(self) -> "Confusion":
        """Healthy against faulty, whatever the fault was called."""
        counts = np.array(self.counts)
        halves = slice(1), slice(1, None)
        merged = tuple(tuple(int(counts[rows, columns].sum()) for columns in halves) for rows in halves)
        return Confusion(classes=(HEALTHY_NAME, "faulty"), counts=merged)

    def __str__(self) -> str:
        """The classes are numbered, so that long names do not widen the columns."""
        lines = [["Was \\ called", *(f"({k})" for k in range(len(self.classes)))]]
        for k, (name, counts) in enumerate(zip(self.classes, self.counts, strict=True)):
            lines.append([f"({k}) {name}", *(f"{count:,}" for count in counts)])
        return _aligned(lines)


def figures_table(classes: Sequence[Figures]) -> str:
    lines = [["Class", "Rows", "In alarm", "Precision", "Recall", "F1"]]
    for one in classes:
        shares = one.in_alarm, one.precision, one.recall, one.f1
        lines.append([one.name, f"{one.rows:,}", *("-" if share is None else f"{share:.3f}" for share in shares)])
    return _aligned(lines)


def _aligned(lines: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    padded = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in lines)
    return "\n".join("  ".join(cells).rstrip() for cells in padded)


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
