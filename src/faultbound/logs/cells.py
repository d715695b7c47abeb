"""What a column's cells mean: numbers, a two-valued status, or nothing that can be monitored."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats

# Pairs of words for 0 and 1. Knowing them lets a history that shows only one word understand the other.
_STATUS_WORDS = [
    ("false", "true"), ("off", "on"), ("closed", "open"), ("no", "yes"), ("stopped", "running"),
    ("stop", "run"), ("inactive", "active"), ("manual", "auto"), ("low", "high"),
]  # fmt: skip
# The key, among a column's codes, of the code for all words that have none of their own.
OTHER_WORDS = "<other>"
# The same for a status column, where words that stand for no value stay missing. A new state is far from both old ones.
_NEW_WORDS, _NEW_STATE = "<new>", 4.0
_NUMBER_WORDS = {"false": 0.0, "true": 1.0}
# A status column may hold this share of other words, such as "Bad Input".
_STRAY_SHARE = 0.1
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
# What historians and spreadsheets write where they have no value.
NO_VALUE = (
    r"(?i)^(?:[-?*#.–—]+|#.*[!?]|#?n[/.]?[av]\.?|na[nt]|<na>|null|none|nil|missing|no (?:data|value|result|sample)|"
    r"bad.*|.*(?:timeout|timed out|fail|failed|failure)|err(?:or)?|invalid|not connect.*|(?:over|under) ?range|"
    r"out of serv.*|configure|pt created|scan off|intf shut|shutdown)$"
)


def words_of(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().str.to_lowercase()


def holds_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def numbers_of(column: pl.Series, codes: Mapping[str, float]) -> Floats:
    """Each cell as a number. A word without a code is missing, and so NaN."""
    if isinstance(column.dtype, pl.Float64):  # the usual kind, of which wide logs have thousands
        return column.to_numpy()
    if holds_text(column):
        words = words_of(column)
        coded = words.replace_strict(_NUMBER_WORDS | dict(codes), default=None, return_dtype=pl.Float64)
        column = coded.fill_null(words.cast(pl.Float64, strict=False))
        if OTHER_WORDS in codes:
            column = column.scatter((column.is_null() & (words != "")).arg_true(), codes[OTHER_WORDS])
        if _NEW_WORDS in codes:
            new = column.is_null() & (words != "") & ~words.str.contains(NO_VALUE)
            column = column.scatter(new.arg_true(), codes[_NEW_WORDS])
    elif not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        return np.full(len(column), np.nan)
    return column.cast(pl.Float64).to_numpy()


def stray_words(column: pl.Series, codes: Mapping[str, float]) -> pl.Series:
    """Which cells hold text that is taken as missing."""
    if not holds_text(column):
        return pl.repeat(False, len(column), eager=True)
    return (words_of(column) != "").fill_null(False) & pl.Series(np.isnan(numbers_of(column, codes)))


def number_of_cell(cell: object, codes: Mapping[str, float], decimal_mark: str | None = None) -> float:
    """One live cell, read as `numbers_of` reads a column. `decimal_mark` is that of the model's history."""
    if isinstance(cell, str):
        word = cell.strip().lower()
        if "," in word and word not in codes:
            grouped = "," if decimal_mark != "," and _THOUSANDS.fullmatch(word) else "."
            word = word.replace(grouped, "").replace(",", ".")
        cell = codes.get(word, _NUMBER_WORDS.get(word, word and codes.get(OTHER_WORDS, word)))
    try:
        return float(cell)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        is_new = _NEW_WORDS in codes and isinstance(cell, str) and cell and not re.match(NO_VALUE, cell)
        return codes[_NEW_WORDS] if is_new else np.nan


def status_codes(column: pl.Series) -> dict[str, float] | None:
    """The codes of a column of two words; none for a column of numbers; None for free text."""
    if not holds_text(column):
        return {} if column.dtype.is_numeric() or column.dtype == pl.Boolean else None
    words = words_of(column).replace("", None).drop_nulls()
    numeric = words.cast(pl.Float64, strict=False).is_not_null()
    counts = dict(words.filter(~numeric).alias("word").value_counts(sort=True).head(20).iter_rows())
    if numeric.any() and (numeric.sum() >= len(words) / 2 or len(counts) <= 5):
        return {}
    for pair in _STATUS_WORDS:
        if sum(counts.get(word, 0) for word in pair) > len(words) / 2:
            return {pair[0]: 0.0, pair[1]: 1.0, _NEW_WORDS: _NEW_STATE}
    commonest = sorted(list(counts)[:2])
    if len(commonest) == 2 and sum(counts[word] for word in commonest) >= (1 - _STRAY_SHARE) * len(words):
        return {commonest[0]: 0.0, commonest[1]: 1.0, _NEW_WORDS: _NEW_STATE}
    return None
