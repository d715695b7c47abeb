"""What a step holds beyond its cells: the time of day or week, progress through a batch, and angles without a wrap."""

from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from faultbound.base.arrays import Floats, Records
from faultbound.numerics.jit import leaf
from faultbound.preprocess.schema import Schema

_KINDS = ("angle", "time of day", "time of week", "progress")
_ANGLE, _TIME_OF_DAY, _TIME_OF_WEEK, _PROGRESS = range(len(_KINDS))
_DAY = 86_400.0
# 1970 began on a Thursday, and a week begins on Monday.
_TO_MONDAY = 3 * _DAY
# `source` is the signal that an angle follows, or the column whose change restarts a count, as does the batch's.
_RULE = np.dtype([("kind", "i8"), ("signal", "i8"), ("source", "i8"), ("batch", "i8"), ("centre", "f8")])


def rules_of(schema: Schema) -> Records:
    names = [signal.name for signal in schema.logged] + [switch.name for switch in schema.switches]
    place = {name: index for index, name in enumerate(names)}
    rules = [
        (_KINDS.index(s.kind), j, place.get(s.source or "", -1), place.get(schema.batch or "", -1), s.centre)
        for j, s in enumerate(schema.signals)
        if s.kind in _KINDS
    ]
    return np.array(rules, _RULE)


def no_counts(rules: Records) -> Floats:
    """For each rule: the rows since its count restarted, and the last values of its source and of the batch."""
    return np.full((len(rules), 3), np.nan)


@lru_cache(maxsize=4096)
def _offset(zone: str, quarter: float) -> float:
    try:
        return (
            datetime.fromtimestamp(900 * quarter, ZoneInfo(zone)).utcoffset() or datetime.min - datetime.min
        ).total_seconds()
    except (ValueError, OverflowError, OSError):
        return 0.0


def local_offsets(zone: str, seconds: Floats) -> Floats:
    """A plant's day follows its wall clock."""
    quarters, which = np.unique(seconds // 900, return_inverse=True)
    return np.array([_offset(zone, quarter) for quarter in quarters.tolist()])[which]


@leaf
def derive(rules: Records, counts: Floats, cells: Floats, time: float, elapsed: float, step: Floats) -> bool:
    """`time` is the local one, and `elapsed` the periods since the last step. True if a batch begins."""
    begins = False
    for r in range(len(rules)):
        rule, count = rules[r], counts[r]
        if rule.kind == _ANGLE:
            near = step[rule.source] if rule.source >= 0 and not np.isnan(step[rule.source]) else 0.0
            near = near + rule.centre if rule.source >= 0 else rule.centre
            if -360 <= step[rule.signal] <= 720:  # anything else is no angle, and must show as a fault
                step[rule.signal] -= 360 * np.rint((step[rule.signal] - near) / 360)
        elif rule.kind == _PROGRESS:
            count[0] += elapsed
            for k, column in ((1, rule.source), (2, rule.batch)):
                if not np.isnan(cells[column]) and cells[column] != count[k]:
                    count[0], count[k], begins = 0.0, cells[column], begins or k == 2
            step[rule.signal] = count[0]
        else:
            whole = _DAY if rule.kind == _TIME_OF_DAY else 7 * _DAY
            step[rule.signal] = (time + _TO_MONDAY) % whole if abs(time) < np.inf else np.nan
    return begins
