"""Count what the watch judges and skips, and say so without flooding the log."""

import time
from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

from faultbound.runtime.intake import Flaw

Tell: TypeAlias = Callable[[str], None]

_SECONDS_BETWEEN_NOTES = 60.0


class Tally:
    def __init__(self, tell: Tell) -> None:
        self.tell = tell
        self.judged = 0
        self.skipped: Counter[Flaw] = Counter()
        self._told: dict[Flaw, float] = {}

    def skip(self, flaw: Flaw, reason: str, count: int = 1) -> None:
        self.skipped[flaw] += count
        now = time.monotonic()
        if flaw not in self._told or now - self._told[flaw] >= _SECONDS_BETWEEN_NOTES:
            self._told[flaw] = now
            self.tell(f"Skipped a {flaw} message ({self.skipped[flaw]:,} so far). {reason}")

    def __str__(self) -> str:
        flaws = ", ".join(f"{count:,} {flaw}" for flaw, count in sorted(self.skipped.items()))
        return f"Judged {self.judged:,} row{'s' * (self.judged != 1)}; skipped {flaws or 'none'}."
