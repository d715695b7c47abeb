"""Lines that are not all whole rows: blank, short or long ones, remarks, repeated headers and stray quotes."""

import re
from collections.abc import Collection

import polars as pl

from faultbound.base.errors import InputError
from faultbound.io.files.separators import SPACED_CELL, SPACES, records_in
from faultbound.io.table import Table, line_list

_QUOTED = r'"[^"]*"'
# A remark starts with #, but #N/A and #DIV/0! are cells.
_REMARK = r"^#(\s|[a-z#]|[A-Z][a-z]{2})"


def ragged_table(text: str, first: int, separator: str, width: int, headers: Collection[str], source: str) -> Table:
    """The rows as text, in columns named by their numbers. `first` is the first line's number."""
    is_spaced = separator == SPACES
    lines = _with_cells(text, first, separator, source)
    separator = "\t" if is_spaced else separator
    unquoted, bare = pl.col("cells").str.replace_all(_QUOTED, "x"), pl.col("text").str.strip_chars()
    lines = lines.filter((pl.col("text").str.strip_chars(" ") != "") | (width == 1)).with_columns(
        count=unquoted.str.count_matches(separator, literal=True) + 1,
        filled=unquoted.str.strip_chars_end(separator + " ").str.count_matches(separator, literal=True) + 1,
    )
    lone_words = (pl.col("count") == 1) & (width > 1) & ~bare.str.contains(r'^"?[-+.]?\d')
    is_remark = lines.select(bare.is_in(list(headers)) | lone_words | bare.str.contains(_REMARK)).to_series()
    remarks, lines = lines.filter(is_remark), lines.filter(~is_remark)
    short = lines.filter(pl.col("count") < width)
    ends_early = len(short) and short["line"][-1] == first + text.count("\n")
    if ends_early and (short["count"] <= short["count"][-1]).sum() <= max(1, len(lines) / 10):
        raise InputError(
            f"{source}, line {short['line'][-1]}: the file is cut short, with {short['count'][-1]} of {width} "
            "cells in its last line. Export it again, or delete that line."
        )
    # Where spaces separate, there is no telling which cell a short line lacks.
    if len(wrong := lines.filter((pl.col("filled") > width) | ((pl.col("count") < width) & is_spaced))):
        raise InputError(
            f"{source}, line {wrong['line'][0]}: it has {wrong['filled'][0]} cells, but the log has {width} "
            "columns. Mend the line, and put quotes around any cell that holds the separator. If the columns are "
            "wrong, give --separator or --header-row (separator=, header_row=)."
        )
    odd = {"remarks or repeated headers, left out": remarks, "too few cells, the rest taken as missing": short}
    notes = tuple(f"{source}, {line_list(found['line'])}: {what}." for what, found in odd.items() if len(found))
    frame = _parsed(lines, separator, width, source)
    return Table(frame, source, notes=notes, lines=lines["line"].cast(pl.Int64).to_numpy())


def _with_cells(text: str, first: int, separator: str, source: str) -> pl.DataFrame:
    """Each row's `line`, its `text`, and that text as regular `cells`."""
    lines = pl.DataFrame(
        {"text": text.removesuffix("\n").split("\n") if text else []}, {"text": pl.String}
    ).with_row_index("line", first)
    if separator == SPACES:
        return lines.with_columns(cells=pl.col("text").str.extract_all(SPACED_CELL).list.join("\t"))
    if '"' not in text:
        return lines.with_columns(cells="text")
    cell = rf'(?: *"(?:[^"]|"")*" *|[^"{re.escape(separator)}]*)'
    is_regular = lines["text"].str.contains(f"^{cell}(?:{re.escape(separator)}{cell})*$")
    if not is_regular.all():
        records = list(records_in(lines["text"].to_list(), first, separator, source))
        lines = pl.DataFrame(records, {"line": pl.Int64, "text": pl.String}, orient="row")
    return lines.with_columns(cells=pl.col("text").str.replace_all(r' *("(?:[^"]|"")*") *', "${1}"))


def _parsed(lines: pl.DataFrame, separator: str, width: int, source: str) -> pl.DataFrame:
    # Polars takes the width from the first line, so a full one goes first.
    text = "\n".join([separator * (width - 1) + "x", *lines["cells"], ""])
    schema = {str(place): pl.String for place in range(width)}
    try:
        frame = pl.read_csv(
            text.encode(), has_header=False, separator=separator, schema=schema, truncate_ragged_lines=True
        )
        if frame.height == lines.height + 1:
            return frame[1:]
    except pl.exceptions.PolarsError:
        pass
    line = lines.sort(~pl.col("cells").str.contains('"'), maintain_order=True)["line"][0]
    raise InputError(f"{source}, line {line} or later: a quote stands inside a cell. Remove it, or double it.")
