"""Lengths of time as people write and read them."""

import re

from faultbound.base.errors import InputError

_SECONDS = {
    **dict.fromkeys(["ms", "millisecond"], 1e-3),
    **dict.fromkeys(["s", "sec", "second"], 1.0),
    **dict.fromkeys(["m", "min", "minute"], 60.0),
    **dict.fromkeys(["h", "hr", "hour"], 3600.0),
    **dict.fromkeys(["d", "day"], 86400.0),
    **dict.fromkeys(["w", "wk", "week"], 7 * 86400.0),
    "month": 365.25 * 86400 / 12,
    **dict.fromkeys(["y", "yr", "year"], 365.25 * 86400),
}


def seconds_in(text: str) -> float:
    """The seconds in "90s", "1.5 h" or "week"."""
    if match := re.fullmatch(r"(\d{1,12}(?:\.\d{1,12})?)? *([a-z]+)", text.strip().lower()):
        unit = _SECONDS.get(match[2]) or _SECONDS.get(match[2].removesuffix("s"))
        if unit and (count := float(match[1] or 1)):
            return count * unit
    raise InputError(f"{text[:40]!r} is not a length of time. Write it like '30s', '5min', '8h' or 'week'.")


def spoken(seconds: float) -> str:
    unit = next((unit for unit in ("d", "h", "min", "s") if seconds >= _SECONDS[unit]), "ms")
    return f"{seconds / _SECONDS[unit]:.4g} {unit}"
