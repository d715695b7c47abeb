"""The false-alarm rate that the user asked for, and what the fit can say of it."""

import math
from typing import Literal

from pydantic import Field

from faultbound.base.durations import seconds_in, spoken
from faultbound.base.errors import InputError
from faultbound.base.schemas import Strict
from faultbound.calibration.delays import Delays
from faultbound.numerics.tolerance import rows_needed

_RATES = 1e-12, 0.5


class Target(Strict):
    """`far` is a share of healthy rows. For a budget it is the share that cannot make more events than allowed."""

    asked: str
    far: float = Field(gt=0, lt=1)
    confidence: float = Field(gt=0, lt=1)
    events_per_row: float | None = Field(default=None, gt=0)

    @property
    def rows_needed(self) -> int:
        return rows_needed(self.far, self.confidence)


def parse_target(far: float | str, confidence: float, period: float | None, delays: Delays) -> Target:
    if not isinstance(confidence, int | float) or not 0.5 <= confidence < 1:
        raise InputError(f"confidence must be from 0.5 to below 1, such as 0.9, not {confidence!r}.")
    text = str(far).strip().replace(" per ", "/")
    amount, is_budget, span = text.partition("/")
    try:
        number = float(amount.removesuffix("%").replace(",", ".")) / (100 if amount.endswith("%") else 1)
    except ValueError:
        number = math.nan
    events_per_row = None
    if is_budget and number > 0 and not amount.endswith("%"):
        if period is None:
            raise InputError(f"far={text!r} needs a log with a time column. Add one, or give a share such as '1%'.")
        events_per_row = number * period / seconds_in(span)
        number = min(events_per_row * delays.on, _RATES[1])
    if not _RATES[0] <= number <= _RATES[1] or (is_budget and not (events_per_row and events_per_row < math.inf)):
        raise InputError(
            f"far={text[:40]!r} is not a false-alarm rate. Give a share of the rows above 0 and at most 0.5, "
            "such as 0.01 or '1%', or a budget of events such as '1/week'."
        )
    asked = text if is_budget else percent(number)
    return Target(asked=asked, far=number, confidence=confidence, events_per_row=events_per_row)


class Rate(Strict):
    """A measured rate and its interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{percent(self.value)} ({percent(self.low)} to {percent(self.high)})"


class Promise(Strict):
    """What the limit rests on.

    `backtest` is the share of held-out healthy rows that were in alarm, and `events` how many events they made.
    Where the limit is extrapolated, `promised` is the rate that can be promised, in rows or events for each row.
    """

    target: Target
    basis: Literal["equations", "back-test", "extrapolated"]
    promised: float
    backtest: Rate | None = None
    rows: int = 0
    independent_rows: int = 0
    events: int = 0

    def sentences(self, period: float | None) -> list[str]:
        target = self.target
        asked = f"{target.asked} " + ("false events" if target.events_per_row else "of healthy rows in alarm")
        confidence = f"{target.confidence:.0%} confidence"
        if self.basis == "equations":
            logs = ", and in every held-out part of the logs" if self.backtest else ""
            lines = [f"Promised: at most {asked}, for every plant within the tolerances{logs}."]
        elif self.basis == "back-test":
            lines = [f"Promised: at most {asked}, with {confidence}."]
        else:
            supported = percent(self.promised)
            if target.events_per_row and period:
                supported = f"one event in {spoken(period / self.promised)}"
            lines = [
                f"Extrapolated: the limit aims at {asked}. With {confidence} this history can promise only "
                f"{supported}; a longer or steadier one would promise more."
            ]
        if self.backtest:
            events = f"{self.events} event{'s' * (self.events != 1)}"
            lines.append(
                f"Back-test: {self.backtest} of {self.rows:,} held-out rows in alarm, in {events}. "
                f"They count as about {self.independent_rows:,} independent rows."
            )
        return lines


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"
