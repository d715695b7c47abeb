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
        self.judged = self.missed = 0
        self.skipped: Counter[Flaw] = Counter()
        self._told: dict[Flaw, float] = {}

    def skip(self, flaw: Flaw, reason: str, count: int = 1) -> None:
        self.skipped[flaw] += count
        now = time.monotonic()
        if flaw not in self._told or now - self._told[flaw] >= _SECONDS_BETWEEN_NOTES:
            self._told[flaw] = now
            self.tell(f"Skipped a {flaw} message ({self.skipped[flaw]:,} so far). {reason}")

    def withdraw(self, flaw: Flaw, count: int) -> None:
        """Messages that were skipped have been taken after all."""
        self.skipped -= Counter({flaw: count})

    def miss(self, rows: int, gaps: int, before: object) -> None:
        self.missed += rows
        self.tell(f"{_rows(rows)} never came{f', in {gaps:,} gaps' * (gaps > 1)}, before the one at {before}.")

    def __str__(self) -> str:
        flaws = ", ".join(f"{count:,} {flaw}" for flaw, count in sorted(self.skipped.items()))
        missed = f"; {self.missed:,} never came" * bool(self.missed)
        return f"Judged {_rows(self.judged)}; skipped {flaws or 'none'}{missed}."


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
