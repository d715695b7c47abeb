"""What a transport and its decoder hand to a feed."""

import enum
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Sample(NamedTuple):
    """One tag's value. `seconds` is NaN until a value without a time has been given one."""

    column: int
    value: float
    seconds: float
    stamp: object  # the time as it was sent
    arrived: float  # by the monotonic clock
    is_old: bool = False  # it was there before the watch connected, so it makes no row by itself

    def stored(self) -> list[Any]:
        return [self.column, self.value, self.seconds, str(self.stamp), self.is_old]


def restored(fields: Sequence[Any]) -> Sample:
    return Sample(fields[0], fields[1], fields[2], fields[3], time.monotonic(), fields[4])


class Receipt(NamedTuple):
    """A broker sends a message again, under the same `key`, until it is acknowledged."""

    key: int
    is_resent: bool
    acknowledge: Callable[[], None]


class Batch(NamedTuple):
    """Messages that arrived together. A retained one may be of any age."""

    payloads: Sequence[bytes]
    arrived: float
    topic: str = ""
    is_retained: bool = False
    receipt: Receipt | None = None


class Hold(NamedTuple):
    """From now on, a tag's values stand for so many seconds."""

    column: int
    seconds: float


class Contact(enum.Enum):
    BROKEN = enum.auto()  # changes may have been missed, so no value stands
    PAUSED = enum.auto()  # the broker keeps the messages
    RESUMED = enum.auto()
