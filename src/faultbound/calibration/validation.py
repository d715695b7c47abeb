"""False alarms against misses at every limit, and what a labelled fit measured on held-out rows."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.base.schemas import Strict
from faultbound.calibration.confusion import Confusion
from faultbound.calibration.promise import percent


class Tradeoff(NamedTuple):
    """Rising limits, each halfway between two scores, with the rows that each gets wrong."""

    limits: Floats
    false_alarms: Ints
    misses: Ints

    def best(self, lowest: float = -np.inf, slack: float = 0.0) -> float:
        """The limit from `lowest` up with the best F1.

        With `slack`, it is the highest limit whose loss is within that share of the least.
        """
        first = min(int(np.searchsorted(self.limits, lowest)), len(self.limits) - 1)
        false_alarms, misses = self.false_alarms[first:], self.misses[first:]
        loss = (false_alarms + misses) / (2 * self.misses[-1] - misses + false_alarms)
        choice = np.flatnonzero(loss <= (1 + slack) * loss.min())[-1] if slack else np.argmin(loss)
        return max(float(self.limits[first + choice]), lowest)


def tradeoff(scores: Floats, faulty: Flags) -> Tradeoff:
    """`scores` are finite. The last limit is the highest score, and misses every faulty row."""
    values, place = np.unique(scores, return_inverse=True)
    healthy_below, misses = (np.cumsum(np.bincount(place[rows], minlength=len(values))) for rows in (~faulty, faulty))
    limits = np.append(values[:-1] / 2 + values[1:] / 2, values[-1])
    return Tradeoff(limits, healthy_below[-1] - healthy_below, misses)


_CURVE_POINTS = 60
# The user is told when a higher rate would gain this much F1.
_WORTH_TELLING = 0.1
# And when it found less than this share of the faulty rows.
_HARDLY_ANY = 0.1


class CurvePoint(NamedTuple):
    limit: float
    false_alarm_rate: float
    missed_rate: float


class Validation(Strict):
    """`lowest_limit` is the one that `far` alone would allow. `curve` runs from low limits to high ones."""

    folds: int
    lowest_limit: float
    confusion: Confusion
    curve: tuple[CurvePoint, ...]

    def sentences(self, limit: float) -> list[str]:
        faulty = self.confusion.detection.figures[1]
        line = (
            f"Validation, on {self.folds} held-out folds: F1 {faulty.f1 or 0:.3f}, precision "
            f"{faulty.precision or 0:.3f}, recall {faulty.recall or 0:.3f}."
        )
        if sum(figures.rows > 0 for figures in self.confusion.figures) > 2:
            line += f" {percent(self.confusion.accuracy)} of the rows were given their own class."
        lines = [line]
        if limit > self.lowest_limit:
            lines.append(f"The rate allows a limit of {self.lowest_limit:.4g}; the labels show that a higher one pays.")
        ratio = self.confusion.figures[0].rows / max(faulty.rows, 1)

        def f1(point: CurvePoint) -> float:
            return 2 * (1 - point.missed_rate) / max(2 - point.missed_rate + ratio * point.false_alarm_rate, 1.0)

        best = max(self.curve, key=f1, default=None)
        if best and best.limit < self.lowest_limit and f1(best) > (faulty.f1 or 0) + _WORTH_TELLING:
            lines.append(
                f"The rate costs detection: F1 would be {f1(best):.3f} at {percent(best.false_alarm_rate)} false "
                "alarms. Check that rows labelled healthy are so, above all beside the faults, or raise far."
            )
        elif (faulty.recall or 0) < _HARDLY_ANY:
            lines.append(
                "It found hardly any of the held-out faults. Try another method, or add signals that show them."
            )
        return lines


def curve_of(errors: Tradeoff, healthy: int, limit: float) -> tuple[CurvePoint, ...]:
    """A few points: evenly spread over the misses, over the decades of false alarms, and one at the limit."""
    faulty, last = errors.misses[-1], len(errors.limits) - 1
    by_misses = np.searchsorted(errors.misses, np.linspace(0, faulty, _CURVE_POINTS), "right") - 1
    by_alarms = np.searchsorted(-errors.false_alarms, -np.append(np.geomspace(1, healthy, _CURVE_POINTS), 0))
    places = np.unique(np.clip([*by_misses, *by_alarms, np.searchsorted(errors.limits, limit)], 0, last))
    rates = errors.limits[places], errors.false_alarms[places] / healthy, errors.misses[places] / faulty
    return tuple(CurvePoint(*point) for point in np.column_stack(rates).tolist())
