"""What cells mean: numbers as different countries write them, a two-valued status, or free text."""

import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats

Mark = Literal[".", ","]

# Any of those spellings, for Python's `re` and for Polars.
NUMBER = (
    r"^[-+−]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?|\d{1,3}(?:[,'’\xa0\u202f ]\d{3})+(?:\.\d*)?"
    r"|\d{1,3}(?:[.'’\xa0\u202f ]\d{3})+(?:,\d*)?)(?: ?%)?$"
)
# Negative numbers as accounts have them: (1.5) and 1.5-.
_ACCOUNTED = r"^\(([\d.,]+)\)$|^([\d.,]+)-$"
_AMBIGUOUS = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}(?: ?%)?$"


def decimal_mark(text: pl.Series) -> Mark | None:
    """The mark that most cells prove to be decimal. One like 1,234 proves nothing, and 1,234,567 proves the point."""
    text = text.filter(text.str.contains(NUMBER) & ~text.str.contains(_AMBIGUOUS))
    commas = text.str.contains(r"^[^,]*,[^,.]*$|^[^,]*\.[^,]*\.[^,]*$").sum()
    points = text.str.contains(r"^[^.]*\.[^,.]*$|^[^.]*,[^.]*,[^.]*$").sum()
    return "," if commas > points else "." if points else None


def typed(text: pl.Series, usual: Mark | None) -> pl.Series:
    """A column of numbers. If it holds words too, then text in which the numbers are written plainly.

    The words stay because only the model knows whether they are a status, a label or a missing value.
    Where the column does not prove its decimal mark, it is the `usual` one, or else whichever it has.
    """
    text = text.str.strip_chars().replace("", None)
    numbers = text.cast(pl.Float64, strict=False)
    is_open = numbers.is_null() & text.str.contains(r"\d")
    if usual == ",":
        is_open |= text.str.contains(".", literal=True)
    if is_open.any():
        text = _plainly(text, usual)
        numbers = text.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == text.null_count() else text


def _plainly(text: pl.Series, usual: Mark | None) -> pl.Series:
    signed = text.str.normalize("NFKC").str.replace(_ACCOUNTED, "-${1}${2}")
    is_number = signed.str.contains(NUMBER).fill_null(False)
    if not is_number.any():
        return text
    mark = decimal_mark(signed) or usual or ("," if signed.str.contains(r"\d,\d").any() else ".")
    grouped = signed.str.replace_all(("," if mark == "." else r"\.") + r"(\d{3})\b", "${1}")
    # A cell such as 0.125 has no thousands, whatever the other cells do.
    bare = signed.zip_with(signed.str.contains(r"^[-+−]?(0|\d{4,})?[.,]\d+$").fill_null(False), grouped)
    plain = bare.str.replace_many([",", "−", "'", "’", " ", "%"], [".", "-", "", "", "", ""])
    return plain.zip_with(is_number, text)


# Pairs of words for 0 and 1. Knowing them lets a history that shows only one word understand the other.
_STATUS_WORDS = [
    ("false", "true"), ("off", "on"), ("closed", "open"), ("no", "yes"), ("stopped", "running"),
    ("stop", "run"), ("inactive", "active"), ("manual", "auto"), ("low", "high"),
]  # fmt: skip
# The key, among a column's codes, of the code for all words that have none of their own.
OTHER_WORDS = "<other>"
# With this key each word has a number of its own, as the names of batches need.
ANY_WORDS = "<any>"
# The same for a status column, where words that stand for no value stay missing. A new state is far from both old ones.
_NEW_WORDS, _NEW_STATE = "<new>", 4.0
_NUMBER_WORDS = {"false": 0.0, "true": 1.0}
# A status column may hold this share of other words, such as "Bad Input".
_STRAY_SHARE = 0.1
_LONGEST_CELL = 1000
# What historians and spreadsheets write where they have no value.
NO_VALUE = (
    r"(?i)^(?:[-?*#.–—]+|#.*[!?]|#?n[/.]?[av]\.?|na[nt]|<na>|null|none|nil|missing|no (?:data|value|result|sample)|"
    r"bad.*|.*(?:timeout|timed out|fail|failed|failure)|err(?:or)?|invalid|not connect.*|(?:over|under) ?range|"
    r"out of serv.*|configure|pt created|scan off|intf shut|shutdown|unavailable|unknown)$"
)


def words_of(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().str.to_lowercase()


def holds_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def is_status(column: pl.Series) -> bool:
    """Whether most cells are words such as ON and OFF."""
    return words_of(column).is_in([word for pair in _STATUS_WORDS for word in pair]).sum() > column.count() / 2


def numbers_of(column: pl.Series, codes: Mapping[str, float]) -> Floats:
    """Each cell as a number. A word without a code is missing, and so NaN."""
    if isinstance(column.dtype, pl.Float64):  # the usual kind, of which wide logs have thousands
        return column.to_numpy()
    if holds_text(column):
        words = words_of(column)
        coded = words.replace_strict(_NUMBER_WORDS | dict(codes), default=None, return_dtype=pl.Float64)
        column = coded.fill_null(words.cast(pl.Float64, strict=False))
        if ANY_WORDS in codes:
            names = words.filter(column.is_null() & (words != "")).unique()
            hashes = {name: -float(zlib.crc32(name.encode())) for name in names}
            column = column.fill_null(words.replace_strict(hashes, default=None, return_dtype=pl.Float64))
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


def number_of_cell(cell: object, codes: Mapping[str, float], decimal_mark: Mark | None = None) -> float:
    """One live cell, read as a file's column is. `decimal_mark` is that of the model's history."""
    if isinstance(cell, str):
        word = cell.strip().lower()
        if word in codes:
            return codes[word]
        if decimal_mark == "," and "." not in word:
            word = word.replace(",", ".", 1)
        elif decimal_mark == ",":
            return _number_of_text(word, tuple(codes.items()), decimal_mark)
        try:
            return float(word or "nan")
        except ValueError:
            return _number_of_text(cell, tuple(codes.items()), decimal_mark)
    try:
        return float(cell)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return np.nan


@lru_cache(maxsize=4096)
def _number_of_text(text: str, codes: tuple[tuple[str, float], ...], decimal_mark: Mark | None) -> float:
    column = pl.Series([text[:_LONGEST_CELL].encode(errors="replace").decode()])
    return float(numbers_of(typed(column, decimal_mark), dict(codes))[0])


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
