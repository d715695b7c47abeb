"""Numbers as they are written in different countries: 1.5, 1,5, 1,234.5, 1.234,5 and 1 234,5."""

from typing import Literal

import polars as pl

Mark = Literal[".", ","]

# Any of those spellings, for Python's `re` and for Polars.
NUMBER = (
    r"^[-+−]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?|\d{1,3}(?:[,'’\xa0\u202f ]\d{3})+(?:\.\d*)?"
    r"|\d{1,3}(?:[.'’\xa0\u202f ]\d{3})+(?:,\d*)?)(?: ?%)?$"
)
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
    if not text.str.contains_any([",", "%", "−", "'", "’", " ", "\xa0", "\u202f"] + ["."] * (usual == ",")).any():
        plain = text
    elif (is_number := text.str.contains(NUMBER)).any():
        mark = decimal_mark(text) or usual or ("," if text.str.contains(r"\d,\d").any() else ".")
        bare = text.str.replace_all("[," * (mark == ".") + "[." * (mark == ",") + r"]([0-9]{3})\b|['’\s%]", "${1}")
        plain = bare.str.replace_many([",", "−"], [".", "-"]).zip_with(is_number.fill_null(False), text)
        # A cell such as 0.125 has no thousands, whatever the other cells do.
        decimal = text.str.contains(r"^[-+]?(0|\d{4,})?[.,]\d+$").fill_null(False)
        plain = text.str.replace(",", ".", literal=True).zip_with(decimal, plain)
    else:
        return text
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == plain.null_count() else plain
