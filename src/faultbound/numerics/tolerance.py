"""How many held-out scores may lie beyond a limit (Wilks's tolerance limit, Ann. Math. Statist. 12, 1941)."""

import math
from bisect import bisect_left


def upper_bound(share: float, rows: float, confidence: float) -> float:
    """Clopper and Pearson's bound on a rate that was `share` in so many independent rows."""
    from scipy.special import betaincinv

    return 1.0 if share >= 1 else float(betaincinv(share * rows + 1, (1 - share) * rows, confidence))


def most_beyond(count: int, far: float, confidence: float, rows: float) -> int:
    """Of `count` scores that are worth so many independent `rows`. It is -1 where even none would not prove `far`."""
    return bisect_left(range(count), True, key=lambda k: upper_bound(k / count, rows, confidence) > far) - 1


def rows_needed(far: float, confidence: float) -> int:
    """With fewer, even a limit above every held-out score could not promise the rate."""
    return math.ceil(math.log1p(-confidence) / math.log1p(-far))
