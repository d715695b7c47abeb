"""Numbers as they are written in different countries: 1.5, 1,5, 1,234.5, 1.234,5 and 1 234,5."""

from typing import Literal

import polars as pl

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
