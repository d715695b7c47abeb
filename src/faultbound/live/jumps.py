"""One stamp far in the future would make every later row late. Notice that, and take it back."""

import math

# A shorter jump is left alone: the feed soon catches up with it.
_LEAST_PERIODS = 100
# A jump stands once this many rows have followed it.
_ROWS_TO_CONFIRM = 100
# It was false if this many rows in a row belong to the time that it jumped over.
_ROWS_TO_REFUTE = 3


class Jumps:
    """The last jump went from `before` to `after`. A feed's first row counts as one, from nowhere."""

    def __init__(self, period: float) -> None:
        self._least = _LEAST_PERIODS * period
        self.memory = {"newest": -math.inf, "before": math.inf, "after": -math.inf, "for": 0.0, "against": 0.0}

    def is_refuted_by(self, seconds: float) -> bool:
        jump = self.memory
        if seconds > jump["newest"]:
            if seconds > jump["newest"] + self._least:
                jump |= {"before": jump["newest"], "after": seconds, "for": 0}
            jump["newest"], jump["for"], jump["against"] = seconds, jump["for"] + 1, 0
        elif jump["before"] < seconds < jump["after"] - self._least and jump["for"] < _ROWS_TO_CONFIRM:
            jump["against"] += 1
            if jump["against"] == _ROWS_TO_REFUTE:
                jump |= {"newest": seconds, "before": math.inf}
                return True
        return False
