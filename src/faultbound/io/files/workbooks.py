"""Excel workbooks. A sheet becomes text, so that it shares the rules for headers, numbers and dates."""

import io
import string
import zipfile
from collections.abc import Callable, Collection, Iterator
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from faultbound.base.errors import InputError, listed, suggestion
from faultbound.io.cells import decimal_mark, typed
from faultbound.io.files.header import find_layout
from faultbound.io.files.streams import CELL_BYTES, LONGEST_PREAMBLE, Opened, check_growth, damage_reported
from faultbound.io.table import Reading, Table, match_names
from faultbound.io.time_formats import spelled_times

ZIP = b"PK\x03\x04"
# The container of Excel 5 to 2003, and the bare sheets of Excel 2 to 4.
OLD_EXCEL = (b"\xd0\xcf\x11\xe0", b"\x09\x00\x04\x00", b"\x09\x02\x06\x00", b"\x09\x04\x06\x00")
# A time of day or a duration is a date-time soon after Excel's day zero.
_DAY_ZERO, _EARLY = r"^(1899-12-3[01]|1904-01-01) ", r"^(1899|190[0-3])-\d\d-\d\d "
_HEAD_CELLS = 200_000

Sheets = dict[str, Callable[[], pl.DataFrame]]


class Workbook:
    def __init__(self, opened: Opened, reading: Reading, signals: Collection[str], verbatim: Collection[str]) -> None:
        self.source, data = opened.source, opened.read()
        with damage_reported(opened.source, "an Excel workbook"):
            sheets = _new_sheets(data, opened.source) if data.startswith(ZIP) else _old_sheets(data)
            name, cells = _chosen(sheets, reading.sheet, opened.source)
        head = cells.head(min(LONGEST_PREAMBLE + 100, _HEAD_CELLS // max(cells.width, 1) + 30))
        rows = [[(cell or "").strip() for cell in row] for row in head.iter_rows()]
        place = f"{opened.source}, sheet {name!r}" if len(sheets) > 1 else opened.source
        self.layout = find_layout(rows, signals, place, reading.header_row)
        body = cells[self.layout.start :]
        # Numbers that were pasted in as text may have decimal commas.
        mark = reading.decimal or decimal_mark(
            pl.Series([cell for row in rows for cell in row if "," in cell], dtype=pl.String)
        )
        kept, columns = (
            self.layout.places([*verbatim, *spelled_times(self.layout.names, reading)]),
            (_plain_times(c).alias(str(k)) for k, c in enumerate(body)),
        )
        frame = pl.DataFrame(
            [
                column if column.name in kept else typed(column, mark if column.str.contains(",").any() else None)
                for column in columns
            ]
        )
        others = [other for other in sheets if other != name]
        note = f"{opened.source}: read the sheet {name!r}. Choose {listed(others)} with --sheet (sheet=)."
        lines = self.layout.start + 1 + np.arange(frame.height)
        self._table = Table(frame, opened.source, notes=(note,) * (bool(others) and reading.sheet is None), lines=lines)

    def whole(self) -> list[Table]:
        return [self._table]

    def pieces(self) -> Iterator[Table]:
        yield self._table


def _plain_times(column: pl.Series) -> pl.Series:
    """Days without their midnight, times of day without their day, and durations as `1 days 12:00:00`."""
    if (late := column.str.contains(_EARLY) & ~column.str.contains(_DAY_ZERO)).any():
        dates = column.str.head(10).str.to_date("%Y-%m-%d", strict=False)
        days = (dates - date(1899, 12, 31)).dt.total_days() + (dates >= date(1900, 3, 1))  # Excel has a 29 February
        column = (days.cast(pl.String) + " days" + column.str.slice(10)).zip_with(late.fill_null(False), column)
    column = column.str.replace(_DAY_ZERO, "")
    is_dated = column.str.contains(r"^\d{4}-\d\d-\d\d \d\d:")
    if is_dated.any() and column.filter(is_dated).str.ends_with(" 00:00:00").all():
        return column.str.strip_suffix(" 00:00:00")
    return column


def _chosen(sheets: Sheets, wanted: str | int | None, source: str) -> tuple[str, pl.DataFrame]:
    """By name, or by number from 1. By default the sheet with the most rows, since a cover often goes first."""
    if wanted is None:
        return max(((name, load()) for name, load in sheets.items()), key=lambda sheet: sheet[1].height)
    name = match_names([str(wanted)], sheets)[str(wanted)] if isinstance(wanted, str) else None
    name = name or {str(number): name for number, name in enumerate(sheets, 1)}.get(str(wanted))
    if name is None:
        raise InputError(f"{source} has no sheet {wanted!r} (numbers start at 1). {suggestion(str(wanted), sheets)}")
    return name, sheets[name]()


def _new_sheets(data: bytes, source: str) -> Sheets:
    import fastexcel

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        remedy = "Save the log's cells as CSV."
        check_growth(sum(entry.file_size for entry in archive.infolist()), len(data), source, remedy)
        for entry in (name for name in archive.namelist() if name.endswith(".xml")):
            check_growth(_cells_spanned(archive.read(entry)) * CELL_BYTES, len(data), source, remedy)
    book = fastexcel.read_excel(data)

    def cells(name: str) -> pl.DataFrame:
        text, numbers = (
            pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind, schema_sample_rows=None))
            for kind in ("string", "float")
        )
        # The library's text keeps only nine decimals of a number.
        exact = (
            number.cast(pl.String)
            .str.strip_suffix(".0")
            .zip_with((number.is_not_null() & words.str.contains(r"^-?\d+(\.\d*[1-9])?$")).fill_null(False), words)
            for words, number in zip(text.cast(pl.String), numbers.cast(pl.Float64), strict=True)
        )
        return pl.DataFrame(list(exact))

    return {name: partial(cells, name) for name in book.sheet_names}


def _cells_spanned(sheet: bytes) -> int:
    """A stray cell in a far corner makes the whole rectangle up to it take memory, whatever size the sheet states."""
    places = pl.Series([sheet.decode(errors="replace")]).str.extract_all(r'\br="[A-Z]{1,7}[0-9]{1,12}"')[0]
    letters = places.str.strip_chars('r="0123456789').unique()
    columns = (sum((ord(c) - ord("A") + 1) * 26**k for k, c in enumerate(word[::-1])) for word in letters)
    rows = places.str.strip_chars(f'r="{string.ascii_uppercase}').cast(pl.Int64).to_numpy()
    return max(columns, default=0) * int(rows.max(initial=0))


def _old_sheets(data: bytes) -> Sheets:
    import xlrd

    book = xlrd.open_workbook(file_contents=data, logfile=io.StringIO())

    def text(cell: Any) -> str | None:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return str(xlrd.xldate_as_datetime(cell.value, book.datemode))
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return str(bool(cell.value)).lower()
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            return str(cell.value).removesuffix(".0")
        return None if cell.ctype == xlrd.XL_CELL_ERROR else str(cell.value)

    def cells(sheet: Any) -> pl.DataFrame:
        return pl.DataFrame([pl.Series(str(k), list(map(text, sheet.col(k))), pl.String) for k in range(sheet.ncols)])

    return {sheet.name: partial(cells, sheet) for sheet in book.sheets()}
