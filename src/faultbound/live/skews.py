"""Find tags whose clock is off from the others', so far that their values would miss their rows.

A tag's lead is its stamps less their arrivals. Leads are compared in rounds of about three periods, and a tag that
stands off the median by the same amount in two rounds running is corrected.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from faultbound.base.durations import spoken
from faultbound.live.samples import Sample
from faultbound.live.tally import Tell

# In periods: a round, and the span of the stamps that a tag needs to count in it.
ROUND, _LEAST_SPAN = 2.5, 1.5


@dataclass(slots=True)
class _Tag:
    """Its part in a round. One whose clock has `stepped` in it keeps its place, but is not compared."""

    since: float
    last: Sample
    span: float = 0.0
    leads: float = 0.0
    count: int = 0
    stepped: bool = False


class Shift(NamedTuple):
    """The tag's values that arrived from `since` on were ahead by `seconds`."""

    column: int
    seconds: float
    since: float


class Skews:
    """Leads that differ by less than `tolerance` do no harm."""

    def __init__(self, names: Sequence[str], period: float, tolerance: float, tell: Tell) -> None:
        self._names, self._period, self._tolerance, self._tell = names, period, tolerance, tell
        self.offsets = [0.0] * len(names)
        self._round: dict[int, _Tag] = {}
        self._suspects: dict[int, Shift] = {}
        self._lead: float | None = None
        self._stepped_at = [-math.inf] * len(names)
        self._began = math.inf  # the last round
        self._heard = [-math.inf] * len(names)

    def note(self, sample: Sample) -> list[Shift]:
        """The corrections that begin with this value."""
        shifts, column = [], sample.column
        if tag := self._round.get(column):
            step = sample.seconds - tag.last.seconds
            if is_step := abs(step) > ROUND * self._period:
                step, self._stepped_at[column] = self._period, sample.arrived
            if tag.span + step > ROUND * self._period:
                shifts, self._round = self._review(), {}
            tag.span, tag.stepped = tag.span + step, tag.stepped or is_step
        tag = self._round.setdefault(column, _Tag(sample.arrived, sample))
        tag.last, tag.leads, tag.count = sample, tag.leads + sample.seconds - sample.arrived, tag.count + 1
        return shifts

    def corrected(self, sample: Sample) -> Sample:
        column, seconds = sample.column, sample.seconds - self.offsets[sample.column]
        is_rare, self._heard[column] = sample.arrived - self._heard[column] > ROUND * self._period, sample.arrived
        # A tag that is seldom sent has no rounds. But none comes from the future.
        if (
            is_rare
            and self._lead is not None
            and seconds - self._tolerance > max(sample.arrived + self._lead, time.time())
        ):
            seconds = sample.arrived + self._lead
        return sample if seconds == sample.seconds else sample._replace(seconds=seconds)

    def _review(self) -> list[Shift]:
        period, earlier, self._suspects = self._period, self._suspects, {}
        before, self._began = self._began, min(tag.since for tag in self._round.values())
        tags = {c: tag for c, tag in self._round.items() if tag.span > _LEAST_SPAN * period and not tag.stepped}
        leads = {column: tag.leads / tag.count - self.offsets[column] for column, tag in tags.items()}
        if not (ranked := sorted(leads.values())):
            return []
        # Of two middles, trust the one that agrees with the last round, or at first with this machine.
        known = time.time() - time.monotonic() if self._lead is None else self._lead
        self._lead = min(ranked[(len(ranked) - 1) // 2], ranked[len(ranked) // 2], key=lambda lead: abs(lead - known))
        shifts = []
        for column, tag in tags.items():
            # In a backlog, arrivals cannot tell one row from the next.
            is_backlog = tag.last.arrived - tag.since < period
            if abs(ahead := leads[column] - self._lead) <= max(self._tolerance, _LEAST_SPAN * period * is_backlog):
                continue
            if column in earlier and abs(ahead - earlier[column].seconds) < max(period, self._tolerance) / 2:
                shifts.append(self._correct(earlier[column]._replace(seconds=ahead)))
            else:
                stepped_at = self._stepped_at[column]
                self._suspects[column] = Shift(column, ahead, stepped_at if stepped_at >= before else tag.since)
        return shifts

    def _correct(self, shift: Shift) -> Shift:
        name, before = self._names[shift.column], self.offsets[shift.column]
        offset = before + shift.seconds
        self.offsets[shift.column] = offset = offset if abs(offset) > self._tolerance else 0.0
        size, hint = spoken(float(f"{abs(offset):.3g}")), " If they are right and only come late, raise --wait."
        if not offset:
            self._tell(f"The clock of {name!r} agrees with the others again.")
        else:
            side = "ahead of" if offset > 0 else "behind"
            self._tell(
                f"The clock of {name!r} is {size} {side} the others. Its times are corrected.{hint * (offset < 0)}"
            )
        return shift._replace(seconds=offset - before)
