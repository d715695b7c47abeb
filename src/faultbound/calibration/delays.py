"""On- and off-delays (ISA-18.2), which turn rows in alarm into events."""

import math

import numpy as np
from pydantic import Field

from faultbound.base.arrays import Floats
from faultbound.base.durations import seconds_in
from faultbound.base.errors import InputError
from faultbound.base.schemas import Strict
from faultbound.numerics.jit import kernel, leaf

MOST_ROWS = 10**9


class Delays(Strict):
    """An event opens after `on` rows in alarm in a row, and closes after `off` rows without one."""

    on: int = Field(default=3, ge=1, le=MOST_ROWS)
    off: int = Field(default=20, ge=1, le=MOST_ROWS)


def rows_in(delay: int | str, period: float | None, name: str) -> int:
    """A delay given as rows, or as a time such as "5min"."""
    if isinstance(delay, str) and not delay.strip().isdecimal():
        if period is None:
            raise InputError(f"{name}={delay!r} needs a log with a time column. Give a number of rows instead.")
        delay = math.ceil(seconds_in(delay) / period - 1e-6)
    if not str(delay).strip().isdecimal() or len(str(delay)) > 20 or int(delay) > MOST_ROWS:
        raise InputError(f"{name} must be a whole number of rows, or a time such as '5min', not {delay!r}.")
    return max(int(delay), 1)


@leaf
def tick(is_open: bool, streak: int, alarm: bool, on: int, off: int) -> tuple[bool, int]:
    """One row of the timer. `streak` counts the rows that have disagreed with its state."""
    streak = streak + 1 if alarm != is_open else 0
    return (not is_open, 0) if streak >= (off if is_open else on) else (is_open, streak)


@kernel
def count_events(scores: Floats, limit: float, on: int, off: int) -> int:
    events, is_open, streak = 0, False, 0
    for score in scores:
        was_open = is_open
        is_open, streak = tick(is_open, streak, score > limit, on, off)
        events += is_open and not was_open
    return events


def sustained(scores: Floats, on: int) -> Floats:
    """For each row, the highest limit at which an event would be open by then."""
    from scipy.ndimage import minimum_filter1d

    return np.asarray(minimum_filter1d(scores, min(on, len(scores))))
