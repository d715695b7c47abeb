"""Conditions explain the other signals and are never at fault: weather, load, set points, a phase, the time."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from faultbound.base.errors import InputError, listed, suggestion
from faultbound.io.cells import ANY_WORDS, NO_VALUE, OTHER_WORDS, holds_text, numbers_of, words_of
from faultbound.io.table import Table, folded, match_names
from faultbound.preprocess.history import History
from faultbound.preprocess.schema import Signal

TIMES = ("time of day", "time of week")
# A condition with at most so many values marks phases.
MOST_PHASES = 24
_CONDITION_NAMES = re.compile(
    r"(?<![a-z])(amb(ient)?|outdoor|outside|oat|weather|humidity|baro\w*|irradia\w+|wind|load|demand|"
    r"set ?point|sp|cmd|command|phase|recipe|grade|mode)(?![a-z])"
)


class Roles(NamedTuple):
    """What the user said of a log's columns."""

    conditions: Sequence[str] = ()
    batch: str | None = None


def batch_column(tables: Sequence[Table], roles: Roles) -> list[Signal]:
    """Any number or word names a batch."""
    return [Signal(name=c.name, codes={ANY_WORDS: 0}) for c in tables[0].columns([roles.batch] if roles.batch else [])]


def with_conditions(signals: Sequence[Signal], tables: Sequence[Table], roles: Roles) -> list[Signal]:
    """The logged conditions marked, and then the derived ones."""
    columns = [name for name in tables[0].frame.columns if name != tables[0].time]
    by_name, times, phases = {signal.name: signal for signal in signals}, list[str](), []
    for asked, name in match_names(roles.conditions, columns).items():
        if name is None and (time := folded(asked).replace("_", " ").replace("-", " ")) in TIMES:
            if not all(table.time and table.frame[table.time].dtype == pl.Datetime for table in tables):
                raise InputError(f"The condition {time!r} needs a time column with dates. Name one with --time.")
            times += TIMES[: 1 + TIMES.index(time)]
        elif name is None:
            raise InputError(f"There is no condition {asked!r}. {suggestion(asked, [*columns, *TIMES])}")
        else:
            cells = [table.columns([name])[0] for table in tables]
            signal = by_name.get(name) or _of_words(name, cells)
            by_name[name] = signal.model_copy(update={"condition": True})
            values = np.unique(np.concatenate([numbers_of(part, signal.codes) for part in cells]))
            phases += [name] * (len(values) <= MOST_PHASES)
    if all(signal.condition for signal in by_name.values()):
        raise InputError("Every signal is a condition, which leaves none to watch. Name fewer conditions.")
    derived = [Signal(name=time, kind=time, unit="s", condition=True) for time in TIMES if time in times]  # type: ignore[arg-type]
    for source in [*(batch.name for batch in batch_column(tables, roles)), *(phases if roles.batch else [])]:
        derived.append(Signal(name=f"rows into {source}", kind="progress", source=source, condition=True))
    return [*by_name.values(), *derived]


def _of_words(name: str, cells: Sequence[pl.Series]) -> Signal:
    words = pl.concat([words_of(part) for part in cells]).drop_nulls().unique(maintain_order=True)
    words = words.filter((words != "") & ~words.str.contains(NO_VALUE))
    if not any(map(holds_text, cells)) or not 0 < len(words) <= MOST_PHASES:
        raise InputError(
            f"The condition {name!r} is ignored, empty or free text. A condition holds numbers, or at most "
            f"{MOST_PHASES} different words."
        )
    # A word that the history never had lies far from all that it did.
    codes = {word: float(code) for code, word in enumerate(words)} | {OTHER_WORDS: 100.0 * MOST_PHASES}
    return Signal(name=name, kind="status", codes=codes)


def suggested_conditions(signals: Sequence[Signal], history: History) -> list[str]:
    """A note on the signals that are named like conditions, or that move in steps as a set point does."""
    names, values = [], history.values[:20_000]
    for signal, column in zip(signals, values.T, strict=True):
        moves = np.count_nonzero(abs(np.diff(column)) > 0)
        is_stepped = signal.kind == "number" and 3 <= moves <= len(column) / 50 and len(signals) > 1
        if not signal.condition and (is_stepped or _CONDITION_NAMES.search(signal.name.lower().replace("_", " "))):
            names.append(signal.name)
    if not names or len(names) == len(signals):
        return []
    return [
        f"These look like conditions, which are never at fault: {listed(names)}. If so, name them with --condition."
    ]
