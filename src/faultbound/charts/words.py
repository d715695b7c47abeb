"""Numbers, times and names as a page writes them."""

import math
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from faultbound.base.durations import seconds_in, spoken

# A step of more than this many periods has lost rows.
GAP = 1.5
_USUAL_DIGITS, _MOST_DIGITS = 3, 10
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Clock(NamedTuple):
    """Places on a log's clock are seconds since 1970, elapsed seconds, or rows. Rows are a `period` apart."""

    kind: Literal["dates", "seconds", "rows"]
    period: float = 1.0
    zone: str | None = None

    @property
    def tzinfo(self) -> tzinfo:
        return ZoneInfo(self.zone) if self.zone else UTC

    def moment(self, place: float) -> str:
        if self.kind == "rows":
            return f"row {place:,.0f}"
        if self.kind == "seconds":
            return f"{place:,.{max(0, -math.floor(math.log10(self.period)))}f} s"
        when = (_EPOCH + timedelta(seconds=place)).astimezone(self.tzinfo).replace(tzinfo=None)
        finest = "minutes" if self.period >= seconds_in("min") else "seconds" if self.period >= 1 else "milliseconds"
        return when.isoformat(" ", finest)

    def span(self, length: float) -> str:
        if self.kind == "rows":
            return counted(round(length), "row")
        for large, small in pairwise(("d", "h", "min", "s")):
            whole, rest = divmod(round(length / seconds_in(small)), round(seconds_in(large) / seconds_in(small)))
            if length >= seconds_in(large):
                return f"{whole:,} {large}" + f" {rest} {small}" * bool(rest)
        return spoken(length) if length else "none"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def number(value: float | None, digits: int = _USUAL_DIGITS) -> str:
    """Nothing for a missing value."""
    if value is None or math.isnan(value):
        return ""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:,.{digits}g}"


def share(value: float) -> str:
    """Short of the whole, it never rounds up to 100%."""
    return f"{number(min(100 * value, 99.9) if value < 1 else 100 * value)}%"


def told_apart(one: float, other: float) -> tuple[str, str]:
    """Two values to the same decimal place, which is fine enough to show how they differ."""
    if not 0 < abs(one - other) < math.inf:
        return number(one, _USUAL_DIGITS + 1), number(other, _USUAL_DIGITS + 1)
    size, gap = (math.floor(math.log10(value)) for value in (max(abs(one), abs(other)), abs(one - other)))
    digits = min(max(size - gap + 2, _USUAL_DIGITS), _MOST_DIGITS)
    return number(round(one, digits - 1 - size) + 0.0, digits), number(round(other, digits - 1 - size) + 0.0, digits)


def is_a_yes(label: str) -> bool:
    """A label that only says "faulty" is no name for a fault."""
    return label.lower() in ("true", "1", "yes", "y", "fault", "faulty", "anomaly")


def plain(text: str) -> str:
    """Without control characters, which no font can draw and which may reverse the text around them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def short(name: str, most: int = 32) -> str:
    """For a chart. Tags differ at both ends, so the middle goes."""
    return plain(name if len(name) <= most else f"{name[: most // 2]}…{name[-(most - 1 - most // 2) :]}")


def with_unit(name: str, unit: str) -> str:
    return f"{short(name)} ({short(unit, 14)})" if unit and not name.rstrip(")]").endswith(unit) else short(name)
